// Fourier transforms, against the sum that defines them.

#include "tercet/fft.hpp"

#include <numbers>

#include "support_providers.hpp"

namespace tercet::test {
namespace {

/// Term k of the forward (-1) or unscaled inverse (+1) transform of length n of a column.
Number term(const Host& x, i64 col, i64 k, i64 n, int sign) {
  std::complex<long double> sum = 0;
  for (i64 j = 0; j < std::min(n, x.rows()); ++j) {
    const double turns = static_cast<double>(j * k % n) / static_cast<double>(n);
    sum += x(j, col) * std::polar(1.0, sign * 2 * std::numbers::pi * turns);
  }
  return Number(sum);
}

/// The first `rows` terms for each column of each matrix.
Host by_definition(const Host& x, i64 n, i64 rows, int sign = -1) {
  Shape shape = x.shape;
  shape[-2] = rows;
  Host all(shape);
  for (i64 index = 0; index < x.batch(); ++index) {
    const Host matrix = x.matrix(index);
    Host terms({rows, x.cols()});
    for (i64 k = 0; k < rows; ++k) {
      for (i64 col = 0; col < x.cols(); ++col) terms(k, col) = term(matrix, col, k, n, sign);
    }
    all.set_matrix(index, terms);
  }
  return all;
}

std::vector<DType> complex_dtypes() { return cases<DType>({complex64}, {complex128}); }
double rounding(DType dtype) { return 12 * epsilon(dtype); }

/// A transform's error is small beside the whole result, not beside each term.
testing::AssertionResult accurate(const Array& actual, const Host& expected) {
  if (actual.shape() != expected.shape) {
    return testing::AssertionFailure() << "the shape is " << to_string(actual.shape());
  }
  const double error = distance(download(actual), expected) / frobenius(expected);
  if (error <= rounding(actual.dtype())) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the relative error is " << error;
}

TEST(Fourier, ComplexTransformsOfAnyLength) {
  for (const DType dtype : complex_dtypes()) {
    for (const i64 n : cases<i64>({1, 12, 97, 256}, {2, 7, 16, 17, 143, 210, 512})) {
      for (const i64 cols : {1, 3}) {
        SCOPED_TRACE(describe({2, n, cols}, dtype));
        const Host x = random({2, n, cols}, dtype);
        const Array a = upload(x, dtype, next_layout());
        poison_pool(x.shape, dtype);
        const Array y = fft::fft(a, {.axis = 1});
        EXPECT_EQ(y.dtype(), dtype);
        EXPECT_TRUE(accurate(y, by_definition(x, n, n)));
        EXPECT_TRUE(accurate(fft::ifft(a, {.axis = 1, .norm = fft::Norm::forward}),
                             by_definition(x, n, n, 1)));
      }
    }
  }
}

TEST(Fourier, RealTransformsCutAndPad) {
  for (const DType dtype : cases<DType>({float32}, {float64})) {
    for (const i64 n : cases<i64>({1, 12, 97}, {2, 15, 34, 256})) {
      for (const i64 given : {n, n / 2 + 1, n + 3}) {
        SCOPED_TRACE(describe({n, given}, dtype));
        const Host x = random({given, 2}, dtype);
        const Array a = upload(x, dtype, next_layout());
        const fft::AxisOptions options{.n = n, .axis = 0, .norm = fft::Norm::ortho};
        const double scale = 1 / std::sqrt(static_cast<double>(n));
        const auto expected = [&](i64 rows, int sign) {
          return scaled(by_definition(x, n, rows, sign), scale);
        };
        EXPECT_TRUE(accurate(fft::fft(a, options), expected(n, -1)));
        EXPECT_TRUE(accurate(fft::rfft(a, options), expected(n / 2 + 1, -1)));
        EXPECT_TRUE(accurate(fft::ihfft(a, options), expected(n / 2 + 1, 1)));

        // Each stored term but the first and the middle stands for its conjugate too.
        const DType complex = result_type(dtype, complex64);
        const Host half = random({given, 2}, complex);
        Host doubled = half;
        for (i64 e = 2; e < 2 * given; ++e) {
          doubled.values[e] *= e / 2 * 2 < n ? 2.0 : e / 2 * 2 == n ? 1.0 : 0.0;
        }
        for (const int sign : {-1, 1}) {
          Host signal = scaled(by_definition(doubled, n, n, sign), scale);
          for (Number& value : signal.values) value = value.real();
          const Array y = (sign < 0 ? fft::hfft : fft::irfft)(upload(half, complex), options);
          EXPECT_EQ(y.dtype(), dtype);
          EXPECT_TRUE(accurate(y, signal));
        }
      }
    }
  }
}

TEST(Fourier, LongTransformsTakeSeveralPasses) {
  for (const DType dtype : complex_dtypes()) {
    const i64 three_passes = on_webgpu() ? 1 << 19 : 1 << 21;
    for (const i64 n : cases<i64>({1 << 16, 5005}, {4096, 10007, three_passes})) {
      if (n == three_passes && dtype == complex128) continue;
      SCOPED_TRACE(describe({n}, dtype));
      const Host x = random({n, 1}, dtype);
      const Array y = fft::fft(upload(x, dtype), {.axis = 0});
      const Host terms = download(y);
      for (const i64 k : {i64{1}, n / 3, n - 2}) {
        EXPECT_LE(std::abs(terms(k, 0) - term(x, 0, k, n, -1)), rounding(dtype) * frobenius(x));
      }
      EXPECT_TRUE(accurate(fft::ifft(y, {.axis = 0}), x));
    }
  }
}

TEST(Fourier, SeveralAxes) {
  const Host x = random({2, 12, 97}, float32);
  const Array a = upload(x, float32);
  const Host rows = transposed(by_definition(transposed(x.matrix(1)), 97, 49));
  const fft::AxesOptions last_two{.s = Shape{12, -1}};
  const Array y = fft::rfftn(a, last_two);
  EXPECT_TRUE(accurate(y[1], by_definition(rows, 12, 12)));
  EXPECT_TRUE(accurate(fft::irfftn(y, {.s = Shape{12, 97}}), x));
  EXPECT_TRUE(accurate(fft::ifftn(fft::fftn(a[1])), x.matrix(1)));
}

TEST(Fourier, TheVendorAgreesWithTheCpu) {
  const auto scope = options({.provider = Provider::vendor});
  const Array one = ones({1}, on_device(complex64));
  if (!supports("fft", float32, device())) {
    EXPECT_ERROR(Unsupported, "vendor", fft::fft(one));
    GTEST_SKIP() << "needs cuFFT";
  }
  EXPECT_TRUE(calls("cuFFT", [&] { fft::fft(one); }));
  for (const DType dtype : {complex64, complex128}) {
    for (const auto transform :
         {fft::fft, fft::ifft, fft::irfft, fft::hfft, fft::rfft, fft::ihfft}) {
      const DType taken =
          transform == fft::rfft || transform == fft::ihfft ? real_dtype(dtype) : dtype;
      // Contiguous, but not aligned.
      const Array x = upload(random({2, 3, 7}, taken), taken)[1];
      const Array host = x.to_device(Device("cpu"));
      for (const fft::AxisOptions& asked : {fft::AxisOptions{}, {.n = 1}, {.n = 17, .axis = 0}}) {
        const Array y = transform(x, asked);
        const auto native = options({.provider = Provider::native});
        EXPECT_TRUE(y.is_contiguous());
        EXPECT_TRUE(accurate(y, download(transform(host, asked))));
        EXPECT_EQ(bytes_of(x), bytes_of(host));
      }
    }
  }
}

TEST(Fourier, EmptyInput) {
  EXPECT_EQ(fft::rfft(zeros({0, 12}, on_device(float32))).shape(), (Shape{0, 7}));
  EXPECT_TRUE(matches(fft::fft(zeros({2, 0}, on_device(float32)), {.n = 3}), Host({2, 3})));
}

TEST(Fourier, FrequenciesAndShifts) {
  const Array f = fft::fftfreq(5, 0.2, on_device(float32));
  EXPECT_TRUE(matches(f, Host({5}, {0, 1, 2, -2, -1})));
  EXPECT_TRUE(matches(fft::fftshift(f), Host({5}, {-2, -1, 0, 1, 2})));
  EXPECT_TRUE(matches(fft::ifftshift(fft::fftshift(f)), download(f)));
  EXPECT_TRUE(matches(fft::rfftfreq(4, 0.25, on_device(float32)), Host({3}, {0, 1, 2})));
}

TEST(Fourier, AGraphOutlivesThePlans) {
  const Array a = upload(random({97}, complex64), complex64);
  Array y;
  fft::clear_plans();
  const runtime::Graph graph(device(), [&] { y = fft::fft(a); });
  fft::clear_plans();
  a.assign(upload(random({97}, complex64), complex64));
  graph.replay();
  EXPECT_EQ(bytes_of(y), bytes_of(fft::fft(a)));
}

TEST(Fourier, BitsDoNotDependOnThreads) {
  if (device().kind() != DeviceKind::cpu) GTEST_SKIP() << "only the CPU has threads";
  const Array a = upload(random({301, 250}, complex64), complex64);
  const auto with = [&](int threads) {
    const auto scope = options({.threads = threads});
    return bytes_of(fft::fftn(a));
  };
  EXPECT_EQ(with(1), with(3));
}

TEST(Fourier, RefusesBadArguments) {
  const Array a = zeros({4, 1}, on_device(complex64));
  EXPECT_ERROR(ArgumentError, "axis", fft::fft(a, {.axis = 2}));
  EXPECT_ERROR(ArgumentError, "at least 1", fft::fft(a, {.n = 0}));
  EXPECT_ERROR(ArgumentError, "at least 1", fft::irfft(a));
  EXPECT_ERROR(ArgumentError, "takes real values", fft::rfft(a));
  EXPECT_ERROR(ArgumentError, "repeat", fft::fftn(a, {.axes = Axes{0, -2}}));
  EXPECT_ERROR(ArgumentError, "one length", fft::fftn(a, {.s = Shape{4}, .axes = Axes{0, 1}}));
  EXPECT_ERROR(ArgumentError, "spacing", fft::fftfreq(4, 0));
  EXPECT_ERROR(OutOfMemory, "", fft::fft(a, {.n = i64{1} << 62}));
}

}  // namespace
}  // namespace tercet::test
