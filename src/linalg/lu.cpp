#include "linalg/lu.hpp"

#include "backend/dense_kernels.hpp"
#include "core/fail.hpp"
#include "linalg/common.hpp"
#include "linalg/triangular.hpp"
#include "linalg/vendor.hpp"
#include "ops/checks.hpp"
#include "runtime/call.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/reduction.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

/// Toledo's recursive LU, on the columns of one range of the batch.
class RecursiveLu {
 public:
  RecursiveLu(Backend& on, const Matrices& a, const Matrices& pivots, const Blocking& blocking)
      : on_(on), a_(a), pivots_(pivots), blocking_(blocking) {}

  void run() const {
    const i64 steps = pivots_.cols;
    factor(0, steps);
    if (a_.cols > steps) update(0, steps, a_.cols - steps);
  }

 private:
  void factor(i64 first, i64 width) const {
    if (width <= blocking_.lu_panel) {
      return on_.dense().lu_panel(a_.from(first, first).col_range(0, width),
                                  pivots_.col_range(first, width), first);
    }
    const i64 left = split_point(width, blocking_.lu_panel);
    const i64 middle = first + left;
    factor(first, left);
    update(first, left, width - left);
    factor(middle, width - left);
    on_.dense().swap_rows(a_.col_range(first, left), pivots_.col_range(middle, width - left),
                          middle);
  }

  /// Applies the `done` steps from `first` on to the next `width` columns.
  void update(i64 first, i64 done, i64 width) const {
    const i64 next = first + done;
    const i64 below = a_.rows - next;
    const Matrices u12 = a_.block(first, next, done, width);
    on_.dense().swap_rows(a_.col_range(next, width), pivots_.col_range(first, done), first);
    solve_blocked(on_, {.a = a_.block(first, first, done, done), .b = u12, .unit_diagonal = true},
                  blocking_.triangular_leaf);
    subtract_product(on_, a_.block(next, first, below, done), u12,
                     a_.block(next, next, below, width));
  }

  Backend& on_;
  Matrices a_;
  Matrices pivots_;
  Blocking blocking_;
};

LuFactors factor(std::string_view operation, const Array& a, bool may_overwrite = false) {
  const Array input = factor_input(operation, a);
  Backend& on = backend_of(a);
  const Shape batch = a.shape().first(-2);
  const Matrices from = matrices_of(input);
  const Blocking blocking = from.empty() ? Blocking{} : on.dense().blocking(from);
  const bool by_vendor = !from.empty() && vendor_takes(on, DenseRoutine::lu, from);
  const bool in_place = may_overwrite && !by_vendor && !blocking.small_lu;
  const LuFactors factors{in_place ? a : allocate(on, input.dtype(), a.shape()),
                          allocate(on, DType::int64, extend(batch, {lesser(from.rows, from.cols)})),
                          allocate(on, DType::int64, batch), allocate(on, DType::int32, batch)};
  if (from.empty()) {
    fill_with(factors.swaps, 0);
    fill_with(factors.info, 0);
    return factors;
  }

  const Matrices lu = matrices_of(factors.lu);
  const Matrices pivots = matrices_of(expand_dims(factors.pivots, -2));
  if (by_vendor) {
    vendor_lu(input, flatten_batch(factors.lu), factors.pivots);
  } else if (blocking.small_lu) {
    on.dense().lu_small(from, lu, pivots);
  } else {
    on.dense().split_batch(from.batch, [&](i64 first, i64 count) {
      if (!in_place) copy_into(on, from.batch_range(first, count), lu.batch_range(first, count));
      RecursiveLu(on, lu.batch_range(first, count), pivots.batch_range(first, count), blocking)
          .run();
    });
  }
  on.dense().check_diagonal(
      {lu, span_of(factors.info), span_of(factors.pivots), span_of(factors.swaps)});
  return factors;
}

