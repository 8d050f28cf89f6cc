#include "backend/interface/band.hpp"

#include "backend/gpu/launcher.hpp"

namespace tercet::detail {

namespace {

// Small groups spread a few right-hand sides over more multiprocessors.
constexpr int side_threads = 64;
// A dispatch must end before a display's watchdog, or a software adapter's bound on loops, ends it.
constexpr i64 dispatch_passes = 32768;

/// Runs the steps of a kernel, each of which takes so many `passes` of a thread's loops. A CUDA
/// kernel takes them all in one launch.
void run_steps(const Gpu& on, Launcher& kernel, const BandFactors& f, i64 steps, i64 passes,
               i64 groups, i64 threads) {
  kernel.value("lower", f.lower).value("upper", f.upper);
  const i64 most = on.traits().warps ? steps : larger<i64>(dispatch_passes / passes, 1);
  for (i64 first = 0; first < steps; first += most) {
    const i64 count = lesser(most, steps - first);
    Launcher(kernel)
        .value("first_step", first)
        .value("end_step", first + count)
        .thread_work(count * passes * term_steps(f.columns.dtype))
        .run_groups(groups, threads);
  }
}

}  // namespace

void EliminateBand::on_gpu(Gpu& on) const {
  const auto& [columns, pivots, lower, upper] = factors;
  const int threads = power_of_two(lower + upper, warp_size, group_threads);
  Launcher kernel(on, "band/band", "eliminate_band", columns.dtype);
  kernel.write("columns", columns).write("pivots", pivots).write("info", info);
  run_steps(on, kernel, factors, columns.rows, (lower + 3) * (2 + ceil_div(lower + upper, threads)),
            columns.batch, threads);
}

void SubstituteBand::on_gpu(Gpu& on) const {
  Launcher kernel(on, "band/band", "substitute_band", x.dtype);
  kernel.read("columns", factors.columns).read("pivots", factors.pivots).write("x", x);
  run_steps(on, kernel, factors, 2 * x.rows, factors.lower + factors.upper + 3,
            ceil_div(x.batch * x.cols, side_threads), side_threads);
}

}  // namespace tercet::detail
