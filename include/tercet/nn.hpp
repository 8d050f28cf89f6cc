#pragma once

// The operations of neural networks, with the conventions of `torch.nn.functional`. They take real
// floating types; integers give float64. Half types are summed in float32. None waits
// unless it says so.

#include <cstdint>
#include <optional>

#include "tercet/array.hpp"

namespace tercet::random {
class Generator;
}

namespace tercet::nn {

// Activations. Each keeps NaN, and has its limit at either infinity.

/// max(x, 0). Integers keep their dtype.
TERCET_API Array relu(const Array& x);
/// x where it is positive, else `negative_slope` x.
TERCET_API Array leaky_relu(const Array& x, double negative_slope = 0.01);
/// x where it is positive, else `alpha` (exp(x) - 1).
TERCET_API Array elu(const Array& x, double alpha = 1);
/// 1 / (1 + exp(-x)).
TERCET_API Array sigmoid(const Array& x);
/// x sigmoid(x).
TERCET_API Array silu(const Array& x);

/// GELU's exact form, or its approximation by tanh.
enum class GeluApproximation : std::uint8_t { none, tanh };

/// x Φ(x), where Φ is the normal distribution function.
TERCET_API Array gelu(const Array& x, GeluApproximation approximate = GeluApproximation::none);

struct SoftplusOptions {
  /// The result is log(1 + exp(beta x)) / beta.
  double beta = 1;
  /// Where `beta` x is above this, the result is x.
  double threshold = 20;
};

/// log(1 + exp(beta x)) / beta.
TERCET_API Array softplus(const Array& x, const SoftplusOptions& options = {});

/// The activation that `gated` applies.
enum class Gate : std::uint8_t { sigmoid, relu, silu, gelu, gelu_tanh };

/// `activation(gate) * value`, in one pass. The two broadcast.
TERCET_API Array gated(const Array& gate, const Array& value, Gate activation = Gate::silu);
/// The first half of `x` along `dim`, times the activation of the second half.
TERCET_API Array glu(const Array& x, int dim = -1, Gate activation = Gate::sigmoid);

/// The logarithm of the softmax along `dim`, to rounding however large `x` is.
TERCET_API Array log_softmax(const Array& x, int dim = -1);

struct DropoutOptions {
  /// The probability that an element becomes zero.
  double p = 0.5;
  /// If not, `x` itself is the result.
  bool training = true;
  /// Gives one draw. Without it, the system's entropy seeds each call.
  random::Generator* rng = nullptr;
};

/// Zeroes elements at random, and divides the others by 1 - p.
TERCET_API Array dropout(const Array& x, const DropoutOptions& options = {});

/// int64 [..., num_classes], with a 1 at each of the integer `classes`. A count of -1 stands for
/// one past the largest. Waits, to check the classes.
TERCET_API Array one_hot(const Array& classes, std::int64_t num_classes = -1);

// Normalizations. The result has the dtype of `x`, whatever those of the parameters. The mean is
// carried in two numbers, so a large one costs no digits.

struct NormOptions {
  /// Multiplies the result. It has the normalized shape, or for `group_norm` one value for each
  /// channel.
  std::optional<Array> weight{};
  /// Is then added, and has the same shape.
  std::optional<Array> bias{};
  /// Is added to the variance. It defaults to 1e-5, or for `rms_norm` to the machine epsilon of the
  /// dtype in which `x` is summed.
  std::optional<double> eps{};
};

/// (x - mean) / sqrt(variance + eps) * weight + bias, over the last dimensions, which have
/// `normalized_shape`.
TERCET_API Array layer_norm(const Array& x, const Shape& normalized_shape,
                            const NormOptions& options = {});
/// The same without taking out the mean.
TERCET_API Array rms_norm(const Array& x, const Shape& normalized_shape,
                          const NormOptions& options = {});

struct ResidualNormResult {
  /// The normalized sum.
  Array output;
  /// `x + residual`, which is the next layer's residual.
  Array sum;
};

/// `layer_norm` of `x + residual`, in one pass. The two have one shape.
TERCET_API ResidualNormResult add_layer_norm(const Array& x, const Array& residual,
                                             const Shape& normalized_shape,
                                             const NormOptions& options = {});
/// The same for `rms_norm`.
TERCET_API ResidualNormResult add_rms_norm(const Array& x, const Array& residual,
                                           const Shape& normalized_shape,
                                           const NormOptions& options = {});

/// Normalizes each group of neighbouring channels of each sample of `x` [batch, channels, ...].
TERCET_API Array group_norm(const Array& x, std::int64_t num_groups,
                            const NormOptions& options = {});

struct BatchNormOptions {
  /// Given together with `running_var`. These two, `weight` and `bias` have one value for each
  /// channel.
  std::optional<Array> running_mean{};
  std::optional<Array> running_var{};
  std::optional<Array> weight{};
  std::optional<Array> bias{};
  /// Whether the batch's own statistics are used. The running ones then move toward its mean and
  /// its unbiased variance, in place, by the share `momentum`.
  bool training = false;
  double momentum = 0.1;
  /// Is added to the variance.
  double eps = 1e-5;
};

/// Normalizes each channel of `x` [batch, channels, ...].
TERCET_API Array batch_norm(const Array& x, const BatchNormOptions& options);

// Sliding windows. A size has one value for each spatial dimension, or one for all. The batch
// dimension may be left out.

struct ConvOptions {
  /// One value for each output channel.
  std::optional<Array> bias{};
  /// The step from one window to the next.
  Shape stride{1};
  /// The zeros on each side.
  Shape padding{0};
  /// The step between the elements of a window.
  Shape dilation{1};
  /// The channels form so many groups, and each group of outputs reads its own inputs.
  std::int64_t groups = 1;
  /// Pads so that the output is as large as the input, in place of `padding`. The stride must be 1.
  bool same = false;
};

/// Correlates `x` [batch, in, length] with `weight` [out, in / groups, size].
TERCET_API Array conv1d(const Array& x, const Array& weight, const ConvOptions& options = {});
/// Correlates `x` [batch, in, height, width] with `weight` [out, in / groups, rows, columns].
TERCET_API Array conv2d(const Array& x, const Array& weight, const ConvOptions& options = {});

struct MaxPoolOptions {
  /// The kernel's size, if empty.
  Shape stride{};
  /// At most half the kernel's size.
  Shape padding{0};
  /// The step between the elements of a window.
  Shape dilation{1};
  /// Keeps a last window that reaches past the padding, if it starts inside the input.
  bool ceil_mode = false;
};

/// The largest value in each window of `x` [batch, channels, height, width], or NaN if it has one.
TERCET_API Array max_pool2d(const Array& x, const Shape& kernel_size,
                            const MaxPoolOptions& options = {});

struct MaxPoolResult {
  /// The largest value of each window.
  Array values;
  /// int64: row * width + column of the first largest value, or of the last NaN.
  Array indices;
};

/// `max_pool2d`, with the position of each value in its input plane.
TERCET_API MaxPoolResult max_pool2d_with_indices(const Array& x, const Shape& kernel_size,
                                                 const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  /// `stride`, `padding` and `ceil_mode` are as in `MaxPoolOptions`.
  Shape stride{};
  Shape padding{0};
  bool ceil_mode = false;
  /// Whether the padding counts among a window's elements.
  bool count_include_pad = true;
  /// Divides each sum, in place of that count.
  std::optional<std::int64_t> divisor_override{};
};

/// The mean of each window of `x` [batch, channels, height, width].
TERCET_API Array avg_pool2d(const Array& x, const Shape& kernel_size,
                            const AvgPoolOptions& options = {});

struct AttentionOptions {
  /// Broadcasts to [..., queries, keys]. A bool tells whether the pair takes part, and a float is
  /// added to its score.
  std::optional<Array> attn_mask{};
  /// The probability that a weight becomes zero.
  double dropout_p = 0;
  /// Hides key j from query i if j > i.
  bool is_causal = false;
  /// Multiplies the scores. It defaults to 1 / sqrt(depth).
  std::optional<double> scale{};
  /// Lets each head of `key` and `value`, along dimension -3, serve several neighbouring heads of
  /// `query`.
  bool enable_gqa = false;
  /// As in DropoutOptions, but its draw is waited for.
  random::Generator* rng = nullptr;
};

/// softmax(scale query keyᵀ + mask) value, for `query` [..., queries, depth], `key` [..., keys,
/// depth] and `value` [..., keys, any], whose batches broadcast. A query that sees no key gives
/// zeros. Neither it nor its first derivatives keep more than a block of the scores.
TERCET_API Array scaled_dot_product_attention(const Array& query, const Array& key,
                                              const Array& value,
                                              const AttentionOptions& options = {});

}  // namespace tercet::nn
