#include "backend/gpu/gpu.hpp"

#include "backend/interface/arrays.hpp"
#include "core/fail.hpp"

namespace tercet::detail {

Span Workspace::take(DType dtype, i64 size) {
  return {buffers_.emplace_back(on_.allocate(size * itemsize(dtype))).get(), 0, dtype, size};
}

Span Workspace::take_zeroed(DType dtype, i64 size) {
  const Span span = take(dtype, size);
  on_.run(Fill{{size}, {}, {span.buffer, 0, dtype, {1}}});
  return span;
}

Boxes Gpu::boxes_of(const Matrices& /*x*/, int /*rows*/) {
  fail<Unsupported>("{} has no copy engine for boxes", name());
}

bool has_aligned_rows(const Matrices& x) {
  const i64 strides = (x.rows > 1 ? x.row_stride : 0) | (x.batch > 1 ? x.batch_stride : 0);
  return x.col_stride == 1 && strides * itemsize(x.dtype) % 16 == 0 && first_address(x) % 16 == 0;
}

}  // namespace tercet::detail
