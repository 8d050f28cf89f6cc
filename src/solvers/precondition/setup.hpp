#pragma once

// What the preconditioners share.

#include <functional>
#include <string_view>

#include "backend/interface/precondition.hpp"
#include "solvers/implicit/origin.hpp"
#include "solvers/operands.hpp"
#include "sparse/formats/pattern.hpp"

namespace tercet::detail {

/// The facts of an operation that makes a preconditioner.
inline constexpr Facts preconditioner_facts{
    .dtypes = takes::full_floats,
    .vendor = Vendor::missing,
    .waits = true,
    .no_derivative = {"it gives no array, and a solution does not depend on its preconditioner",
                      true}};

/// Why nothing else may be computed from a preconditioner whose matrix is being differentiated.
inline constexpr std::string_view only_preconditions =
    "it has no rule for its matrix, and can only be passed to a solver";

/// Its shape rule. An operator that is made of functions shows no array.
inline constexpr auto preconditioner_shape = [](OpContext& call, const SparseMatrix& a,
                                                const auto&... /*rest*/) {
  require_square(call.name(), a.shape());
};

inline constexpr std::string_view not_finite_row = "row {} of the matrix holds NaN or infinity";

// Where there is a `first_row`, messages count the rows from that.

/// `a` as CSR in its `factor_dtype`.
SparseMatrix working_rows(const SparseMatrix& a);
/// Waits, and fails at the first row of the CSR matrix with a value that is not finite.
void require_finite_entries(std::string_view operation, const SparseMatrix& a,
                            std::string_view cause = not_finite_row, i64 first_row = 0);
/// Both of these.
SparseMatrix finite_rows(std::string_view operation, const SparseMatrix& a);

/// `rows`, which was made from `given`, with values that later writes to `given` do not reach.
SparseMatrix detached(const SparseMatrix& rows, const SparseMatrix& given);

/// Throws LinAlgError. `cause` has "{}" for the row.
[[noreturn]] void fail_at_row(std::string_view operation, std::string_view cause, i64 row,
                              bool finite = true);
/// Waits, and fails at the first row whose flag is set.
void refuse_rows(std::string_view operation, std::string_view cause, const Array& flags,
                 bool finite = true, i64 first_row = 0);

/// One over each diagonal entry. Waits, and throws LinAlgError unless they are all finite.
Array inverse_diagonal(std::string_view operation, const Array& diagonal, i64 first_row = 0);

/// In CSR.
SparseMatrix adjoint_rows(const SparseMatrix& a);

/// Runs the kernel on the device of `out`, which may be empty.
void relax_into(const Array& out, Relaxation job);

struct Approximation {
  implicit::Origin origin;
  solvers::Product apply;
  /// Is called once, when the adjoint is first applied.
  std::function<solvers::Product()> make_adjoint;
  /// Whether both also take several vectors at once.
  bool takes_matrices = false;
  std::function<void(const Array&)> sum_over_ranks{};
};

/// The square operator with the rows, dtype and device of `a`.
solvers::LinearOperator operator_like(const SparseMatrix& a, Approximation approximation);

}  // namespace tercet::detail
