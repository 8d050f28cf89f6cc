#include "backend/interface/schur.hpp"

#include "backend/gpu/launcher.hpp"
#include "backend/math/schur_form.hpp"

namespace tercet::detail {

namespace {

// Beyond these orders one group is slower than a detour to the CPU. Without warps, the loops of a
// thread must also stay within a software adapter's bound.
constexpr i64 largest_warp_order = 128;
constexpr i64 largest_plain_order = 64;
// A dispatch must end before a display's watchdog, or that bound, ends it. A sweep takes up to
// 2 n + 4 passes of a loop, and an exchange of blocks up to about 250.
constexpr i64 dispatch_passes = 30000;
constexpr i64 dispatch_exchanges = 160;
// Shared memory that the kernels declare besides their matrices.
constexpr i64 declared_bytes = 6144;

class GroupKernel : public Launcher {
 public:
  /// `x` has a matrix for each group, and `cubic` n³ is about its count of multiply-adds.
  GroupKernel(Gpu& on, std::string_view kernel, const Matrices& x, i64 cubic, const Span& info)
      : Launcher(on, "schur/schur", kernel, x.dtype),
        groups_(x.batch),
        order_(larger(x.rows, x.cols)) {
    parameter("ORDER", LargestGeneralOrder::on_gpu(on));
    write("info", info);
    thread_work(cubic * order_ * order_ * term_steps(x.dtype));
  }

  /// Gives it the form, which stays in shared memory if it fits.
  void hold(const Gpu& on, const Matrices& h, const Matrices& basis) {
    const i64 bytes = (basis.present() ? 2 : 1) * h.rows * (h.rows | 1) * itemsize(h.dtype);
    const bool held = on.traits().warps && bytes + declared_bytes <= on.traits().shared_bytes;
    parameter("HELD", held).write("h", h).write("basis", basis).shared_bytes(held ? bytes : 0);
  }

  void run() const { run_groups(groups_, round_up(order_, warp_size)); }

  /// A CUDA kernel runs to its end. In WGSL each dispatch resumes from `words` integers for each
  /// matrix, and returns at once if that is done.
  void run_in_turns(Gpu& on, i64 turns, i64 words) {
    if (on.traits().warps) return run();
    Workspace room(on);
    write("state", room.take(DType::int32, groups_ * words));
    for (i64 turn = 0; turn < turns; ++turn) {
      GroupKernel one = *this;
      one.value("starts", turn == 0).value("ends", turn + 1 == turns);
      one.run();
    }
  }

 private:
  i64 groups_;
  i64 order_;
};

}  // namespace

i64 LargestGeneralOrder::on_gpu(Gpu& on) {
  return on.traits().warps ? largest_warp_order : largest_plain_order;
}

void Balance::on_gpu(Gpu& on) const {
  GroupKernel kernel(on, "balance", a, 10, info);
  kernel.read("a", a)
      .write("b", b)
      .write("basis", basis)
      .write("scales", scales)
      .write("lift", lift)
      .value("graded", graded);
  kernel.run();
}

void ReduceGeneral::on_gpu(Gpu& on) const {
  const i64 sweeps = general::most_francis_sweeps(h.rows);
  const i64 turn_sweeps = dispatch_passes / (2 * h.rows + 4);
  GroupKernel kernel(on, "reduce_general", h, 30, info);
  kernel.hold(on, h, basis);
  Workspace room(on);
  if (!on.traits().warps) {
    kernel.write("sizes", room.take(real_dtype(h.dtype), 2 * h.batch))
        .value("most_sweeps", sweeps)
        .value("turn_sweeps", turn_sweeps);
  }
  kernel.write("scale", scale).value("to_schur", to_schur);
  kernel.run_in_turns(on, to_schur ? sweeps / turn_sweeps + 1 : 1, 3);
}

void SortSchur::on_gpu(Gpu& on) const {
  GroupKernel kernel(on, "sort_schur", t, 10, info);
  kernel.hold(on, t, basis);
  kernel.write("chosen", chosen).define("EXCHANGES", dispatch_exchanges);
  kernel.run_in_turns(on, t.rows * t.rows / 4 / dispatch_exchanges + 1, 1);
}

void Eigenpairs::on_gpu(Gpu& on) const {
  Workspace room(on);
  GroupKernel kernel(on, "eigenpairs", t, 2, info);
  kernel.write("h", t)
      .read("basis", basis)
      .read("scales", scales)
      .write("vectors", vectors)
      .read("lift", lift)
      .read("scale", scale)
      .write("values", values)
      .write("x", vectors.present() ? room.take(t.dtype, t.batch * t.rows * t.rows) : Span{});
  kernel.run();
}

void TriangularEquation::on_gpu(Gpu& on) const {
  GroupKernel kernel(on, "triangular_equation", x, 4, info);
  kernel.read("a", a)
      .read("b", b)
      .write("x", x)
      .read("noise", noise)
      .value("form", static_cast<int>(form))
      .real("least", least);
  kernel.run();
}

}  // namespace tercet::detail
