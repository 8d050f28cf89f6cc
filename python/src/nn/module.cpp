// `tercet.nn`, with the signatures of `torch.nn.functional`.

#include "binding/class.hpp"
#include "modules.hpp"
#include "tercet/nn.hpp"
#include "tercet/random.hpp"
#include "tercet/statistics.hpp"

namespace tercet::python {

using namespace nn;

template <>
inline const Words<GeluApproximation> words<GeluApproximation> = {
    {"none", GeluApproximation::none}, {"tanh", GeluApproximation::tanh}};
template <>
inline const Words<Gate> words<Gate> = {{"sigmoid", Gate::sigmoid},
                                        {"relu", Gate::relu},
                                        {"silu", Gate::silu},
                                        {"gelu", Gate::gelu},
                                        {"gelu_tanh", Gate::gelu_tanh}};

namespace {

/// The caller's generator, one that a seed starts, or none.
struct Source {
  random::Generator* given = nullptr;
  std::optional<std::int64_t> seed{};

  /// Gives what `draw` gives for a pointer to the generator.
  Array use(const Device& device, const auto& draw) const {
    if (!seed) return draw(given);
    random::Generator seeded(static_cast<std::uint64_t>(*seed), {device});
    return draw(&seeded);
  }
};

struct Padding {
  Shape sizes{0};
  bool same = false;
};

}  // namespace

template <>
struct Caster<Source> : Annotated<"tercet.random.Generator | int | None"> {
  static Source from_python(const Argument& given) {
    if (given.object.is_none()) return {};
    if (nb::isinstance<random::Generator>(given.object)) {
      return {&nb::cast<random::Generator&>(given.object)};
    }
    if (PyIndex_Check(given.object.ptr()) == 0) given.refuse("a tercet.random.Generator or a seed");
    return {nullptr, convert<std::int64_t>(given)};
  }
};

template <>
struct Caster<Padding>
    : Annotated<"int | collections.abc.Sequence[int] | typing.Literal['valid', 'same']"> {
  static Padding from_python(const Argument& given) {
    if (!nb::isinstance<nb::str>(given.object)) return {convert<Shape>(given)};
    const std::string word = convert<std::string>(given);
    if (word != "valid" && word != "same") given.refuse("'valid', 'same' or sizes");
    return {.same = word == "same"};
  }
};

namespace {

using In = const Array&;
using Maybe = const std::optional<Array>&;
using Sizes = const Shape&;
using Eps = std::optional<double>;

Array placed(In input, bool inplace, Array result) {
  if (!inplace) return result;
  input.assign(result);
  return input;
}

void bind_activations(nb::handle m) {
  def(
      m, "relu(input, inplace=False)",
      [](In x, bool inplace) { return placed(x, inplace, relu(x)); }, "max(input, 0).");
  def(
      m, "leaky_relu(input, negative_slope=0.01, inplace=False)",
      [](In x, double slope, bool inplace) { return placed(x, inplace, leaky_relu(x, slope)); },
      "`input` where it is positive, else `negative_slope * input`.");
  def(
      m, "elu(input, alpha=1.0, inplace=False)",
      [](In x, double alpha, bool inplace) { return placed(x, inplace, elu(x, alpha)); },
      "`input` where it is positive, else `alpha * (exp(input) - 1)`.");
  def(m, "sigmoid(input)", sigmoid, "1 / (1 + exp(-input)).");
  def(
      m, "silu(input, inplace=False)",
      [](In x, bool inplace) { return placed(x, inplace, silu(x)); }, "`input * sigmoid(input)`.");
  def(m, "gelu(input, approximate='none')", gelu,
      "`input` times the normal distribution function of it, or the tanh form of that.");
  def(
      m, "softplus(input, beta=1.0, threshold=20.0)",
      [](In x, double beta, double threshold) { return softplus(x, {beta, threshold}); },
      "`log(1 + exp(beta * input)) / beta`, or `input` where `beta * input` exceeds `threshold`.");
  def(m, "glu(input, dim=-1, *, activation='sigmoid')", glu,
      "The first half of `input` along `dim`, times the activation of the second half.");
  def(m, "gated(gate, value, activation='silu')", gated,
      "`activation(gate) * value`, in one pass.");
  def(
      m, "softmax(input, dim=-1, *, dtype=None)",
      [](In x, int dim, std::optional<DType> dtype) {
        const Array values = x.astype(dtype.value_or(x.dtype()));
        return x.ndim() == 0 && (dim == 0 || dim == -1) ? softmax(values)
                                                        : softmax(values, Axes{dim});
      },
      "`tercet.softmax` along `dim`, after a cast to `dtype`.");
  def(
      m, "log_softmax(input, dim=-1, *, dtype=None)",
      [](In x, int dim, std::optional<DType> dtype) {
        return log_softmax(x.astype(dtype.value_or(x.dtype())), dim);
      },
      "The logarithm of the softmax along `dim`, after a cast to `dtype`.");
  def(
      m, "dropout(input, p=0.5, training=True, inplace=False, *, rng=None)",
      [](In x, double p, bool training, bool inplace, const Source& rng) {
        const auto draw = [&](random::Generator* from) { return dropout(x, {p, training, from}); };
        return placed(x, inplace, rng.use(x.device(), draw));
      },
      R"(Zeroes each element with the probability `p`, and divides the others by 1 - p.

Args:
    rng: A generator or a seed. Without one, the system's entropy seeds each call.)");
  def(m, "one_hot(tensor, num_classes=-1)", one_hot,
      "int64 [..., num_classes], with a 1 at each class. -1 stands for one past the largest.");
}

/// A running statistic is updated in place, which a copy of host values would hide.
std::optional<Array> running(const Argument& given, bool training) {
  if (training && !given.object.is_none() && !nb::isinstance<Array>(given.object)) {
    given.refuse("a tercet.Array, which training updates in place");
  }
  return convert<std::optional<Array>>(given);
}

void bind_normalizations(nb::handle m) {
  using Result = ResidualNormResult;
  using Statistic = const Unconverted<"tercet.typing.ArrayLike | None">&;
  def_result<Result, &Result::output, &Result::sum>(m, "ResidualNormResult(output, sum)");
  def(
      m, "layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-05)",
      [](In x, Sizes shape, Maybe weight, Maybe bias, double eps) {
        return layer_norm(x, shape, {weight, bias, eps});
      },
      "`(input - mean) / sqrt(variance + eps) * weight + bias`, over the last dimensions.");
  def(
      m, "rms_norm(input, normalized_shape, weight=None, eps=None)",
      [](In x, Sizes shape, Maybe weight, Eps eps) {
        return rms_norm(x, shape, {weight, {}, eps});
      },
      "`input / sqrt(mean(input**2) + eps) * weight`. `eps` defaults to the machine epsilon.");
  def(
      m, "add_layer_norm(input, residual, normalized_shape, weight=None, bias=None, eps=1e-05)",
      [](In x, In residual, Sizes shape, Maybe weight, Maybe bias, double eps) {
        return add_layer_norm(x, residual, shape, {weight, bias, eps});
      },
      "`layer_norm` of `input + residual`, and that sum, in one pass.");
  def(
      m, "add_rms_norm(input, residual, normalized_shape, weight=None, eps=None)",
      [](In x, In residual, Sizes shape, Maybe weight, Eps eps) {
        return add_rms_norm(x, residual, shape, {weight, {}, eps});
      },
      "`rms_norm` of `input + residual`, and that sum, in one pass.");
  def(
      m, "group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)",
      [](In x, std::int64_t groups, Maybe weight, Maybe bias, double eps) {
        return group_norm(x, groups, {weight, bias, eps});
      },
      "Normalizes each group of channels of each sample of `input` [batch, channels, ...].");
  def(
      m,
      "batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, "
      "momentum=0.1, eps=1e-05)",
      [](In x, Statistic mean, Statistic variance, Maybe weight, Maybe bias, bool training,
         double momentum, double eps) {
        const BatchNormOptions options{running(mean, training),
                                       running(variance, training),
                                       weight,
                                       bias,
                                       training,
                                       momentum,
                                       eps};
        return without_gil([&] { return batch_norm(x, options); });
      },
      R"(Normalizes each channel of `input` [batch, channels, ...].

Args:
    training: Uses the batch's own statistics, and moves any running ones toward them in place.)");
}

template <auto Convolve>
Array convolve(In x, In weight, Maybe bias, Sizes stride, const Padding& padding, Sizes dilation,
               std::int64_t groups) {
  return Convolve(x, weight, {bias, stride, padding.sizes, dilation, groups, padding.same});
}

std::variant<Array, std::tuple<Array, Array>> max_pool(In x, Sizes kernel,
                                                       const std::optional<Shape>& stride,
                                                       Sizes padding, Sizes dilation,
                                                       bool ceil_mode, bool return_indices) {
  const MaxPoolOptions options{stride.value_or(Shape()), padding, dilation, ceil_mode};
  if (!return_indices) return max_pool2d(x, kernel, options);
  const auto [values, indices] = max_pool2d_with_indices(x, kernel, options);
  return std::tuple(values, indices);
}

DefOptions max_pool_overloads() {
  const std::string sizes = ": int | collections.abc.Sequence[int]";
  const std::string start = "(input: tercet.typing.ArrayLike, kernel_size" + sizes + ", stride" +
                            sizes + " | None = ..., padding" + sizes + " = ..., dilation" + sizes +
                            " = ..., ceil_mode: bool = ..., ";
  return {
      .overloads = {
          start + "return_indices: typing.Literal[False] = ...) -> tercet.Array",
          start + "*, return_indices: typing.Literal[True]) -> tuple[tercet.Array, tercet.Array]"}};
}

void bind_windows(nb::handle m) {
  const std::string conv = "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)";
  def(m, "conv1d" + conv, convolve<conv1d>,
      "Correlates `input` [batch, in, length] with `weight` [out, in / groups, size].");
  def(m, "conv2d" + conv, convolve<conv2d>,
      "Correlates `input` [batch, in, height, width] with `weight` [out, in / groups, rows, "
      "cols].");
  def(m,
      "max_pool2d(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, "
      "return_indices=False)",
      max_pool, "The largest value in each window, and if asked its index in its plane.",
      max_pool_overloads());
  def(
      m,
      "avg_pool2d(input, kernel_size, stride=None, padding=0, ceil_mode=False, "
      "count_include_pad=True, divisor_override=None)",
      [](In x, Sizes kernel, const std::optional<Shape>& stride, Sizes padding, bool ceil_mode,
         bool with_padding, std::optional<std::int64_t> divisor) {
        return avg_pool2d(x, kernel,
                          {stride.value_or(Shape()), padding, ceil_mode, with_padding, divisor});
      },
      "The mean of each window.");
}

}  // namespace

void bind_nn(nb::handle m) {
  bind_activations(m);
  bind_normalizations(m);
  bind_windows(m);
  def(
      m,
      "scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, "
      "is_causal=False, scale=None, enable_gqa=False, *, rng=None)",
      [](In query, In key, In value, Maybe mask, double dropout_p, bool is_causal,
         std::optional<double> scale, bool enable_gqa, const Source& rng) {
        return rng.use(query.device(), [&](random::Generator* from) {
          return scaled_dot_product_attention(
              query, key, value, {mask, dropout_p, is_causal, scale, enable_gqa, from});
        });
      },
      R"(`softmax(scale * query @ key.mT + mask) @ value`, without the matrix of scores.

A query that sees no key gives zeros.

Args:
    attn_mask: A bool tells whether the pair takes part, and a float is added to its score.
    enable_gqa: Lets each head of `key` and `value` serve several neighbouring heads of `query`.
    rng: A generator or a seed, for the dropout.)");
}

}  // namespace tercet::python
