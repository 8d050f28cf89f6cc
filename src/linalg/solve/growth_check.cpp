#include "linalg/solve/growth_check.hpp"

#include "backend/interface/factor.hpp"
#include "backend/math/screen.hpp"
#include "linalg/solve/inner_solves.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::detail {

GrowthCheck::GrowthCheck(const Array& x, const Array& b, double limit)
    : x_(x),
      b_(flatten_batch(b)),
      limit_(limit),
      flags_(allocate(backend_of(x), DType::int32,
                      {b_.shape()[0], ceil_div(x.shape()[-1], screen_strip)})) {}

void GrowthCheck::measure(const Pivots& pivots) const {
  if (x_.size() == 0) return;
  const auto as_rows = [&](const Array& values, i64 length) {
    const Shape shape = extend(x_.shape().first(-2), {1, length});
    return flatten_batch(broadcast_to(expand_dims(values, -2), shape));
  };
  const Array values = as_rows(pivots.values, pivots.values.shape()[-1]);
  std::optional<Array> info;
  if (pivots.info) info = as_rows(expand_dims(*pivots.info, -1), 1);
  backend_of(x_).run(SolutionScreen{matrices_of(values), pivots.roots,
                                    info ? matrices_of(*info) : Matrices{}, matrices_of(x_),
                                    matrices_of(b_), limit_, span_of(flags_)});
}

void GrowthCheck::measure(const Slice& share, const Array& pivots) const {
  GrowthCheck part = *this;
  part.x_ = flatten_batch(x_).slice(0, share);
  part.b_ = b_.slice(0, share);
  part.flags_ = flags_.slice(0, share);
  part.measure({pivots});
}

GrowthFindings GrowthCheck::findings() const {
  if (x_.size() == 0) return {.suspects = {}, .irregular = true};
  const std::vector<i32> flags = download_codes(flags_);
  const i64 strips = flags_.shape()[1];
  GrowthFindings found;
  for (i64 task = 0; task < std::ssize(flags) && !found.irregular; ++task) {
    if (flags[task] == 0) continue;
    found.irregular = (flags[task] & screen_irregular) != 0;
    const bool listed = !found.suspects.empty() && found.suspects.back() == task / strips;
    if (!found.irregular && !listed) found.suspects.push_back(task / strips);
  }
  return found;
}

GrowthFindings check_growth(const Array& x, const Array& b, double limit, const Pivots& pivots) {
  const GrowthCheck check(x, b, limit);
  check.measure(pivots);
  return check.findings();
}

void require_solved(const Systems& systems, const GrowthFindings& findings, bool check,
                    FunctionRef<void()> require_pivots) {
  if (check && !InnerSolves::active()) require_solved(systems, findings.suspects);
  if (findings.irregular) require_pivots();
}

void require_finite_solutions(std::string_view operation, const RightHandSides& x,
                              const GrowthFindings& findings) {
  if (findings.suspects.empty()) return;
  require_finite(operation, x.columns(),
                 "or its right-hand side holds NaN or infinity, or the solution overflows; "
                 "check_finite=False lets such values spread");
}

}  // namespace tercet::detail
