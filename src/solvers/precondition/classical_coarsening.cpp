// Classical coarsening, written on sparse products so that it runs on every device: PMIS (De
// Sterck, Yang and Heys, 2006), extended interpolation (Li, Sjögreen and Yang, 2021), and for
// convection an approximate ideal restriction (Manteuffel, Münzenmaier, Ruge and Southworth, 2019).

#include <cmath>

#include "solvers/precondition/aggregates.hpp"
#include "solvers/precondition/coarsening.hpp"
#include "sparse/formats/entries.hpp"
#include "tercet/grids.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

namespace {

// More weights in a row of the prolongator add entries to every level, and save few iterations.
constexpr int most_weights = 4;
// The keys of PMIS are whole numbers in float32: a count in the high bits, and a draw in the low.
constexpr i64 key_draws = 1 << 18;
constexpr i64 most_counted = 63;
// A row that keeps less of its diagonal after its weak couplings are added to it is not divided by
// that remainder.
constexpr double least_lumped = 0.05;
// Relative to the diagonal: the least coupling that the restriction follows, its own least entry,
// and the least that the next level keeps. Without these the stencils would widen on every level.
constexpr double least_followed = 0.02;
constexpr double least_restricted = 0.02;
constexpr double least_kept = 0.002;

Array draws(Backend& on, i64 size) {
  const Array numbers = allocate(on, DType::int64, {size});
  if (size > 0) on.run(DrawIntegers{0, key_draws, span_of(numbers)});
  return numbers.astype(DType::float32);
}

Array on_diagonal(const SparseMatrix& a) { return equal(a.row(), a.col()); }
Array by_row(const Array& x, const SparseMatrix& a) { return gather(x, a.row()); }
Array by_column(const Array& x, const SparseMatrix& a) { return gather(x, a.col()); }
Array row_sums(const SparseMatrix& a) { return sparse::sum(a, {.axis = Axes{1}}); }
Array row_maxima(const SparseMatrix& a) { return sparse::max(a, {.axis = Axes{1}}); }

SparseMatrix only(const SparseMatrix& a, const Array& flags) {
  Entries entries = Entries::of(a);
  entries.keep(flags);
  return entries.matrix(Format::csr, a.rows(), a.cols());
}

SparseMatrix product(const SparseMatrix& a, const SparseMatrix& b) { return KeptProduct()(a, b); }

/// Only a coupling of the sign opposite to the diagonal's pulls two unknowns together.
Array strong_entries(const Splitting& fine, double strength) {
  const SparseMatrix& a = fine.a;
  const Array pulls = -real(a.data() * by_row(fine.scale, a));
  const Array least = row_maxima(a.with_values(pulls)) * strength;
  return greater(pulls, 0) * greater_equal(pulls, by_row(least, a));
}

/// In each round, an undecided unknown whose key is above its neighbours' becomes coarse, and those
/// that depend on it become fine. A key tells how many depend on the unknown, and is 0 once it is
/// decided; one on which none depends is fine from the start.
Array choose_coarse(const SparseMatrix& depends) {
  const SparseMatrix influences = adjoint_rows(depends);
  const Array counts = minimum(row_lengths(*Internals::pattern(influences)), most_counted);
  Array keys = counts.astype(DType::float32) * key_draws;
  keys = where(greater(counts, 0), keys + draws(backend_of(keys), keys.size()), 0);
  const auto largest = [](const SparseMatrix& graph, const Array& x) {
    return matmul(graph, x, {.semiring = Semiring::max_times});
  };
  Array coarse = zeros_like(keys, {.dtype = DType::bool_});
  while (any(keys).item<bool>()) {
    const Array rivals = maximum(largest(depends, keys), largest(influences, keys));
    const Array chosen = greater(keys, 0) * greater_equal(keys, rivals);
    coarse += chosen;
    keys = where(chosen + greater(largest(depends, chosen.astype(DType::float32)), 0), 0, keys);
  }
  return coarse;
}

/// Keeps the largest weights of each row, scaled to the sum of all.
SparseMatrix truncated(const SparseMatrix& p) {
  // On a regular grid many weights are equal, so each is moved a little at random.
  const Array jitter = draws(backend_of(p.data()), p.nnz()) * (0.01 / key_draws) + 1;
  const Array sizes = abs(p.data()).astype(DType::float32) * jitter;
  Array left = sizes;
  for (int round = 0; round < most_weights; ++round) {
    left = where(less(left, by_row(row_maxima(p.with_values(left)), p)), left, 0);
  }
  const SparseMatrix kept = only(p, not_equal(left, sizes));
  const Array sums = row_sums(kept);
  return sparse::scale_rows(kept, row_sums(p) / (sums + equal(sums, 0)));
}

/// Moves the small entries of each row to its diagonal.
SparseMatrix lumped(const SparseMatrix& a) {
  const Array large = greater_equal(abs(a.data()), by_row(abs(a.diagonal()) * least_kept, a));
  const Array dropped = row_sums(a.with_values(where(large, 0, a.data())));
  return only(a.with_values(a.data() + on_diagonal(a) * by_row(dropped, a)), large);
}

}  // namespace

