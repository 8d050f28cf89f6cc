// Reductions to tridiagonal and bidiagonal form. Groups meet between launches, one for each step.
// Where they can wait for each other, a Hermitian matrix instead goes in panels until the rest fits
// the multiprocessors' shared memory, and then in a few launches, as does any other.

#include "backend/gpu/common/crew.hpp"
#include "backend/gpu/spectral/sizes.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/spectral.hpp"

namespace tercet::detail {

namespace {

// A tile of few rows spreads one matrix over many groups; one of many has fewer sums to join.
constexpr int short_tile_rows = 8;
// The rows of a group of tridiagonal_step.wgsl, and the bytes of one entry for each of its threads.
constexpr i64 step_rows = 7;
constexpr i64 step_bytes = 1024;
// The steps whose updates one GEMM applies. Each step reads those that are pending.
constexpr i64 panel_steps = 32;
// Up to this order one resident group finishes a step sooner than several can meet.
constexpr i64 most_single_order = 48;
// A thread's registers hold its entries of three vectors for this many columns.
constexpr i64 most_resident_columns = 8;
// Up to this order a cluster meets so much sooner that it beats more multiprocessors.
constexpr i64 most_cluster_order = 640;
// Up to this order one group finishes a step of a bidiagonal form sooner than several can meet.
constexpr i64 most_single_bidiagonal = 96;
// With fewer rows for each group, the meetings take longer and the passes no shorter.
constexpr i64 least_bidiagonal_rows = 8;

Launcher condensing(Gpu& on, std::string_view file, std::string_view kernel,
                    const Condensation& job) {
  Launcher launcher(on, file, kernel, job.a.dtype);
  launcher.write("a", job.a)
      .write("reflectors", job.reflectors)
      .write("taus", job.taus)
      .write("lines", job.lines);
  return launcher;
}

struct StepPlan {
  int tile_rows;
  int threads;
  /// With no more rows left, one group finishes a step sooner than a launch can start.
  i64 most_single_rows;
};

/// `share` is the groups that each matrix may have.
StepPlan plan_steps(const GpuTraits& traits, const Matrices& a, i64 share) {
  if (traits.warps) {
    const bool spreads = a.rows > 96 && share > 1;
    return spreads ? StepPlan{short_tile_rows, group_threads, 48}
                   : StepPlan{32, group_threads, a.rows};
  }
  const bool spreads = a.rows > 64 && a.batch * short_tile_rows <= a.rows;
  return spreads ? StepPlan{short_tile_rows, group_threads, 64}
                 : StepPlan{16, group_threads / 2, 64};
}

void reduce_by_steps(Gpu& on, const Condensation& job) {
  const Matrices& a = job.a;
  const i64 share = on.traits().busy_groups() / a.batch;
  const StepPlan plan = plan_steps(on.traits(), a, share);
  Workspace workspace(on);
  // [batch, 2, 2, n]: the v and x of the even steps, and of the odd ones.
  const Span vectors = workspace.take(a.dtype, 4 * a.batch * a.rows);
  const bool spreads = job.hermitian && plan.tile_rows == short_tile_rows;
  const Span shares = spreads ? workspace.take(real_dtype(a.dtype), 2 * a.batch * a.rows) : Span{};
  const auto steps = static_cast<int>(job.hermitian ? a.rows : 2 * a.rows - 1);
  for (int step = 0; step < steps; ++step) {
    const i64 rest = a.rows - step / (job.hermitian ? 1 : 2);
    const bool last = rest <= plan.most_single_rows;
    if (!last && shares.present()) {
      const i64 threads = step_bytes / itemsize(a.dtype);
      condensing(on, "spectral/tridiagonal_step", "tridiagonal_step", job)
          .define("TEAM", threads / 8)
          .write("vectors", vectors)
          .write("shares", shares)
          .value("head", step)
          .total_work(a.batch * rest * rest * 4 * term_steps(a.dtype))
          .run_groups(a.batch * ceil_div(rest - 1, step_rows), threads);
      continue;
    }
    const i64 blocks = last ? 1 : lesser(share, ceil_div(rest, plan.tile_rows));
    condensing(on, "spectral/condense", "condense", job)
        .parameter("TILE", plan.tile_rows)
        .define("HERMITIAN", job.hermitian)
        .write("vectors", vectors)
        .value("blocks", static_cast<int>(blocks))
        .value("first_step", step)
        .value("last_step", last ? steps - 1 : step)
        .total_work(a.batch * rest * rest * (last ? steps - step : 1) * 4 * term_steps(a.dtype))
        .run_groups(a.batch * blocks, plan.threads);
    if (last) return;
  }
}

/// Each launch takes the steps until half as many columns for each thread will do.
void reduce_in_passes(Gpu& on, const Condensation& job, i64 blocks) {
  const Matrices& a = job.a;
  constexpr i64 warps = bidiagonal_threads / warp_size;
  Workspace workspace(on);
  const Span vectors = workspace.take(a.dtype, a.batch * (2 + blocks) * a.rows);
  const Span barriers = workspace.take_zeroed(DType::uint32, a.batch);
  for (i64 step = -1; step < a.rows;) {
    const i64 rest = a.rows - step - 1;
    const i64 columns = std::bit_ceil<u64>(ceil_div(rest, bidiagonal_threads));
    const i64 end = columns == 1 ? a.rows : a.rows - 1 - columns / 2 * bidiagonal_threads;
    const i64 strips = ceil_div(rest, blocks * warp_size);
    condensing(on, "spectral/bidiagonalize", "bidiagonalize", job)
        .parameter("COLUMNS", columns)
        .write("vectors", vectors)
        .write("barriers", barriers)
        .value("blocks", static_cast<int>(blocks))
        .value("sharers", static_cast<int>(warps / power_of_two(strips, 1, warps)))
        .value("first_step", static_cast<int>(step))
        .value("last_step", static_cast<int>(end - 1))
        .shared_bytes(bidiagonal_elements * itemsize(a.dtype))
        .cooperative(true)
        .run_groups(a.batch * blocks, bidiagonal_threads);
    step = end;
  }
}

/// How the groups of tridiagonalize.cu hold matrices of one order.
struct Residence {
  i64 order;
  i64 item;

