#include "dist/join.hpp"

#include <algorithm>

#include "core/dispatch.hpp"

namespace tercet::detail {

using dist::Reduction;

namespace {

template <class T>
void join_as(T* into, const T* terms, i64 count, Reduction op) {
  for (i64 i = 0; i < count; ++i) {
    if (op != Reduction::sum) {
      into[i] = op == Reduction::max ? std::max(into[i], terms[i]) : std::min(into[i], terms[i]);
    } else if constexpr (std::is_integral_v<T>) {
      into[i] = static_cast<T>(static_cast<u64>(into[i]) + static_cast<u64>(terms[i]));
    } else {
      into[i] += terms[i];
    }
  }
}

}  // namespace

void join(void* into, const void* terms, i64 count, DType dtype, Reduction op) {
  dispatch(dtype, [&]<class T> {
    if constexpr (std::is_arithmetic_v<T> && sizeof(T) >= 4) {
      join_as(static_cast<T*>(into), static_cast<const T*>(terms), count, op);
    } else {
      fail_dispatch(dtype);
    }
  });
}

}  // namespace tercet::detail