ClassicalCoarsening::ClassicalCoarsening(const Splitting& fine, double strength, bool directed)
    : directed_(directed),
      is_strong_(strong_entries(fine, strength)),
      is_coarse_(
          choose_coarse(only(fine.a.with_values(is_strong_), is_strong_).astype(DType::float32))),
      coarse_(find_marks(is_coarse_, fine.a.index_dtype())) {}

ClassicalCoarsening ClassicalCoarsening::refreshed(const Splitting& fine, double strength) const {
  ClassicalCoarsening result = *this;
  result.is_strong_ = strong_entries(fine, strength);
  return result;
}

double ClassicalCoarsening::share() const {
  return static_cast<double>(coarse_.positions.size()) / static_cast<double>(is_coarse_.size());
}

// A fine unknown solves its own equation. There a strong fine neighbour stands for the weighted
// mean of its own strong coarse ones, and a weak neighbour for the unknown itself.
SparseMatrix ClassicalCoarsening::interpolation(const SparseMatrix& scaled) const {
  const Array diagonal = on_diagonal(scaled);
  const Array values = where(diagonal, 1, scaled.data());
  const Array to_coarse = by_column(is_coarse_, scaled);
  const Array strong = is_strong_ * by_row(logical_not(is_coarse_), scaled);

  Entries entries = Entries::of(scaled.with_values(values));
  entries.keep(to_coarse * (strong + diagonal));
  entries.cols = gather(coarse_.before.astype(scaled.index_dtype()), entries.cols);
  const SparseMatrix direct = entries.matrix(Format::csr, scaled.rows(), coarse_.positions.size());

  const Array totals = by_column(row_sums(direct), scaled);
  const Array passes_on = strong * logical_not(to_coarse) * not_equal(totals, 0);
  const Array used = passes_on + strong * to_coarse;
  const Array own = row_sums(scaled.with_values(where(used, 0, values)));
  const Array factors = where(is_coarse_, 1, -1 / where(less(abs(own), least_lumped), 1, own));
  const Array weights = values / where(passes_on, totals, 1) * by_row(factors, scaled);
  return truncated(product(only(scaled.with_values(weights), passes_on + diagonal), direct));
}

// The ideal restriction, [-A_cf A_ff⁻¹, I], leaves no trace of the fine unknowns' errors. Along a
// flow A_ff is nearly triangular, and two terms of Neumann's series come close to its inverse.
SparseMatrix ClassicalCoarsening::ideal_restriction(const Splitting& fine,
                                                    const SparseMatrix& scaled) const {
  const SparseMatrix& a = fine.a;
  const Array diagonal = on_diagonal(a);
  const Array followed =
      by_column(logical_not(is_coarse_), a) * greater_equal(abs(scaled.data()), least_followed);
  const Array values = where(diagonal, 1, -a.data() * by_column(fine.scale, a));
  // With T = -A D⁻¹ on the fine columns, the coarse rows of (C + T)² are those of I + T + T².
  const SparseMatrix step =
      only(a.with_values(values), where(diagonal, by_row(is_coarse_, a), followed));
  const SparseMatrix r = product(sparse::select(step, coarse_.positions), step);
  // An entry's size is judged as if the rows of A had been divided by their diagonal entries.
  const Array sizes = abs(r.data()) * by_row(gather(abs(fine.scale), coarse_.positions), r);
  return only(r, greater_equal(sizes, by_column(abs(fine.scale) * least_restricted, r)));
}

LevelTransfer ClassicalCoarsening::transfer(const Splitting& fine) const {
  const SparseMatrix scaled = sparse::scale_rows(fine.a, fine.scale);
  const SparseMatrix p = interpolation(scaled);
  const SparseMatrix r = directed_ ? ideal_restriction(fine, scaled) : adjoint_rows(p);
  const SparseMatrix coarse = product(r, product(fine.a, p));
  return {p, r, directed_ ? lumped(coarse) : coarse};
}

double skewness(const SparseMatrix& a) {
  // Most matrices are Hermitian, and two products show that without a transposition.
  Backend& on = backend_of(a.data());
  const Array diagonal = abs(a.diagonal());
  const Array roots = 1 / sqrt(diagonal + equal(diagonal, 0));
  const Array weights = reshape(draws(on, 2 * a.rows()), {2, a.rows()}) * (2.0 / key_draws) - 1;
  const Array probes = (weights * roots).astype(a.dtype());
  const Array images = empty_like(probes);
  for (const int i : {0, 1}) relax_into(images[i], {.a = rows_of(a), .x = span_of(probes[i])});
  const Array defect = sum(probes[0] * images[1] - probes[1] * conjugated(images[0]));
  const double noise = 10 * epsilon(a.dtype()) * std::sqrt(static_cast<double>(a.nnz()));
  if (abs(defect).item<double>() <= noise) return 0;

  const Array sizes = where(on_diagonal(a), 0, abs(a.data()) * by_row(roots, a));
  const Array couples = greater(row_maxima(a.with_values(sizes)), 0);
  const SparseMatrix couplings = a.with_values(sizes * by_column(roots * couples, a));
  const auto total = sum(couplings.data()).item<double>();
  if (!(total > 0)) return 0;
  return sum(abs((couplings - couplings.T()).data())).item<double>() / (2 * total);
}

}  // namespace tercet::detail
