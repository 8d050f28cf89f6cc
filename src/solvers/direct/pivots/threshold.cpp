// Threshold pivoting within a front (Duff and Reid). The candidates are tried in turn, in the order
// that was proposed, until all that are left have been refused since the last pivot.

#include "solvers/direct/pivots/threshold.hpp"

#include "core/none.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace tercet::detail::direct {

namespace {

// A single pivot of this share of its column is taken without looking for a better pair.
constexpr double good_share = 0.25;
// The diagonal of a pair may cancel this much of its determinant. A pair is then never nearly
// singular, and its eigenvalues have opposite signs.
constexpr double most_cancellation = 0.5;
// Without symmetry, pivots stay on the diagonal for this many tries for each candidate. One off the
// diagonal gives each front below that has its row or its column both of them.
constexpr i64 diagonal_tries = 3;

/// The sizes in a candidate's column. Those of other rows leave out the diagonal.
struct ColumnSizes {
  double diagonal = 0;
  /// The other candidate with the largest entry, if any has a nonzero.
  i32 best_row = none;
  double best = 0;
  /// The largest in any row but those two.
  double rest = 0;

  double off_diagonal() const { return larger(best, rest); }
};

template <class T>
double largest_size(const T* x, i32 begin, i32 end) {
  double even = 0;
  double odd = 0;
  for (; begin + 1 < end; begin += 2) {
    even = larger(even, pivot_size(x[begin]));
    odd = larger(odd, pivot_size(x[begin + 1]));
  }
  return larger(larger(even, odd), begin < end ? pivot_size(x[begin]) : 0);
}

template <class T>
class PivotChooser {
 public:
  PivotChooser(DenseFront<T>& front, const SearchOptions& options, std::vector<Pivot>& kinds)
      : front_(front),
        threshold_(options.threshold),
        negligible_(options.negligible),
        kinds_(kinds) {}

  void run() {
    if (front_.symmetry() == Symmetry::none) {
      sweep([&](i32 j) { return try_column(j, false); }, diagonal_tries * front_.candidates());
      sweep([&](i32 j) { return try_column(j, true); });
      return;
    }
    const auto attempt = [&](i32 j) { return try_symmetric(j); };
    sweep(attempt);
    // At a root some pivot always has multipliers of a few units, but that may miss a threshold
    // near 0.5.
    while (front_.height() == front_.candidates() && front_.taken() < front_.candidates()) {
      threshold_ /= 2;
      sweep(attempt);
    }
  }

 private:
  template <class Attempt>
  void sweep(const Attempt& attempt, i64 tries = std::numeric_limits<i64>::max()) {
    const i32 end = front_.candidates();
    i32 next = front_.taken();
    for (i32 refused = 0; refused < end - front_.taken() && tries > 0; --tries) {
      refused = attempt(next) ? 0 : refused + 1;
      next = next + 1 < end ? larger(next + 1, front_.taken()) : front_.taken();
    }
  }

  ColumnSizes measure(const T* column, i32 j) const {
    ColumnSizes sizes{.diagonal = magnitude(column[j]),
                      .rest = largest_size(column, front_.candidates(), front_.height())};
    for (i32 i = front_.taken(); i < front_.candidates(); ++i) {
      const double size = pivot_size(column[i]);
      if (i == j) continue;
      if (size > sizes.best) {
        sizes.rest = larger(sizes.rest, std::exchange(sizes.best, size));
        sizes.best_row = i;
      } else {
        sizes.rest = larger(sizes.rest, size);
      }
    }
    return sizes;
  }

  /// A pivot that has overflowed passes, so that the search ends. The replay reports it.
  bool passes(double pivot, double largest) const {
    return pivot != 0 && !(pivot < threshold_ * largest);
  }

  bool take_single(i32 j, i32 row) {
    front_.take_single(j, row);
    kinds_.push_back(Pivot::single);
    return true;
  }

  bool try_column(i32 j, bool any_row) {
    const T* column = front_.look_at(j, 0);
    const ColumnSizes sizes = measure(column, j);
    if (passes(pivot_size(column[j]), sizes.off_diagonal())) return take_single(j, j);
    if (sizes.off_diagonal() == 0) throw DependentColumn(front_.labels()[j].col);
    return any_row && passes(sizes.best, sizes.rest) && take_single(j, sizes.best_row);
  }

  bool try_symmetric(i32 j) {
    const T* column = front_.look_at(j, 0);
    const ColumnSizes own = measure(column, j);
    if (larger(own.diagonal, own.off_diagonal()) <= negligible_) {
      front_.take_null(j);
      kinds_.push_back(Pivot::null);
      return true;
    }
    const bool single_passes = passes(own.diagonal, own.off_diagonal());
    const bool good = !(own.diagonal < good_share * own.off_diagonal());
    if (!(single_passes && good) && own.best > larger(own.diagonal, negligible_) &&
        try_partner(j, own, magnitude(column[own.best_row]), single_passes)) {
      return true;
    }
    return single_passes && take_single(j, j);
  }

  /// Takes the candidate's best partner, alone if that is a good pivot, or else in a pair.
  bool try_partner(i32 j, const ColumnSizes& own, double shared, bool single_passes) {
    const i32 partner = own.best_row;
    const T* column = front_.look_at(partner, 1);
    const auto [low, high] = std::minmax(j, partner);
    const double rest =
        std::max({largest_size(column, front_.taken(), low), largest_size(column, low + 1, high),
                  largest_size(column, high + 1, front_.height())});
    const double diagonal = magnitude(column[partner]);
    if (diagonal >= larger(good_share, threshold_) * larger(rest, shared)) {
      front_.look_at(partner, 0);
      return take_single(partner, partner);
    }
    // Everything is divided by the shared entry, so that no square underflows.
    const double first = own.diagonal / shared;
    const double second = diagonal / shared;
    if (first * second > most_cancellation) return false;
    const double determinant = shared * (1 - first * second);
    const double largest = larger(second * own.rest + rest, own.rest + first * rest);
    if (!passes(determinant, largest)) return false;
    if (single_passes && largest / determinant >= own.off_diagonal() / own.diagonal) return false;
    front_.take_pair(j, partner);
    kinds_.insert(kinds_.end(), {Pivot::pair_first, Pivot::pair_second});
    return true;
  }

  DenseFront<T>& front_;
  double threshold_;
  double negligible_;
  std::vector<Pivot>& kinds_;
};

}  // namespace

template <class T>
void take_stable_pivots(DenseFront<T>& front, const SearchOptions& options,
                        std::vector<Pivot>& kinds) {
  PivotChooser<T>(front, options, kinds).run();
  front.finish();
}

template void take_stable_pivots(DenseFront<double>&, const SearchOptions&, std::vector<Pivot>&);
template void take_stable_pivots(DenseFront<c128>&, const SearchOptions&, std::vector<Pivot>&);

}  // namespace tercet::detail::direct
