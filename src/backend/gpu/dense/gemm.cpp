#include <algorithm>

#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/dense/products.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail {

void Gemm::on_gpu(Gpu& on) const {
  if (multiply_by_teams(on, *this) || multiply_directly(on, *this) ||
      multiply_in_boxes(on, *this)) {
    return;
  }
  multiply_in_tiles(on, *this);
}

SplitProduct::SplitProduct(Gpu& on, const Gemm& job, bool flipped)
    : on_(on),
      job_(job),
      workspace_(on),
      flipped_(flipped),
      a_(flipped ? job.b.transposed() : job.a),
      b_(flipped ? job.a.transposed() : job.b),
      c_(flipped ? job.c.transposed() : job.c),
      sums_(is_half(a_.dtype) ? DType::float32 : a_.dtype) {}

bool SplitProduct::is_widened(const Gpu& on, DType dtype) {
  return on.traits().quick_doubles && real_dtype(dtype) == DType::float32;
}

bool SplitProduct::suits_tensor_cores(const Gpu& on, DType dtype) {
  return on.capabilities().tensor_cores &&
         (is_half(dtype) || real_dtype(dtype) == DType::float64 || is_widened(on, dtype));
}

bool SplitProduct::is_stored_by_columns(const Matrices& x) {
  return magnitude(x.col_stride) > magnitude(x.row_stride) && x.cols > 1;
}

bool SplitProduct::is_small(const Gpu& on, const Gemm& job) {
  // Up to this size in each dimension, operands come from the cache as quickly as from shared
  // memory.
  constexpr i64 most_small_size = 24;
  return std::max({job.c.rows, job.c.cols, job.a.cols}) <= most_small_size &&
         !(is_half(job.a.dtype) && on.traits().warps);
}

void SplitProduct::split(i64 depth) {
  split_depth_ = depth;
  splits_ = ceil_div(a_.cols, split_depth_);
  if (splits_ > 1) partials_ = workspace_.take(sums_, entries() * splits_);
}

Launcher SplitProduct::kernel(std::string_view file, std::string_view name, DType dtype) const {
  Launcher launcher(on_, file, name, dtype);
  launcher.define("RELU", job_.activation == Nonlinearity::relu)
      .define("GELU", job_.activation == Nonlinearity::gelu)
      .define("SILU", job_.activation == Nonlinearity::silu)
      .define("TANH", job_.activation == Nonlinearity::tanh)
      .define("CURVED", job_.activation > Nonlinearity::relu)
      .write("c", c_)
      .read("bias", flipped_ ? job_.bias.transposed() : job_.bias)
      .write("partials", partials_)
      .constant("alpha", to_constant(job_.alpha, sums_), sums_)
      .constant("beta", to_constant(job_.beta, sums_), sums_)
      .value("first_diagonal", job_.lower_only && flipped_ ? 0 : -c_.rows)
      .value("last_diagonal", job_.lower_only && !flipped_ ? 0 : c_.cols)
      .value("splits", splits_)
      .value("split_depth", split_depth_)
      .value("activation", static_cast<int>(job_.activation))
      .value("aligned", has_aligned_rows(c_));
  return launcher;
}

void SplitProduct::join_splits() const {
  if (splits_ == 1) return;
  Launcher launcher = kernel("dense/dots", "join_splits", c_.dtype);
  LineTeams::joining(on_.traits(), entries(), splits_).run(launcher);
}

void SplitProduct::align_operands() {
  a_ = with_runs(a_);
  b_ = with_runs(b_);
}

Matrices SplitProduct::with_runs(const Matrices& x) {
  if (is_stored_by_columns(x)) return with_runs(x.transposed()).transposed();
  if (has_aligned_rows(x) && x.row_stride >= x.cols && x.batch_stride >= 0) return x;
  const i64 cols = round_up(x.cols, 16 / itemsize(x.dtype));
  const i64 batch = x.batch_stride == 0 ? 1 : x.batch;
  const Span to = workspace_.take(x.dtype, batch * x.rows * cols);
  on_.run(Copy{{batch, x.rows, x.cols},
               {x.buffer, x.offset, x.dtype, {x.batch_stride, x.row_stride, x.col_stride}},
               {to.buffer, to.offset, x.dtype, {x.rows * cols, cols, 1}}});
  const i64 batch_stride = batch == 1 ? 0 : x.rows * cols;
  return {to.buffer, to.offset, x.dtype, x.batch, x.rows, x.cols, batch_stride, cols, 1};
}

}  // namespace tercet::detail
