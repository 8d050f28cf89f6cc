#pragma once

// What the conformance tests share. Results are judged on the host, in complex<double>.
//
//   TERCET_TEST_DEVICE          the device under test; "cpu" if unset
//   TERCET_TEST_REQUIRE_DEVICE  a missing device fails; otherwise the exit status is 77, a skip
//   TERCET_TEST_ISOLATED        the device is a worker's
//   TERCET_TEST_SMALL           the reduced list, for an emulated device
//   TERCET_TEST_ROTATE          every case, but in one floating type, from this one (0 to 3) on
//   TERCET_TEST_HUGE            adds the cases that need tens of gigabytes

#include <gtest/gtest.h>

#include <complex>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <typeinfo>
#include <vector>

#include "tercet/tercet.hpp"

namespace tercet::test {

using i64 = std::int64_t;
using Number = std::complex<double>;
using Sizes = std::vector<i64>;
using enum DType;

inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr DType float_dtypes[] = {float32, float64, complex64, complex128};

const Device& device();
bool small();
/// WebGPU narrows indices to int32, and has no pointers.
inline bool on_webgpu() { return device().kind() == DeviceKind::webgpu; }
/// Whether the provider under test multiplies this dtype; TERCET_PROVIDER chooses it.
inline bool multiplies(DType dtype) { return supports("spgemm", dtype, device()); }
inline DType stored_index(DType asked) { return on_webgpu() ? int32 : asked; }
inline ArrayOptions on_device(DType dtype = float64) { return {dtype, device()}; }

/// `always`, and in the full list `more` too.
template <class T>
std::vector<T> cases(std::vector<T> always, const std::vector<T>& more) {
  if (!small()) {
    for (const T& item : more) always.push_back(item);
  }
  return always;
}
/// The four floating types; unless `every` is set, float64 alone in the reduced list, and the next
/// in turn under rotation.
std::vector<DType> dtypes(bool every = false);
/// 1e-30 or 1e-170, whose square underflows, and its inverse.
std::vector<double> extreme_scales(DType dtype);

/// Values in row-major order.
struct Host {
  Shape shape;
  std::vector<Number> values;

  explicit Host(const Shape& sizes, Number value = 0);
  Host(const Shape& sizes, std::vector<Number> entries);
  Host(const Shape& sizes, std::initializer_list<Number> entries) : shape(sizes), values(entries) {}

  i64 rows() const { return shape[-2]; }
  i64 cols() const { return shape[-1]; }
  i64 batch() const;
  Number& operator()(i64 i, i64 j) { return values[i * cols() + j]; }
  Number operator()(i64 i, i64 j) const { return values[i * cols() + j]; }
  /// One matrix of the batch; the index wraps, which repeats a batch along new leading axes.
  Host matrix(i64 index) const;
  void set_matrix(i64 index, const Host& matrix);
};

/// A seeded integer in [0, bound).
i64 random_below(i64 bound);
/// Values in (-1, 1) that `dtype` holds exactly.
Host random(const Shape& shape, DType dtype);
/// Small nonzero integers, so that sums of their products are exact in any order.
Host random_integers(const Shape& shape, DType dtype);
Host identity(i64 n);
Host transposed(const Host& a);
Host adjoint(const Host& a);
Host product(const Host& a, const Host& b);
Host scaled(Host a, Number factor);
Host added(Host a, const Host& b);
/// Each matrix with `fill` in place of the entries above, or else below, its diagonal.
Host triangle(Host a, bool lower, Number fill = 0);
/// The Frobenius norm; NaN if any value is.
double frobenius(const Host& a);
double distance(const Host& a, const Host& b);
bool all_nan(const Host& a);
/// 30 n eps.
double tolerance(i64 n, DType dtype);
/// The distance of Qᴴ Q from the identity.
double orthogonality_loss(const Host& q);

enum class Layout : std::uint8_t { contiguous, transposed, strided, reversed, padded };
inline constexpr Layout layouts[] = {Layout::contiguous, Layout::transposed, Layout::strided,
                                     Layout::reversed, Layout::padded};
/// Each layout in turn, from the start of each test.
Layout next_layout();

/// The values on the device. The gaps of a layout hold NaN.
Array upload(const Host& values, DType dtype, Layout layout = Layout::contiguous);
Array upload_indices(const Sizes& values, DType dtype = int64);
Host download(const Array& x);
Sizes integers(const Array& x);
std::string bytes_of(const Array& x);
/// An array full of NaN, for `out`.
Array poisoned(const Shape& shape, DType dtype, Layout layout = Layout::contiguous);
/// Leaves blocks of this size in the pool with every bit set: NaN, or an index of -1.
void poison_pool(const Shape& shape, DType dtype);

/// Equal shapes, and values within `relative` of each other. NaN matches NaN.
testing::AssertionResult matches(const Host& actual, const Host& expected, double relative = 0);
testing::AssertionResult matches(const Array& actual, const Host& expected, double relative = 0);
std::string describe(const Shape& shape, DType dtype);

testing::AssertionResult throws(const std::type_info& type, const std::function<void()>& call,
                                const std::string& text);
/// Expects a LinAlgError with these fields.
void expect_failure(const std::function<void()>& call, i64 batch_index, i64 info);

}  // namespace tercet::test

/// The expression throws exactly `type`, with `text` in its message.
#define EXPECT_ERROR(type, text, ...) \
  EXPECT_TRUE(::tercet::test::throws(typeid(type), [&] { (void)(__VA_ARGS__); }, text))
