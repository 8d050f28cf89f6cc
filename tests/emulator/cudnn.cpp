// The parts of cuDNN that Tercet calls, with the requirements that NVIDIA documents.

#include <array>
#include <span>

#include "dense.hpp"

using namespace emulator;

namespace {

constexpr int bad_parameter = 2000;
constexpr std::size_t workspace_bytes = 256;
// The ranking puts an algorithm that does not repeat its bits before this one.
constexpr int repeatable = 1;
constexpr int fma_math = 3;

struct Context {
  std::uint64_t stream = 0;
};

struct Tensor {
  int type = f32;
  std::array<i64, 4> sizes{};

  i64 size() const { return sizes[0] * sizes[1] * sizes[2] * sizes[3]; }
  i64 at(i64 n, i64 c, i64 y, i64 x) const {
    return ((n * sizes[1] + c) * sizes[2] + y) * sizes[3] + x;
  }
  std::vector<double> read(const void* data) const {
    std::vector<double> values(size());
    for (i64 i = 0; i < size(); ++i) values[i] = load(data, type, i).real();
    return values;
  }
  void write(const std::vector<double>& values, void* data) const {
    for (i64 i = 0; i < size(); ++i) store(data, type, i, values[i]);
  }
};

/// A convolution or a pooling.
struct Window {
  std::array<int, 2> padding{};
  std::array<int, 2> stride{};
  std::array<int, 2> dilation{1, 1};
  std::array<i64, 2> size{};
  int groups = 1;
  int math = 0;
  int mode = 0;

  bool suits(const Tensor& x, const Tensor& y) const {
    const auto outputs = [&](int d) {
      return (x.sizes[2 + d] + 2 * padding[d] - (size[d] - 1) * dilation[d] - 1) / stride[d] + 1;
    };
    return x.type == y.type && x.sizes[0] == y.sizes[0] && y.sizes[2] == outputs(0) &&
           y.sizes[3] == outputs(1);
  }

  /// Calls `visit(row, col, ky, kx)` for each tap of output `o` of `y` that is inside `x`.
  void each_tap(const Tensor& x, const Tensor& y, i64 o, const auto& visit) const {
    for (i64 ky = 0; ky < size[0]; ++ky) {
      for (i64 kx = 0; kx < size[1]; ++kx) {
        const i64 row = o / y.sizes[3] % y.sizes[2] * stride[0] - padding[0] + ky * dilation[0];
        const i64 col = o % y.sizes[3] * stride[1] - padding[1] + kx * dilation[1];
        if (row >= 0 && row < x.sizes[2] && col >= 0 && col < x.sizes[3]) visit(row, col, ky, kx);
      }
    }
  }
};

struct Estimate {
  int algorithm;
  int status;
  float time;
  std::size_t memory;
  int deterministic;
  int math;
  std::array<int, 3> reserved;
};

int describe(Tensor* tensor, int format, int type, std::array<i64, 4> sizes) {
  *tensor = {type == 9 ? bf16 : type, sizes};
  return format == 0 && std::ranges::min(sizes) > 0 ? 0 : bad_parameter;
}

bool overwrites(const void* alpha, const void* beta, int type) {
  const int scalar = type == f64 ? f64 : f32;
  return load(alpha, scalar, 0) == 1.0 && load(beta, scalar, 0) == 0.0;
}

/// The three tensors are the input, the weight and the output. The one at `result` is written.
int convolve(const Context* handle, Window window, std::array<const Tensor*, 3> tensors,
             std::array<void*, 3> data, int result, int algorithm, std::span<char> workspace) {
  const auto [x, w, y] = tensors;
  window.size = {w->sizes[2], w->sizes[3]};
  if (!window.suits(*x, *y) || x->sizes[1] != w->sizes[1] * window.groups ||
      y->sizes[1] != w->sizes[0] || algorithm != repeatable || workspace.data() == nullptr ||
      workspace.size() < workspace_bytes || (x->type == f32 && window.math != fma_math)) {
    return bad_parameter;
  }
  cuStreamSynchronize(handle->stream);
  std::ranges::fill(workspace, -1);
  std::array<std::vector<double>, 3> values;
  for (int t = 0; t < 3; ++t) {
    values[t] = t == result ? std::vector<double>(tensors[t]->size()) : tensors[t]->read(data[t]);
  }
  for (i64 o = 0; o < y->size(); ++o) {
    const i64 plane = o / (y->sizes[2] * y->sizes[3]);
    const i64 k = plane % y->sizes[1];
    const i64 first = k / (y->sizes[1] / window.groups) * w->sizes[1];
    window.each_tap(*x, *y, o, [&, x = x, w = w, y = y](i64 row, i64 col, i64 ky, i64 kx) {
      for (i64 c = 0; c < w->sizes[1]; ++c) {
        const std::array at{x->at(plane / y->sizes[1], first + c, row, col), w->at(k, c, ky, kx),
                            o};
        const int a = (result + 1) % 3;
        const int b = (result + 2) % 3;
        values[result][at[result]] += values[a][at[a]] * values[b][at[b]];
      }
    });
  }
  tensors[result]->write(values[result], data[result]);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
#define LIFETIME(name, Type)                \
  int cudnnCreate##name(Type** made) {      \
    *made = new Type;                       \
    return 0;                               \
  }                                         \
  int cudnnDestroy##name(const Type* own) { \
    delete own;                             \
    return 0;                               \
  }

