// Copies, maps and reductions, alone and fused.

#include <array>
#include <limits>
#include "backend/gpu/arrays/sizes.hpp"
#include "backend/gpu/launcher.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/fusion.hpp"
#include "backend/interface/shortcuts.hpp"
#include "core/layout.hpp"

namespace tercet::detail {

namespace {

// A shorter loop is over before memory is its limit, and so is not worth a second kernel.
constexpr i64 least_count_in_runs = i64{1} << 16;
// Each element of a run has its own copy of the function's code.
constexpr i64 longest_run = 8;
// A transposition with a shorter side than this would leave most of each square empty.
constexpr i64 least_transposed = 8;

/// A loop over a result and up to three inputs. A thread takes runs of neighbouring elements, and
/// then the last dimension counts runs.
struct Loop {
  Shape shape{};
  Tensor out{};
  Input a{};
  std::optional<Input> b{};
  Tensor condition{};
  /// Whether the function is short enough for WGSL to repeat its text.
  bool is_light = true;

  /// `kernel` has all its parameters but the length of a run.
  void run(Gpu& on, Launcher& kernel) {
    const i64 run = on.traits().warps ? longest_aligned_run() : 1;
    if (run == 1) return launch(on, kernel, 1);
    const i64 rest = shape[-1] % run;
    shape[-1] /= run;
    for_each_operand([&](Tensor& x) { x.strides[-1] *= run; });
    if (rest == 0) return launch(on, kernel, run);
    Launcher whole_runs = kernel;
    launch(on, whole_runs, run);
    for_each_operand([&](Tensor& x) {
      x.offset += shape[0] * x.strides[0];
      x.strides[0] /= run;
    });
    shape[0] = rest;
    launch(on, kernel, 1);
  }

 private:
  void for_each_operand(const auto& visit) {
    for (Tensor* x : {&out, &a.tensor, b ? &b->tensor : nullptr, &condition}) {
      if (x != nullptr && x->buffer != nullptr) visit(*x);
    }
  }

  /// Only a loop of one dimension may have elements left over.
  i64 longest_aligned_run() {
    const int last = shape.size() - 1;
    if (element_count(shape) < least_count_in_runs || out.strides[last] != 1) return 1;
    i64 run = longest_run;
    i64 starts = last > 0 ? shape[last] : 0;  // in elements
    for_each_operand([&](const Tensor& x) {
      const i64 size = itemsize(x.dtype);
      const auto address = static_cast<i64>(first_address(x));
      run = lesser(run, 16 / size);
      if (x.strides[last] == 0) return;
      if (x.strides[last] != 1 || address % size != 0) run = 1;
      starts |= address / size;
      for (int d = 0; d < last; ++d) starts |= x.strides[d];
    });
    return starts % run == 0 ? run : 1;
  }

  NarrowLoops narrowed() const {
    constexpr i64 most = std::numeric_limits<int>::max();
    if (shape.size() > NarrowLoops::most_rank || element_count(shape) > most) return {};
    NarrowLoops loops{shape.size(), {}, {}};
    for (int d = 0; d < loops.rank; ++d) loops.sizes[d] = Divisor::of(shape[-1 - d]);
    const std::array operands = {&out, &a.tensor, b ? &b->tensor : nullptr, &condition};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == nullptr || operands[i]->buffer == nullptr) continue;
      i64 reach = 0;
      for (int d = 0; d < loops.rank; ++d) {
        const i64 stride = operands[i]->strides[-1 - d];
        reach += magnitude(stride) * (shape[-1 - d] - 1);
        loops.strides[d][i] = static_cast<int>(stride);
      }
      if (reach > most) return {};
    }
    return loops;
  }

