#include "nn/vendor.hpp"

#include <limits>

#include "core/fail.hpp"
#include "matmul/vendor.hpp"
#include "nn/operands.hpp"
#include "runtime/recording.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail {

namespace {

/// Whether `auto` gives it to cuDNN. Those are convolutions, but not the depthwise ones, nor the
/// pointwise ones for which cuDNN's repeatable algorithms are slower. On Hopper they are only the
/// large ones of a half type.
bool vendor_gains(Backend& on, const LayerProblem& problem) {
  constexpr i64 few_channels = 32;
  // From this many multiply-adds on, cuDNN's quicker kernel repays its time on the host.
  constexpr double large_work = 0x1p35;
  const ConvShape& s = problem.shape;
  if (problem.routine > LayerRoutine::weight_gradient || s.inputs == 1) return false;
  if (on.run(ConvolvesOnTensorCores{})) {
    const double work = static_cast<double>(s.pixels()) * static_cast<double>(s.depth()) *
                        static_cast<double>(s.groups * s.outputs);
    return itemsize(problem.dtype) == 2 && s.inputs >= few_channels && work >= large_work;
  }
  if (s.windows.taps() > 1 || problem.dtype == DType::float64) return true;
  if (itemsize(problem.dtype) == 2) return s.inputs >= few_channels;
  return s.inputs < few_channels && problem.routine == LayerRoutine::convolve;
}

Array aligned(const Array& x, DType dtype) {
  const Array values = contiguous(x.astype(dtype));
  return is_aligned(values) ? values : values.copy();
}

Array run_vendor(const LayerProblem& problem, const Shape& shape, const Array& first,
                 const std::optional<Array>& second, double eps) {
  Backend& on = backend_of(first);
  Array out = allocate(on, problem.dtype, shape);
  const Array a = aligned(first, problem.dtype);
  const Array b = second ? aligned(*second, problem.dtype) : a;
  cuda::run_layer(on, {problem, eps, span_of(a), second ? span_of(b) : Span{}, span_of(out)});
  return out;
}

}  // namespace

bool vendor_is_demanded() { return settings().provider == Provider::vendor; }

std::optional<Array> try_vendor(const LayerProblem& problem, std::string_view beyond,
                                const Shape& shape, const Array& first,
                                const std::optional<Array>& second, double eps) {
  Backend& on = backend_of(first);
  const i64 largest =
      larger(element_count(shape), larger(first.size(), second ? second->size() : 0));
  if (largest > std::numeric_limits<int>::max()) beyond = "arrays of 2^31 elements";
  if (vendor_is_demanded()) {
    const std::string obstacle =
        beyond.empty() ? layer_obstacle(on) : fmt::format("cuDNN takes no {}", beyond);
    if (obstacle.empty()) return run_vendor(problem, shape, first, second, eps);
    fail<Unsupported>("{}: {}; use the provider native or auto", TracedCall::outermost(), obstacle);
  }
  if (settings().provider == Provider::native || on.kind() != DeviceKind::cuda || !beyond.empty() ||
      !vendor_gains(on, problem) || Recording::active() != nullptr || !layer_obstacle(on).empty()) {
    return std::nullopt;
  }
  try {
    return run_vendor(problem, shape, first, second, eps);
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace tercet::detail
