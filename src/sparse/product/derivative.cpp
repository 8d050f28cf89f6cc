// The derivatives of c = alpha a b + beta out. The gradient of a sparse factor is a product that is
// summed only at that factor's entries.

#include "sparse/product/derivative.hpp"

#include "elementwise/sum.hpp"
#include "sparse/formats/triplet_pattern.hpp"
#include "sparse/product/extremes.hpp"
#include "sparse/product/operands.hpp"
#include "sparse/product/product_at.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::detail {

namespace {

using ops::Invocation;
using ops::Values;

Scalar conjugate(const Scalar& x) {
  return is_complex(x.dtype()) ? Scalar(std::conj(x.value())) : x;
}

Array times(const Array& x, const Scalar& scale) { return scale.value() == 1.0 ? x : x * scale; }

SparseMatrix adjoint_of(const SparseMatrix& a) { return conjugated(flipped(a)); }

/// A product with one dense operand, seen as a sparse matrix times a dense matrix.
class DenseProduct {
 public:
  explicit DenseProduct(const Invocation& call)
      : sparse(sparse_at(call.operands, 0) != nullptr ? 0 : 1),
        dense(1 - sparse),
        axis_(larger(array_at(call.operands, dense)->ndim() - 1 - dense, 0)) {}

  /// The dense operand or the result, with the axis that meets the sparse matrix as its rows.
  Array as_matrix(const Array& x) const {
    const Array front = moveaxis(x, {axis_}, {0});
    Shape others = front.shape();
    others[0] = 1;
    const Array flat = reshape(front, {front.shape()[0], element_count(others)});
    return has_contiguous_rows(flat) ? flat : flat.copy();
  }
  /// The inverse of that.
  Array shaped_as(const Array& matrix, const Array& like) const {
    return moveaxis(reshape(matrix, moveaxis(like, {axis_}, {0}).shape()), {0}, {axis_});
  }

  /// The product in a semiring that compares, as `extremes.hpp` takes it.
  ExtremeProduct extremes(const Invocation& call) const {
    const auto factors = [this](const Values& operands) {
      const SparseMatrix& a = *sparse_at(operands, sparse);
      return Values{sparse == 0 ? entries_of(a) : flipped(a),
                    as_matrix(*array_at(operands, dense))};
    };
    return {call, option_of<MatmulOptions>(call).semiring, factors};
  }

  // Positions among the operands.
  const int sparse;
  const int dense;

