#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "tercet/array.hpp"
#include "tercet/sparse.hpp"

namespace tercet::dist {
class Matrix;
}

namespace tercet::solvers {

/// Overwrites `y` with the product of an operator and `x`, without reading `y` or changing `x`.
/// Both are contiguous, have the operator's dtype and device, and do not overlap.
using Product = std::function<void(const Array& x, const Array& y)>;

/// A function for `OperatorFunctions::sum_over_ranks` that also tells which of the processes this
/// is. The eigensolvers need that, so that each draws different random numbers.
struct TERCET_API RankSum {
  /// This process, counted from 0.
  int rank = 0;
  /// The count of processes.
  int ranks = 1;
  /// As `OperatorFunctions::sum_over_ranks`.
  std::function<void(const Array& partial)> sum{};

  /// Calls `sum`.
  void operator()(const Array& partial) const { sum(partial); }
};

/// What makes an operator out of functions. Only `shape` and one of the first two are needed.
struct OperatorFunctions {
  /// [rows, cols].
  Shape shape;
  /// float32, float64, complex64 or complex128.
  DType dtype = DType::float64;
  Device device{};
  /// y = A x for vectors. Defaults to `matmat` on one column.
  Product matvec{};
  /// y = A x for x [cols, k]. Defaults to `matvec` on each column.
  Product matmat{};
  /// Likewise, y = Aᴴ x.
  Product rmatvec{};
  Product rmatmat{};
  /// For an operator whose vectors are split among processes, and whose `shape` is that of this
  /// process's part. Replaces a small contiguous vector, of any floating dtype and on the
  /// operator's device, with its sum over all of them; each must get the same bits.
  std::function<void(const Array& partial)> sum_over_ranks{};
  /// The functions of a single-precision operator also take double precision, so that such
  /// operands reach them as they are.
  bool takes_double = false;
};

/// A linear map, known by its products: a dense or sparse matrix, a function or a preconditioner.
/// Copies share it, and it follows later writes to a matrix's values, as does every operator that
/// is made from it by `adjoint`, `transpose`, `pow` or arithmetic.
class TERCET_API LinearOperator {
 public:
  /// Integers count as float64, and half types as float32; each product casts them.
  LinearOperator(const Array& matrix);
  LinearOperator(const SparseMatrix& matrix);
  /// `matrix.as_operator()`.
  LinearOperator(const dist::Matrix& matrix);
  explicit LinearOperator(OperatorFunctions functions);

  std::int64_t rows() const;
  std::int64_t cols() const;
  Shape shape() const { return {rows(), cols()}; }
  DType dtype() const;
  Device device() const;

  /// A x for `x` [cols] or [cols, k] on the operator's device, in the type in which the two
  /// combine. A matrix's product does not wait.
  Array apply(const Array& x) const;
  /// The same into `out`, of the result's shape, dtype and device. It may have any strides and
  /// overlap `x`, at the price of a copy.
  void apply(const Array& x, const Array& out) const;

  bool has_adjoint() const;
  /// Aᴴ. Throws ArgumentError without `rmatvec` or `rmatmat`.
  LinearOperator adjoint() const;
  /// Aᵀ. Throws as `adjoint` does.
  LinearOperator transpose() const;
  /// A square operator applied `power` times, from 0 up.
  LinearOperator pow(std::int64_t power) const;
  /// The same map on vectors of a floating type, which may be its own. As with `Array::astype`, a
  /// matrix that needs a cast is copied, once; solvers start with this. A function's operands are
  /// cast at each product, and a real function takes a complex vector's parts in turn.
  LinearOperator astype(DType dtype) const;

  /// The matrix that it was made from, in the dtype in which it was given, or null.
  const SparseMatrix* sparse() const;
  const Array* dense() const;

  /// Whether it has `sum_over_ranks`.
  bool distributed() const;
  /// Calls that function, if there is one.
  void sum_over_ranks(const Array& partial) const;
  /// That function if it is a `RankSum`, or null.
  const RankSum* rank_sum() const;

  // Arithmetic forms no matrix: each product of the result takes those of the operands. They must
  // be on one device, and one of them may be a matrix. The result has the type in which they
  // combine, and has an adjoint if they all do.

  friend LinearOperator operator+(const LinearOperator& a, const LinearOperator& b) {
    return a.plus(b);
  }
  friend LinearOperator operator-(const LinearOperator& a, const LinearOperator& b) {
    return a.plus(-b);
  }
  friend LinearOperator operator-(const LinearOperator& a) { return a.scaled(-1); }
  friend LinearOperator operator*(const LinearOperator& a, Scalar b) { return a.scaled(b); }
  friend LinearOperator operator*(Scalar a, const LinearOperator& b) { return b.scaled(a); }
  friend LinearOperator operator/(const LinearOperator& a, Scalar b) {
    return is_complex(b.dtype()) ? a.scaled(1.0 / b.value()) : a.scaled(1 / b.value().real());
  }
  /// The operator that applies `b` and then `a`.
  friend LinearOperator operator*(const LinearOperator& a, const LinearOperator& b) {
    return a.after(b);
  }
  /// As in SciPy, a product with a dense array is an array.
  friend Array operator*(const LinearOperator& a, const Array& x) { return a.apply(x); }
  friend Array operator*(const Array& x, const LinearOperator& a) {
    return a.transpose().apply(x.T()).T();
  }

 private:
  struct Parts;
  struct Combination;
  LinearOperator(const Shape& shape, DType dtype, const Combination& combination);
  LinearOperator plus(const LinearOperator& b) const;
  LinearOperator after(const LinearOperator& b) const;
  LinearOperator scaled(Scalar factor) const;
  /// The same map in double precision if `wide` and if it can take that, with its operands cast.
  LinearOperator prepared(bool wide) const;

  std::shared_ptr<const Parts> parts_;
};

}  // namespace tercet::solvers
