#include "solvers/krylov/hessenberg.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tercet::detail::krylov {

double length(const Hessenberg::Column& x) {
  double sum = 0;
  for (const auto& entry : x) sum += std::norm(entry);
  return std::sqrt(sum);
}

void Hessenberg::Rotation::apply(std::complex<double>& top, std::complex<double>& bottom) const {
  const std::complex<double> turned = std::conj(cosine) * top + std::conj(sine) * bottom;
  bottom = cosine * bottom - sine * top;
  top = turned;
}

bool Hessenberg::add(Column column) {
  const i64 j = columns();
  largest_ = std::max(largest_, length(column));
  for (i64 i = 0; i < j; ++i) rotations_[i].apply(column[i], column[i + 1]);
  const double pivot = std::hypot(std::abs(column[j]), std::abs(column[j + 1]));
  if (pivot <= epsilon_ * largest_) return false;
  rotations_.push_back({column[j] / pivot, column[j + 1] / pivot});
  column[j] = pivot;
  triangle_.push_back(std::move(column));
  right_.emplace_back(0);
  rotations_[j].apply(right_[j], right_[j + 1]);
  residuals_.push_back(std::abs(right_[j + 1]));
  return true;
}

Hessenberg::Column Hessenberg::solve_leading(i64 count) const {
  Column y(right_.begin(), right_.begin() + count);
  for (i64 j = count - 1; j >= 0; --j) {
    y[j] /= triangle_[j][j].real();
    for (i64 i = 0; i < j; ++i) y[i] -= triangle_[j][i] * y[j];
  }
  return y;
}

Hessenberg::Column Hessenberg::over_triangle(Column row) const {
  for (i64 j = 0; j < columns(); ++j) {
    for (i64 i = 0; i < j; ++i) row[j] -= row[i] * triangle_[j][i];
    row[j] /= triangle_[j][j].real();
  }
  return row;
}

double Hessenberg::rounding_error(const Column& y) const { return epsilon_ * largest_ * length(y); }

Hessenberg::Column Hessenberg::solve(double goal) const {
  Column best = solve_leading(columns());
  // The estimate of the error is rough, so it is heeded from well below the residual.
  if (100 * rounding_error(best) <= residual() || rounding_error(best) <= goal) return best;
  double least = residual() + rounding_error(best);
  for (i64 count = columns() - 1; count >= 0 && !(residuals_[count] >= least); --count) {
    Column y = solve_leading(count);
    const double bound = residuals_[count] + rounding_error(y);
    if (bound >= least) continue;
    least = bound;
    best = std::move(y);
  }
  return best;
}

}  // namespace tercet::detail::krylov