  void launch(Gpu& on, Launcher& kernel, i64 run) const {
    const NarrowLoops narrow = on.traits().warps ? narrowed() : NarrowLoops{};
    if (on.traits().warps) kernel.data("narrow", "NarrowLoops", narrow);
    kernel.parameter("RUN", run).loops(shape).write("out", out).read("a", a);
    if (b) kernel.read("b", *b);
    if (condition.buffer != nullptr) kernel.read("condition", condition);
    const i64 count = element_count(shape);
    const bool several = on.traits().warps || (count >= least_count_in_runs && is_light);
    const int items = several ? runs_per_thread(run) : 1;
    kernel.define("ITEMS", items).run_threads(ceil_div(count, items));
  }
};

Input as_bits(const Gpu& on, const Input& x) { return {on.as_bits(x.tensor), x.constant}; }

void copy_elements(Gpu& on, const Shape& shape, const Input& from, const Tensor& to) {
  Launcher kernel(on, "arrays/elementwise", "copy", to.dtype);
  kernel.parameter("FROM", from.tensor.dtype).define("CONVERTS", from.tensor.dtype != to.dtype);
  Loop{shape, to, from}.run(on, kernel);
}

/// The operand of a copy over two or three dimensions, as matrices.
Matrices as_matrices(const Shape& shape, const Tensor& x) {
  const i64 batch = shape.size() == 3 ? shape[0] : 1;
  return {x.buffer,  x.offset,     x.dtype,       batch,        shape[-2],
          shape[-1], x.strides[0], x.strides[-2], x.strides[-1]};
}

/// Finishes a launch that reduces runs of `chunk` rows of `in`.
void run_reduction(Gpu& on, Launcher& kernel, ReduceOp op, const Matrices& in, i64 chunk,
                   Span out) {
  // The threads that share an output: one for a column, a warp for a line, and a group for a line
  // that would keep a warp waiting on many loads in turn.
  int lanes = in.cols == 1 && in.rows > 16 ? warp_size : 1;
  // With fewer than four terms each, a warp's lanes would spend their time finding and joining.
  if (lanes > 1 && lesser(chunk, in.rows) <= i64{2} * warp_size) lanes = warp_size / 8;
  // A long chunk of a few columns is as many lines, whose warps share what they read.
  if (in.cols <= narrow_cols && lesser(chunk, in.rows) > i64{4} * warp_size) lanes = warp_size;
  if (on.traits().warps && in.cols == 1 && lesser(chunk, in.rows) >= i64{8} * group_threads)
    lanes = group_threads;
  kernel.parameter("OP", op)
      .parameter("LANES", lanes)
      .read("a", in, in.present() ? Use::values : Use::layout)
      .write("out", out)
      .value("chunk", chunk)
      .run_threads(out.size * lanes);
}

/// Of computing one element.
i64 steps_of(const Fusion& fusion) {
  i64 steps = 0;
  for (const FusedStep& step : fusion.steps) {
    const MapGroup group = step.kind == FusedStep::betainc ? MapGroup::special : group_of(step.op);
    steps += function_steps(group, step.dtype);
  }
  return steps;
}

/// "input0", "input1" and so on.
template <std::size_t Count>
std::array<std::string, Count> numbered(const std::string& stem) {
  std::array<std::string, Count> names;
  for (std::size_t i = 0; i < Count; ++i) names[i] = stem + std::to_string(i);
  return names;
}

}  // namespace

void Copy::on_gpu(Gpu& on) const {
  if (from.dtype != to.dtype) return copy_elements(on, shape, {from}, to);
  if (!transposes(shape, from, to) || lesser(shape[-1], shape[-2]) < least_transposed) {
    return copy_elements(on, shape, {on.as_bits(from)}, on.as_bits(to));
  }
  const Matrices out = as_matrices(shape, on.as_bits(to));
  // A square of large elements must still fit the shared memory.
  const i64 item = itemsize(to.dtype);
  const i64 side = on.traits().warps ? (item <= 4 ? 64 : 32) : (item <= 8 ? 32 : 16);
  Launcher(on, "arrays/elementwise", "transpose", out.dtype)
      .parameter("SIDE", side)
      .define("PASSES", side * side / group_threads)
      .read("a", as_matrices(shape, on.as_bits(from)))
      .write("out", out)
      .run_groups(out.batch * ceil_div(out.rows, side) * ceil_div(out.cols, side));
}

