#include "tercet/operator.hpp"

#include <optional>
#include <utility>

#include "core/fail.hpp"
#include "linalg/common.hpp"
#include "ops/checks.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::solvers {

using namespace detail;

namespace {

constexpr const char* name = "LinearOperator";

void require_working_dtype(DType dtype) {
  if (factor_dtype(dtype) != dtype) {
    fail("{}: the dtype must be float32, float64, complex64 or complex128, not {}", name,
         to_string(dtype));
  }
}

template <class Matrix>
OperatorFunctions functions_of(const Matrix& a) {
  const Product product = [a](const Array& x, const Array& y) { matmul(a, x, {.out = y}); };
  return {a.shape(), a.dtype(), a.device(), product, product};
}

/// `product`, which takes operands of `own`, on operands of any floating type.
Product casting(const Product& product, DType own) {
  if (!product) return {};
  return [product, own](const Array& x, const Array& y) {
    const Array result = allocate(backend_of(y), own, y.shape());
    const auto take = [&](const Array& from, const Array& to) {
      product(contiguous(from.astype(own)), result);
      to.assign(result);
    };
    if (is_complex(own) || !is_complex(x.dtype())) return take(x, y);
    take(real(x), real(y));
    take(imag(x), imag(y));
  };
}

/// For operands as a `Product` takes them.
void multiply(const OperatorFunctions& a, const Array& x, const Array& y) {
  if (x.ndim() == 1) {
    return a.matvec ? a.matvec(x, y) : a.matmat(expand_dims(x, 1), expand_dims(y, 1));
  }
  if (a.matmat) return a.matmat(x, y);
  const Array columns = contiguous(x.mT());
  const Array results = allocate(backend_of(y), y.dtype(), {y.shape()[1], y.shape()[0]});
  for (i64 j = 0; j < x.shape()[1]; ++j) a.matvec(columns[j], results[j]);
  y.assign(results.mT());
}

Shape product_shape(const LinearOperator& a, const Array& x) {
  if (x.ndim() < 1 || x.ndim() > 2 || x.shape()[0] != a.cols()) {
    fail("{}: cannot apply {} to {}: the operand must be [{}] or [{}, k]", name,
         to_string(a.shape()), to_string(x.shape()), a.cols(), a.cols());
  }
  if (x.device() != a.device()) {
    fail("{}: the operator is on {} and the operand on {}; move it with to_device", name,
         a.device().name(), x.device().name());
  }
  Shape shape = x.shape();
  shape[0] = a.rows();
  return shape;
}

}  // namespace

struct LinearOperator::Parts {
  OperatorFunctions functions;
  std::optional<Array> dense{};
  std::optional<SparseMatrix> sparse{};
};

LinearOperator::LinearOperator(const Array& matrix) {
  if (matrix.ndim() != 2) fail("{}: needs a matrix, not {}", name, to_string(matrix.shape()));
  const Array a = matrix.astype(factor_dtype(matrix.dtype()));
  parts_ = std::make_shared<Parts>(Parts{.functions = functions_of(a), .dense = a});
}

LinearOperator::LinearOperator(const SparseMatrix& matrix) {
  const SparseMatrix a = matrix.astype(factor_dtype(matrix.dtype()));
  parts_ = std::make_shared<Parts>(Parts{.functions = functions_of(a), .sparse = a});
}

LinearOperator::LinearOperator(OperatorFunctions functions) {
  const Shape& shape = functions.shape;
  if (shape.size() != 2 || shape[0] < 0 || shape[1] < 0) {
    fail("{}: the shape must be two sizes, not {}", name, to_string(shape));
  }
  require_working_dtype(functions.dtype);
  if (!functions.matvec && !functions.matmat) fail("{}: needs matvec or matmat", name);
  parts_ = std::make_shared<Parts>(Parts{std::move(functions)});
}

std::int64_t LinearOperator::rows() const { return parts_->functions.shape[0]; }
std::int64_t LinearOperator::cols() const { return parts_->functions.shape[1]; }
DType LinearOperator::dtype() const { return parts_->functions.dtype; }
Device LinearOperator::device() const { return parts_->functions.device; }

Array LinearOperator::apply(const Array& x) const {
  const Shape shape = product_shape(*this, x);
  const Array y = allocate(backend_of(x), result_type(dtype(), x.dtype()), shape);
  apply(x, y);
  return y;
}

void LinearOperator::apply(const Array& x, const Array& out) const {
  const Shape shape = product_shape(*this, x);
  const DType common = result_type(dtype(), x.dtype());
  if (common != dtype()) return astype(common).apply(x, out);
  const Array operand = contiguous(x.astype(common));
  require_output(name, out, shape, operand);
  if (out.is_contiguous() && !overlaps(out, operand)) {
    return multiply(parts_->functions, operand, out);
  }
  out.assign(apply(operand));
}

bool LinearOperator::has_adjoint() const {
  return dense() != nullptr || sparse() != nullptr || parts_->functions.rmatvec ||
         parts_->functions.rmatmat;
}

LinearOperator LinearOperator::adjoint() const {
  if (!has_adjoint()) fail("{}: the adjoint is needed; give the operator an rmatvec", name);
  if (const Array* a = dense()) return is_complex(dtype()) ? conj(*a).mT() : a->mT();
  if (const SparseMatrix* a = sparse())
    return (is_complex(dtype()) ? tercet::sparse::conj(*a) : *a).T();
  OperatorFunctions flipped = parts_->functions;
  flipped.shape = {cols(), rows()};
  std::swap(flipped.matvec, flipped.rmatvec);
  std::swap(flipped.matmat, flipped.rmatmat);
  return LinearOperator(std::move(flipped));
}

LinearOperator LinearOperator::astype(DType to) const {
  if (to == dtype()) return *this;
  require_working_dtype(to);
  require_castable(name, dtype(), to);
  if (const Array* a = dense()) return a->astype(to);
  if (const SparseMatrix* a = sparse()) return a->astype(to);
  OperatorFunctions cast = parts_->functions;
  cast.dtype = to;
  for (Product* product : {&cast.matvec, &cast.matmat, &cast.rmatvec, &cast.rmatmat}) {
    *product = casting(*product, dtype());
  }
  return LinearOperator(std::move(cast));
}

const SparseMatrix* LinearOperator::sparse() const {
  return parts_->sparse ? &*parts_->sparse : nullptr;
}

const Array* LinearOperator::dense() const { return parts_->dense ? &*parts_->dense : nullptr; }

bool LinearOperator::distributed() const { return parts_->functions.sum_over_ranks != nullptr; }

void LinearOperator::sum_over_ranks(const Array& partial) const {
  if (distributed()) parts_->functions.sum_over_ranks(partial);
}

}  // namespace tercet::solvers
