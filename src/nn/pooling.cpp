// Pooling, and `unpool`, which is its adjoint.

#include "core/fail.hpp"
#include "elementwise/sum.hpp"
#include "nn/operands.hpp"
#include "nn/vendor.hpp"
#include "nn/windows.hpp"
#include "tercet/indexing.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/nn.hpp"
#include "tercet/reduction.hpp"

namespace tercet::nn {

using namespace detail;

namespace {

struct PoolForm {
  Windows windows{};
  bool largest = false;
  Averaging averaging{};
};

Shape with_plane(const Shape& shape, i64 rows, i64 cols) {
  return extend(shape.first(-2), {rows, cols});
}

/// Gives the values, and then the int32 indices if they are asked for.
void pool_shape(OpContext& call, const Array& x, const PoolForm& form, bool indices) {
  call.gives(with_plane(x.shape(), form.windows.y.out, form.windows.x.out));
  if (indices) call.gives(call.shape(), DType::int32);
}

std::optional<Array> by_vendor(const OpContext& call, const Array& x, const PoolForm& form) {
  const Windows& w = form.windows;
  const LayerRoutine routine = form.largest                  ? LayerRoutine::max_pool
                               : form.averaging.with_padding ? LayerRoutine::mean_pool
                                                             : LayerRoutine::mean_pool_inside;
  const char* beyond = !is_evenly_padded(w)                   ? "ceil_mode"
                       : w.y.dilation > 1 || w.x.dilation > 1 ? "dilation in pooling"
                       : form.averaging.divisor != 0          ? "divisor_override"
                                                              : "";
  const i64 channels = x.shape()[-3];
  const ConvShape shape{w, x.size() / w.inputs() / channels, 1, channels, channels};
  return try_vendor({routine, call.dtype(), shape}, beyond, call.shape(), x);
}

/// Whether it has one window, which holds just the plane.
bool is_global(const PoolForm& form) {
  const auto covers = [](const WindowAxis& a) {
    return a.size == a.in && a.padding == 0 && a.dilation == 1;
  };
  return covers(form.windows.y) && covers(form.windows.x);
}

std::vector<Array> run_pool(const OpContext& call, const Array& x, const PoolForm& form,
                            bool indices) {
  std::vector<Array> results(1);
  if (indices) results.push_back(call.allocate(1));
  const std::optional<Array> vendors = x.size() > 0 ? by_vendor(call, x, form) : call.allocate();
  if (vendors && (!indices || x.size() == 0)) {
    results[0] = *vendors;
  } else if (is_global(form) && form.largest && !indices) {
    results[0] = max(x, {Axes{-2, -1}, true}).astype(call.dtype());
  } else if (is_global(form) && !form.largest) {
    const Array totals = sum(x.astype(wide_dtype(call.dtype())), {Axes{-2, -1}, true});
    results[0] = (totals / form.averaging.of<double>(form.windows, 0, 0)).astype(call.dtype());
  } else {
    // cuDNN gives no indices, so they come from here under any provider.
    const DType dtype = layer_dtype(call.on(), call.dtype());
    const Array out = allocate(call.on(), dtype, call.shape());
    call.on().run(Pool{form.windows, form.largest, form.averaging, Packed(x, dtype).span(),
                       span_of(out), indices ? span_of(results[1]) : Span{}});
    results[0] = vendors ? *vendors : out.astype(call.dtype());
  }
  return results;
}

void unpool_shape(OpContext& call, const Array& given, const std::optional<Array>& /*indices*/,
                  const PoolForm& form) {
  call.gives(with_plane(given.shape(), form.windows.y.in, form.windows.x.in));
}

Array run_unpool(const OpContext& call, const Array& given, const std::optional<Array>& indices,
                 const PoolForm& form) {
  if (given.size() == 0) return call.allocate();
  const DType dtype = layer_dtype(call.on(), call.dtype());
  const Array out = allocate(call.on(), dtype, call.shape());
  call.on().run(Unpool{form.windows, form.averaging, Packed(given, dtype).span(),
                       Packed(indices, DType::int32).span(), span_of(out)});
  return out.astype(call.dtype());
}

std::vector<Array> pool(const Array& x, const PoolForm& form, bool indices);
Array unpool(const Array& given, const Array* indices, const PoolForm& form);

/// Pools `x` as another array was pooled, whose maxima are at `indices`.
Array pool_alike(const Array& x, const Array* indices, const PoolForm& form) {
  if (indices == nullptr) return pool(x, form, false)[0];
  const auto flat = [](const Array& planes) {
    const Shape& shape = planes.shape();
    return reshape(planes, extend(shape.first(-2), {shape[-2] * shape[-1]}));
  };
  // A dilated window may hold nothing but padding, and then its index is -1.
  return where(less(*indices, 0), 0,
               reshape(take_along_axis(flat(x), flat(*indices)), indices->shape()));
}

const Array* indices_of(const ops::Invocation& call) {
  return call.results.size() > 1 ? array_at(call.results, 1) : nullptr;
}

constexpr Derivative pool_derivative{
    [](const ops::Invocation& call, const ops::Values& given) -> ops::Values {
      if (array_at(given, 0) == nullptr) return {};
      return {unpool(*array_at(given, 0), indices_of(call), option_of<PoolForm>(call))};
    },
    [](const ops::Invocation& call, const ops::Values& given) -> ops::Values {
      return {pool_alike(*array_at(given, 0), indices_of(call), option_of<PoolForm>(call))};
    },
    {.operands = 0, .results = 0b10}};

constexpr Derivative unpool_derivative{
    [](const ops::Invocation& call, const ops::Values& given) -> ops::Values {
      return {
          pool_alike(*array_at(given, 0), array_at(call.operands, 1), option_of<PoolForm>(call))};
    },
    [](const ops::Invocation& call, const ops::Values& given) -> ops::Values {
      return {unpool(*array_at(given, 0), array_at(call.operands, 1), option_of<PoolForm>(call))};
    },
    {.operands = 0b10, .results = 0}};

constexpr Facts pooling_step{.dtypes = takes::real_floats, .promoted = {0, 0}};
const Primitive pool_op("pool", pooling_step, pool_shape, run_pool, nullptr, pool_derivative);
const Primitive unpool_op("unpool", pooling_step, unpool_shape, run_unpool, nullptr,
                          unpool_derivative);

/// The rules of a maximum need its indices, so it finds them whenever it is observed.
std::vector<Array> pool(const Array& x, const PoolForm& form, bool indices) {
  return apply(pool_op, x, form, indices || (form.largest && observed()));
}

Array unpool(const Array& given, const Array* indices, const PoolForm& form) {
  return apply(unpool_op, given, optional_of(indices), form);
}

Windows checked_windows(const char* name, const Shape& x, const Shape& kernel,
                        const MaxPoolOptions& options) {
  if (x.size() != 3 && x.size() != 4) fail("{}: needs 3 or 4 dimensions, not {}", name, x);
  if (x[-2] == 0 || x[-1] == 0) fail("{}: the planes of {} are empty", name, x);
  const WindowSizes sizes{
      {x[-2], x[-1]},
      size_pair(name, "kernel_size", kernel, 2, 1),
      size_pair(name, "stride", options.stride.empty() ? kernel : options.stride, 2, 1),
      size_pair(name, "padding", options.padding, 2, 0),
      size_pair(name, "dilation", options.dilation, 2, 1),
      options.ceil_mode ? Ending::ceil : Ending::floor};
  if (sizes.padding[0] > sizes.kernel[0] / 2 || sizes.padding[1] > sizes.kernel[1] / 2) {
    fail("{}: a padding of {} is more than half the kernel's {}", name, options.padding, kernel);
  }
  return make_windows(name, sizes);
}

constexpr Facts pooling_layer{.dtypes = takes::real_floats, .vendor = Vendor::layers};

/// Its values lie so far apart that a difference moves no maximum.
Array distinct_planes(Samples& s) { return s.array({1, 2, 3, 4}, -100, 100); }

const Composite max_pool_op("nn.max_pool2d", pooling_layer, [](Samples& s) {
  max_pool2d(distinct_planes(s), {2, 3}, {.stride = {1, 2}, .padding = {1}});
});
const Composite with_indices_op("nn.max_pool2d_with_indices", pooling_layer, [](Samples& s) {
  max_pool2d_with_indices(distinct_planes(s), {2});
});
const Composite avg_pool_op("nn.avg_pool2d", pooling_layer, [](Samples& s) {
  avg_pool2d(s.array({2, 2, 5, 4}), {3}, {.stride = {2}, .padding = {1}});
  avg_pool2d(s.array({2, 3, 3}), {3});
});

}  // namespace

Array max_pool2d(const Array& x, const Shape& kernel_size, const MaxPoolOptions& options) {
  return apply(max_pool_op, {x}, [&] {
    return pool(x, {checked_windows("max_pool2d", x.shape(), kernel_size, options), true},
                false)[0];
  });
}

MaxPoolResult max_pool2d_with_indices(const Array& x, const Shape& kernel_size,
                                      const MaxPoolOptions& options) {
  return apply(with_indices_op, {x}, [&] {
    const std::vector<Array> found =
        pool(x, {checked_windows("max_pool2d", x.shape(), kernel_size, options), true}, true);
    return MaxPoolResult{found[0], found[1].astype(DType::int64)};
  });
}

Array avg_pool2d(const Array& x, const Shape& kernel_size, const AvgPoolOptions& options) {
  return apply(avg_pool_op, {x}, [&] {
    if (options.divisor_override == 0) fail("avg_pool2d: divisor_override must not be zero");
    const Windows windows = checked_windows(
        "avg_pool2d", x.shape(), kernel_size,
        {.stride = options.stride, .padding = options.padding, .ceil_mode = options.ceil_mode});
    const Averaging averaging{options.count_include_pad, options.divisor_override.value_or(0)};
    return pool(x, {windows, false, averaging}, false)[0];
  });
}

}  // namespace tercet::nn