  int threads() const { return power_of_two(order, 2 * warp_size, group_threads); }
  i64 step_bytes() const { return 2 * order * item; }
  /// Groups that poll for their notes take them straight to their registers.
  i64 bytes(const Crew& crew) const {
    const ResidentLayout layout{static_cast<int>(order), static_cast<int>(crew.blocks),
                                crew.threads / warp_size};
    return layout.elements() * item +
           (crew.clustered || crew.blocks == 1 ? board_bytes(step_bytes()) : 0);
  }
  /// 0 if the device is too small.
  i64 least_blocks(const GpuTraits& traits) const {
    if (order > most_resident_columns * group_threads) return 0;
    for (i64 blocks = 1; blocks <= traits.multiprocessors; ++blocks) {
      if (bytes({blocks, threads()}) <= traits.shared_bytes) return blocks;
    }
    return 0;
  }

  Crew crew(const GpuTraits& traits, i64 batch) const {
    const i64 wanted = order <= most_single_order ? 1 : ceil_div(order, resident_flight);
    const i64 least = least_blocks(traits);
    // The fewest that need no more flights of rows than all that there could be.
    const i64 most = larger(least, lesser(wanted, traits.multiprocessors / batch));
    const i64 blocks = ceil_div(order, round_up(ceil_div(order, most), resident_flight));
    const Crew cluster{lesser<i64>(blocks, traits.cluster_groups), threads(), true};
    const bool clusters =
        cluster.blocks > 1 && bytes(cluster) <= traits.shared_bytes && order <= most_cluster_order;
    return clusters ? cluster : Crew{blocks, threads()};
  }
};

/// The same job for some of the batch, from a later step on.
Condensation part_of(const Condensation& job, i64 first, i64 count, i64 step) {
  const auto part = [&](const Matrices& x, i64 row) {
    return x.batch_range(first, count).from(row, step);
  };
  return {part(job.a, step), true, part(job.reflectors, step), part(job.taus, 0),
          part(job.lines, 0)};
}

/// Takes steps until half as many columns for each thread will do, and gives their number.
i64 reduce_resident(Gpu& on, const Condensation& job, i64 step) {
  const i64 batch = job.a.batch;
  const Residence home{job.a.rows - step, itemsize(job.a.dtype)};
  const Crew crew = home.crew(on.traits(), batch);
  const int columns = power_of_two(ceil_div(home.order, crew.threads), 1, most_resident_columns);
  const i64 steps = home.order - i64{columns} / 2 * crew.threads;
  const i64 at_once =
      crew.blocks == 1 || crew.clustered ? batch : on.traits().multiprocessors / crew.blocks;
  for (i64 first = 0; first < batch; first += at_once) {
    const i64 count = lesser(at_once, batch - first);
    crew.run(on,
             condensing(on, "spectral/tridiagonalize", "tridiagonalize",
                        part_of(job, first, count, step))
                 .parameter("COLUMNS", columns)
                 .value("steps", static_cast<int>(steps))
                 .value("upper_only", step > 0)
                 .shared_bytes(home.bytes(crew)),
             count, home.step_bytes());
  }
  return steps;
}

/// Takes the first `steps` steps on one matrix, and leaves the upper triangle of the rest.
void reduce_panels(Gpu& on, const Condensation& job, i64 steps) {
  const Matrices& a = job.a;
  const i64 n = a.rows;
  const i64 bands = ceil_div(n, triangle_tile);
  const i64 strips = ceil_div(n, warp_size);
  Workspace workspace(on);
  // [pending, n]: z[q], and z[q ^ 1].
  const Span z = workspace.take(a.dtype, 2 * panel_steps * n);
  const Span swapped = workspace.take(a.dtype, z.size);
  // For even steps and odd ones: the leading row, and the sum of squares in each strip of it.
  const Span leading = workspace.take(a.dtype, 2 * n);
  const Span squares = workspace.take(real_dtype(a.dtype), 2 * strips);
  // z[q]ᴴ u; [bands, n] that add up to A u; and for each tile, its share of uᴴ A u.
  const Span dots = workspace.take(a.dtype, 2 * panel_steps);
  const Span pieces = workspace.take(a.dtype, bands * n);
  const Span forms = workspace.take(real_dtype(a.dtype), bands * (bands + 1) / 2);
  int head = 0;
  int pending = 0;
  i64 tiles = 0;
  const auto run = [&](std::string_view kernel, i64 groups, bool early) {
    condensing(on, "spectral/tridiagonal_panel", kernel, job)
        .write("z", z)
        .write("swapped", swapped)
        .write("leading", leading)
        .write("squares", squares)
        .write("dots", dots)
        .write("pieces", pieces)
        .write("forms", forms)
        .value("head", head)
        .value("pending", pending)
        .value("tiles", static_cast<int>(tiles))
        .early(early)
        .run_groups(groups);
  };
  run("start_panels", ceil_div(n, group_threads), /*early=*/false);
  for (; head < steps; ++head) {
    const i64 first = head + 1;
    const i64 live = bands - first / triangle_tile;
    tiles = live * (live + 1) / 2;
    run("multiply_triangle", pending + tiles, /*early=*/pending > 0);
    run("finish_step", strips - first / warp_size, /*early=*/true);
    pending += 2;
    if (pending < 2 * panel_steps && first < steps) continue;
    const auto rest_of = [&](const Span& x) {
      return Matrices{x.buffer, x.offset + first, x.dtype, 1, pending, n - first, 0, n, 1};
    };
    on.run(Gemm{rest_of(swapped).adjoint(), rest_of(z), a.from(first, first).transposed(), -1, 1,
                /*lower_only=*/true});
    pending = 0;
  }
}

}  // namespace

void Condensation::on_gpu(Gpu& on) const {
  if (!on.traits().groups_wait) return reduce_by_steps(on, *this);
  if (!hermitian) {
    const i64 blocks =
        lesser(on.traits().multiprocessors / a.batch, ceil_div(a.rows, least_bidiagonal_rows));
    if (a.rows <= most_single_bidiagonal || blocks < 2) return reduce_by_steps(on, *this);
    return reduce_in_passes(on, *this, blocks);
  }
  i64 steps = 0;
  while (Residence{a.rows - steps, itemsize(a.dtype)}.least_blocks(on.traits()) == 0) {
    steps += panel_steps;
  }
  for (i64 index = 0; steps > 0 && index < a.batch; ++index) {
    reduce_panels(on, part_of(*this, index, 1, 0), steps);
  }
  while (steps < a.rows) steps += reduce_resident(on, *this, steps);
}

}  // namespace tercet::detail
