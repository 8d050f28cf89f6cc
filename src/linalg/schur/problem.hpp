#pragma once

// What the operations of nonsymmetric.hpp share: where they run, their checks, and Schur forms.

#include "linalg/factorization.hpp"
#include "tercet/nonsymmetric.hpp"

namespace tercet::detail {

inline DType complex_dtype(DType dtype) { return result_type(dtype, DType::complex64); }

/// `x` in double precision, if its device has that.
Array in_double_precision(const Array& x);

/// A copy of `x`, broadcast over `batch`, with each matrix contiguous by columns.
Array copy_by_columns(const Array& x, DType dtype, const Shape& batch);
inline Array copy_by_columns(const Array& x) {
  return copy_by_columns(x, x.dtype(), x.shape().first(-2));
}

/// Zeros, for a job's `info`.
Array new_info(const Array& matrices);

inline constexpr Facts general_facts{
    .dtypes = takes::full_floats, .vendor = Vendor::lapack, .waits = true};
/// For results whose signs, phases or order are arbitrary.
constexpr Facts undetermined(Facts facts) {
  facts.determined_results = 0;
  return facts;
}

/// For a part of the operation that messages are to name.
constexpr Facts labelled(Facts facts, const char* label) {
  facts.label = label;
  return facts;
}

/// An operand, and the sizes that its matrices must have.
struct Companion {
  const Array& operand;
  i64 rows;
  i64 cols;
};

/// The batch to which all broadcast. Throws ArgumentError unless they fit.
Shape common_batch_of(std::string_view operation, const Array& a,
                      std::initializer_list<Companion> others);

/// A = Z T Zᴴ.
struct SchurForms {
  Array t;
  Array z;
};

/// How a matrix is balanced before its Schur form is taken.
struct Scaling {
  /// Real [..., n], which gets D. The form is then that of D⁻¹ A D.
  Array scales;
  /// As that of `Balance`.
  bool graded = false;
};

/// One call's work on general matrices, on the operands' device or after a detour to the CPU.
class GeneralProblem {
 public:
  /// The orders of `first` and of any other matrix decide where.
  GeneralProblem(const OpContext& call, const Array& first, i64 other_order = 0);
  /// For an operation that is `cpu_only`.
  GeneralProblem(const OpContext& call, Device home)
      : call_(call), home_(std::move(home)), on_(&backend_of(Device("cpu"))) {}

  const char* name() const { return call_.name(); }
  Backend& on() const { return *on_; }
  /// The operand where the work is done, in the working dtype.
  Array place(const Array& x) const;
  /// The same, but throws LinAlgError unless it is finite.
  Array take(const Array& x) const;
  /// The result, contiguous and on the operands' device.
  Array send_home(const Array& x) const;
  /// The same, but throws LinAlgError unless it is finite. Its last `own_axes` dimensions are not
  /// the batch.
  Array give(const Array& x, int own_axes = 2) const;

  /// Throws LinAlgError for the first matrix whose `info` is not 0; `cause` is for a positive one.
  void require_success(const Array& info, std::string_view cause = "did not converge") const;

  /// Whether the provider gives these matrices to LAPACK. `auto` does so above the `largest` order,
  /// which is by default the one for a Schur form.
  bool uses_lapack(const Array& a, std::optional<i64> largest = {}) const;
  /// Runs `ReduceGeneral` on a contiguous `t` and basis, or has LAPACK do the same.
  void reduce_to_schur(const Array& t, const Array& basis, const Span& scale,
                       const Array& info) const;

  /// Of matrices from `place`, in their dtype. T and the transpose of Z are contiguous.
  SchurForms schur(const Array& a, const std::optional<Scaling>& scaling = {}) const;
  /// The same, but complex and triangular. The real eigenvalues of a real matrix stay real.
  SchurForms triangular_schur(const Array& a, const std::optional<Scaling>& scaling = {}) const;
  /// Complex [..., n].
  Array eigenvalues_of(const SchurForms& form) const;
  /// Brings to the front the eigenvalues that are `chosen`, which is bool [..., n].
  void sort(const SchurForms& form, const Array& chosen) const;

 private:
  void require_finite(const Array& x, int own_axes, i32 info) const;

  const OpContext& call_;
  Device home_;
  Backend* on_;
};

inline constexpr std::string_view unsortable_cause =
    "has eigenvalues too close to each other, or to the boundary, to sort";

}  // namespace tercet::detail
