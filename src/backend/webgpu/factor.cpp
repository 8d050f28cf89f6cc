// The leaves of the factorizations and solves.

#include <algorithm>
#include <array>

#include "backend/gpu/dense_plans.hpp"
#include "backend/webgpu/dense_kernels.hpp"
#include "backend/webgpu/launcher.hpp"

namespace tercet::detail::webgpu {

namespace {

// Each of these orders has its own kernel, and a matrix takes the first that holds it.
constexpr std::array<i64, 7> small_orders = {4, 8, 16, 32, 48, 64, 96};
// Small matrices share a group of about this many threads.
constexpr i64 team_threads = 64;
// As WIDTH and MESSAGE in panel.wgsl.
constexpr i64 panel_width = 16;
constexpr i64 panel_message = 2 * panel_width + 1;
// Up to here one group finishes a column sooner than a dispatch can start.
constexpr i64 most_single_rows = 512;
constexpr i64 least_slab_rows = 256;
constexpr i64 triangular_order = 16;

/// A padded square, and two lines to broadcast.
i64 tile_bytes(i64 order, DType dtype) { return order * (order + 3) * itemsize(dtype); }

void launch_small(WebgpuBackend& on, std::string_view file, std::string_view kernel,
                  const Matrices& a, const Matrices& first, const Matrices& second) {
  const i64 order = *std::ranges::lower_bound(small_orders, larger(a.rows, a.cols));
  const i64 teams = std::clamp<i64>(team_threads / order, 1,
                                    on.adapter().workgroup_bytes / tile_bytes(order, a.dtype));
  Launcher(on, file, kernel, a.dtype)
      .define("ORDER", order)
      .define("PHASES", order <= 8 || on.adapter().software ? 2 : 4)
      .read("a", a)
      .write("first", first)
      .write("second", second, second.dtype == DType::int64 ? Use::indices : Use::values)
      .run_groups(ceil_div(a.batch, teams), teams * order);
}

void launch_panel(WebgpuBackend& on, std::string_view file, std::string_view kernel,
                  const Matrices& a, const Matrices& first, const Matrices& second, i64 first_row) {
  const i64 most_slabs = larger<i64>(group_threads / a.batch, 1);
  const i64 wanted = a.rows <= most_single_rows ? 1 : lesser(a.rows / least_slab_rows, most_slabs);
  const i64 slab_rows = ceil_div(a.rows, wanted);
  const i64 slabs = ceil_div(a.rows, slab_rows);
  const bool pivots = first.dtype == DType::int64;
  Workspace workspace(on);
  const Span messages = workspace.take(a.dtype, 2 * a.batch * slabs * panel_message);
  const Span bid_rows = pivots ? workspace.take(DType::int32, 2 * a.batch * slabs) : Span{};
  const i64 steps = slabs == 1 ? a.cols + 1 : 1;
  for (i64 step = 0; step <= a.cols; step += steps) {
    Launcher(on, file, kernel, a.dtype)
        .write("a", a)
        .write("first", first, pivots ? Use::indices : Use::values)
        .write("second", second)
        .write("messages", messages)
        .write("bid_rows", bid_rows)
        .value("first_row", first_row)
        .value("slabs", slabs)
        .value("slab_rows", slab_rows)
        .value("first_step", step)
        .value("last_step", step + steps - 1)
        .run_groups(a.batch * slabs);
  }
}

}  // namespace

Blocking WebgpuDense::blocking(const Matrices& a) {
  const i64 room = on_.adapter().workgroup_bytes;
  i64 small = 0;
  for (const i64 order : small_orders) {
    if (tile_bytes(order, a.dtype) <= room) small = order;
  }
  const bool whole = larger(a.rows, a.cols) <= small;
  // A matrix, the product of its rotations, and the rotations of one step.
  const auto jacobi_fits = [&](i64 order) {
    return 2 * tile_bytes(order, a.dtype) + 8 * order + 64 <= room;
  };
  const i64 even = round_up(a.rows, 2);
  const i64 jacobi_tile = jacobi_fits(32) ? 32 : 16;
  return {.triangular_leaf = triangular_order,
          .cholesky_leaf = whole ? small : lesser<i64>(small, 32),
          .lu_panel = panel_width,
          .qr_panel = panel_width,
          .qr_block = lesser(a.rows, a.cols) <= 1024 ? 2 * panel_width : 8 * panel_width,
          .jacobi_pair = even <= 64 && jacobi_fits(even) ? even : jacobi_tile,
          .small_lu = whole,
          .small_qr = whole};
}

void WebgpuDense::split_batch(i64 batch, FunctionRef<void(i64, i64)> work) {
  if (batch > 0) work(0, batch);
}

void WebgpuDense::solve_triangular(const TriangularSolve& solve) {
  const auto [a, b, lower, unit_diagonal] = as_lower(solve);
  Launcher(on_, "triangular", "solve_lower", b.dtype)
      .define("ORDER", triangular_order)
      .read("a", a)
      .write("b", b)
      .value("unit_diagonal", i64{unit_diagonal})
      .run_groups(b.batch * ceil_div(b.cols, team_threads), team_threads);
}

void WebgpuDense::check_diagonal(const DiagonalCheck& check) {
  const Matrices& a = check.a;
  const int lanes = lesser(a.rows, a.cols) <= 16 ? 4 : 32;
  Launcher(on_, "triangular", "check_diagonal", a.dtype)
      .define("LANES", lanes)
      .define("POISON", i64{check.poison})
      .define("PIVOTS", i64{check.pivots.buffer != nullptr})
      .read("a", a)
      .write("info", check.info)
      .read("pivots", check.pivots, Use::indices)
      .write("swaps", check.swaps, Use::indices)
      .run_groups(ceil_div(a.batch, group_threads / lanes));
  if (!check.poison) return;
  Launcher(on_, "triangular", "poison", a.dtype)
      .write("a", a)
      .read("info", check.info)
      .run_threads(a.batch * a.rows);
}

void WebgpuDense::cholesky_small(const Matrices& a, const Matrices& l) {
  launch_small(on_, "cholesky", "cholesky_small", a, l, {});
}

void WebgpuDense::lu_small(const Matrices& a, const Matrices& lu, const Matrices& pivots) {
  launch_small(on_, "lu", "lu_small", a, lu, pivots);
}

void WebgpuDense::lu_panel(const Matrices& a, const Matrices& pivots, i64 first) {
  launch_panel(on_, "lu", "lu_panel", a, pivots, {}, first);
}

void WebgpuDense::swap_rows(const Matrices& a, const Matrices& pivots, i64 first) {
  Launcher(on_, "lu", "swap_rows", a.dtype)
      .write("a", a)
      .read("pivots", pivots, Use::indices)
      .value("first_row", first)
      .run_groups(ceil_div(a.batch * a.cols, team_threads), team_threads);
}

void WebgpuDense::qr_small(const Matrices& a, const Matrices& q, const Matrices& r) {
  launch_small(on_, "qr", "qr_small", a, q, r);
}

void WebgpuDense::qr_panel(const Matrices& a, const Matrices& r, const Matrices& t) {
  launch_panel(on_, "qr", "qr_panel", a, r, t, 0);
}

}  // namespace tercet::detail::webgpu
