#include "backend/cpu/arrays/map.hpp"

#include <array>
#include <atomic>
#include <cstring>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/loops.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/arrays.hpp"

namespace tercet::detail::cpu {

namespace {

const void* address_of(const Input& x, i64 offset) {
  return x.tensor.buffer != nullptr ? bytes_of(x.tensor, offset)
                                    : static_cast<const void*>(&x.constant);
}

/// Whether each row of `cols` elements goes on where the one before it ends.
bool is_one_run(const Strides& strides, i64 cols) { return strides[-2] == cols * strides[-1]; }

/// A band of an input's short rows as a single run: in place if it is one, and else as a copy.
class BandReader {
 public:
  BandReader(const Input& x, i64 cols)
      : x_(x), cols_(cols), in_place_(is_one_run(x.tensor.strides, cols)) {}

  i64 stride() const { return in_place_ ? x_.tensor.strides[-1] : 1; }

  const void* read(i64 offset, i64 rows, char* room) const {
    if (in_place_) return address_of(x_, offset);
    const Strides& strides = x_.tensor.strides;
    const i64 item = itemsize(x_.tensor.dtype);
    // A row that is repeated is copied once, and then doubled.
    const i64 distinct = strides[-2] == 0 ? 1 : rows;
    if (distinct == 1) copy_({address_of(x_, offset), nullptr, room, strides[-1], 0, 1, cols_});
    for (i64 j = 0; distinct > 1 && j < cols_; ++j) {
      copy_({address_of(x_, offset + j * strides[-1]), nullptr, room + j * item, strides[-2], 0,
             cols_, distinct});
    }
    for (i64 done = distinct; done < rows; done *= 2) {
      std::memcpy(room + done * cols_ * item, room, lesser(done, rows - done) * cols_ * item);
    }
    return room;
  }

 private:
  const Input& x_;
  i64 cols_;
  bool in_place_;
  MapKernel copy_ = cast_kernel(x_.tensor.dtype, x_.tensor.dtype);
};

/// Whether the rows are too short to repay a call each. The limit is higher if no input need be
/// gathered, but at most a row repeated.
bool takes_bands(const Map& map) {
  // A band of such rows still fits the first cache.
  constexpr i64 longest_repeated_bytes = 256;
  const i64 cols = map.shape[-1];
  if (map.shape.size() < 2 || map.shape[-2] < band_rows || !is_one_run(map.out.strides, cols))
    return false;
  const auto is_ready = [cols](const Input& x) {
    return x.tensor.strides[-2] == 0 || is_one_run(x.tensor.strides, cols);
  };
  return has_short_rows(map.shape) ||
         (cols * itemsize(map.a.tensor.dtype) <= longest_repeated_bytes && is_ready(map.a) &&
          is_ready(map.b));
}

/// Gives the inner loop a whole band of short rows at once, so that it can use vectors.
void map_bands(const Map& map, MapKernel kernel) {
  const i64 cols = map.shape[-1];
  const bool binary = info_of(map.op).inputs == 2;
  const BandReader a(map.a, cols);
  const BandReader b(binary ? map.b : map.a, cols);
  const i64 bytes = band_rows * cols * itemsize(map.a.tensor.dtype);
  for_each_band(map.shape, {&map.a.tensor.strides, &map.b.tensor.strides, &map.out.strides},
                cost_of(map.op), [&](const Offsets& at, i64 rows) {
                  const Scratch<char> room(2 * bytes);
                  const void* first = a.read(at[0], rows, room.data());
                  const void* second = binary ? b.read(at[1], rows, room.data() + bytes) : first;
                  kernel({first, second, bytes_of(map.out, at[2]), a.stride(), b.stride(),
                          map.out.strides[-1], rows * cols});
                });
}

MapKernel find_kernel(MapOp op, DType dtype) {
  for (const auto find :
       {arithmetic_kernel, rounding_kernel, exponential_kernel, power_kernel, root_kernel,
        angle_kernel, special_vector_kernel, complex_kernel, wide_kernel, half_kernel}) {
    if (const MapKernel kernel = find(op, dtype)) return kernel;
  }
  return plain_kernel(op, dtype);
}

}  // namespace

MapKernel kernel_for(MapOp op, DType dtype) {
  // The search would show in the time of a small call.
#define TERCET_LIST_NAME(name, ...) MapOp::name,
  static std::atomic<MapKernel> found[std::array{TERCET_MAPS(TERCET_LIST_NAME)}.size()]
                                     [dtype_count];
#undef TERCET_LIST_NAME
  std::atomic<MapKernel>& kept = found[static_cast<int>(op)][static_cast<int>(dtype)];
  if (const MapKernel kernel = kept.load(std::memory_order_relaxed)) return kernel;
  return kept = find_kernel(op, dtype);
}

MapKernel plain_kernel(MapOp op, DType dtype) {
#define TERCET_LIST_KERNEL(name, ...) \
  case MapOp::name: return map_kernel<name##_map, true>(dtype);
  switch (op) {
    TERCET_PRIVATE_MAPS(TERCET_LIST_KERNEL)
    TERCET_ARITHMETIC_MAPS(TERCET_LIST_KERNEL)
#undef TERCET_LIST_KERNEL
    default: break;
  }
  if (group_of(op) == MapGroup::special) return special_kernel(op, dtype);
  return group_of(op) == MapGroup::algebraic ? algebraic_kernel(op, dtype)
                                             : transcendental_kernel(op, dtype);
}

}  // namespace tercet::detail::cpu

namespace tercet::detail {

using namespace cpu;

void Map::on_cpu() const {
  // Only a repeated second operand has a vector loop in every kernel.
  const bool commutes = op == MapOp::add || op == MapOp::multiply;
  if (commutes && a.tensor.strides[-1] == 0 && b.tensor.strides[-1] != 0) {
    return Map{op, shape, out, b, a}.on_cpu();
  }
  const MapKernel kernel = kernel_for(op, a.tensor.dtype);
  if (takes_bands(*this)) return map_bands(*this, kernel);
  for_each_run(shape, {&a.tensor.strides, &b.tensor.strides, &out.strides}, cost_of(op),
               [&](const Offsets& at, const Offsets& steps, i64 count) {
                 kernel({address_of(a, at[0]), address_of(b, at[1]), bytes_of(out, at[2]), steps[0],
                         steps[1], steps[2], count});
               });
}

void Where::on_cpu() const {
  const TernaryKernel kernel = where_kernel(out.dtype);
  for_each_run(shape, {&a.tensor.strides, &b.tensor.strides, &out.strides, &condition.strides}, 1,
               [&](const Offsets& at, const Offsets& steps, i64 count) {
                 kernel(pointer<u8>(condition) + at[3], steps[3],
                        {address_of(a, at[0]), address_of(b, at[1]), bytes_of(out, at[2]), steps[0],
                         steps[1], steps[2], count});
               });
}

}  // namespace tercet::detail
