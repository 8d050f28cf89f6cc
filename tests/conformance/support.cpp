#include "support.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <random>

namespace tercet::test {

namespace {

constexpr int skip_status = 77;

std::mt19937_64 generator;
std::size_t layout_turn = 0;

/// Makes a test's input the same whichever tests ran before it.
class Reseed : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    generator.seed(1);
    layout_turn = 0;
  }
};

i64 count_of(const Shape& shape) {
  i64 count = 1;
  for (const i64 size : shape) count *= size;
  return count;
}

Shape storage_shape(Shape shape, Layout layout) {
  if (layout == Layout::transposed) std::swap(shape[-1], shape[-2]);
  if (layout == Layout::strided) shape[-1] = 2 * shape[-1] + 1;
  if (layout == Layout::padded) shape[-1] += 3;
  return shape;
}

Array view_in(const Array& storage, const Shape& shape, Layout layout) {
  switch (layout) {
    case Layout::transposed: return storage.mT();
    case Layout::strided: return storage.slice(-1, {.start = 1, .step = 2});
    case Layout::reversed: return storage.slice(0, {.step = -1}).slice(-1, {.step = -1});
    case Layout::padded: return storage.slice(-1, {1, shape[-1] + 1});
    default: return storage;
  }
}

bool close(double a, double b, double slack) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         (std::isfinite(b) && std::abs(a - b) <= slack);
}

}  // namespace

const Device& device() {
  const char* name = std::getenv("TERCET_TEST_DEVICE");
  if (std::getenv("TERCET_TEST_ISOLATED") != nullptr) {
    static const runtime::Supervisor supervisor(name != nullptr ? name : "cpu", {.isolated = true});
    return supervisor.device();
  }
  static const Device chosen(name != nullptr ? name : "cpu");
  return chosen;
}

bool small() { return std::getenv("TERCET_TEST_SMALL") != nullptr; }

std::vector<DType> dtypes(bool every) {
  if (small() && !every) return {float64};
  if (const char* start = std::getenv("TERCET_TEST_ROTATE"); start != nullptr && !every) {
    static int turn = std::stoi(start);
    return {float_dtypes[turn++ % 4]};
  }
  return {std::begin(float_dtypes), std::end(float_dtypes)};
}

std::vector<double> extreme_scales(DType dtype) {
  if (real_dtype(dtype) == float32) return {1e-30, 1e30};
  return {1e-170, 1e170};
}

Host::Host(const Shape& sizes, Number value) : shape(sizes), values(count_of(sizes), value) {}

Host::Host(const Shape& sizes, std::vector<Number> entries)
    : shape(sizes), values(std::move(entries)) {}

i64 Host::batch() const { return count_of(shape.first(-2)); }

Host Host::matrix(i64 index) const {
  const auto first = values.begin() + index % batch() * rows() * cols();
  return {{rows(), cols()}, std::vector(first, first + rows() * cols())};
}

void Host::set_matrix(i64 index, const Host& matrix) {
  std::ranges::copy(matrix.values, values.begin() + index * rows() * cols());
}

i64 random_below(i64 bound) { return static_cast<i64>(generator() >> 1) % bound; }

Host random(const Shape& shape, DType dtype) {
  const i64 steps = i64{1} << (real_dtype(dtype) == float32 ? 23 : 52);
  const auto draw = [&] {
    return static_cast<double>(random_below(2 * steps) - steps) / static_cast<double>(steps);
  };
  Host a(shape);
  for (Number& x : a.values) x = {draw(), is_complex(dtype) ? draw() : 0};
  return a;
}

Host random_integers(const Shape& shape, DType dtype) {
  const bool has_sign = is_floating(dtype) || is_signed_integer(dtype);
  const auto draw = [&] {
    const auto size = static_cast<double>(1 + random_below(dtype == bool_ ? 1 : 4));
    return has_sign && random_below(2) == 0 ? -size : size;
  };
  Host a(shape);
  for (Number& x : a.values) x = {draw(), is_complex(dtype) ? draw() : 0};
  return a;
}

Host identity(i64 n) {
  Host a({n, n});
  for (i64 i = 0; i < n; ++i) a(i, i) = 1;
  return a;
}

Host transposed(const Host& a) {
  Host t({a.cols(), a.rows()});
  for (i64 i = 0; i < a.rows(); ++i) {
    for (i64 j = 0; j < a.cols(); ++j) t(j, i) = a(i, j);
  }
  return t;
}

Host adjoint(const Host& a) {
  Host t = transposed(a);
  for (Number& x : t.values) x = std::conj(x);
  return t;
}

Host product(const Host& a, const Host& b) {
  const i64 n = b.cols();
  Host c({a.rows(), n});
  for (i64 i = 0; i < a.rows(); ++i) {
    for (i64 k = 0; k < a.cols(); ++k) {
      const Number x = a(i, k);
      if (x == 0.0) continue;
      const Number* from = b.values.data() + k * n;
      Number* to = c.values.data() + i * n;
      for (i64 j = 0; j < n; ++j) to[j] += x * from[j];
    }
  }
  return c;
}

Host scaled(Host a, Number factor) {
  for (Number& x : a.values) x *= factor;
  return a;
}

