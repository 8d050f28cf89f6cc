#include "linalg/functions/triangularized.hpp"

#include "backend/interface/schur.hpp"
#include "core/fail.hpp"
#include "linalg/calculus.hpp"
#include "runtime/settings.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"

namespace tercet::detail {

namespace {

/// Within a factor of √2 of the absolute values, at less cost.
Array sizes_of(const Array& x) {
  return is_complex(x.dtype()) ? abs(real(x)) + abs(imag(x)) : abs(x);
}

}  // namespace

Triangularized::Triangularized(const OpContext& call, const Array& a)
    : problem_(call, a), a_(problem_.place(a)) {
  const Array wide = in_double_precision(a_);
  scales_ = allocate(problem_.on(), real_dtype(wide.dtype()), a.shape().first(-1));
  form_ = problem_.triangular_schur(wide, Scaling{scales_, /*graded=*/true});
}

Array Triangularized::noise() const {
  // The rounding error of an entry follows its terms, |Z|ᵀ |B| |Z|. In a triangular or graded
  // matrix, a small entry has small terms.
  const Array balanced = sizes_of(a_) * as_row(scales_) / as_column(scales_);
  const Array weights = sizes_of(form_.z);
  return contiguous(matmul(matmul(weights.mT(), balanced), weights,
                           {.alpha = static_cast<double>(a_.shape()[-1]) * epsilon(t().dtype())}));
}

Array Triangularized::restore(const Array& f) const {
  Array whole = matmul(matmul(form_.z, f), adjoint(form_.z));
  whole *= as_column(scales_);
  whole *= as_row(1 / scales_);
  return whole;
}

Array Triangularized::give(const Array& whole, bool is_real) const {
  return problem_.give(is_real ? real(whole).astype(a_.dtype())
                               : whole.astype(complex_dtype(a_.dtype())));
}

void Triangularized::warn_of(const Array& doubtful, std::string_view doubt) const {
  if (const auto found = first_failure(doubtful)) {
    warn(fmt::format("{}: {} {}, so the result may be inaccurate", problem_.name(), found->matrix,
                     doubt));
  }
}

void solve_recurrence(Recurrence form, const Array& t, const Array& x, const Array& info,
                      const Matrices& noise) {
  backend_of(t).run(TriangularEquation{.form = form,
                                       .a = matrices_of(t),
                                       .b = matrices_of(t),
                                       .x = matrices_of(x),
                                       .noise = noise,
                                       .info = span_of(info)});
}

}  // namespace tercet::detail
