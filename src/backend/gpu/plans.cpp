#include "backend/gpu/plans.hpp"

#include <array>

#include "backend/gpu/bins.hpp"

namespace tercet::detail {

namespace {

// A transposition with a shorter side than this would leave most of each square empty.
constexpr i64 least_transposed = 8;
// A split of a sum is long enough to repay writing and reading its partial result.
constexpr i64 least_split_depth = 128;
// Each block of a scan adds up the sums of all blocks before it, so they must be few. Up to the
// least span, one block is quicker than a second launch.
constexpr i64 most_scan_blocks = 1024;
constexpr i64 least_scan_span = 4096;

Matrices rows_reversed(Matrices a) {
  a.offset += (a.rows - 1) * a.row_stride;
  a.row_stride = -a.row_stride;
  return a;
}

}  // namespace

Matrices as_matrices(const Shape& shape, const Tensor& x) {
  const i64 batch = shape.size() == 3 ? shape[0] : 1;
  return {x.buffer,  x.offset,     x.dtype,       batch,        shape[-2],
          shape[-1], x.strides[0], x.strides[-2], x.strides[-1]};
}

bool wants_tiled_transpose(const Shape& shape, const Tensor& from, const Tensor& to) {
  return transposes(shape, from, to) && lesser(shape[-1], shape[-2]) >= least_transposed;
}

GemmPlan plan_gemm(const Gemm& gemm, int widest_tile, int multiprocessors) {
  const bool flip = magnitude(gemm.c.col_stride) > magnitude(gemm.c.row_stride) && gemm.c.cols > 1;
  const Matrices c = flip ? gemm.c.transposed() : gemm.c;
  const i64 depth = gemm.a.cols;
  // The largest tile that is mostly inside C and leaves a block for each multiprocessor,
  // counting those that splitting the sum would add.
  const i64 side = lesser(larger(c.rows, c.cols), 2 * lesser(c.rows, c.cols) - 1);
  GemmPlan plan{.a = flip ? gemm.b.transposed() : gemm.a,
                .b = flip ? gemm.a.transposed() : gemm.b,
                .c = c,
                .first_diagonal = gemm.lower_only && flip ? 0 : -c.rows,
                .last_diagonal = gemm.lower_only && !flip ? 0 : c.cols,
                .tile = power_of_two(side, 16, widest_tile),
                .splits = 1,
                .split_depth = depth};
  const i64 long_splits = larger<i64>(depth / (4 * least_split_depth), 1);
  while (plan.tile > 32 && plan.blocks() * long_splits < multiprocessors) plan.tile /= 2;
  const i64 wanted = lesser(2 * i64{multiprocessors} / plan.blocks(), depth / least_split_depth);
  plan.split_depth = round_up(ceil_div(depth, larger<i64>(wanted, 1)), 16);
  plan.splits = ceil_div(depth, plan.split_depth);
  return plan;
}

TriangularSolve as_lower(const TriangularSolve& solve) {
  if (solve.lower) return solve;
  return {rows_reversed(rows_reversed(solve.a.transposed()).transposed()), rows_reversed(solve.b),
          true, solve.unit_diagonal};
}

SpmmPlan plan_spmm(const SparseRows& a, const Matrices& c) {
  const i64 item = itemsize(c.dtype);
  const auto run = static_cast<int>(c.cols * item % 16 == 0 ? 16 / item : 1);
  const int across = power_of_two(c.cols / run, 1, 32);
  const i64 mean_length = a.nnz() / a.rows;
  const int along = across > 4 ? 1 : power_of_two(mean_length / 4, 1, 32 / across);
  return {run, across, along, mean_length > i64{most_lane_entries} * along};
}

SddmmPlan plan_sddmm(const Matrices& a) {
  // Eight lanes read a whole cache line, and more would only lengthen the sum across them.
  const i64 item = itemsize(a.dtype);
  const auto run = static_cast<int>(a.cols * item % 16 == 0 ? 16 / item : 1);
  return {run, power_of_two(a.cols / run, 1, 8)};
}

bool marks_along_rows(const Matrices& dense) {
  return dense.cols >= 16 && magnitude(dense.col_stride) <= magnitude(dense.row_stride);
}

i64 scan_span(i64 size) { return round_up(ceil_div(size, most_scan_blocks), least_scan_span); }

void radix_sort(Backend& on, Span keys, i64 bound, Span order, int bits, i64 spans,
                FunctionRef<void(const RadixPass&, bool)> digit_pass) {
  const i64 passes = larger<i64>(ceil_div(std::bit_width(static_cast<u64>(bound - 1)), bits), 1);
  Workspace workspace(on);
  const auto spare = [&](i64 needed_from) {
    return passes >= needed_from ? workspace.take(keys.dtype, keys.size) : Span{};
  };
  const std::array moved_keys = {spare(2), spare(3)};
  const std::array orders = {order, spare(2)};
  RadixPass pass{keys, {}, {}, {}, workspace.take(DType::int64, spans << bits), 0};
  for (i64 number = 0; number < passes; ++number, pass.shift += bits) {
    pass.sorted_keys = number + 1 < passes ? moved_keys[number % 2] : Span{};
    pass.sorted_order = orders[(passes - 1 - number) % 2];
    digit_pass(pass, false);
    on.scan(pass.counts);
    digit_pass(pass, true);
    pass.keys = pass.sorted_keys;
    pass.order = pass.sorted_order;
  }
}

Span Workspace::take(DType dtype, i64 size) {
  return {buffers_.emplace_back(on_.allocate(size * itemsize(dtype))).get(), 0, dtype, size};
}

Span Workspace::take_zeroed(DType dtype, i64 size) {
  const Span span = take(dtype, size);
  on_.fill({size}, {}, {span.buffer, 0, dtype, {1}});
  return span;
}

}  // namespace tercet::detail
