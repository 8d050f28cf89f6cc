#include "backend/gpu/dense/sizes.hpp"
#include "backend/gpu/launcher.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/few_sides.hpp"

namespace tercet::detail {

namespace {

// WGSL compiles a solve in phases of this many rows.
constexpr int phase_rows = 16;
// One group reads the triangle a tile at a time. Past this order a product by many groups is
// quicker.
constexpr i64 most_few_order = 128;
// A larger batch fills the device with the small leaves too, which leave fewer threads idle.
constexpr i64 most_few_batch = 2048;
// Matrices with few sides share a group once they outnumber the groups that the device holds, as
// far as their triangles fit this much shared memory.
constexpr i64 groups_per_multiprocessor = 16;
constexpr i64 most_triangle_bytes = 16384;

i64 matrices_per_group(const GpuTraits& traits, const Matrices& b, i64 order) {
  if (!traits.warps || b.batch <= groups_per_multiprocessor * traits.multiprocessors) return 1;
  return lesser<i64>(
      triangular_threads / power_of_two(b.cols, few_sides, triangular_threads),
      power_of_two(most_triangle_bytes / (order * order * itemsize(b.dtype)), 1, few_sides));
}

Matrices rows_reversed(Matrices a) {
  a.offset += (a.rows - 1) * a.row_stride;
  a.row_stride = -a.row_stride;
  return a;
}

}  // namespace

i64 FewSidesLeaf::on_gpu(Gpu& on) const {
  if (b.cols > few_sides || b.batch > most_few_batch) return 0;
  // Shared memory holds a padded tile, and the solutions.
  const i64 room = on.traits().shared_bytes / itemsize(b.dtype) - warp_size * (warp_size + 1);
  const i64 order = lesser(room / few_sides, most_few_order) / warp_size * warp_size;
  return order > warp_size ? order : 0;
}

void TriangularSolve::on_gpu(Gpu& on) const {
  // An upper triangle is a lower one when it is read backward.
  const auto kernel = [&](std::string_view name, i64 order) {
    Launcher launcher(on, "dense/triangular", name, b.dtype);
    launcher.parameter("ORDER", order)
        .read("a", lower ? a : rows_reversed(rows_reversed(a.transposed()).transposed()))
        .write("b", lower ? b : rows_reversed(b))
        .value("unit_diagonal", unit_diagonal);
    return launcher;
  };
  if (!on.traits().warps && a.rows <= phase_rows && b.batch > group_threads) {
    return kernel("solve_small", a.rows)
        .thread_work(a.rows * a.rows * term_steps(b.dtype))
        .run_threads(b.batch * b.cols);
  }
  const i64 few_order = FewSidesLeaf{b}.on_gpu(on);
  const i64 least_few_order = lesser<i64>(warp_size, ChooseBlocking{a}.on_gpu(on).triangular_leaf);
  if (a.rows > least_few_order && a.rows <= few_order) {
    return kernel("solve_few", few_order)
        .thread_work(a.rows * (access_steps + warp_size * product_steps(b.dtype)))
        .run_groups(b.batch);
  }
  const i64 order = on.traits().warps && a.rows <= warp_size
                        ? round_up(a.rows, 8)
                        : power_of_two(a.rows, phase_rows, triangular_threads);
  const i64 matrices = matrices_per_group(on.traits(), b, order);
  kernel("solve_lower", order)
      .parameter("MATRICES", matrices)
      .define("PHASES", order / phase_rows)
      .thread_work(order * (2 * access_steps + order * product_steps(b.dtype)))
      .run_groups(ceil_div(b.batch, matrices) * ceil_div(b.cols, triangular_threads),
                  triangular_threads);
}

}  // namespace tercet::detail