/// The fields of `LuFactors` are the caller's to change, and a wild pivot would write anywhere.
void require_consistent(std::string_view operation, const LuFactors& factors) {
  const auto& [lu, pivots] = factors;
  require_same_device(operation, lu, pivots);
  const i64 rows = lu.shape()[-2];
  const bool consistent =
      lu.dtype() == factor_dtype(lu.dtype()) && pivots.dtype() == DType::int64 &&
      pivots.shape() == extend(lu.shape().first(-2), {lesser(rows, lu.shape()[-1])}) &&
      all(greater_equal(pivots, 0) * less(pivots, rows)).item<bool>();
  if (consistent) return;
  fail("{}: pivots {} are not the int64 row numbers of factors {}", operation,
       to_string(pivots.shape()), to_string(lu.shape()));
}

void permute_rows(const RightHandSides& x, const LuFactors& factors) {
  const Array pivots = x.repeated(expand_dims(contiguous(factors.pivots), -2));
  if (x.matrices().empty() || pivots.size() == 0) return;
  backend_of(pivots).dense().swap_rows(x.matrices(), matrices_of(pivots), 0);
}

}  // namespace

LuFactors lu_factor(const Array& a, const LuOptions& options) {
  const Call call("lu_factor");
  LuFactors factors = factor("lu_factor", a);
  if (options.check) require_regular("lu_factor", factors.info);
  return factors;
}

Array LuFactors::singular() const { return greater(info, 0); }

Array LuFactors::permute(const Array& b) const {
  const Call call("permute");
  require_matrices("permute", lu);
  const RightHandSides x("permute", lu, b);
  require_consistent("permute", *this);
  permute_rows(x, *this);
  return x.result();
}

Array LuFactors::solve(const Array& b) const {
  const Call call("solve");
  require_square("solve", lu);
  require_provider("solve");
  const RightHandSides x("solve", lu, b);
  require_consistent("solve", *this);
  require_regular("solve", info);
  substitute_lu(*this, x);
  return x.result();
}

Array solve(const Array& a, const Array& b) {
  const Call call("solve");
  require_square("solve", a);
  if (std::optional<Array> x = solve_tiny(a, b)) return *std::move(x);
  const RightHandSides x("solve", a, b);
  require_regular("solve", solve_by_lu("solve", a, x));
  return x.result();
}

}  // namespace tercet::linalg

namespace tercet::detail {

void substitute_lu(const linalg::LuFactors& factors, const RightHandSides& x) {
  linalg::permute_rows(x, factors);
  Backend& on = backend_of(factors.lu);
  const Array repeated = x.repeated(factors.lu);
  const Matrices lu = matrices_of(repeated);
  if (vendor_takes(on, DenseRoutine::solve_triangular, lu)) {
    vendor_solve(on, {.a = lu, .b = x.matrices(), .lower = true, .unit_diagonal = true});
    return vendor_solve(on, {.a = lu, .b = x.matrices(), .lower = false});
  }
  solve_batch(on, {.a = lu, .b = x.matrices(), .lower = true, .unit_diagonal = true});
  solve_batch(on, {.a = lu, .b = x.matrices(), .lower = false});
}

Array solve_by_lu(std::string_view operation, const Array& a, const RightHandSides& x) {
  const Array input = factor_input(operation, a);
  const std::vector<Slice> shares = batch_shares(input, 1);
  if (shares.size() == 1 || input.shape()[0] != x.matrices().batch) {
    const linalg::LuFactors factors = linalg::factor(operation, reshape(input, a.shape()));
    substitute_lu(factors, x);
    return factors.info;
  }
  const Array info = allocate(backend_of(a), DType::int32, {input.shape()[0]});
  for (const Slice& share : shares) {
    const linalg::LuFactors factors = linalg::factor(operation, input.slice(0, share));
    substitute_lu(factors, x.share(share));
    copy_into(factors.info, info.slice(0, share));
  }
  return reshape(info, a.shape().first(-2));
}

linalg::LuFactors consume_lu(std::string_view operation, const Array& a) {
  return linalg::factor(operation, a, /*may_overwrite=*/true);
}

}  // namespace tercet::detail
