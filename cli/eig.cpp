#include "checks.hpp"
#include "commands.hpp"
#include "outputs.hpp"
#include "timing.hpp"

namespace tercet::cli {

Report run_eig(const Arguments& arguments) {
  const Outputs outputs(arguments.output, {"values", "vectors"});
  const Array a = load_dense(arguments, arguments.inputs[0]);
  require_hermitian(arguments.inputs[0], a);
  outputs.require_room_for(a);

  const auto [spectrum, seconds] = timed(a.device(), [&] { return linalg::eigh(a); });
  require_finite("the spectrum overflowed, and", spectrum.eigenvalues);
  Report report;
  report.add("device", a.device().name());
  describe(report, a);
  report.add("seconds", seconds);
  report.add("eigenvalues", Value::numbers(spectrum.eigenvalues));
  if (arguments.check) add_check(report, check_eigh(a, spectrum));
  outputs.write(report, {spectrum.eigenvalues, spectrum.eigenvectors});
  return report;
}

}  // namespace tercet::cli
