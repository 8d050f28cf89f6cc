// Factorizations of whole matrices in one launch, and the sizes of the leaves of larger ones.

#include <algorithm>
#include <array>
#include <limits>

#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/dense/sizes.hpp"
#include "backend/gpu/factor/sizes.hpp"
#include "backend/gpu/launcher.hpp"
#include "backend/gpu/spectral/sizes.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/factor.hpp"

namespace tercet::detail {

namespace {

// Each of these orders has its own kernel, and a matrix takes the first that holds it.
constexpr std::array small_orders = {4, 8, 16, 32, 48, 64, 96, 128};
// Small matrices share a group of about this many threads.
constexpr int team_threads = 64;
// With warps, a thread holds a row in its registers, which must leave it some to work with.
constexpr i64 most_row_bytes = 512;
// Without them, the largest order that has a kernel, and what a thread holds of a right-hand side.
constexpr int most_plain_order = 96;
constexpr i64 most_side_bytes = 256;
// Up to this many rows for each multiprocessor, the diagonal of a Cholesky factor takes longer than
// all the products beside it.
constexpr i64 tiled_rows = 32;
// As TILE in cholesky_steps.wgsl.
constexpr i64 step_tile = 32;

/// The shared memory for one matrix: a padded square, and lines to broadcast.
i64 matrix_bytes(const GpuTraits& traits, int order, DType dtype) {
  return (traits.warps ? team_elements(order) : order * (order + 3)) * itemsize(dtype);
}

int largest_small_order(const GpuTraits& traits, DType dtype) {
  const i64 most = traits.warps ? most_row_bytes / itemsize(dtype) : most_plain_order;
  int largest = 0;
  for (const int order : small_orders) {
    if (order <= most && matrix_bytes(traits, order, dtype) <= traits.shared_bytes) largest = order;
  }
  return largest;
}

/// Runs a kernel, which has its results, with a team of threads for each matrix of `a`.
void run_teams(const GpuTraits& traits, const Matrices& a, Launcher& launcher) {
  const int order = *std::ranges::lower_bound(small_orders, larger(a.rows, a.cols));
  const i64 team = traits.warps ? team_size(order) : order;
  const i64 bytes = matrix_bytes(traits, order, a.dtype);
  const i64 teams = std::clamp<i64>(team_threads / team, 1, traits.shared_bytes / bytes);
  launcher.parameter("ORDER", order)
      .define("PHASES", order <= 8 || traits.software ? 2 : 4)
      .read("a", a)
      .shared_bytes(teams * bytes)
      .thread_work(order * (2 * access_steps + product_steps(a.dtype) * 4 * order))
      .run_groups(ceil_div(a.batch, teams), teams * team);
}

/// A group for each tile of L, where groups can wait for each other.
void factor_in_tiles(Gpu& on, const Matrices& a, const Matrices& l) {
  const i64 item = itemsize(a.dtype);
  const auto bytes_of = [&](int tile) {
    return larger(item * (tile + 2 * cholesky_slab) * (tile + cholesky_padding),
                  i64{cholesky_stages} * stage_bytes(tile));
  };
  // A thread's share of a tile must fit its registers, beside the square of a slab.
  const int tile = item <= 8 && bytes_of(64) + 1024 <= on.traits().shared_bytes ? 64 : 32;
  const i64 count = ceil_div(a.rows, tile);
  const i64 columns = ceil_div(a.cols, tile);
  Workspace workspace(on);
  // The next task, and then for each row of tiles the count of those that are done.
  const Span progress = workspace.take_zeroed(DType::uint32, 1 + a.batch * count);
  Launcher(on, "factor/cholesky_tiles", "cholesky_tiles", a.dtype)
      .parameter("TILE", tile)
      .parameter("ALIGNED", has_aligned_rows(l))
      .read("a", a)
      .write("l", l)
      .write("progress", progress)
      .shared_bytes(bytes_of(tile))
      .run_groups(a.batch * columns * (2 * count - columns + 1) / 2, tile_threads(tile));
}

/// Whether the three tiles of cholesky_steps.wgsl fit a group.
bool takes_steps(const GpuTraits& traits, DType dtype) {
  return 3 * step_tile * step_tile * itemsize(dtype) <= traits.shared_bytes;
}

/// A launch for each column of tiles that has some below the diagonal, and one for the diagonal.
void factor_in_steps(Gpu& on, const Matrices& l) {
  const auto run = [&](i64 step, i64 tiles) {
    Launcher(on, "factor/cholesky_steps", "cholesky_steps", l.dtype)
        .define("ONE_WORD", real_dtype(l.dtype) == DType::float32)
        .write("l", l)
        .value("step", step)
        .value("tiles", tiles)
        .thread_work(32 * step_tile * term_steps(l.dtype))
        .run_groups(l.batch * tiles);
  };
  const i64 down = ceil_div(l.rows, step_tile);
  const i64 across = ceil_div(l.cols, step_tile);
  for (i64 step = 0; step < lesser(across, down - 1); ++step) {
    run(step, ceil_div(down - step - 1, 2) * (step == 0 ? 1 : across - step));
  }
  run(-1, across);
}

/// The tiles of a large matrix would wait for memory, so GEMM takes most of its products.
void factor_in_bands(Gpu& on, const Matrices& a, const Matrices& l) {
  const bool waits = on.traits().groups_wait;
  const i64 unit =
      larger<i64>(multiprocessors_of(on.traits()) * tiled_rows / 8 / step_tile, 1) * step_tile;
  const i64 most_rows = waits ? 8 * unit : 4 * unit;
  const i64 band = waits ? 4 * unit : unit;
  if (waits && a.rows <= most_rows) return factor_in_tiles(on, a, l);
  const auto factor = [&](const Matrices& x) {
    return waits ? factor_in_tiles(on, x, x) : factor_in_steps(on, x);
  };
  on.run(CopyTriangle{a, l, Triangle::lower, 0});
  Matrices rest = l;
  while (rest.rows > most_rows) {
    factor(rest.col_range(0, band));
    const Matrices below = rest.from(band, 0).col_range(0, band);
    rest = rest.from(band, band);
    on.run(Gemm{below, below.adjoint(), rest, -1, 1, /*lower_only=*/true});
  }
  factor(rest);
}

/// The whole matrix if it fits shared memory beside the product of its rotations, else a tile.
i64 jacobi_pair(const GpuTraits& traits, const Matrices& a) {
  constexpr int widest = 2 * jacobi_tile;
  if (traits.warps) {
    const i64 bytes = 2 * a.rows * (a.rows + 4) * itemsize(a.dtype) + 2048;
    return a.rows <= widest && bytes <= traits.shared_bytes ? widest : jacobi_tile;
  }
  const auto fits = [&](i64 order) {
    const i64 square = matrix_bytes(traits, static_cast<int>(order), a.dtype);
    return 2 * square + 8 * order + 64 <= traits.shared_bytes;
  };
  const i64 even = round_up(a.rows, 2);
  if (even <= widest && fits(even)) return even;
  return fits(jacobi_tile) ? jacobi_tile : jacobi_tile / 2;
}

}  // namespace

Blocking ChooseBlocking::on_gpu(Gpu& on) const {
  const GpuTraits& traits = on.traits();
  const i64 small = largest_small_order(traits, a.dtype);
  const i64 order = lesser(a.rows, a.cols);
  const bool whole = larger(a.rows, a.cols) <= small;
  // A software adapter is slow to compile a long kernel, and gains nothing by it.
  const i64 longest_side = traits.software ? 32 : triangular_threads;
  const i64 triangular =
      traits.warps ? warp_size : lesser(most_side_bytes / itemsize(a.dtype), longest_side);
  const i64 cholesky = whole ? small : lesser(small, larger<i64>(triangular, 32));
  return {.triangular_leaf = triangular,
          .cholesky_leaf = traits.groups_wait || takes_steps(traits, a.dtype)
                               ? std::numeric_limits<i64>::max()
                               : cholesky,
          .lu_panel = panel_width(traits.warps),
          .qr_panel = panel_width(traits.warps),
          .qr_block = order <= 1024  ? 32
                      : order < 4096 ? 128
                                     : 256,
          .jacobi_pair = jacobi_pair(traits, a),
          .small_lu = whole,
          .small_qr = whole};
}

void SmallCholesky::on_gpu(Gpu& on) const {
  if (a.rows > largest_small_order(on.traits(), a.dtype)) return factor_in_bands(on, a, l);
  run_teams(on.traits(), a,
            Launcher(on, "factor/cholesky", "cholesky_small", a.dtype).write("l", l));
}

void SmallLu::on_gpu(Gpu& on) const {
  run_teams(on.traits(), a,
            Launcher(on, "factor/lu", "lu_small", a.dtype)
                .write("lu", lu)
                .write("pivots", pivots, Use::indices));
}

void SmallQr::on_gpu(Gpu& on) const {
  run_teams(on.traits(), a,
            Launcher(on, "factor/qr", "qr_small", a.dtype).write("q", q).write("r", r));
}

}  // namespace tercet::detail
