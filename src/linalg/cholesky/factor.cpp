#include <algorithm>
#include <vector>

#include "backend/interface/arrays.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/factor.hpp"
#include "linalg/cholesky/cholesky.hpp"
#include "linalg/solve/triangular.hpp"
#include "linalg/vendor.hpp"
#include "runtime/column_tasks.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail {

namespace {

// With no panel to wait for, narrower tiles would only make slower products.
constexpr i64 least_tile = 64;

/// L21 L11ᴴ = A21, transposed: conj(L11) L21ᵀ = A21ᵀ.
void solve_below(Backend& on, const Matrices& l11, const Matrices& a21, const Blocking& blocking) {
  solve_blocked(on, {l11.adjoint().transposed(), a21.transposed()}, blocking.triangular_leaf);
}

/// Factors the leading square of `a`, and solves for the rows below it.
void factor_lower(Backend& on, const Matrices& a, const Blocking& blocking) {
  if (a.cols <= blocking.cholesky_leaf) {
    const Matrices a11 = a.row_range(0, a.cols);
    on.run(SmallCholesky{a11, a11});
    return solve_below(on, a11, a.from(a.cols, 0), blocking);
  }
  const i64 n1 = split_point(a.cols, blocking.cholesky_leaf);
  const Matrices below = a.block(n1, 0, a.rows - n1, n1);
  const Matrices rest = a.from(n1, n1);
  factor_lower(on, a.col_range(0, n1), blocking);
  on.run(Gemm{below, below.row_range(0, rest.cols).adjoint(), rest, -1, 1, /*lower_only=*/true});
  factor_lower(on, rest, blocking);
}

/// L in square tiles, column after column. A task owns some tiles of one column, which stay in its
/// cache while they take the products of the earlier columns, as those become ready.
class TiledCholesky {
 public:
  TiledCholesky(Backend& on, const Matrices& a, const Matrices& l, i64 side,
                const Blocking& blocking)
      : on_(on),
        a_(a),
        l_(l),
        side_(side),
        tiles_(ceil_div(l.rows, side)),
        blocking_(blocking),
        finished_(tiles_) {}

  void run() {
    // The next diagonal tile waits for two tiles only, which therefore have a task each. The others
    // share the packing of an operand, as far as that leaves work for all the threads.
    const i64 height = std::clamp<i64>(tiles_ / parallel_width(), 1, 8);
    std::vector<Piece> pieces;
    for (i64 j = 0; j < tiles_; ++j) {
      for (i64 top = j; top < tiles_; top = pieces.back().end) {
        // A short last tile would take other kernels alone, and so its bits would follow the cuts.
        const i64 end = top < j + 2 ? top + 1 : top + height + 1 < tiles_ ? top + height : tiles_;
        pieces.push_back({j, top, end});
      }
    }
    finished_.run(std::ssize(pieces), [&](i64 number) { compute(pieces[number]); });
  }

 private:
  /// In tiles.
  struct Piece {
    i64 column;
    i64 top;
    i64 end;
  };

  Matrices tiles_of(const Matrices& x, i64 top, i64 end, i64 left, i64 right) const {
    const auto edge = [&](i64 tile) { return lesser(tile * side_, x.rows); };
    return x.block(edge(top), edge(left), edge(end) - edge(top), edge(right) - edge(left));
  }

  void compute(const Piece& piece) {
    const auto [j, top, end] = piece;
    const Matrices c = tiles_of(l_, top, end, j, j + 1);
    on_.run(CopyTriangle{tiles_of(a_, top, end, j, j + 1), c, Triangle::lower, (top - j) * side_});
    // The products get shallower toward the diagonal, so that little is left after the last wait.
    for (i64 left = 0, right = 0; left < j; left = right) {
      right += std::clamp<i64>((j - left) / 2, 1, ceil_div(deepest_product, side_));
      finished_.wait(j, right);
      for (i64 i = top; i < end; ++i) finished_.wait(i, right);
      on_.run(Gemm{tiles_of(l_, top, end, left, right),
                   tiles_of(l_, j, j + 1, left, right).adjoint(), c, -1, 1,
                   /*lower_only=*/top == j});
    }
    if (top == j) {
      factor_lower(on_, c, blocking_);
    } else {
      finished_.wait(j, j + 1);
      solve_below(on_, tiles_of(l_, j, j + 1, j, j + 1), c, blocking_);
    }
    for (i64 i = top; i < end; ++i) finished_.raise(i, j + 1);
    if (top > j) fill_with(on_, tiles_of(l_, j, j + 1, top, end), 0);
  }

  /// The terms of a sum that GEMM takes in one pass.
  static constexpr i64 deepest_product = 384;

  Backend& on_;
  Matrices a_;
  Matrices l_;
  i64 side_;
  i64 tiles_;
  Blocking blocking_;
  /// For each row of tiles, the count of those that are done.
  OrderedTasks finished_;
};

}  // namespace

void factor_cholesky(const Array& a, const linalg::CholeskyResult& result) {
  if (a.size() == 0) return fill_with(result.info, 0);
  Backend& on = backend_of(a);
  const Array input = factor_input(a);
  const Matrices from = matrices_of(input);
  const Matrices to = matrices_of(result.L);
  const Blocking blocking = on.run(ChooseBlocking{from});
  if (vendor_takes(on, DenseRoutine::cholesky, from)) {
    vendor_cholesky(input, flatten_batch(result.L));
  } else if (from.rows <= blocking.cholesky_leaf) {
    on.run(SmallCholesky{from, to});
  } else {
    on.split_batch(from.batch, [&](i64 first, i64 count) {
      const Matrices l = to.batch_range(first, count);
      const Matrices given = from.batch_range(first, count);
      if (const i64 width = on.run(ChooseTaskWidth{l}); width > 0) {
        return TiledCholesky(on, given, l, larger(width, least_tile), blocking).run();
      }
      on.run(CopyTriangle{given, l, Triangle::lower, 0});
      factor_lower(on, l, blocking);
    });
  }
  on.run(DiagonalCheck{.a = to, .info = span_of(result.info), .poison = true});
}

}  // namespace tercet::detail