/// `order` arranges the first operand a, the second b and the result c as input, weight and output.
#define DIRECTION(name, result, ...)                                                            \
  int cudnnGet##name##Algorithm_v7(Context*, Tensor*, Tensor*, Window* window, Tensor*, int,    \
                                   int* count, Estimate* estimates) {                           \
    estimates[0] = {0, 0, 1, 0, 0, window->math, {}};                                           \
    estimates[1] = {repeatable, 0, 2, workspace_bytes, 1, window->math, {}};                    \
    *count = 2;                                                                                 \
    return 0;                                                                                   \
  }                                                                                             \
  int cudnnGet##name##WorkspaceSize(Context*, Tensor*, Tensor*, Window*, Tensor*, int,          \
                                    std::size_t* bytes) {                                       \
    *bytes = workspace_bytes;                                                                   \
    return 0;                                                                                   \
  }                                                                                             \
  int cudnn##name(Context* handle, const void* alpha, const Tensor* first, void* first_data,    \
                  const Tensor* second, void* second_data, const Window* window, int algorithm, \
                  char* workspace, std::size_t bytes, const void* beta, const Tensor* out,      \
                  void* out_data) {                                                             \
    const auto order = [](auto a, auto b, auto c) { return std::array{__VA_ARGS__}; };          \
    if (!overwrites(alpha, beta, out->type)) return bad_parameter;                              \
    return convolve(handle, *window, order(first, second, out),                                 \
                    order(first_data, second_data, out_data), result, algorithm,                \
                    {workspace, bytes});                                                        \
  }

