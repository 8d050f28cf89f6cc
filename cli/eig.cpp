#include <fmt/format.h>

#include "checks.hpp"
#include "commands.hpp"
#include "outputs.hpp"
#include "progress.hpp"
#include "tercet/eigensolvers.hpp"
#include "timing.hpp"

namespace tercet::cli {

namespace {

linalg::EighResult whole_spectrum(const Arguments& arguments, const Array& a, Report& report) {
  require_hermitian(arguments.inputs[0], a);
  const auto [spectrum, seconds] = timed(a.device(), [&] { return linalg::eigh(a); });
  require_finite("the spectrum overflowed, and", spectrum.eigenvalues);
  report.add("seconds", seconds);
  report.add("eigenvalues", Value::numbers(spectrum.eigenvalues));
  if (arguments.check) add_check(report, check_eigh(a, spectrum));
  return spectrum;
}

linalg::EighResult few_pairs(const Arguments& arguments, const Matrix& a, Report& report) {
  if (shape_of(a).size() > 2) throw ArgumentError("-k takes no batch");
  const bool hermitian = check_hermitian(a).passed();
  const char* method = hermitian ? "eigsh" : "eigs";
  const std::int64_t k = *arguments.count;
  const double tol = arguments.tolerance.value_or(0);
  const auto op = std::visit([](const auto& x) { return solvers::LinearOperator(x); }, a);

  ProgressLine line(method);
  const auto show = [&](const solvers::EigenProgress& now) {
    line.show(fmt::format("restart {}, {} of {} converged, residual {:.2e}", now.iterations,
                          now.converged, k, now.residual_norm));
  };
  const solvers::KrylovOptions options{.k = k,
                                       .which = solvers::parse_which(arguments.which),
                                       .maxiter = arguments.maxiter,
                                       .tol = tol,
                                       .hooks = {show, interrupted}};
  const auto [pairs, seconds] = timed(op.device(), [&] {
    return hermitian ? solvers::eigsh(op, options, {.sigma = arguments.sigma})
                     : solvers::eigs(op, options, {.sigma = arguments.sigma});
  });
  report.add("method", method);
  report.add("restarts", pairs.iterations);
  report.add("products", pairs.products);
  report.add("seconds", seconds);
  report.add("eigenvalues", Value::numbers(pairs.eigenvalues));
  linalg::EighResult found{pairs.eigenvalues, pairs.eigenvectors};
  if (arguments.check) add_check(report, check_eigenpairs(a, found, tol, hermitian));
  return found;
}

}  // namespace

Report run_eig(const Arguments& arguments) {
  const Outputs outputs(arguments, {"values", "vectors"});
  Matrix a = load_floating(arguments, arguments.inputs[0]);
  require_square(arguments.inputs[0], a);
  outputs.require_room_for(a);
  if (!arguments.count) a = to_dense(a);

  Report report;
  report.add("device", values_of(a).device().name());
  describe(report, a);
  const auto [values, vectors] = arguments.count
                                     ? few_pairs(arguments, a, report)
                                     : whole_spectrum(arguments, std::get<Array>(a), report);
  outputs.write(report, {values, vectors});
  return report;
}

}  // namespace tercet::cli
