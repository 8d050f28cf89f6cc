#pragma once

// What lets multigrid be written once for one device and for many ranks.

#include <functional>
#include <memory>

#include "core/function_ref.hpp"
#include "sparse/formats/pattern.hpp"

namespace tercet::detail {

class Window;

/// A rank's own rows of a CSR matrix, whose columns are the places of a window.
struct WindowRows {
  SparseMatrix matrix;
  std::shared_ptr<const Window> columns;

  /// A whole matrix.
  WindowRows(SparseMatrix whole);
  WindowRows(SparseMatrix rows, std::shared_ptr<const Window> window)
      : matrix(std::move(rows)), columns(std::move(window)) {}

  /// Of a square matrix.
  Array diagonal() const;
  /// With the columns of the whole matrix. It does not communicate.
  SparseMatrix numbered() const;
};

/// The unknowns of a level that one rank sees, in ascending order: its own, which are consecutive,
/// between ghosts of other ranks. This class has all of them as its own, and `src/dist` derives
/// the one that is shared among ranks. There every rank must call the virtual functions, and those
/// that say "over the ranks".
class Window {
 public:
  struct Extent {
    /// The ghosts before the own unknowns, the count of those, and the count with all ghosts.
    i64 before = 0;
    i64 own = 0;
    i64 size = 0;
    /// Among the unknowns of all ranks: the first own one, and their count.
    i64 first = 0;
    i64 total = 0;
    /// The ranks that have any.
    int ranks = 1;
    bool shared = false;
  };

  explicit Window(const Extent& given) : extent_(given) {}
  virtual ~Window() = default;
  static std::shared_ptr<const Window> whole(i64 size);

  const Extent& extent() const { return extent_; }
  i64 size() const { return extent_.size; }
  i64 total() const { return extent_.total; }
  bool shared() const { return extent_.shared; }

  // These five do not communicate.
  /// The own rows of an array that has a row for each place.
  Array own_part(const Array& x) const;
  /// The own rows of such a matrix. It shares their values. Waits.
  SparseMatrix own_rows(const SparseMatrix& a) const;
  /// The own rows with an empty row for each ghost, which puts the diagonal where kernels seek it.
  SparseMatrix with_empty_ghosts(const SparseMatrix& a) const;
  /// From the rows of the first places, with an empty row for each other.
  SparseMatrix with_all_rows(const SparseMatrix& leading) const;
  /// A matrix whose columns are the places, with those of all ranks instead.
  virtual SparseMatrix numbered(const SparseMatrix& a) const { return a; }

  /// Writes the ghosts' rows of `x` from their owners.
  virtual void fetch(const Array& /*x*/) const {}
  /// Adds the ghosts' rows of `x` to their owners' rows.
  virtual void add_to_owners(const Array& /*x*/) const {}
  /// The own rows, with the ghosts' from over the ranks. It may be `own` itself.
  Array extended(const Array& own) const;
  /// The own rows of a sum over the ranks, of which each gives the rows of its first places.
  Array at_owners(const Array& leading) const;

  /// The reverse of `numbered`, in a new window with the same own unknowns as this one.
  virtual WindowRows placed(const SparseMatrix& a) const { return a; }
  /// From the own rows of a matrix, a row for each place.
  virtual WindowRows with_ghost_rows(const WindowRows& own) const { return own; }
  /// From a row for each place, the own rows of their sum over the ranks. The columns are those of
  /// this level too.
  virtual WindowRows summed_at_owners(const WindowRows& terms) const { return terms; }

  /// The window on a new level, for which this rank has made `count` unknowns. They have its first
  /// places, but a level that is small is given to fewer ranks, so they may be ghosts.
  virtual std::shared_ptr<const Window> coarser(i64 count) const { return whole(count); }
  /// Likewise for this level's own unknowns, on at most half as many ranks.
  virtual std::shared_ptr<const Window> gathered() const { return whole(size()); }
  /// The window on the nodes, each of which is that many consecutive unknowns.
  virtual std::shared_ptr<const Window> nodes(i64 side) const { return whole(size() / side); }

  /// The sum over the ranks.
  virtual i64 count(i64 own) const { return own; }
  virtual Array summed(const Array& own) const { return own; }
  /// Over the ranks, the largest of these absolute values, in each column if it is a matrix.
  Array maxima(const Array& sizes) const;

  /// Runs work that does not communicate. If it fails on any rank, all throw that error.
  virtual void together(FunctionRef<void()> work) const { work(); }
  /// Opens work that does.
  virtual void run(FunctionRef<void()> work) const { work(); }
  /// For `OperatorFunctions::sum_over_ranks`.
  virtual std::function<void(const Array&)> rank_sum() const { return {}; }

 private:
  virtual Array largest(const Array& own) const { return own; }

  Extent extent_;
};

/// The entries of a CSR matrix in other columns, which keep their order within each row.
SparseMatrix with_columns(const SparseMatrix& a, const Array& indices, i64 cols);
/// In CSR, with the dtype and device of `like`.
SparseMatrix without_entries(const SparseMatrix& like, i64 rows, i64 cols);

}  // namespace tercet::detail
