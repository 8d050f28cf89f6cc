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

Array draws(Backend& on, i64 size, u64 seed = 0) {
  const Array numbers = allocate(on, DType::int64, {size});
  if (size > 0) on.run(DrawIntegers{seed, key_draws, span_of(numbers)});
  return numbers.astype(DType::float32);
}

Array on_diagonal(const SparseMatrix& a) { return equal(a.row(), a.col()); }
Array by_row(const Array& x, const SparseMatrix& a) { return gather(x, a.row()); }
Array by_column(const Array& x, const SparseMatrix& a) { return gather(x, a.col()); }
Array row_sums(const SparseMatrix& a) { return sparse::sum(a, {.axis = Axes{1}}); }
Array row_maxima(const SparseMatrix& a) {
  return a.cols() > 0 ? sparse::max(a, {.axis = Axes{1}}) : row_sums(a);
}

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
Array choose_coarse(const Window& window, const SparseMatrix& depends) {
  const SparseMatrix influences = adjoint_rows(depends);
  // A rank knows only those influences of a ghost that reach its own unknowns.
  const auto at_owners = [&](const Array& counts) {
    const Array sums = counts.astype(DType::float32);
    window.add_to_owners(sums);
    return window.own_part(sums);
  };
  const auto largest = [](const SparseMatrix& graph, const Array& x) {
    return matmul(graph, x, {.semiring = Semiring::max_times});
  };
  const Array counts =
      minimum(at_owners(row_lengths(*Internals::pattern(influences))), most_counted);
  const Array drawn = draws(backend_of(counts), counts.size(), window.extent().first);
  Array keys = where(greater(counts, 0), counts * key_draws + drawn, 0);
  Array coarse = zeros_like(keys, {.dtype = DType::bool_});
  while (window.count(any(keys).item<bool>() ? 1 : 0) > 0) {
    const Array all_keys = window.extended(keys);
    const Array rivals = maximum(largest(depends, all_keys), largest(influences, all_keys));
    const Array chosen = greater(keys, 0) * equal(at_owners(greater(rivals, all_keys)), 0);
    coarse += chosen;
    const Array covered = largest(depends, window.extended(chosen.astype(DType::float32)));
    keys = where(chosen + greater(window.own_part(covered), 0), 0, keys);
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
      is_coarse_(choose_coarse(
          fine.window(), only(fine.a.with_values(is_strong_), is_strong_).astype(DType::float32))),
      coarse_(find_marks(is_coarse_, fine.a.index_dtype())),
      share_(static_cast<double>(fine.window().count(coarse_.positions.size())) /
             static_cast<double>(fine.window().total())) {}

ClassicalCoarsening ClassicalCoarsening::refreshed(const Splitting& fine, double strength) const {
  ClassicalCoarsening result = *this;
  result.is_strong_ = strong_entries(fine, strength);
  return result;
}

// A fine unknown solves its own equation. There a strong fine neighbour stands for the weighted
// mean of its own strong coarse ones, and a weak neighbour for the unknown itself.
WindowRows ClassicalCoarsening::interpolation(const Splitting& fine, const SparseMatrix& scaled,
                                              const Array& is_coarse) const {
  const Window& window = fine.window();
  const Array diagonal = on_diagonal(scaled);
  const Array values = where(diagonal, 1, scaled.data());
  const Array to_coarse = by_column(is_coarse, scaled);
  const Array strong = is_strong_ * by_row(logical_not(is_coarse), scaled);

  const WindowRows direct = window.with_ghost_rows(
      {window.own_rows(only(scaled.with_values(values), to_coarse * (strong + diagonal))),
       fine.own.columns});
  const Array totals = by_column(row_sums(direct.matrix), scaled);
  const Array passes_on = strong * logical_not(to_coarse) * not_equal(totals, 0);
  const Array used = passes_on + strong * to_coarse;
  const Array own = row_sums(scaled.with_values(where(used, 0, values)));
  const Array factors = where(is_coarse, 1, -1 / where(less(abs(own), least_lumped), 1, own));
  const Array weights = values / where(passes_on, totals, 1) * by_row(factors, scaled);
  const SparseMatrix steps =
      window.own_rows(only(scaled.with_values(weights), passes_on + diagonal));
  return {truncated(product(steps, direct.matrix)), direct.columns};
}

// The ideal restriction, [-A_cf A_ff⁻¹, I], leaves no trace of the fine unknowns' errors. Along a
// flow A_ff is nearly triangular, and two terms of Neumann's series come close to its inverse.
WindowRows ClassicalCoarsening::ideal_restriction(const Splitting& fine, const SparseMatrix& scaled,
                                                  const Array& is_coarse) const {
  const Window& window = fine.window();
  const SparseMatrix& a = fine.a;
  const Array diagonal = on_diagonal(a);
  const Array followed =
      by_column(logical_not(is_coarse), a) * greater_equal(abs(scaled.data()), least_followed);
  const Array values = where(diagonal, 1, -a.data() * by_column(fine.scale, a));
  // With T = -A D⁻¹ on the fine columns, the coarse rows of (C + T)² are those of I + T + T².
  const SparseMatrix step =
      window.own_rows(only(a.with_values(values), where(diagonal, by_row(is_coarse, a), followed)));
  const WindowRows reach = window.with_ghost_rows({step, fine.own.columns});
  const SparseMatrix r = product(sparse::select(step, coarse_.positions), reach.matrix);
  // An entry's size is judged as if the rows of A had been divided by their diagonal entries.
  const Array scale = abs(window.own_part(fine.scale));
  const Array sizes = abs(r.data()) * by_row(gather(scale, coarse_.positions), r);
  const Array least = reach.columns->extended(scale * least_restricted);
  return {only(r, greater_equal(sizes, by_column(least, r))), reach.columns};
}

LevelTransfer ClassicalCoarsening::transfer(const Splitting& fine) const {
  const Window& window = fine.window();
  const SparseMatrix scaled = sparse::scale_rows(fine.a, fine.scale);
  const Array is_coarse = window.extended(is_coarse_);
  const WindowRows weights = interpolation(fine, scaled, is_coarse);

  // The row of a coarse unknown has one entry, in its column of the next level.
  const i64 count = coarse_.positions.size();
  const DType dtype = coarse_.positions.dtype();
  const auto kept = std::make_shared<Pattern>(is_coarse_.size(), count,
                                              count_up(backend_of(is_coarse_), dtype, count),
                                              coarse_.before.astype(dtype));
  const WindowRows own = on_next_level(window, filled_with_ones(kept, DType::float32));
  const WindowRows numbers = weights.columns->with_ghost_rows(own);
  const Array columns =
      gather(numbers.matrix.indices(), gather(numbers.matrix.indptr(), weights.matrix.indices()));
  const WindowRows p(with_columns(weights.matrix, columns, numbers.matrix.cols()), numbers.columns);
  const WindowRows reach = window.with_ghost_rows(p);
  if (!directed_) return GalerkinProduct()(fine, p, reach, 1);

  const WindowRows ideal = ideal_restriction(fine, scaled, is_coarse);
  const LevelMap r{own.columns->with_all_rows(ideal.matrix), own.columns, ideal.columns};
  const WindowRows ap =
      r.columns->with_ghost_rows({product(fine.own.matrix, reach.matrix), reach.columns});
  const auto [coarse, next] = r.rows->summed_at_owners({product(r.matrix, ap.matrix), ap.columns});
  return {LevelMap::of(p), r, {next->own_rows(lumped(next->with_empty_ghosts(coarse))), next}};
}

double skewness(const WindowRows& rows) {
  // Most matrices are Hermitian, and two products show that without a transposition.
  const Window& window = *rows.columns;
  const i64 n = rows.matrix.rows();
  const DType dtype = rows.matrix.dtype();
  const Array diagonal = abs(rows.diagonal());
  const Array own_roots = 1 / sqrt(diagonal + equal(diagonal, 0));
  const Array drawn = draws(backend_of(diagonal), 2 * n, window.extent().first);
  const Array probes = ((reshape(drawn, {2, n}) * (2.0 / key_draws) - 1) * own_roots).astype(dtype);
  const auto image = [&](int i) { return LevelMap::of(rows).times(probes[i]); };
  const Array first = conjugated(image(0));
  const Array defect = window.summed(sum(probes[0] * image(1) - probes[1] * first));
  const auto entries = static_cast<double>(window.count(rows.matrix.nnz()));
  if (abs(defect).item<double>() <= 10 * epsilon(dtype) * std::sqrt(entries)) return 0;

  const SparseMatrix a = window.with_empty_ghosts(rows.matrix);
  const Array roots = window.extended(own_roots);
  const Array sizes = where(on_diagonal(a), 0, abs(a.data()) * by_row(roots, a));
  const Array weights = roots * greater(row_maxima(a.with_values(sizes)), 0);
  window.fetch(weights);
  const SparseMatrix couplings = a.with_values(sizes * by_column(weights, a));
  const auto total = window.summed(sum(couplings.data())).item<double>();
  if (!(total > 0)) return 0;
  const WindowRows gaps = window.summed_at_owners({couplings - couplings.T(), rows.columns});
  return window.summed(sum(abs(gaps.matrix.data()))).item<double>() / (2 * total);
}

}  // namespace tercet::detail