extern "C" {

LIFETIME(, Context)
LIFETIME(TensorDescriptor, Tensor)
LIFETIME(FilterDescriptor, Tensor)
LIFETIME(ConvolutionDescriptor, Window)
LIFETIME(PoolingDescriptor, Window)
DIRECTION(ConvolutionForward, 2, a, b, c)
DIRECTION(ConvolutionBackwardData, 0, c, a, b)
DIRECTION(ConvolutionBackwardFilter, 1, a, c, b)

const char* cudnnGetErrorString(int /*status*/) { return "CUDNN_STATUS_BAD_PARAM"; }

int cudnnSetStream(Context* handle, std::uint64_t stream) {
  handle->stream = stream;
  return 0;
}

int cudnnSetTensor4dDescriptor(Tensor* tensor, int format, int type, int n, int c, int h, int w) {
  return describe(tensor, format, type, {n, c, h, w});
}

int cudnnSetFilter4dDescriptor(Tensor* filter, int type, int format, int k, int c, int h, int w) {
  return describe(filter, format, type, {k, c, h, w});
}

int cudnnSetConvolution2dDescriptor(Window* window, int pad_h, int pad_w, int u, int v,
                                    int dilation_h, int dilation_w, int mode, int sums) {
  *window = {{pad_h, pad_w}, {u, v}, {dilation_h, dilation_w}};
  return mode == 1 && (sums == f32 || sums == f64) ? 0 : bad_parameter;
}

int cudnnSetConvolutionGroupCount(Window* window, int groups) {
  window->groups = groups;
  return 0;
}

int cudnnSetConvolutionMathType(Window* window, int math) {
  window->math = math;
  return 0;
}

int cudnnSetPooling2dDescriptor(Window* window, int mode, int keeps_nan, int height, int width,
                                int pad_h, int pad_w, int u, int v) {
  *window = {.padding = {pad_h, pad_w}, .stride = {u, v}, .size = {height, width}, .mode = mode};
  return keeps_nan == 1 ? 0 : bad_parameter;
}

int cudnnPoolingForward(Context* handle, const Window* window, const void* alpha, const Tensor* x,
                        const void* x_data, const void* beta, const Tensor* y, void* y_data) {
  if (!window->suits(*x, *y) || !overwrites(alpha, beta, x->type)) return bad_parameter;
  cuStreamSynchronize(handle->stream);
  const std::vector<double> values = x->read(x_data);
  std::vector<double> pooled(y->size());
  for (i64 o = 0; o < y->size(); ++o) {
    double largest = -HUGE_VAL;
    double sum = 0;
    double count = 0;
    window->each_tap(*x, *y, o, [&](i64 row, i64 col, i64 /*ky*/, i64 /*kx*/) {
      const double value = values[x->at(0, o / (y->sizes[2] * y->sizes[3]), row, col)];
      if (value > largest || std::isnan(value)) largest = value;
      sum += value;
      ++count;
    });
    if (window->mode == 1) count = static_cast<double>(window->size[0] * window->size[1]);
    pooled[o] = window->mode == 1 || window->mode == 2 ? sum / count : largest;
  }
  y->write(pooled, y_data);
  return 0;
}

int cudnnBatchNormalizationForwardTraining(Context* handle, int mode, const void* alpha,
                                           const void* beta, const Tensor* x, const void* x_data,
                                           const Tensor* y, void* y_data, const Tensor* parameters,
                                           const void* scale, const void* bias, double /*momentum*/,
                                           void* /*running_mean*/, void* /*running_variance*/,
                                           double eps, void* /*mean*/, void* /*inverse*/) {
  const i64 channels = x->sizes[1];
  if (mode != 1 || !overwrites(alpha, beta, x->type) || x->sizes != y->sizes ||
      parameters->sizes != std::array<i64, 4>{1, channels, 1, 1}) {
    return bad_parameter;
  }
  cuStreamSynchronize(handle->stream);
  std::vector<double> values = x->read(x_data);
  const auto channel = [&](i64 i) { return i / (x->sizes[2] * x->sizes[3]) % channels; };
  const double share = static_cast<double>(channels) / static_cast<double>(x->size());
  std::vector<double> means(channels);
  std::vector<double> variances(channels);
  for (i64 i = 0; i < x->size(); ++i) means[channel(i)] += values[i] * share;
  for (i64 i = 0; i < x->size(); ++i) values[i] -= means[channel(i)];
  for (i64 i = 0; i < x->size(); ++i) variances[channel(i)] += values[i] * values[i] * share;
  const std::vector<double> scales = parameters->read(scale);
  const std::vector<double> biases = parameters->read(bias);
  for (i64 i = 0; i < x->size(); ++i) {
    const i64 c = channel(i);
    values[i] = values[i] / std::sqrt(variances[c] + eps) * scales[c] + biases[c];
  }
  y->write(values, y_data);
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
