#include "tercet/operator.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "array/checks.hpp"
#include "core/fail.hpp"
#include "linalg/factorization.hpp"
#include "op/apply.hpp"
#include "solvers/implicit/entries.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::solvers {

using namespace detail;
using tercet::conj;
using tercet::sparse::conj;

namespace {

constexpr const char* name = "LinearOperator";

const Composite product_op("sparse.linalg.LinearOperator.apply", {.label = name});

void require_working_dtype(DType dtype) {
  if (factor_dtype(dtype) != dtype) {
    fail("{}: the dtype must be float32, float64, complex64 or complex128, not {}", name, dtype);
  }
}

Array transposed(const Array& a) { return a.mT(); }
SparseMatrix transposed(const SparseMatrix& a) { return a.T(); }

/// Nothing that is derived from the matrix's values is kept, so the products follow writes to them.
template <class Matrix>
OperatorFunctions functions_of(const Matrix& a) {
  const Product product = [a](const Array& x, const Array& y) {
    matmul(a.astype(y.dtype()), x, {.out = y});
  };
  const Product adjoint_product = [a](const Array& x, const Array& y) {
    const bool complex = is_complex(y.dtype());
    matmul(transposed(a.astype(y.dtype())), complex ? conj(x) : x, {.out = y});
    if (complex) y.assign(conj(y));
  };
  return {a.shape(), factor_dtype(a.dtype()), a.device(),     product,
          product,   adjoint_product,         adjoint_product};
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
    fail("{}: cannot apply {} to {}: the operand must be [{}] or [{}, k]", name, a.shape(),
         x.shape(), a.cols(), a.cols());
  }
  if (x.device() != a.device()) {
    fail("{}: the operator is on {} and the operand on {}; move it with to_device", name,
         a.device().name(), x.device().name());
  }
  Shape shape = x.shape();
  shape[0] = a.rows();
  return shape;
}

using Operands = std::vector<LinearOperator>;

Operands adjoints_of(Operands operands) {
  for (LinearOperator& a : operands) a = a.adjoint();
  return operands;
}

DType widened(DType dtype, bool wide) { return wide ? result_type(dtype, DType::float64) : dtype; }

}  // namespace

/// An operator whose product is a formula of its operands' products.
struct LinearOperator::Combination {
  using Formula = std::function<Array(const Operands& operands, const Array& x)>;

  Operands operands;
  Formula product;
  /// Is given the adjoints of the operands.
  Formula adjoint_product = product;
};

struct LinearOperator::Parts {
  OperatorFunctions functions;
  std::optional<Array> dense{};
  std::optional<SparseMatrix> sparse{};
  /// Whether the operator is the adjoint of that matrix.
  bool flipped = false;
  std::optional<Combination> combination{};
};

LinearOperator::LinearOperator(const Array& matrix) {
  if (matrix.ndim() != 2) fail("{}: needs a matrix, not {}", name, matrix.shape());
  parts_ = std::make_shared<Parts>(Parts{.functions = functions_of(matrix), .dense = matrix});
}

LinearOperator::LinearOperator(const SparseMatrix& matrix)
    : parts_(std::make_shared<Parts>(Parts{.functions = functions_of(matrix), .sparse = matrix})) {}

LinearOperator::LinearOperator(OperatorFunctions functions) {
  const Shape& shape = functions.shape;
  if (shape.size() != 2 || shape[0] < 0 || shape[1] < 0) {
    fail("{}: the shape must be two sizes, not {}", name, shape);
  }
  require_working_dtype(functions.dtype);
  if (!functions.matvec && !functions.matmat) fail("{}: needs matvec or matmat", name);
  parts_ = std::make_shared<Parts>(Parts{std::move(functions)});
}

LinearOperator::LinearOperator(const Shape& shape, DType dtype, const Combination& combination) {
  const Operands& operands = combination.operands;
  OperatorFunctions functions{shape, dtype, operands[0].device()};
  for (const LinearOperator& a : operands) {
    if (a.device() != functions.device) {
      fail("{}: cannot combine operators on {} and {}", name, functions.device.name(),
           a.device().name());
    }
    if (!functions.sum_over_ranks) functions.sum_over_ranks = a.parts_->functions.sum_over_ranks;
  }
  functions.matvec = functions.matmat = [combination](const Array& x, const Array& y) {
    y.assign(combination.product(combination.operands, x));
  };
  if (std::ranges::all_of(operands, &LinearOperator::has_adjoint)) {
    functions.rmatvec = functions.rmatmat = [combination](const Array& x, const Array& y) {
      y.assign(combination.adjoint_product(adjoints_of(combination.operands), x));
    };
  }
  parts_ = std::make_shared<Parts>(Parts{std::move(functions), {}, {}, false, combination});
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
  const auto write = [&] {
    require_output(name, out, shape, operand);
    if (out.is_contiguous() && !overlaps(out, operand)) {
      return multiply(parts_->functions, operand, out);
    }
    out.assign(apply(operand));
  };
  // An observer is told of a write only from within an operation.
  observed() ? detail::apply(product_op, {operand}, write) : write();
}

bool LinearOperator::has_adjoint() const {
  return parts_->functions.rmatvec || parts_->functions.rmatmat;
}

