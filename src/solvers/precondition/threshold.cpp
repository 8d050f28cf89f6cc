// Threshold LU on the host, a column at a time from the left, with row pivoting. Which entries a
// column keeps depends on the values of all before it, which leaves a GPU nothing to share out.

#include <algorithm>
#include <cmath>
#include <complex>
#include <queue>
#include <vector>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "solvers/direct/order/order.hpp"
#include "solvers/precondition/packed_factors.hpp"
#include "tercet/creation.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::solvers {

using namespace detail;

namespace {

constexpr const char* spilu_name = "spilu";
// About what one update of an entry takes, in nanoseconds.
constexpr double entry_cost = 5;

/// Columns on the host, one after another.
template <class T>
struct Columns {
  std::vector<i64> starts{0};
  std::vector<i64> rows{};
  std::vector<T> values{};

  void add(i64 row, T value) {
    rows.push_back(row);
    values.push_back(value);
  }
  void close() { starts.push_back(std::ssize(rows)); }
};

/// T is double or its complex. Until the end, a row goes by its number in A.
template <class T>
class Elimination {
 public:
  Elimination(const SparseMatrix& a, const SpiluOptions& options)
      : options_(options),
        n_(a.rows()),
        a_{a.indptr().to_vector<i64>(), a.indices().to_vector<i64>(), a.data().to_vector<T>()},
        scales_(n_),
        steps_(n_, -1),
        work_(n_),
        seen_(n_, -1) {
    for (std::size_t p = 0; p < a_.rows.size(); ++p) {
      scales_[a_.rows[p]] = larger(scales_[a_.rows[p]], size_of(a_.values[p]));
    }
    for (i64 row = 0; row < n_; ++row) {
      if (scales_[row] == 0) fail_at_row(spilu_name, "the matrix is singular: row {} is zero", row);
      scales_[row] = unit_scale(scales_[row]);
    }
  }

  void eliminate(i64 column) {
    subtract_earlier_columns(column);
    poll_interrupt(entry_cost * static_cast<double>((kept_.size() + 1) * (free_rows_.size() + 1)));
    const Entry pivot = take_pivot(column);
    for (const i64 row : free_rows_) {
      const T multiplier = work_[row] / pivot.value;
      if (row != pivot.row && !drops(multiplier, 1)) {
        kept_.push_back({row, multiplier, size_of(multiplier)});
      }
    }
    keep_within_budget(column);

    for (const Entry& entry : kept_) {
      if (steps_[entry.row] >= 0) factors_.add(entry.row, entry.value);
    }
    factors_.add(pivot.row, pivot.value);
    lower_starts_.push_back(std::ssize(factors_.rows));
    for (const Entry& entry : kept_) {
      if (steps_[entry.row] < 0) factors_.add(entry.row, entry.value);
    }
    factors_.close();
    steps_[pivot.row] = step();
    pivot_rows_.push_back(pivot.row);
  }

  const std::vector<i64>& pivot_rows() const { return pivot_rows_; }

  /// Both triangles in CSR, for the matrix without its equilibration.
  SparseMatrix finish(const SparseMatrix& like) {
    for (i64 k = 0; k < n_; ++k) {
      for (i64 p = factors_.starts[k]; p < factors_.starts[k + 1]; ++p) {
        const double above = p >= lower_starts_[k] ? scales_[pivot_rows_[k]] : 1;
        factors_.values[p] *= above / scales_[factors_.rows[p]];
        factors_.rows[p] = steps_[factors_.rows[p]];
      }
    }
    const i64 nnz = factors_.starts.back();
    const Device host("cpu");
    return sparse::csc_array(asarray(factors_.values, {nnz}, {like.dtype(), host}),
                             asarray(factors_.rows, {nnz}, {.device = host}),
                             asarray(factors_.starts, {n_ + 1}, {.device = host}), like.shape())
        .asformat(Format::csr)
        .to_device(like.device());
  }

 private:
  struct Entry {
    i64 row;
    T value;
    double size;
  };

  static double size_of(T x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); }
  i64 step() const { return std::ssize(pivot_rows_); }
  bool drops(T x, double norm) const { return x == T(0) || size_of(x) < options_.drop_tol * norm; }

  void add_to(i64 row, T value) {
    if (seen_[row] == step()) {
      work_[row] += value;
      return;
    }
    seen_[row] = step();
    work_[row] = value;
    if (steps_[row] >= 0) {
      waiting_.push(steps_[row]);
    } else {
      free_rows_.push_back(row);
    }
  }

  /// Leaves U's entries in `kept_` and the rest in `work_`.
  void subtract_earlier_columns(i64 column) {
    kept_.clear();
    free_rows_.clear();
    double norm = 0;
    for (i64 p = a_.starts[column]; p < a_.starts[column + 1]; ++p) {
      const T value = a_.values[p] * scales_[a_.rows[p]];
      norm = larger(norm, size_of(value));
      add_to(a_.rows[p], value);
    }
    while (!waiting_.empty()) {
      const i64 k = waiting_.top();
      waiting_.pop();
      const T above = work_[pivot_rows_[k]];
      if (drops(above, norm)) continue;
      kept_.push_back({pivot_rows_[k], above, size_of(above) / norm});
      for (i64 p = lower_starts_[k], end = factors_.starts[k + 1]; p < end; ++p) {
        add_to(factors_.rows[p], -above * factors_.values[p]);
      }
    }
    if (!std::ranges::all_of(kept_, [](const Entry& x) { return std::isfinite(x.size); })) {
      fail_at_row(spilu_name, "the factors overflow in column {}", column, false);
    }
  }

