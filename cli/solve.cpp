#include "checks.hpp"
#include "commands.hpp"
#include "outputs.hpp"
#include "tercet/tercet.hpp"
#include "timing.hpp"

namespace tercet::cli {

Report run_solve(const Arguments& arguments) {
  const Outputs outputs(arguments.output);
  const bool given = arguments.inputs.size() == 2;
  Array a = load_dense(arguments, arguments.inputs[0]);
  require_square(arguments.inputs[0], a);
  Array b = given ? load_dense(arguments, arguments.inputs[1])
                  : sum(a, {.axis = Axes{-1}, .keepdims = true});
  if (!given) require_finite("A times ones overflowed, and", b);
  const bool vector = !given || b.ndim() == 1;
  if (b.ndim() == 1) b = expand_dims(b, 1);
  const DType dtype = result_type(a.dtype(), b.dtype());
  for (Array* operand : {&a, &b}) {
    outputs.require_room_for(*operand);
    *operand = operand->astype(dtype);
  }

  const auto [columns, seconds] = timed(a.device(), [&] { return linalg::solve(a, b); });
  const Array x = vector ? columns.select(-1, 0) : columns;
  require_finite("the solution overflowed, and", x);
  Report report;
  report.add("device", a.device().name());
  describe(report, x);
  report.add("seconds", seconds);
  if (arguments.output.empty()) report.add("solution", Value::numbers(x));
  if (arguments.check) add_check(report, check_solution(a, b, columns));
  outputs.write(report, {x});
  return report;
}

}  // namespace tercet::cli