Host added(Host a, const Host& b) {
  for (std::size_t e = 0; e < a.values.size(); ++e) a.values[e] += b.values.at(e);
  return a;
}

Host triangle(Host a, bool lower, Number fill) {
  for (i64 e = 0; e < std::ssize(a.values); ++e) {
    const i64 above = e % a.cols() - e / a.cols() % a.rows();
    if (lower ? above > 0 : above < 0) a.values[e] = fill;
  }
  return a;
}

double frobenius(const Host& a) {
  double largest = std::numeric_limits<double>::min();
  for (const Number x : a.values) {
    largest = std::max({largest, std::abs(x.real()), std::abs(x.imag())});
  }
  double squares = 0;
  for (const Number x : a.values) squares += std::norm(x / largest);
  return largest * std::sqrt(squares);
}

double distance(const Host& a, const Host& b) {
  return a.shape == b.shape ? frobenius(added(scaled(a, -1), b)) : not_a_number;
}

bool all_nan(const Host& a) {
  return std::ranges::all_of(a.values, [](Number x) { return std::isnan(x.real()); });
}

double tolerance(i64 n, DType dtype) { return 30 * static_cast<double>(n) * epsilon(dtype); }

double orthogonality_loss(const Host& q) {
  return distance(product(adjoint(q), q), identity(q.cols()));
}

Layout next_layout() { return layouts[layout_turn++ % std::size(layouts)]; }

Array upload(const Host& values, DType dtype, Layout layout) {
  const Shape& shape = values.shape;
  if (shape.empty() || (shape.size() == 1 && layout == Layout::transposed)) {
    layout = Layout::contiguous;
  }
  const Array source = asarray(values.values, shape, {.device = "cpu"});
  const Array storage =
      full(storage_shape(shape, layout), is_floating(dtype) ? not_a_number : 1.0, {dtype, "cpu"});
  view_in(storage, shape, layout).assign(is_complex(dtype) ? source : real(source));
  return view_in(storage.to_device(device()), shape, layout);
}

Array upload_indices(const Sizes& values, DType dtype) {
  return asarray(values, {std::ssize(values)}, {dtype, "cpu"}).to_device(device());
}

Host download(const Array& x) { return {x.shape(), x.to_device("cpu").to_vector<Number>()}; }

Sizes integers(const Array& x) { return x.to_device("cpu").to_vector<i64>(); }

std::string bytes_of(const Array& x) {
  std::string bytes(x.size() * itemsize(x.dtype()), '\0');
  x.copy_to_host(bytes.data(), x.dtype());
  return bytes;
}

Array poisoned(const Shape& shape, DType dtype, Layout layout) {
  return upload(Host(shape, Number(not_a_number, not_a_number)), dtype, layout);
}

void poison_pool(const Shape& shape, DType dtype) {
  const std::vector<std::uint8_t> bytes(count_of(shape) * itemsize(dtype), 0xff);
  std::vector<Array> blocks(4);
  for (Array& block : blocks) block = asarray(bytes, {std::ssize(bytes)}, on_device(uint8));
}

testing::AssertionResult matches(const Host& actual, const Host& expected, double relative) {
  if (actual.shape != expected.shape) {
    return testing::AssertionFailure()
           << "shape " << to_string(actual.shape) << ", not " << to_string(expected.shape);
  }
  for (std::size_t e = 0; e < actual.values.size(); ++e) {
    const Number a = actual.values[e];
    const Number b = expected.values.at(e);
    const double slack = relative == 0 ? 0 : relative * std::abs(b);
    if (close(a.real(), b.real(), slack) && close(a.imag(), b.imag(), slack)) continue;
    return testing::AssertionFailure()
           << "element " << e << " of " << to_string(actual.shape) << " is " << a << ", not " << b;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult matches(const Array& actual, const Host& expected, double relative) {
  return matches(download(actual), expected, relative) << " (" << to_string(actual.dtype()) << ")";
}

std::string describe(const Shape& shape, DType dtype) {
  return std::string(to_string(dtype)) + " " + to_string(shape);
}

testing::AssertionResult throws(const std::type_info& type, const std::function<void()>& call,
                                const std::string& text) {
  try {
    call();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (typeid(error) != type || message.find(text) == std::string::npos) {
      return testing::AssertionFailure() << "threw " << typeid(error).name() << ": " << message;
    }
    return matches(upload(Host({3}, 2), float64) + 1, Host({3}, 3)) << " after: " << message;
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

void expect_failure(const std::function<void()>& call, i64 batch_index, i64 info) {
  try {
    call();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const LinAlgError& error) {
    EXPECT_EQ(error.batch_index(), batch_index) << error.what();
    EXPECT_EQ(error.info(), info) << error.what();
  }
}

}  // namespace tercet::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  try {
    tercet::test::device();
  } catch (const tercet::Unsupported& error) {
    const bool required = std::getenv("TERCET_TEST_REQUIRE_DEVICE") != nullptr;
    std::cout << (required ? "FAILED: " : "SKIPPED: ") << error.what() << '\n';
    return required ? EXIT_FAILURE : tercet::test::skip_status;
  }
  testing::UnitTest::GetInstance()->listeners().Append(new tercet::test::Reseed);
  return RUN_ALL_TESTS();
}
