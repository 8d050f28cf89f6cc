// The kernels of neural networks at sizes past one tile, against the CPU's in float64, which the
// Python tests hold to PyTorch.

#include "support_providers.hpp"

namespace tercet::test {
namespace {

using Arrays = std::vector<Array>;
using Layer = std::function<Array(const Arrays&)>;

/// The layer's output, and its gradients for a fixed cotangent.
Arrays both_passes(const Layer& layer, const ops::Values& operands) {
  const auto listed = [&](const ops::Values& values) {
    Arrays arrays;
    for (const ops::Value& x : values) arrays.push_back(std::get<Array>(x));
    return ops::Values{layer(arrays)};
  };
  const auto [values, pullback] = autodiff::flat::vjp(listed, operands);
  Arrays found{std::get<Array>(values[0])};
  const Array& y = found[0];
  const Array wave = reshape(cos(arange(0, y.size(), 1, {float64, "cpu"})), y.shape());
  for (const ops::Value& gradient : pullback({wave.astype(y.dtype()).to_device(y.device())})) {
    found.push_back(std::get<Array>(gradient));
  }
  return found;
}

void expect_as_in_doubles(const Layer& layer, const std::vector<Shape>& shapes, DType dtype) {
  SCOPED_TRACE(describe(shapes[0], dtype));
  ops::Values own;
  ops::Values wide;
  for (const Shape& shape : shapes) {
    const Array x = upload(random(shape, dtype), dtype, next_layout());
    own.emplace_back(x);
    wide.emplace_back(x.to_device("cpu").astype(float64));
  }
  const Arrays found = both_passes(layer, own);
  const auto scope = options({.provider = Provider::native});
  const Arrays expected = both_passes(layer, wide);
  for (std::size_t i = 0; i < found.size(); ++i) {
    const Host wanted = download(expected[i]);
    EXPECT_LE(distance(download(found[i]), wanted),
              (dtype == float32 ? 50 : 3) * epsilon(dtype) * frobenius(wanted))
        << "result " << i;
  }
}

class Layers : public testing::TestWithParam<Provider> {
 protected:
  void SetUp() override {
    if (!supports("nn.conv2d", float32, device())) GTEST_SKIP() << "needs cuDNN";
  }

 private:
  decltype(options({})) scope_ = options({.provider = GetParam()});
};

TEST_P(Layers, Convolve) {
  const auto convolving = [](const nn::ConvOptions& form) -> Layer {
    return [form](const Arrays& x) { return nn::conv2d(x[0], x[1], form); };
  };
  for (const DType dtype : {float32, float16}) {
    expect_as_in_doubles(convolving({.padding = {1}}), {{2, 19, 9, 8}, {37, 19, 3, 3}}, dtype);
  }
  expect_as_in_doubles(convolving({.stride = {2, 1}, .padding = {1}, .groups = 19}),
                       {{2, 19, 14, 9}, {19, 1, 3, 3}}, float32);
}

TEST_P(Layers, Pool) {
  expect_as_in_doubles(
      [](const Arrays& x) { return nn::max_pool2d(x[0], {3}, {.stride = {2}, .padding = {1}}); },
      {{2, 9, 14, 11}}, float32);
}

TEST_P(Layers, Normalize) {
  expect_as_in_doubles([](const Arrays& x) { return nn::layer_norm(x[0], {40}, {x[1], x[2]}); },
                       {{37, 40}, {40}, {40}}, float32);
  expect_as_in_doubles(
      [](const Arrays& x) { return nn::batch_norm(x[0], {.weight = x[1], .training = true}); },
      {{3, 2, 1501}, {2}}, float32);
}

INSTANTIATE_TEST_SUITE_P(Providers, Layers, testing::Values(Provider::native, Provider::vendor),
                         [](const testing::TestParamInfo<Provider>& each) {
                           return each.param == Provider::native ? "native" : "vendor";
                         });

TEST(Attention, TakesTheSoftmaxAsTheKeysPass) {
  for (const DType dtype : {float32, float16}) {
    expect_as_in_doubles(
        [](const Arrays& x) {
          return nn::scaled_dot_product_attention(x[0], x[1], x[2], {.is_causal = true});
        },
        {{2, 110, 16}, {2, 100, 16}, {2, 100, 8}}, dtype);
  }
}

}  // namespace
}  // namespace tercet::test
