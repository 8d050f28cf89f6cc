#pragma once

// The kernels of neural networks. Values are float32 or float64, or of a half type on a device with
// tensor cores. What a job calls wide has the dtype in which those are summed.

#include "backend/interface/views.hpp"
#include "backend/math/curves.hpp"
#include "backend/math/windows.hpp"

namespace tercet::detail {

struct CurveForm {
  Curve curve{};
  /// Whether its first derivative is meant.
  bool slope = false;
  /// The slope of `leaky_relu`, the alpha of `elu`, or the beta of `softplus`.
  double parameter = 0;
  /// Of `softplus`.
  double threshold = 0;
};

/// `out` = form(`x`), times `factor` and then `second` if those are present. Each is one matrix
/// with contiguous rows.
struct Activate {
  CurveForm form{};
  Matrices x{};
  Matrices factor{};
  Matrices out{};
  Matrices second{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// `out` = `x` times the bool `kept` and `scale`. A GPU fuses the plain operations instead.
struct Drop {
  Span x{};
  Span kept{};
  double scale = 1;
  Span out{};

  void on_cpu() const;
};

/// The logarithm of the softmax of each line of `x`. With `given`, `x` holds such logarithms, and
/// `out` becomes the gradient for that cotangent.
struct LogSoftmax {
  Span x{};
  Span given{};
  i64 length = 0;
  Span out{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Values [outer, sets, length], of which each set has one mean and variance. They are also
/// [rows, channels, run], and each channel has one weight and bias. `run` divides `length`.
struct NormLayout {
  i64 outer = 1;
  i64 sets = 0;
  i64 length = 0;
  i64 channels = 0;
  i64 run = 1;
  /// Whether the mean is taken out.
  bool centered = true;

  i64 set_size() const { return outer * length; }
  i64 channels_per_set() const { return length / run; }
  i64 first_channel(i64 set) const { return set * channels_per_set() % channels; }
  i64 rows() const { return outer * sets * length / (channels * run); }
};

/// A set has these wide statistics, in this order.
enum Statistic : u8 {
  rough_mean,
  /// What the mean has beyond `rough_mean`.
  rest_of_mean,
  /// 1 / sqrt(variance + eps).
  inverse_deviation,
  /// The square root of the variance.
  deviation,
  statistics_per_set,
};

/// Normalizes `x`, or `sum` = `x` + `residual`. With the wide `mean` and `variance` it uses those;
/// otherwise it writes `statistics`. `weight` and `bias` may be absent, and are both wide or both
/// of the dtype of `x`.
struct Normalize {
  NormLayout layout{};
  double eps = 0;
  Span x{};
  Span residual{};
  Span weight{};
  Span bias{};
  Span mean{};
  Span variance{};
  Span out{};
  Span sum{};
  Span statistics{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The gradients of a `Normalize` that wrote `statistics`, for the cotangent `given`. `parameters`
/// may be absent; it is wide, and gets the gradient of the bias and then that of the weight.
struct NormalizeBack {
  NormLayout layout{};
  Span x{};
  Span weight{};
  Span statistics{};
  Span given{};
  Span gradient{};
  Span parameters{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Pools each plane of `x`. For maxima, the int32 `indices` may be present.
struct Pool {
  Windows windows{};
  bool largest = false;
  Averaging averaging{};
  Span x{};
  Span out{};
  Span indices{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The gradient of a `Pool`: of maxima if `indices` is present, and else of means.
struct Unpool {
  Windows windows{};
  Averaging averaging{};
  Span given{};
  Span indices{};
  Span gradient{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

struct ConvShape {
  Windows windows{};
  i64 batch = 0;
  i64 groups = 0;
  /// The channels of one group.
  i64 inputs = 0;
  i64 outputs = 0;

  bool operator==(const ConvShape&) const = default;

  /// The terms of an output's sum, and the outputs of a channel.
  i64 depth() const { return inputs * windows.taps(); }
  i64 pixels() const { return batch * windows.outputs(); }

  /// Whether it is the weight times each image.
  bool is_pointwise() const {
    const auto copies = [](const WindowAxis& a) {
      return a.size == 1 && a.stride == 1 && a.padding == 0 && a.in == a.out;
    };
    return copies(windows.y) && copies(windows.x) && groups == 1;
  }
};

/// Whether the device's `Convolve` takes the tensor cores' quickest path for every dtype.
struct ConvolvesOnTensorCores {
  bool on_gpu(Gpu& on) const;
};

/// Correlates `x` [batch, groups, inputs, y, x] with `weight` [groups, outputs, inputs, y, x] into
/// `out` [batch, groups * outputs, y, x]. `bias` may be absent.
struct Convolve {
  ConvShape shape{};
  Span x{};
  Tensor weight{};
  Span bias{};
  Tensor out{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The wide gradient of the weight of a `Convolve`, for the cotangent `given`.
struct WeightGradient {
  ConvShape shape{};
  Span x{};
  Span given{};
  Span gradient{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

struct AttentionShape {
  /// Three sizes.
  Shape batch{};
  i64 queries = 0;
  i64 keys = 0;
  i64 depth = 0;
  i64 value_depth = 0;

  i64 heads() const { return batch[0] * batch[1] * batch[2]; }
};

/// Whether the device's `Attend` and `AttendBack` suit these sizes.
struct AttentionFits {
  AttentionShape shape{};
  DType dtype{};

  bool on_cpu() const;
  bool on_gpu(Gpu& on) const;
};

/// Each tensor has the three dimensions of the batch, and then two. The rows of the first three are
/// contiguous. `mask` is absent, bool, or of their dtype.
struct AttentionInputs {
  AttentionShape shape{};
  Tensor query{};
  Tensor key{};
  Tensor value{};
  Tensor mask{};
  bool causal = false;
  double scale = 1;
};

/// `statistics` gets two wide numbers for each query, which only `AttendBack` understands.
struct Attend {
  AttentionInputs inputs{};
  Span out{};
  Span statistics{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The gradients for the cotangent `given`, at the whole batch's size. `dots` is wide, and holds
/// each query's product of `given` and the output.
struct AttendBack {
  AttentionInputs inputs{};
  Span given{};
  Span statistics{};
  Span dots{};
  Span query_gradient{};
  Span key_gradient{};
  Span value_gradient{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