 private:
  int axis_;
};

Values pull_dense_product(const Invocation& call, const Values& cotangents) {
  const auto& options = option_of<MatmulOptions>(call);
  if (only_counts(options.semiring)) return {};
  const DenseProduct product(call);
  const SparseMatrix& a = *sparse_at(call.operands, product.sparse);
  const Array& x = *array_at(call.operands, product.dense);
  const Array g = product.as_matrix(*array_at(cotangents, 0));
  if (options.semiring != Semiring::plus_times) return product.extremes(call).pull(g);

  const bool on_left = product.sparse == 0;
  const Scalar alpha = conjugate(options.alpha);
  Values gradients(3);
  if (wants(call, product.sparse)) {
    const Array rows = conjugated(product.as_matrix(x));
    const SparseMatrix found = sparse::sddmm(on_left ? g : rows, (on_left ? rows : g).mT(),
                                             entry_form(a), {.alpha = alpha});
    gradients[product.sparse] = entries_at(found, a);
  }
  if (wants(call, product.dense)) {
    // A product from the other side reads the same stored rows by their kept transposition.
    const Array found = on_left ? matmul(g.mT(), conjugated(a), {.alpha = alpha}).mT()
                                : matmul(conjugated(a), g, {.alpha = alpha});
    gradients[product.dense] = product.shaped_as(found, x);
  }
  if (options.beta.value() != 0.0 && wants(call, 2)) {
    gradients[2] = times(*array_at(cotangents, 0), conjugate(options.beta));
  }
  return gradients;
}

Values push_dense_product(const Invocation& call, const Values& tangents) {
  const auto& options = option_of<MatmulOptions>(call);
  if (only_counts(options.semiring)) return {};
  const DenseProduct product(call);
  if (options.semiring != Semiring::plus_times) {
    const std::optional<Array> change = product.extremes(call).push(tangents);
    return change ? Values{product.shaped_as(*change, *array_at(call.results, 0))} : Values();
  }
  Sum change;
  const auto add = [&](const SparseMatrix* a, const Array* x) {
    if (a == nullptr || x == nullptr) return;
    const MatmulOptions scaled{.alpha = options.alpha};
    change.add(product.sparse == 0 ? matmul(*a, *x, scaled) : matmul(*x, *a, scaled));
  };
  add(sparse_at(tangents, product.sparse), array_at(call.operands, product.dense));
  add(sparse_at(call.operands, product.sparse), array_at(tangents, product.dense));
  const Array* dout = array_at(tangents, 2);
  if (dout != nullptr && options.beta.value() != 0.0) change.add(times(*dout, options.beta));
  return {change.value()};
}

// The products with a sparse result differ only in these two steps. Both take the `record` with its
// patterns on the device of the factors.

/// The gradients of the factors, from a cotangent on the pattern of the product.
using PullFactors = Values (*)(const Invocation& call, const SparseProductRecord& record,
                               const SparseMatrix& g);
/// The tangent of the product's values.
using PushFactors = std::optional<Array> (*)(const Invocation& call,
                                             const SparseProductRecord& record,
                                             const Values& tangents);

SparseProductRecord record_beside_factors(const Invocation& call) {
  SparseProductRecord record = saved_of<SparseProductRecord>(call);
  const Device device = data_of(call.operands[0])->device();
  if (record.product.device() != device) record.product = record.product.to_device(device);
  return record;
}

/// Takes the cotangent through `alpha`, `beta` and the pattern of `out`, which is operand `out`.
template <PullFactors pull_factors, int out>
Values pull_sparse_result(const Invocation& call, const Values& cotangents) {
  const auto& saved = saved_of<SparseProductRecord>(call);
  if (only_counts(saved.semiring)) return {};
  SparseMatrix g = *sparse_at(cotangents, 0);
  if (const auto triplets = Internals::triplets(g)) {
    g = on_pattern(entry_form(g), gather_values(g.data(), triplets->firsts()));
  }
  const SparseProductRecord record = record_beside_factors(call);
  Array values = times(entries_at(g, saved.product), conjugate(saved.alpha));
  if (values.device() != record.product.device())
    values = values.to_device(record.product.device());
  Values gradients = pull_factors(call, record, on_pattern(record.product, values));
  if (saved.beta.value() != 0.0 && wants(call, out)) {
    gradients.resize(out + 1);
    gradients[out] = times(entries_at(g, *sparse_at(call.operands, out)), conjugate(saved.beta));
  }
  return gradients;
}

template <PushFactors push_factors, int out>
Values push_sparse_result(const Invocation& call, const Values& tangents) {
  const auto& saved = saved_of<SparseProductRecord>(call);
  if (only_counts(saved.semiring)) return {};
  const SparseMatrix& result = *sparse_at(call.results, 0);
  const SparseMatrix form = entry_form(result);
  Sum change;
  if (std::optional<Array> values = push_factors(call, record_beside_factors(call), tangents)) {
    if (values->device() != result.device()) values = values->to_device(result.device());
    change.add(entries_at(on_pattern(saved.product, times(*values, saved.alpha)), form));
  }
  if (saved.beta.value() != 0.0 && sparse_at(tangents, out) != nullptr) {
    change.add(times(entries_at(*sparse_at(tangents, out), form), saved.beta));
  }
  const auto& triplets = Internals::triplets(result);
  if (!triplets || change.get() == nullptr) return {change.value()};
  return {add_values(*change.get(), triplets->firsts(), result.data().shape())};
}

template <PullFactors pull_factors, PushFactors push_factors, int out, std::uint32_t factors>
constexpr Derivative with_sparse_result{pull_sparse_result<pull_factors, out>,
                                        push_sparse_result<push_factors, out>,
                                        {.operands = factors, .results = 0}};

/// The tangent of a b at the entries of `like`. A null tangent is zero.
std::optional<Array> push_product(const SparseMatrix& a, const SparseMatrix* da,
                                  const SparseMatrix& b, const SparseMatrix* db,
                                  const SparseMatrix& like) {
  Sum change;
  if (da != nullptr) change.add(product_at(*da, b, like));
  if (db != nullptr) change.add(product_at(a, *db, like));
  return optional_of(change.get());
}

ExtremeProduct sparse_extremes(const Invocation& call, const SparseProductRecord& record) {
  const auto factors = [](const Values& operands) {
    return Values{entries_of(*sparse_at(operands, 0)), entries_of(*sparse_at(operands, 1))};
  };
  return {call, record.semiring, factors, record.product};
}

Values pull_spgemm(const Invocation& call, const SparseProductRecord& record,
                   const SparseMatrix& g) {
  if (record.semiring != Semiring::plus_times) return sparse_extremes(call, record).pull(g.data());
  const SparseMatrix& a = *sparse_at(call.operands, 0);
  const SparseMatrix& b = *sparse_at(call.operands, 1);
  Values gradients(2);
  if (wants(call, 0)) gradients[0] = product_at(g, adjoint_of(b), a);
  if (wants(call, 1)) gradients[1] = product_at(adjoint_of(a), g, b);
  return gradients;
}

std::optional<Array> push_spgemm(const Invocation& call, const SparseProductRecord& record,
                                 const Values& tangents) {
  if (record.semiring != Semiring::plus_times) return sparse_extremes(call, record).push(tangents);
  return push_product(*sparse_at(call.operands, 0), sparse_at(tangents, 0),
                      *sparse_at(call.operands, 1), sparse_at(tangents, 1), record.product);
}

/// The a p of a triple product, summed again.
SparseMatrix inner_product(const Invocation& call, const SparseMatrix& form) {
  return on_pattern(form,
                    product_at(*sparse_at(call.operands, 1), *sparse_at(call.operands, 2), form));
}

Values pull_triple(const Invocation& call, const SparseProductRecord& record,
                   const SparseMatrix& g) {
  const SparseMatrix& r = *sparse_at(call.operands, 0);
  const SparseMatrix& a = *sparse_at(call.operands, 1);
  const SparseMatrix& p = *sparse_at(call.operands, 2);
  const SparseMatrix& form = *record.inner;
  Values gradients(3);
  if (wants(call, 0)) gradients[0] = product_at(g, adjoint_of(inner_product(call, form)), r);
  if (!wants(call, 1) && !wants(call, 2)) return gradients;
  const SparseMatrix inner = on_pattern(form, product_at(adjoint_of(r), g, form));
  if (wants(call, 1)) gradients[1] = product_at(inner, adjoint_of(p), a);
  if (wants(call, 2)) gradients[2] = product_at(adjoint_of(a), inner, p);
  return gradients;
}

std::optional<Array> push_triple(const Invocation& call, const SparseProductRecord& record,
                                 const Values& tangents) {
  const SparseMatrix& form = *record.inner;
  Sum change;
  if (const SparseMatrix* dr = sparse_at(tangents, 0)) {
    change.add(product_at(*dr, inner_product(call, form), record.product));
  }
  if (const auto inner = push_product(*sparse_at(call.operands, 1), sparse_at(tangents, 1),
                                      *sparse_at(call.operands, 2), sparse_at(tangents, 2), form)) {
    change.add(product_at(*sparse_at(call.operands, 0), on_pattern(form, *inner), record.product));
  }
  return optional_of(change.get());
}

Values pull_sddmm(const Invocation& call, const SparseProductRecord& /*record*/,
                  const SparseMatrix& g) {
  Values gradients(2);
  if (wants(call, 0)) gradients[0] = matmul(g, adjoint(*array_at(call.operands, 1)));
  if (wants(call, 1)) gradients[1] = matmul(adjoint(*array_at(call.operands, 0)), g);
  return gradients;
}

std::optional<Array> push_sddmm(const Invocation& call, const SparseProductRecord& record,
                                const Values& tangents) {
  Sum change;
  const auto add = [&](const Array* a, const Array* b) {
    if (a != nullptr && b != nullptr) change.add(sparse::sddmm(*a, *b, record.product).data());
  };
  add(array_at(tangents, 0), array_at(call.operands, 1));
  add(array_at(call.operands, 0), array_at(tangents, 1));
  return optional_of(change.get());
}

}  // namespace

void save_product(const OpContext& call, const SparseProductRecord& record) {
  if (!call.is_observed()) return;
  SparseProductRecord patterns = record;
  patterns.product = entry_form(record.product);
  if (record.inner) patterns.inner = entry_form(*record.inner);
  call.save(std::move(patterns));
}

const Derivative dense_product_derivative{
    pull_dense_product, push_dense_product, {.operands = 0b11, .results = 0}};
const Derivative spgemm_derivative = with_sparse_result<pull_spgemm, push_spgemm, 2, 0b11>;
const Derivative triple_product_derivative = with_sparse_result<pull_triple, push_triple, 3, 0b111>;
const Derivative sddmm_derivative = with_sparse_result<pull_sddmm, push_sddmm, 3, 0b11>;

}  // namespace tercet::detail
