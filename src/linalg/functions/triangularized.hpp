#pragma once

// Functions of a matrix through its Schur form: f(D Z T Zᴴ D⁻¹) = D Z f(T) Zᴴ D⁻¹, where D
// balances.

#include "backend/math/schur_recurrence.hpp"
#include "linalg/schur/problem.hpp"

namespace tercet::detail {

/// For matrices that are not empty. It computes in double precision, if the device has that.
class Triangularized {
 public:
  Triangularized(const OpContext& call, const Array& a);

  const GeneralProblem& problem() const { return problem_; }
  /// The matrices, where the work is done.
  const Array& a() const { return a_; }
  /// Complex and contiguous.
  const Array& t() const { return form_.t; }
  /// Real: a bound on the rounding error of each entry of T.
  Array noise() const;

  /// f(A) from f(T), still complex and in the precision of the work.
  Array restore(const Array& f) const;
  /// That as the call's result. Throws LinAlgError unless it is finite.
  Array give(const Array& whole, bool is_real) const;
  /// Warns of the first matrix that is `doubtful`, which is bool [...].
  void warn_of(const Array& doubtful, std::string_view doubt) const;

 private:
  GeneralProblem problem_;
  Array a_;
  Array scales_;
  SchurForms form_;
};

/// Runs a triangular `Recurrence` on `x`, which is contiguous as `t` is.
void solve_recurrence(Recurrence form, const Array& t, const Array& x, const Array& info,
                      const Matrices& noise = {});

/// `logm`, under the name of `fractional_matrix_power`.
Array logarithm_for_power(const Array& a);

}  // namespace tercet::detail
