#include "linalg/lu/lu.hpp"

#include "backend/interface/dense.hpp"
#include "backend/interface/factor.hpp"
#include "linalg/column_blocks.hpp"
#include "linalg/solve/triangular.hpp"
#include "linalg/vendor.hpp"
#include "runtime/column_tasks.hpp"
#include "runtime/thread_pool.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;
using linalg::LuFactors;

namespace {

// Up to this many threads, the updates take much longer than the panels.
constexpr int few_threads = 4;

/// LU on the columns of one range of the batch. Toledo's recursion takes a small matrix, or the
/// panels of one that threads share. Where each call costs a launch, a plain sweep needs fewer.
class BlockedLu {
 public:
  BlockedLu(Backend& on, const Matrices& a, const Matrices& pivots, const Blocking& blocking)
      : on_(on), a_(a), pivots_(pivots), blocking_(blocking) {}

  /// Factors `given`, which is either the matrix itself or apart from it.
  void run(const Matrices& given) const {
    const bool in_place = given.buffer == a_.buffer;
    if (const i64 width = on_.run(ChooseTaskWidth{a_}); width > 0) {
      return share_out(width, in_place ? Matrices{} : given);
    }
    if (!in_place) copy_into(on_, given, a_);
    if (const i64 block = on_.run(ChooseLuBlock{a_}); block > 0) return sweep(0, a_.cols, block);
    const i64 steps = pivots_.cols;
    factor(0, steps);
    if (a_.cols > steps) update(0, steps, a_.cols - steps);
  }

 private:
  /// A few threads do not wait for panels, and so take the narrowest blocks in pairs, which moves
  /// less memory. Sums are cut at the same places, so that changes no bit, unless a block has but
  /// one column, which takes another kernel.
  bool pairs_blocks(i64 width) const {
    const bool has_single = pivots_.cols % width == 1 || (a_.cols - pivots_.cols) % width == 1;
    return width == blocking_.lu_panel && parallel_width() <= few_threads && !has_single;
  }

  /// The first task on a block copies it from `source`, if there is one. The columns of L take the
  /// exchanges of later panels at the end, when no update reads them.
  void share_out(i64 depth, const Matrices& source) const {
    const ColumnBlocks cut{a_.rows, a_.cols, pairs_blocks(depth) ? 2 * depth : depth};
    Blocking blocking = blocking_;
    blocking.triangular_leaf = lesser(blocking.triangular_leaf, depth);
    const BlockStorage blocks(on_, a_, cut);
    const auto head = [&](i64 step, i64 block) -> i64 {
      if (step == 0 && source.present()) {
        const auto [left, count] = cut.columns(block);
        copy_into(on_, source.col_range(left, count), blocks.of(block));
      }
      const auto panel = cut.columns(step);
      const BlockedLu at_panel(on_, blocks.around(step), pivots_, blocking);
      if (block == step) {
        at_panel.factor(panel.first, panel.count);
        return 0;
      }
      at_panel.solve_rows(panel.first, panel.count, blocks.of(block));
      return cut.parts(step, block, panel.end());
    };
    const auto part = [&](i64 step, i64 block, i64 number) {
      const auto panel = cut.columns(step);
      const auto [top, height] = cut.part(step, block, panel.end(), number);
      const Matrices c = blocks.of(block);
      for (i64 k = 0; k < panel.count; k += depth) {
        const i64 terms = lesser(depth, panel.count - k);
        subtract_product(on_, blocks.of(step).block(top, k, height, terms),
                         c.row_range(panel.first + k, terms), c.row_range(top, height));
      }
    };
    if (!source.present()) blocks.enter();
    ColumnTasks{cut.blocks(), cut.panels(), head, part}.run();
    run_tasks(cut.panels() - 1, [&](i64 block) {
      const i64 end = cut.columns(block).end();
      on_.run(SwapRows{blocks.of(block), pivots_.from(0, end), end});
    });
    blocks.leave();
  }

