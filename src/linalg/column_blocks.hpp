#pragma once

#include "backend/interface/backend.hpp"
#include "backend/interface/factor.hpp"

namespace tercet::detail {

/// How the `ColumnTasks` of a factorization cut up a matrix.
struct ColumnBlocks {
  struct Range {
    i64 first;
    i64 count;

    i64 end() const { return first + count; }
  };

  i64 rows;
  i64 cols;
  i64 width;

  i64 panels() const { return ceil_div(lesser(rows, cols), width); }
  i64 blocks() const { return panels() + ceil_div(cols - lesser(rows, cols), width); }

  Range columns(i64 block) const {
    const i64 steps = lesser(rows, cols);
    const bool panel = block < panels();
    const i64 first = panel ? block * width : steps + (block - panels()) * width;
    return {first, lesser(width, (panel ? steps : cols) - first)};
  }

  /// The parts into which the rows from `top` on are cut, for one step on one block.
  i64 parts(i64 step, i64 block, i64 top) const {
    return ceil_div(rows - top, height(step, block));
  }
  Range part(i64 step, i64 block, i64 top, i64 number) const {
    const i64 first = top + number * height(step, block);
    return {first, lesser(height(step, block), rows - first)};
  }

 private:
  /// All the threads may be waiting for the next panel, so the work that leads to it is cut finer.
  i64 height(i64 step, i64 block) const {
    constexpr i64 unit = 48;  // whole tiles of every product
    return block <= step + 1 ? round_up(larger(rows / 16, 3 * unit), unit)
                             : round_up(larger(rows / 4, 16 * unit), unit);
  }
};

/// Where the blocks of a matrix lie while its tasks run. Side by side in its rows, each would be
/// fetched ahead by the cores that work on its neighbours, and so leave its own core's cache. Those
/// of a square are therefore stacked in its memory, one after another.
class BlockStorage {
 public:
  BlockStorage(Backend& on, const Matrices& a, const ColumnBlocks& cut)
      : on_(on),
        a_(a),
        cut_(cut),
        stacks_(a.batch == 1 && a.rows == a.cols && a.row_stride == a.cols) {}

  /// A view of the matrix in which only the columns of that block may be used.
  Matrices around(i64 block) const {
    if (!stacks_) return a_;
    const auto [first, count] = cut_.columns(block);
    Matrices view = a_;
    view.offset += first * (a_.rows - 1);
    view.row_stride = count;
    return view;
  }
  Matrices of(i64 block) const {
    const auto [first, count] = cut_.columns(block);
    return around(block).col_range(first, count);
  }

  /// Moves the entries of the matrix to their blocks, and back.
  void enter() const {
    if (stacks_) on_.run(StackColumns{a_, cut_.width});
  }
  void leave() const {
    if (stacks_) on_.run(StackColumns{a_, cut_.width, /*undo=*/true});
  }

 private:
  Backend& on_;
  Matrices a_;
  ColumnBlocks cut_;
  bool stacks_;
};

}  // namespace tercet::detail
