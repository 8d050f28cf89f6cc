#pragma once

// Chebyshev's iteration on Jacobi's splitting, and the bound on the spectrum that it needs.

#include <vector>

#include "solvers/precondition/setup.hpp"
#include "solvers/precondition/window.hpp"

namespace tercet::detail {

/// A square CSR matrix that has entries, with what is known of D⁻¹ A, where D is its diagonal.
/// Across ranks, the vectors have an element for each place of the window.
struct Splitting {
  WindowRows own;
  /// The same, with an empty row for each ghost.
  SparseMatrix a;
  /// D⁻¹, or zero where D is.
  Array scale;
  /// See `CouplingRows`.
  Array roots;
  Array strongest;
  /// The absolute sum of each row of D⁻¹ A, and the largest, which bounds the eigenvalues.
  Array row_sums;
  double largest_row_sum = 0;
  /// The entries fill square blocks of this side.
  i64 block_size;

  /// From the own rows of both. Waits. Throws LinAlgError if a row's sum overflows.
  Splitting(std::string_view operation, WindowRows rows, const Array& inverse_diagonal,
            i64 block_side = 1);

  const Window& window() const { return *own.columns; }
  FullBlocks blocks() const { return {block_size, block_size}; }
  Couplings couplings(double threshold) const {
    return {rows_of(a), span_of(roots), span_of(strongest), threshold};
  }
  /// A little more than Lanczos's estimate of the largest eigenvalue, or Gershgorin's bound if that
  /// is less, from the own rows of the diagonal. Waits.
  double spectral_bound(const Array& diagonal) const;
};

class Smoother {
 public:
  /// Damps the eigenvalues of D⁻¹ A from `low` to `high`, which is larger.
  Smoother(WindowRows a, const Array& scale, int degree, double low, double high,
           i64 block_size = 1);
  /// Steps of Jacobi's method, each with one of `scales` in place of D⁻¹.
  Smoother(WindowRows a, const std::vector<Array>& scales);

  const WindowRows& matrix() const { return a_; }
  int degree() const { return static_cast<int>(steps_.size()); }
  Smoother adjoint() const;

  /// Improves `x`, which with `from_zero` is not read. Each step writes `spare` and then exchanges
  /// the two handles, both of which have room for the ghosts.
  void smooth(const Array& b, Array& x, Array& spare, bool from_zero) const;
  /// All the steps from zero, into `x`.
  void solve(const Array& b, const Array& x) const;

 private:
  /// x += momentum (x - previous x) + gain scale (b - A x)
  struct Step {
    double gain;
    double momentum;
    Array scale;
  };

  WindowRows a_;
  i64 block_size_ = 1;
  std::vector<Step> steps_;
};

/// Throws ArgumentError unless a smoother can have that degree.
void require_degree(std::string_view operation, int degree);

}  // namespace tercet::detail
