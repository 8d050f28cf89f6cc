#include "backend/interface/bulges.hpp"

#include "backend/gpu/launcher.hpp"
#include "backend/gpu/spectral/sizes.hpp"

namespace tercet::detail {

namespace {

// With fewer bytes in a row for each multiprocessor, reading the matrix once for each column takes
// less time than the second stage and its reflections.
constexpr i64 least_row_bytes = 336;
// Each warp of the chase takes nearly all the registers that a thread can have.
constexpr i64 most_chasing_warps = 8;
// The rows that a pass holds fill a thread's registers. With fewer, C is read more often.
constexpr int pass_wedges = 12;

i64 windows_of(const Matrices& a) { return ceil_div(a.rows - 1, band_width); }

i64 chasing_warps(const GpuTraits& traits, const Matrices& a) {
  return ceil_div(windows_of(a), traits.multiprocessors);
}

i64 chase_bytes(i64 warps) { return warps * chase_elements * i64{sizeof(double)}; }

/// The wedges of two steps.
i64 sweep_bytes(i64 wedges) { return 2 * wedges * wedge_elements * i64{sizeof(double)}; }

}  // namespace

i64 ChooseBand::on_gpu(Gpu& on) const {
  const GpuTraits& traits = on.traits();
  if (!traits.quick_doubles || !traits.groups_wait || is_complex(a.dtype)) return 0;
  const i64 warps = chasing_warps(traits, a);
  const bool large = a.rows * itemsize(a.dtype) >= least_row_bytes * traits.multiprocessors;
  const bool fits = warps <= most_chasing_warps &&
                    larger(chase_bytes(warps), sweep_bytes(pass_wedges)) <= traits.shared_bytes;
  return large && fits ? band_width : 0;
}

void ChaseBulges::on_gpu(Gpu& on) const {
  const i64 warps = chasing_warps(on.traits(), a);
  Workspace workspace(on);
  // A double takes two stamped words, and two sweeps alternate.
  const Span notes = workspace.take_zeroed(DType::uint64, 4 * windows_of(a) * chase_notes);
  Launcher(on, "spectral/chase", "chase_bulges", a.dtype)
      .read("a", a)
      .write("reflectors", reflectors)
      .write("lines", lines)
      .write("notes", notes)
      .shared_bytes(chase_bytes(warps))
      .cooperative(true)
      .run_groups(ceil_div(windows_of(a), warps), warps * warp_size);
}

void ReflectBySweeps::on_gpu(Gpu& on) const {
  const SweepPasses passes{static_cast<int>(c.rows), pass_wedges};
  Workspace workspace(on);
  const Span wedges =
      workspace.take(DType::float64, i64{passes.steps_before(-1)} * passes.wedges * wedge_elements);
  Launcher(on, "spectral/sweeps", "form_wedges", c.dtype)
      .parameter("WEDGES", passes.wedges)
      .read("reflectors", reflectors)
      .write("wedges", wedges)
      .shared_bytes(sweep_bytes(passes.wedges) / 2)
      .run_groups(i64{passes.count()} * passes.steps(0), i64{passes.wedges} * warp_size);
  Launcher(on, "spectral/sweeps", "reflect_by_wedges", c.dtype)
      .parameter("WEDGES", passes.wedges)
      .read("wedges", wedges)
      .write("c", c)
      .shared_bytes(sweep_bytes(passes.wedges))
      .run_groups(ceil_div(c.cols, sweeping_warps * swept_columns), sweeping_warps * warp_size);
}

}  // namespace tercet::detail
