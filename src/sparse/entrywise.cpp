// Functions of single entries, and of the pairs of entries of two matrices.

#include <array>
#include <utility>

#include "core/fail.hpp"
#include "op/apply.hpp"
#include "sparse/formats/row_walks.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/sparse_entries.hpp"

namespace tercet {

using namespace detail;

namespace {

using Matrix = const SparseMatrix&;
using Binary = Array (*)(Operand, Operand);
using sparse::Comparison;

const Composite sqrt_op("SparseMatrix.sqrt", {.dtypes = takes::floats},
                        [](Samples& s) { sparse::sqrt(sparse::abs(s.sparse())); });
const Composite real_op("SparseMatrix.real", [](Samples& s) { sparse::real(s.sparse()); });
const Composite imag_op("SparseMatrix.imag", [](Samples& s) { sparse::imag(s.sparse()); });
const Composite power_op("SparseMatrix.power", [](Samples& s) { sparse::power(s.sparse(), 2); });

template <SparseMatrix (*function)(Matrix, Matrix)>
void sample_pair(Samples& s) {
  function(s.sparse(), sparse::triu(s.sparse().T(), 1));
}

const Composite maximum_op("SparseMatrix.maximum", {.waits = true}, sample_pair<sparse::maximum>);
const Composite minimum_op("SparseMatrix.minimum", {.waits = true}, sample_pair<sparse::minimum>);
const Composite quotient_op("sparse.divide", {.dtypes = takes::floats});
const Composite compare_op("sparse.compare", {.waits = true}, [](Samples& s) {
  sparse::compare(s.sparse(), Comparison::not_equal, sparse::triu(s.sparse()));
});

void require_same_shape(const char* operation, Matrix a, Matrix b) {
  if (a.shape() != b.shape()) fail("{}: shapes {} and {} differ", operation, a.shape(), b.shape());
}

bool is_complex(Operand x) {
  return tercet::is_complex(x.array() != nullptr ? x.array()->dtype() : x.scalar().dtype());
}

/// `compare` of an array and an operand. As in SciPy, complex numbers are in the order of their
/// real parts, which `strict` compares, and then of their imaginary parts.
template <Binary strict, Binary compare>
Array in_order(Operand a, Operand b) {
  if (!is_complex(a) && !is_complex(b)) return compare(a, b);
  const Array& x = *a.array();
  const DType dtype = weak_result_type(x.dtype(), DType::complex128);
  const Array y = b.array() != nullptr ? *b.array() : full({}, b.scalar(), {dtype, x.device()});
  return strict(real(x), real(y)) | (equal(real(x), real(y)) & compare(imag(x), imag(y)));
}

/// `choose` of real operands, and the one that is `beyond` the other of complex ones.
template <Binary choose, Binary beyond>
Array extreme(Operand a, Operand b) {
  if (!is_complex(a) && !is_complex(b)) return choose(a, b);
  return where(in_order<beyond, beyond>(a, b) | isnan(*a.array()), a, b);
}

constexpr Binary larger_of = extreme<maximum, greater>;
constexpr Binary smaller_of = extreme<minimum, less>;

/// Whether `f` makes something else than zero of a zero in `a` and `b`. Waits.
bool fills(Binary f, Matrix a, Operand b) {
  return !inferring() && any(f(zeros({}, {a.dtype(), a.device()}), b)).item<bool>();
}

/// `result` in the format of `like`, if that has no blocks.
SparseMatrix sparse_like(const Array& result, Matrix like) {
  return sparse::from_dense(result, {is_blocked(like.format()) ? Format::csr : like.format()});
}

/// Whether one walk along each pair of rows can take the place of `over_union`. No observer would
/// see that, so it is only for calls without one.
bool walks_pairs(Matrix a, Matrix b) {
  const auto walks = [&](Matrix x) {
    return x.has_canonical_format() && x.format() == a.format() && x.dtype() == a.dtype() &&
           x.index_dtype() == a.index_dtype() && walks_rows(*Internals::pattern(x));
  };
  return !observed() && !is_blocked(a.format()) && !tercet::is_complex(a.dtype()) &&
         backend_of(a.data()).run(HasAddRows{a.dtype()}) && walks(a) && walks(b) &&
         Internals::pattern(a) != Internals::pattern(b) &&
         (a.index_dtype() == DType::int64 || std::in_range<std::int32_t>(a.nnz() + b.nnz()));
}

SparseMatrix over_union(Binary f, Matrix a, Matrix b) {
  const SparseMatrix left = entries_of(a);
  if (shares_pattern(b, *Internals::pattern(left), left.format())) {
    return left.with_values(f(left.data(), b.data()));
  }
  // Each operand gains the other's positions by a sum with zeros.
  const auto zeros_on = [](Matrix pattern, DType dtype) {
    return pattern.with_values(zeros({pattern.nnz()}, {dtype, pattern.device()}));
  };
  const SparseMatrix right = entries_of(b).asformat(left.format());
  const SparseMatrix first = left + zeros_on(right, a.dtype());
  return first.with_values(f(first.data(), (zeros_on(left, b.dtype()) + right).data()));
}

SparseMatrix with_operand(Binary f, Matrix a, Operand b) {
  if ((b.array() != nullptr && b.array()->ndim() > 0) || fills(f, a, b)) {
    return sparse_like(f(a.toarray(), b), a);
  }
  return sparse::map_values(a, [&](const Array& values) { return f(values, b); });
}

SparseMatrix pairwise(const Composite& op, Binary f, Matrix a, Matrix b) {
  return apply(op, {a, b}, [&] {
    require_same_shape(op.label, a, b);
    if (!walks_pairs(a, b)) return over_union(f, a, b);
    return extreme_rows(StoredRows::of(a), StoredRows::of(b), f == larger_of).matrix(a.format());
  });
}

Binary function_of(Comparison how) {
  constexpr std::array<Binary, 6> functions{equal,
                                            not_equal,
                                            in_order<less, less>,
                                            in_order<less, less_equal>,
                                            in_order<greater, greater>,
                                            in_order<greater, greater_equal>};
  return functions.at(static_cast<std::size_t>(how));
}

}  // namespace

SparseMatrix sparse::map_values(Matrix a, const std::function<Array(const Array&)>& function) {
  SparseMatrix canonical = a;
  canonical.sum_duplicates();
  return canonical.with_values(function(canonical.data()));
}

SparseMatrix sparse::sqrt(Matrix a) {
  return apply(sqrt_op, {a}, [&] { return map_values(a, tercet::sqrt); });
}

SparseMatrix sparse::real(Matrix a) {
  return apply(real_op, {a}, [&] {
    return map_values(a, [](const Array& values) { return tercet::real(values).copy(); });
  });
}

SparseMatrix sparse::imag(Matrix a) {
  return apply(imag_op, {a}, [&] {
    return map_values(a, [](const Array& values) { return tercet::imag(values).copy(); });
  });
}

SparseMatrix sparse::power(Matrix a, Operand exponent) {
  return apply(power_op, {a, exponent}, [&] {
    const Array* given = exponent.array();
    if (given != nullptr && given->ndim() > 0) {
      fail<Unsupported>("power: the exponent must be a number, not of shape {}", given->shape());
    }
    if (given != nullptr ? !inferring() && !any(*given).item<bool>()
                         : exponent.scalar().value() == 0.0) {
      fail<Unsupported>("power: the exponent 0 would fill the matrix with ones; use toarray()");
    }
    return map_values(a, [&](const Array& values) { return pow(values, exponent); });
  });
}

SparseMatrix sparse::maximum(Matrix a, Matrix b) { return pairwise(maximum_op, larger_of, a, b); }

SparseMatrix sparse::minimum(Matrix a, Matrix b) { return pairwise(minimum_op, smaller_of, a, b); }

SparseMatrix sparse::maximum(Matrix a, Operand b) {
  return apply(maximum_op, {a, b}, [&] { return with_operand(larger_of, a, b); });
}

SparseMatrix sparse::minimum(Matrix a, Operand b) {
  return apply(minimum_op, {a, b}, [&] { return with_operand(smaller_of, a, b); });
}

Array sparse::divide(Matrix a, Matrix b) {
  return apply(quotient_op, {a, b}, [&] {
    require_same_shape("divide", a, b);
    return a.toarray() / b.toarray();
  });
}

SparseMatrix sparse::compare(Matrix a, Comparison how, Matrix b) {
  return apply(compare_op, {a, b}, [&] {
    require_same_shape("compare", a, b);
    const Binary f = function_of(how);
    const bool holds_for_zeros = how == Comparison::equal || how == Comparison::less_equal ||
                                 how == Comparison::greater_equal;
    if (holds_for_zeros) return sparse_like(f(a.toarray(), b.toarray()), a);
    if (!walks_pairs(a, b)) return prune(over_union(f, a, b));
    const bool swaps = how == Comparison::less;
    return compare_rows(StoredRows::of(swaps ? b : a), StoredRows::of(swaps ? a : b),
                        how != Comparison::not_equal)
        .matrix(a.format());
  });
}

SparseMatrix sparse::compare(Matrix a, Comparison how, Operand b) {
  return apply(compare_op, {a, b}, [&] { return prune(with_operand(function_of(how), a, b)); });
}

}  // namespace tercet
