#pragma once

#include "dist/halo.hpp"
#include "solvers/precondition/window.hpp"

namespace tercet::detail {

/// A window on unknowns that are split among ranks. Its functions are called inside `Group::run`.
class RankWindow final : public Window {
 public:
  /// `ghosts` ascend. A coarser level is given to as many ranks as can have `least_rows` each.
  /// Every rank calls this.
  RankWindow(const dist::Communicator& comm, dist::Partition partition, std::vector<i64> ghosts,
             i64 least_rows);

  /// This rank's rows of a matrix, in a window that holds whole nodes of `block_size` columns.
  static WindowRows rows_of(const dist::Matrix& a, i64 block_size = 1, i64 least_rows = 1);

  SparseMatrix numbered(const SparseMatrix& a) const override;
  WindowRows placed(const SparseMatrix& a) const override;
  void fetch(const Array& x) const override;
  void add_to_owners(const Array& x) const override;
  WindowRows with_ghost_rows(const WindowRows& own) const override;
  WindowRows summed_at_owners(const WindowRows& terms) const override;
  std::shared_ptr<const Window> coarser(i64 count) const override;
  std::shared_ptr<const Window> gathered() const override;
  std::shared_ptr<const Window> nodes(i64 side) const override;
  i64 count(i64 own) const override;
  Array summed(const Array& own) const override;
  void together(FunctionRef<void()> work) const override;
  void run(FunctionRef<void()> work) const override;
  std::function<void(const Array&)> rank_sum() const override;

 private:
  /// Two matrices in one window.
  struct Joined {
    std::shared_ptr<const Window> window;
    SparseMatrix known;
    SparseMatrix arrived;
  };
  /// `known` is in this window, and uses those of its ghosts. `arrived` has the columns of all
  /// ranks.
  Joined join(const SparseMatrix& known, std::vector<i64> known_ghosts,
              const SparseMatrix& arrived) const;
  /// The ghosts, with -1 for each in whose column `a` has no entry.
  std::vector<i64> ghosts_in(const SparseMatrix& a) const;
  /// For unknowns that the ranks have made in this partition.
  std::shared_ptr<const Window> merged(const dist::Partition& made, i64 least_rows) const;
  Array largest(const Array& own) const override;

  /// The ghosts before the own unknowns, and those after them.
  Slice lower() const { return {.stop = extent().before}; }
  Slice upper() const { return {.start = extent().before + extent().own}; }

  dist::Communicator comm_;
  Group& group_;
  dist::Partition partition_;
  Halo halo_;
  i64 least_rows_;
};

}  // namespace tercet::detail