  Entry take_pivot(i64 column) const {
    Entry best{-1, 0, 0};
    for (const i64 row : free_rows_) {
      const double size = size_of(work_[row]);
      if (!std::isfinite(size))
        fail_at_row(spilu_name, "the factors overflow in column {}", column, false);
      if (size > best.size) best = {row, work_[row], size};
    }
    if (best.size == 0) {
      fail_at_row(spilu_name,
                  "column {} has no pivot but zero: the matrix is singular, or needs a smaller "
                  "drop_tol or a larger fill_factor",
                  column);
    }
    if (seen_[column] != step() || steps_[column] >= 0) return best;
    const Entry diagonal{column, work_[column], size_of(work_[column])};
    const bool suffices = diagonal.size >= options_.diag_pivot_thresh * best.size;
    return suffices && diagonal.size > 0 ? diagonal : best;
  }

  /// Each column adds its share to the budget, and may spend what those before it have left.
  void keep_within_budget(i64 column) {
    entries_read_ += a_.starts[column + 1] - a_.starts[column];
    const double room = options_.fill_factor * static_cast<double>(entries_read_) -
                        static_cast<double>(factors_.rows.size() + 1);
    if (room >= static_cast<double>(kept_.size())) return;
    const auto end = kept_.begin() + static_cast<i64>(room);
    std::ranges::nth_element(kept_, end, std::greater<>(), &Entry::size);
    kept_.erase(end, kept_.end());
  }

  const SpiluOptions& options_;
  i64 n_;
  Columns<T> a_;
  /// The power of two that equilibrates each row.
  std::vector<double> scales_;
  /// The step at which each row was the pivot, or -1.
  std::vector<i64> steps_;
  std::vector<i64> pivot_rows_;
  /// Each column has U's entries, the pivot, and from its `lower_starts_` those of L.
  Columns<T> factors_;
  std::vector<i64> lower_starts_;
  i64 entries_read_ = 0;

  /// The current column, in the rows whose `seen_` is this step.
  std::vector<T> work_;
  std::vector<i64> seen_;
  std::vector<i64> free_rows_;
  std::priority_queue<i64, std::vector<i64>, std::greater<>> waiting_;
  std::vector<Entry> kept_;
};

void require_options(const SpiluOptions& options) {
  const auto require_share = [](std::string_view option, double value) {
    if (value >= 0 && value <= 1) return;
    fail("{}: {} must be from 0 to 1, not {}", spilu_name, option, value);
  };
  require_share("drop_tol", options.drop_tol);
  require_share("diag_pivot_thresh", options.diag_pivot_thresh);
  if (!(options.fill_factor >= 1)) {
    fail("{}: fill_factor must be at least 1, not {}", spilu_name, options.fill_factor);
  }
}

/// Of a CSR matrix: whether its pattern is symmetric and its diagonal holds no zero.
bool suits_symmetric_order(const SparseMatrix& a) {
  const Pattern& pattern = *Internals::pattern(a);
  return all(a.diagonal()).item<bool>() && same_positions(pattern, *pattern.transposed().pattern);
}

/// For a matrix on the host.
Array column_order(const SparseMatrix& a, Ordering ordering) {
  if (ordering == Ordering::auto_ && suits_symmetric_order(a)) ordering = Ordering::amd;
  switch (ordering) {
    case Ordering::auto_:
    case Ordering::colamd: return colamd(a);
    default: {
      const direct::Graph graph = direct::graph_of(direct::HostRows(a).pattern());
      return direct::to_array(direct::order_graph(graph, ordering).order, a.device());
    }
  }
}

template <class T>
IncompleteFactors factor(const SparseMatrix& a, const SpiluOptions& options,
                         const implicit::Origin& origin) {
  const SparseMatrix host = a.to_device(Device("cpu"));
  const Array order = column_order(host, options.ordering);
  Elimination<T> elimination(host.asformat(Format::csc), options);
  for (const i64 column : order.to_vector<i64>()) elimination.eliminate(column);

  const SparseMatrix packed = elimination.finish(a);
  require_finite_entries(spilu_name, packed, "row {} of the factors overflows");
  refuse_rows(spilu_name, "the pivot of row {} of the factors underflows",
              equal(packed.diagonal(), 0));
  const ArrayOptions as_indices{packed.index_dtype(), a.device()};
  const PackedFactors::Permutations permutations{
      asarray(elimination.pivot_rows(), {a.rows()}, as_indices),
      asarray(sort_order(order, a.rows()), as_indices)};
  return PackedFactors{packed,
                       {packed, {.lower = true, .unit_diagonal = true}},
                       {packed, {.lower = false}},
                       permutations,
                       /*cholesky=*/false,
                       origin}
      .published();
}

void spilu_shape(OpContext& call, const SparseMatrix& a, const SpiluOptions& options) {
  require_options(options);
  preconditioner_shape(call, a);
}

IncompleteFactors run_spilu(const OpContext& /*call*/, const SparseMatrix& a,
                            const SpiluOptions& options) {
  const SparseMatrix rows = finite_rows(spilu_name, a);
  const implicit::Origin origin(a.data());
  return is_complex(a.dtype()) ? factor<std::complex<double>>(rows, options, origin)
                               : factor<double>(rows, options, origin);
}

const Primitive spilu_op("sparse.linalg.spilu",
                         {.dtypes = takes::full_floats,
                          .vendor = Vendor::missing,
                          .cpu_only = true,
                          .waits = true,
                          .no_derivative = preconditioner_facts.no_derivative},
                         spilu_shape, run_spilu, [](Samples& s) { spilu(s.sparse()); });

}  // namespace

IncompleteFactors spilu(const SparseMatrix& a, const SpiluOptions& options) {
  return apply(spilu_op, a, options);
}

}  // namespace tercet::solvers
