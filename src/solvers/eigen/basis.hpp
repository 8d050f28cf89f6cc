#pragma once

// The long vectors of a Krylov-Schur iteration, and Arnoldi's process on them.

#include "backend/math/krylov_program.hpp"
#include "linalg/random_vectors.hpp"
#include "solvers/eigen/deflation.hpp"
#include "solvers/krylov/band.hpp"

namespace tercet::detail::eigen {

/// op V = V H + v bᵀ, where V and v are orthonormal in the problem's inner product, and orthogonal
/// to the outliers, whose part of op V is left out.
class Basis {
 public:
  Basis(const KrylovProblem& problem, const Outliers& outliers, i64 capacity, u64 seed);

  /// The columns of V.
  i64 size() const { return size_; }
  /// H. Of a Hermitian problem it is real, and only its lower triangle is set.
  Small projection() const { return h_.block(0, 0, size_, size_); }
  /// The last entry of b, which after `extend` is its only one.
  double residual() const { return h_(size_, size_ - 1).real(); }
  /// Whether V spans all that there is, so that there is no v.
  bool exhausted() const { return exhausted_; }
  bool full() const { return exhausted_ || size_ == capacity_; }
  i64 products() const { return products_; }

  /// Keeps `count` columns, sets b to 0, and makes v from `vector` or else at random.
  void start(i64 count, const std::optional<Array>& vector);
  /// Replaces V with an orthonormal basis of (op − shift) V. Only `start` may follow.
  void purify(double shift);
  /// To `count` columns, or until it is full.
  void extend(i64 count, const solvers::EigenHooks& hooks);
  /// Keeps `count` columns of V Q, for the Schur form of H. Q leaves the first `still` alone.
  void truncate(const Schur& form, i64 still, i64 count);

  /// A copy of the first columns.
  Array columns(i64 count) const;
  /// The first columns times `factor`, in a complex type.
  Array columns(const Small& factor) const;
  /// Of columns `first` up to `end`.
  Array sum(i64 first, i64 end) const;

 private:
  /// A vector's inner products with columns `first` onwards, and with itself.
  struct Projection {
    i64 first = 0;
    std::vector<Number> along{};
    double square = 0;
  };

  /// Of the space outside the outliers.
  i64 dimension() const { return problem_.size - outliers_.count(); }
  double length(const Array& x) const { return problem_.ranks.length(x); }
  void step();
  /// Vector j + 1 becomes the operator times vector j.
  void apply(i64 j);
  /// Makes vector `j` a unit vector orthogonal to those before it, if enough of it is left. Most of
  /// its part along them lies in those from `near` on. Adds that part to `along`, and gives the
  /// length of the rest, or 0.
  double orthonormalize(i64 j, i64 near, std::vector<Number>& along);
  /// The same for a vector of any size that only serves as a start.
  bool adopt(i64 j);
  /// Adopts the product of op − shift and vector `j` in its place.
  bool multiply(i64 j, double shift);
  /// The same, if starts must lie in the operator's range, outside the inner product's null space.
  bool bring_into_range(i64 j);
  void replace_at_random(i64 j);

  /// In one pass, subtracts `part` from vector `j` and multiplies it by `scale`; and then, if
  /// `next` is not null, fills that for the columns from its `first` on.
  void sweep(i64 j, const Projection& part, double scale, Projection* next);
  /// Adds steps to `pass` for the inner products of its element with vectors up to `end`, and runs
  /// it.
  void measure(VectorProgram pass, i64 source, i64 end, Projection& result);
  void run(const VectorProgram& pass, const BandView& band = {}) const;

  const KrylovProblem& problem_;
  const Outliers& outliers_;
  /// The operator, if it is a stencil.
  std::optional<krylov::Band> band_;
  i64 capacity_;
  double eps_;
  /// V, v and a spare, one in each row.
  Array rows_;
  /// H above bᵀ.
  Small h_;
  i64 size_ = 0;
  /// The column whose product reaches all before it, even in a Hermitian problem.
  i64 arrow_ = 0;
  bool exhausted_ = false;
  /// A power of two by which products are multiplied to keep their squares in range; 0 until known.
  double scale_ = 0;
  i64 products_ = 0;
  RandomVectors random_;
  Array scalars_;
  Array partial_sums_;
};

}  // namespace tercet::detail::eigen
