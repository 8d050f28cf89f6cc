#pragma once

#include <complex>
#include <vector>

#include "core/number.hpp"

namespace tercet::detail::krylov {

/// GMRES's small problem, min ‖beta e₁ − H y‖, factored by rotations as the columns of H arrive.
class Hessenberg {
 public:
  using Column = std::vector<std::complex<double>>;

  /// `epsilon` is the precision of the columns.
  Hessenberg(double beta, double epsilon) : epsilon_(epsilon), right_{beta}, residuals_{beta} {}

  i64 columns() const { return std::ssize(triangle_); }
  double residual() const { return residuals_.back(); }

  /// Takes `columns() + 2` entries, unless they depend on the earlier columns.
  bool add(Column column);
  /// y. If the last columns make it so large that rounding would leave a residual above both
  /// `goal` and the estimate, only for those that serve.
  Column solve(double goal) const;
  /// The x with x R = `row`, where R is the triangular factor of H.
  Column over_triangle(Column row) const;

 private:
  struct Rotation {
    std::complex<double> cosine;
    std::complex<double> sine;

    void apply(std::complex<double>& top, std::complex<double>& bottom) const;
  };

  Column solve_leading(i64 count) const;
  double rounding_error(const Column& y) const;

  double epsilon_;
  double largest_ = 0;
  std::vector<Column> triangle_;
  std::vector<Rotation> rotations_;
  Column right_;
  /// With no column, one, and so on.
  std::vector<double> residuals_;
};

/// The 2-norm.
double length(const Hessenberg::Column& x);

}  // namespace tercet::detail::krylov
