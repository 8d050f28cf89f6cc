// Determinants, functions of a matrix, and products other than `matmul`.

#include "tercet/algebra.hpp"
#include "binding/class.hpp"
#include "binding/habits.hpp"
#include "linalg/scipy_arguments.hpp"
#include "modules.hpp"
#include "tercet/matmul.hpp"

namespace tercet::python {

using namespace linalg;

namespace {

/// Python's integers have no bound, so a large power is taken a digit at a time, in this base.
constexpr std::int64_t power_base = std::int64_t{1} << 62;

Array any_power(const Array& a, const Unconverted<"int">& n, bool check) {
  if (!nb::isinstance<nb::int_>(n.object) || n.object.attr("bit_length")() <= nb::int_(62)) {
    const auto power = convert<std::int64_t>(n);
    return without_gil([&] { return matrix_power(a, power, {check}); });
  }
  std::vector<std::int64_t> digits;
  const nb::int_ base(power_base);
  for (nb::object rest = n.object.attr("__abs__")(); to_flag(rest); rest = rest.floor_div(base)) {
    digits.push_back(nb::cast<std::int64_t>(rest.attr("__mod__")(base)));
  }
  const bool negative = n.object < nb::int_(0);
  return without_gil([&] {
    const Array x = matrix_power(a, negative ? -1 : 1, {check});
    Array power = matrix_power(x, digits.back());
    for (auto digit = digits.rbegin() + 1; digit != digits.rend(); ++digit) {
      power = matmul(matrix_power(power, power_base), matrix_power(x, *digit));
    }
    return power;
  });
}

}  // namespace

void bind_algebra(nb::handle m) {
  def_result<SlogdetResult, &SlogdetResult::sign, &SlogdetResult::logabsdet>(
      m, "SlogdetResult(sign, logabsdet)");
  def(
      m, "det(a, overwrite_a=False, check_finite=False)",
      [](const Array& a, Overwrite, bool check_finite) {
        check_if(check_finite, "det", a);
        return det(a);
      },
      "The determinant of each matrix; NaN if it is not finite. Waits only to `check_finite`.");
  def(m, "slogdet(a, /)", slogdet,
      "Each determinant as sign * exp(logabsdet); (0, -inf) if it is zero. Does not wait.");
  def(m, "expm(A)", expm,
      "The exponential of each matrix. Waits; raises LinAlgError if one is not finite.");
  def(m, "matrix_power(a, n, *, check=True)", any_power,
      "Each matrix to an integer power, in its own dtype; a negative power is that of `inv(a)`.");
  def(
      m, "multi_dot(arrays, *, out=None)",
      [](const std::vector<Array>& arrays, const AnyOutput& out) {
        return deliver(out, [&] { return multi_dot(arrays); }, "same_kind");
      },
      "The product of two or more matrices, in the cheapest order. Either end may be a vector.");
  def(m, "kron(a, b)", kron, R"(The Kronecker product of two vectors, or of each pair of matrices.

Unlike NumPy's, it takes leading dimensions as batches that broadcast.)");
  def(m, "khatri_rao(a, b)", khatri_rao,
      "The Kronecker products of the columns: [..., m p, n] from [..., m, n] and [..., p, n].");
  def(m, "outer(x1, x2, /)", outer, "x1[..., i] * x2[..., j], as [..., m, n].");
  def(m, "cross(x1, x2, /, *, axis=-1)", cross,
      "The cross products of the vectors of 3 along `axis`; the other dimensions broadcast.");
  def(m, "diagonal(x, /, *, offset=0)", diagonal,
      "A view of a diagonal of each matrix; a positive offset is above the main one.", keep_gil());
  def(m, "trace(x, /, *, offset=0, dtype=None)", trace,
      "The sum of a diagonal of each matrix, in `dtype` if that is given.");
}

}  // namespace tercet::python