void Fill::on_gpu(Gpu& on) const {
  copy_elements(on, shape, {{.dtype = on.bits_dtype(to.dtype)}, value}, on.as_bits(to));
}

void Map::on_gpu(Gpu& on) const {
  Launcher kernel(on, "arrays/elementwise", "map", a.tensor.dtype);
  kernel.parameter("OP", op).thread_work(function_steps(group_of(op), a.tensor.dtype));
  const bool is_light = group_of(op) < MapGroup::transcendental ||
                        (group_of(op) < MapGroup::special && a.tensor.dtype == DType::float32);
  Loop{shape, out, a, info_of(op).inputs == 2 ? std::optional(b) : std::nullopt, {}, is_light}.run(
      on, kernel);
}

bool HasMap::on_gpu(Gpu& on) const {
  // A WGSL kernel sees a half type as float32, whose neighbours are others.
  return on.traits().all_functions || op != MapOp::nextafter || itemsize(dtype) != 2;
}

void Where::on_gpu(Gpu& on) const {
  Launcher kernel(on, "arrays/elementwise", "where", on.bits_dtype(out.dtype));
  Loop{shape, on.as_bits(out), as_bits(on, a), as_bits(on, b), condition}.run(on, kernel);
}

void CopyTriangle::on_gpu(Gpu& on) const {
  const bool mirror = part == Triangle::hermitian;
  // Only a complex number has to be told from its bits, to be conjugated.
  const bool conjugates = mirror && is_complex(to.dtype);
  const Matrices out = conjugates ? to : on.as_bits(to);
  Launcher(on, "arrays/elementwise", "copy_triangle", out.dtype)
      .read("a", conjugates ? from : on.as_bits(from))
      .write("out", out)
      .value("diagonal", k)
      .value("lower", part != Triangle::upper)
      .value("mirror", mirror)
      .define("CONJUGATES", conjugates)
      .run_threads(to.batch * to.rows * to.cols);
}

void Reduce::on_gpu(Gpu& on) const {
  Launcher kernel(on, "arrays/elementwise", "reduce", in.dtype);
  run_reduction(on, kernel, op, in, chunk, out);
}

int MostFusedInputs::on_gpu(Gpu& on) const {
  return lesser(fused_inputs, on.traits().most_buffers - 1);
}

void Fusion::on_gpu(Gpu& on) const {
  static const auto* input_names = new auto(numbered<fused_inputs>("input"));
  static const auto* constant_names = new auto(numbered<fused_constants>("constant"));
  const i64 count = element_count(shape);
  Launcher kernel(on, "arrays/fused", reduction ? "fused_reduce" : "fused_map", out.dtype);
  // A 32-bit division is several times quicker.
  kernel.parameter("INDEX", count >> 32 == 0 ? DType::uint32 : DType::int64)
      .parameter("CHAIN", this)
      .loops(shape)
      .total_work(count * steps_of(*this));
  for (std::size_t i = 0; i < inputs.size(); ++i) kernel.read((*input_names)[i], inputs[i]);
  for (const FusedStep& step : steps) {
    if (step.kind != FusedStep::constant) continue;
    kernel.constant((*constant_names)[step.operands[0]], constants[step.operands[0]], step.dtype);
  }
  if (!reduction) {
    const int items = on.traits().warps ? items_per_thread : 1;
    return kernel.write("out", out).run_threads(ceil_div(count, items));
  }
  const auto [op, batch, rows, cols, chunk] = *reduction;
  run_reduction(on, kernel, op, {nullptr, 0, out.dtype, batch, rows, cols, rows * cols, cols, 1},
                chunk, out);
}

}  // namespace tercet::detail
