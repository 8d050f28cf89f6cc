#pragma once

// What the dense factorizations share.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "array/checks.hpp"
#include "array/storage.hpp"
#include "backend/interface/dense_vendor.hpp"
#include "core/function_ref.hpp"
#include "op/apply.hpp"

namespace tercet::detail {

/// The dtype in which matrices of `dtype` are factored.
constexpr DType factor_dtype(DType dtype) { return promote(Promotion::to_full_floats, dtype); }

/// The dtype in which operands of the two are solved together.
inline DType factor_dtype(DType a, DType b) {
  return result_type(factor_dtype(a), factor_dtype(b));
}

/// `a` [..., m, n] as [batch, m, n], in its `factor_dtype`.
inline Array factor_input(const Array& a) {
  return flatten_batch(a.astype(factor_dtype(a.dtype())));
}

/// The largest absolute values along those axes, which keep a size of 1.
Array largest_along(const Array& x, const Axes& axes);
/// The powers of two that bring those to about 1. Scaling by them is exact.
Array unit_scales(const Array& x, const Axes& axes);

/// Overwrites each matrix with the identity.
void fill_identity(const Array& x);
/// The diagonal of square matrices, as one column.
Matrices diagonal_of(const Matrices& a);
/// The Hermitian matrices that the lower triangles of `a` stand for, in new memory.
Array both_triangles(const Array& a);

/// Where a recursion cuts `size`: near the middle, at a multiple of `leaf`.
inline i64 split_point(i64 size, i64 leaf) { return ceil_div(ceil_div(size, leaf), 2) * leaf; }

/// Ranges that cover the batch of `a` [batch, m, n], for work that needs `copies` copies of its
/// matrices. Those of one range take about half the room of `a`, unless a range that short would
/// leave the device idle.
std::vector<Slice> batch_shares(const Array& a, i64 copies);

/// As `Backend::split_batch`, within one of those ranges at a time.
void split_shares(const Array& a, i64 copies, FunctionRef<void(i64, i64)> work);

/// `c -= a b`; any of the sizes may be 0.
void subtract_product(Backend& on, const Matrices& a, const Matrices& b, const Matrices& c);

inline constexpr std::string_view not_finite_cause = "is not finite: it holds NaN or infinity";

/// The first matrix of a batch whose `info` is not 0.
struct Failure {
  i64 batch_index = 0;
  i64 info = 0;
  /// "the matrix", or for a batch such as "matrix [2, 0]".
  std::string matrix;

  /// Throws LinAlgError: "{operation}: {matrix} {cause}".
  [[noreturn]] void raise(std::string_view operation, std::string_view cause) const;
};

/// That of place `batch_index` in the flattened `batch`.
Failure failure_at(const Shape& batch, i64 batch_index, i64 info);

/// Waits for int32 statuses. It may give none if they are all 0.
std::vector<i32> download_codes(const Array& codes);

/// Waits for `info`, which has the shape of the batch. Finds none while shapes are inferred.
std::optional<Failure> first_failure(const Array& info);

/// Throws LinAlgError for the first failure among the results of a `DiagonalCheck`.
void require_regular(std::string_view operation, const Array& info);

/// The same for the diagonals of `a` [..., n, n], in its `factor_dtype`. Waits.
void require_regular_diagonal(std::string_view operation, const Array& a);

/// Throws LinAlgError, with an `info` of -1, for the first matrix of `x` that is not finite. Waits.
void require_finite(std::string_view operation, const Array& x, std::string_view cause);

/// The shape of the right-hand sides `b`, broadcast over the batch of matrices of shape `a`. Throws
/// ArgumentError unless they go together.
Shape solution_shape(std::string_view operation, const Shape& a, const Shape& b);

/// The shape rule of a function of square matrices that gives more like them.
inline constexpr auto square_shape = [](OpContext& call, const Array& a, const auto&... /*rest*/) {
  require_square(call.name(), a);
  call.gives(a.shape());
};

/// The shape rule of a solve with square matrices.
inline constexpr auto solve_shape = [](OpContext& call, const Array& a, const Array& b,
                                       const auto&... /*rest*/) {
  require_square(call.name(), a);
  call.gives(solution_shape(call.name(), a.shape(), b.shape()));
};

/// The samples of a function of matrices, right-hand sides and options.
template <auto solve>
void sample_solve(Samples& s) {
  const Array a = s.regular();
  solve(a, s.array({3, 2}), {});
  solve(a[0], s.vector(3), {});
}

/// `b`, or a view of it as one column if it is a vector.
Array as_columns(const Array& b);

/// The right-hand sides of a solve with the matrices `a`, copied for solving in place, in the
/// `factor_dtype` of the two. Their shapes have passed `solution_shape`.
class RightHandSides {
 public:
  RightHandSides(const Array& a, const Array& b)
      : RightHandSides(a.shape().first(-2), factor_dtype(a.dtype(), b.dtype()), b) {}
  RightHandSides(const Shape& batch, DType dtype, const Array& b);

  /// `x`, which has the batch dimensions of `a` and two more, repeated to [batch, m, n].
  Array repeated(const Array& x) const;
  /// A view of a range of the flattened batch.
  RightHandSides share(const Slice& range) const;
  DType dtype() const { return values_.dtype(); }
  Shape batch() const { return values_.shape().first(-2); }
  /// The values as [..., m, k], and a view of `b` in that shape and dtype.
  const Array& columns() const { return values_; }
  const Array& given() const { return given_; }
  Matrices matrices() const { return matrices_of(values_); }
  /// The values, without the dimension that a vector was given.
  Array result() const { return vector_ ? values_.select(-1, 0) : values_; }

 private:
  Array given_;
  Array values_;
  bool vector_;
};

}  // namespace tercet::detail