LinearOperator LinearOperator::adjoint() const {
  if (!has_adjoint()) fail("{}: the adjoint is needed; give the operator an rmatvec", name);
  if (const auto& made = parts_->combination) {
    const Combination flipped{adjoints_of(made->operands), made->adjoint_product, made->product};
    return {{cols(), rows()}, dtype(), flipped};
  }
  // Where a view of the matrix is its adjoint, solvers get to see that.
  if (!is_complex(dtype())) {
    if (const Array* a = dense()) return a->mT();
    const SparseMatrix* a = sparse();
    if (a != nullptr && (a->format() == Format::csr || a->format() == Format::csc)) return a->T();
  }
  Parts parts = *parts_;
  parts.flipped = !parts.flipped;
  parts.functions.shape = {cols(), rows()};
  std::swap(parts.functions.matvec, parts.functions.rmatvec);
  std::swap(parts.functions.matmat, parts.functions.rmatmat);
  LinearOperator result = *this;
  result.parts_ = std::make_shared<Parts>(std::move(parts));
  return result;
}

LinearOperator LinearOperator::astype(DType to) const {
  require_working_dtype(to);
  require_castable(name, dtype(), to);
  const bool conjugates = parts_->flipped && is_complex(dtype());
  const auto snapshot = [&](const auto& a) -> LinearOperator {
    const auto cast = a.astype(to);
    return parts_->flipped ? transposed(conjugates ? conj(cast) : cast) : cast;
  };
  if (parts_->dense) return snapshot(*parts_->dense);
  if (parts_->sparse) return snapshot(summed(implicit::with_plain_entries(*parts_->sparse)));
  LinearOperator own = prepared(real_dtype(to) == DType::float64);
  if (to == own.dtype()) return own;
  OperatorFunctions cast = own.parts_->functions;
  cast.dtype = to;
  cast.takes_double = false;
  for (Product* product : {&cast.matvec, &cast.matmat, &cast.rmatvec, &cast.rmatmat}) {
    *product = casting(*product, own.dtype());
  }
  return LinearOperator(std::move(cast));
}

LinearOperator LinearOperator::prepared(bool wide) const {
  const DType working = widened(dtype(), wide);
  if (parts_->combination) {
    Combination cast = *parts_->combination;
    for (LinearOperator& a : cast.operands) {
      a = a.astype(widened(a.dtype(), real_dtype(working) == DType::float64));
    }
    return {shape(), working, cast};
  }
  if (!parts_->functions.takes_double || working == dtype()) return *this;
  OperatorFunctions functions = parts_->functions;
  functions.dtype = working;
  return LinearOperator(std::move(functions));
}

LinearOperator LinearOperator::transpose() const {
  LinearOperator flipped = adjoint();
  if (!is_complex(dtype())) return flipped;
  const auto conjugated = [](const Operands& a, const Array& x) { return conj(a[0] * conj(x)); };
  return {flipped.shape(), dtype(), {{flipped}, conjugated}};
}

LinearOperator LinearOperator::pow(std::int64_t power) const {
  if (rows() != cols() || power < 0) {
    fail("a power needs a square operator and an integer from 0 up");
  }
  const auto repeated = [power](const Operands& a, Array x) {
    for (i64 i = 0; i < power; ++i) x = a[0] * x;
    return x;
  };
  return {shape(), dtype(), {{*this}, repeated}};
}

LinearOperator LinearOperator::plus(const LinearOperator& b) const {
  if (shape() != b.shape()) {
    fail("cannot add operators of ({}, {}) and ({}, {})", rows(), cols(), b.rows(), b.cols());
  }
  const auto sum = [](const Operands& a, const Array& x) {
    const Array first = a[0] * x;  // in this order on every rank, and under every compiler
    return first + a[1] * x;
  };
  return {shape(), result_type(dtype(), b.dtype()), {{*this, b}, sum}};
}

LinearOperator LinearOperator::after(const LinearOperator& b) const {
  if (cols() != b.rows()) {
    fail("cannot multiply operators of ({}, {}) and ({}, {})", rows(), cols(), b.rows(), b.cols());
  }
  const Combination product{{*this, b},
                            [](const Operands& a, const Array& x) { return a[0] * (a[1] * x); },
                            [](const Operands& a, const Array& x) { return a[1] * (a[0] * x); }};
  return {{rows(), b.cols()}, result_type(dtype(), b.dtype()), product};
}

LinearOperator LinearOperator::scaled(Scalar factor) const {
  const auto times = [](Scalar by) {
    return [by](const Operands& a, const Array& x) { return (a[0] * x) * by; };
  };
  const bool complex = is_complex(factor.dtype());
  const Scalar conjugate = complex ? std::conj(factor.value()) : factor;
  const DType common = complex ? result_type(dtype(), DType::complex64) : dtype();
  return {shape(), common, {{*this}, times(factor), times(conjugate)}};
}

const SparseMatrix* LinearOperator::sparse() const {
  return parts_->sparse && !parts_->flipped ? &*parts_->sparse : nullptr;
}

const Array* LinearOperator::dense() const {
  return parts_->dense && !parts_->flipped ? &*parts_->dense : nullptr;
}

bool LinearOperator::distributed() const { return parts_->functions.sum_over_ranks != nullptr; }

const RankSum* LinearOperator::rank_sum() const {
  return parts_->functions.sum_over_ranks.target<RankSum>();
}

void LinearOperator::sum_over_ranks(const Array& partial) const {
  if (distributed()) parts_->functions.sum_over_ranks(partial);
}

}  // namespace tercet::solvers
