#include "backend/cpu/loops.hpp"

#include "core/layout.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail::cpu {

void for_each_run(const Shape& shape, std::array<const Strides*, 4> strides, double cost,
                  FunctionRef<void(const Offsets&, i64)> run) {
  const int last = shape.size() - 1;
  parallel_ranges(element_count(shape), cost, [&](i64 begin, i64 end) {
    Shape position = shape;
    Offsets offsets{};
    const auto advance = [&](int d, i64 steps) {
      position[d] += steps;
      for (std::size_t k = 0; k < strides.size(); ++k) {
        if (strides[k] != nullptr) offsets[k] += steps * (*strides[k])[d];
      }
    };
    i64 rest = begin;
    for (int d = last; d >= 0; rest /= shape[d--]) {
      position[d] = 0;
      advance(d, rest % shape[d]);
    }
    while (begin < end) {
      const i64 count = lesser(end - begin, shape[last] - position[last]);
      run(offsets, count);
      begin += count;
      advance(last, count);
      for (int d = last; d > 0 && position[d] == shape[d]; --d) {
        advance(d, -shape[d]);
        advance(d - 1, 1);
      }
    }
  });
}

}  // namespace tercet::detail::cpu
