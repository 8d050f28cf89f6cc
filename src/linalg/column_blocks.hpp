#pragma once

#include "core/number.hpp"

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
    return block <= step + 1 ? round_up(larger<i64>(rows / 12, 2 * unit), unit)
                             : round_up(larger<i64>(rows / 3, 8 * unit), unit);
  }
};

}  // namespace tercet::detail
