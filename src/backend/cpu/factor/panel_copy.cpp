#include <cstring>

#include "backend/cpu/host_views.hpp"
#include "backend/interface/factor.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail {

using namespace cpu;

void CopyPanel::on_cpu() const {
  // The rows are far apart, so the hardware cannot foresee them, and other cores hold most of them.
  constexpr i64 rows_ahead = 8;
  constexpr i64 line_bytes = 64;
  const i64 bytes = from.cols * itemsize(from.dtype);
  dispatch_size(from.dtype, [&]<class T>() {
    for (i64 index = 0; index < from.batch; ++index) {
      const Matrix<T> source = matrix<T>(from, index);
      const Matrix<T> target = matrix<T>(to, index);
      const Matrix<T>& spread = from.row_stride > to.row_stride ? source : target;
      for (i64 i = 0; i < from.rows; ++i) {
        const auto* ahead =
            reinterpret_cast<char*>(&spread(lesser(i + rows_ahead, from.rows - 1), 0));
        for (i64 at = 0; at < bytes; at += line_bytes) __builtin_prefetch(ahead + at, 1, 2);
        std::memcpy(static_cast<void*>(&target(i, 0)), &source(i, 0), bytes);
      }
    }
  });
}

}  // namespace tercet::detail