  /// Factors `width` columns from `first` on, `block` at a time.
  void sweep(i64 first, i64 width, i64 block) const {
    const i64 end = lesser(first + width, pivots_.cols);
    for (i64 start = first; start < end; start += block) {
      const i64 done = lesser(block, end - start);
      if (done <= blocking_.lu_panel) {
        factor(start, done);
      } else {
        sweep(start, done, blocking_.lu_panel);
      }
      if (done == width) return;
      on_.run(LuBlockRow{a_.col_range(first, width), pivots_.col_range(start, done), start,
                         start - first});
      subtract_rows(start, done, first + width - start - done);
    }
  }

  void factor(i64 first, i64 width) const {
    if (width <= blocking_.lu_panel) {
      return on_.run(LuPanel{a_.from(first, first).col_range(0, width),
                             pivots_.col_range(first, width), first});
    }
    const i64 left = split_point(width, blocking_.lu_panel);
    const i64 middle = first + left;
    factor(first, left);
    update(first, left, width - left);
    factor(middle, width - left);
    on_.run(SwapRows{a_.col_range(first, left), pivots_.col_range(middle, width - left), middle});
  }

  /// Applies the `done` steps from `first` on to the next `width` columns.
  void update(i64 first, i64 done, i64 width) const {
    solve_rows(first, done, a_.col_range(first + done, width));
    subtract_rows(first, done, width);
  }

  /// Makes the exchanges of those steps in whole columns `c`, and solves for their rows of U.
  void solve_rows(i64 first, i64 done, const Matrices& c) const {
    on_.run(SwapRows{c, pivots_.col_range(first, done), first});
    solve_blocked(on_,
                  {.a = a_.block(first, first, done, done),
                   .b = c.row_range(first, done),
                   .unit_diagonal = true},
                  blocking_.triangular_leaf);
  }

  /// Subtracts multiples of the `done` rows of U from `first` on, in the next `width` columns.
  void subtract_rows(i64 first, i64 done, i64 width) const {
    const i64 next = first + done;
    const i64 below = a_.rows - next;
    subtract_product(on_, a_.block(next, first, below, done), a_.block(first, next, done, width),
                     a_.block(next, next, below, width));
  }

  Backend& on_;
  Matrices a_;
  Matrices pivots_;
  Blocking blocking_;
};

}  // namespace

LuFactors detail::eliminate_lu(const Array& a, bool may_overwrite) {
  const Array input = factor_input(a);
  Backend& on = backend_of(a);
  const Shape batch = a.shape().first(-2);
  const Matrices from = matrices_of(input);
  const Blocking blocking = from.empty() ? Blocking{} : on.run(ChooseBlocking{from});
  const bool by_vendor = !from.empty() && vendor_takes(on, DenseRoutine::lu, from);
  const bool in_place = may_overwrite && !by_vendor && !blocking.small_lu;
  const LuFactors factors{in_place ? a : allocate(on, input.dtype(), a.shape()),
                          allocate(on, DType::int64, extend(batch, {lesser(from.rows, from.cols)})),
                          allocate(on, DType::int64, batch), allocate(on, DType::int32, batch)};
  if (from.empty()) return factors;

  const Matrices lu = matrices_of(factors.lu);
  const Matrices pivots = matrices_of(expand_dims(factors.pivots, -2));
  if (by_vendor) {
    vendor_lu(input, flatten_batch(factors.lu), factors.pivots);
  } else if (blocking.small_lu) {
    on.run(SmallLu{from, lu, pivots});
  } else {
    on.split_batch(from.batch, [&](i64 first, i64 count) {
      BlockedLu(on, lu.batch_range(first, count), pivots.batch_range(first, count), blocking)
          .run(from.batch_range(first, count));
    });
  }
  return factors;
}

LuFactors detail::factor_lu(const Array& a, bool may_overwrite) {
  LuFactors factors = eliminate_lu(a, may_overwrite);
  if (a.size() == 0) {
    fill_with(factors.swaps, 0);
    fill_with(factors.info, 0);
  } else {
    backend_of(a).run(DiagonalCheck{matrices_of(factors.lu), span_of(factors.info),
                                    span_of(factors.pivots), span_of(factors.swaps)});
  }
  return factors;
}

}  // namespace tercet
