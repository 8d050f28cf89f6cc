// Divide and conquer, and the last step of every spectrum.

#include "backend/math/secular.hpp"

#include <array>

#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/launcher.hpp"
#include "backend/gpu/spectral/sizes.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/spectral.hpp"

namespace tercet::detail {

namespace {

// In a wider node a slot has enough poles for a warp.
constexpr i64 most_thread_node = 65;
// Up to this width one thread is done before a warp has joined its sums.
constexpr i64 most_tiny_node = 4;
// Without warps a thread owns a slot, and small groups spread few slots over more of the device.
constexpr i64 plain_merge_threads = 64;

/// The threads for each of the `tasks` of a phase, in nodes of that width.
int lanes_of(const GpuTraits& traits, i64 tasks, i64 width) {
  if (!traits.warps || width <= most_tiny_node) return 1;
  // Warps waste most of their lanes on a narrow node, which costs nothing if they all run at once.
  const bool at_once = tasks <= resident_groups(traits) * (group_threads / warp_size);
  return at_once || width > most_thread_node ? warp_size : 1;
}

}  // namespace

SpectralBlocking ChooseSpectralBlocking::on_gpu(Gpu& on) const {
  if (on.traits().warps) {
    // One warp is slow with two rows in each lane, unless the batch has others to run meanwhile.
    const bool wide = itemsize(a.dtype) <= 8 && a.batch >= on.traits().multiprocessors;
    return {.jacobi_svd = 32, .small_eigh = wide ? 2 * warp_size : warp_size, .small_node = 129};
  }
  // Two squares of this order fit the least workgroup memory.
  return {.jacobi_eigh = lesser<i64>(on.run(ChooseBlocking{a}).jacobi_pair, 32),
          .jacobi_svd = itemsize(a.dtype) == 4 ? 32 : 16,
          .small_node = 129};
}

void SmallEigh::on_gpu(Gpu& on) const {
  const int order = power_of_two(a.rows, 4, 2 * warp_size);
  const int threads = order > warp_size ? warp_size : 2 * warp_size;
  const int teams = threads / lesser(order, warp_size);
  Launcher(on, "spectral/eigh_small", "eigh_small", a.dtype)
      .parameter("ORDER", order)
      .read("a", a)
      .write("values", values)
      .write("vectors", vectors)
      .write("info", info)
      .value("by_magnitude", by_magnitude)
      .shared_bytes(itemsize(a.dtype) * teams * small_eigh_elements(static_cast<int>(a.rows)))
      .run_groups(ceil_div(a.batch, teams), threads);
}

void SpectrumMerge::on_gpu(Gpu& on) const {
  const bool warps = on.traits().warps;
  const i64 threads = warps ? group_threads : plain_merge_threads;
  const i64 slots = state.batch * state.cols;
  Workspace workspace(on);
  const Span reals = workspace.take(state.dtype, merge_reals * slots);
  const Span integers = workspace.take(DType::int32, merge_integers * slots);
  // In each `MergePhase`, about how often a thread divides for each slot of its node.
  constexpr std::array<i64, 4> divisions = {1, 8, 1, 3};
  const i64 slot_steps = 4 * access_steps + 8 * product_steps(state.dtype);
  for (int phase = 0; phase < std::ssize(divisions); ++phase) {
    const bool deflates = static_cast<MergePhase>(phase) == MergePhase::deflate;
    const i64 tasks = deflates ? state.batch << level : slots;
    const int lanes = lanes_of(on.traits(), tasks, widest_node(state.cols, level));
    Launcher(on, "spectral/secular", "merge_spectra", state.dtype)
        .parameter("SINGULAR", singular)
        .parameter("LANES", lanes)
        .define("REALS", merge_reals)
        .define("INTEGERS", merge_integers)
        .define("STEPS", most_secular_steps)
        .read("lines", lines)
        .write("state", state)
        .write("right", right)
        .write("left", left)
        .write("reals", reals)
        .write("integers", integers)
        .write("info", info)
        .value("level", level)
        .value("phase", phase)
        .value("order", static_cast<int>(order))
        .thread_work((state.cols >> level) * divisions[phase] * slot_steps)
        .run_groups(ceil_div(tasks * lanes, threads), threads);
  }
}

void MultiplyHalves::on_gpu(Gpu& on) const {
  Launcher(on, "spectral/secular", "multiply_halves", out.dtype)
      .read("mixing", mixing)
      .read("halves", halves)
      .write("out", out)
      .value("level", level)
      .thread_work((out.rows >> level) * term_steps(out.dtype))
      .run_threads(out.batch * out.rows * out.cols);
}

void SpectrumFinish::on_gpu(Gpu& on) const {
  const i64 plain_threads = values.cols <= group_threads ? 32 : group_threads;
  Launcher(on, "spectral/spectrum", "finish_spectrum", left.present() ? left.dtype : values.dtype)
      .read("largest", largest)
      .write("values", values)
      .write("left", left)
      .write("right", right)
      .write("info", info)
      .value("unscale", unscale)
      .run_groups(values.batch, on.traits().warps ? i64{2} * warp_size : plain_threads);
}

}  // namespace tercet::detail
