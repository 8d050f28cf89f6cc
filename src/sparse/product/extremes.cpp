#include "sparse/product/extremes.hpp"

#include "op/observer.hpp"
#include "sparse/product/operands.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/options.hpp"

namespace tercet::detail {

namespace {

using ops::Values;

// A part has at least this many terms, which hides the cost of its launches.
constexpr i64 least_part = i64{1} << 16;

/// For each term, the places of its two factors among their values, and its place in the result.
/// The last is negative for a term that a mask leaves out.
struct Terms {
  Array left;
  Array right;
  Array result;
};

using VisitTerms = FunctionRef<void(const Terms&)>;

/// The terms of a times a dense matrix with that many columns, some columns at a time.
void each_dense_part(const SparseMatrix& a, i64 width, VisitTerms visit) {
  const i64 dense_size = (a.rows() + a.cols()) * width;
  const i64 step = larger<i64>(larger(least_part, dense_size) / a.nnz(), 1);
  const DType dtype = choose_index_dtype("matmul", a.device(), {}, 0, dense_size, step * a.nnz());
  Backend& on = backend_of(a.data());
  for (i64 first = 0; first < width; first += step) {
    const i64 count = lesser(step, width - first);
    const auto places = [&](const Array& rows) {
      const Array starts = expand_dims(rows.astype(dtype) * width, 1);
      return reshape(starts + count_up(on, dtype, count, {.shift = first}), {a.nnz() * count});
    };
    visit({count_up(on, dtype, a.nnz() * count, {.divisor = count}), places(a.col()),
           places(a.row())});
  }
}

/// The terms of a b, some whole rows at a time.
void each_sparse_part(const SparseMatrix& a, const SparseMatrix& b, const SparseMatrix& product,
                      VisitTerms visit) {
  const RowPattern left = RowPattern::of(a, false);
  const RowPattern right = RowPattern::of(b, false);
  const DType dtype = result_type(a.index_dtype(), b.index_dtype());
  const Array inner = left.pattern->indices().astype(dtype);
  const Array right_rows = right.pattern->entry_rows().astype(dtype);
  const auto start_of = [&](const Array& rows) {
    return search({.indices = span_of(right_rows)}, {.indices = span_of(rows)}, backend_of(rows),
                  /*exact=*/false);
  };
  const Array starts = start_of(inner);
  const Array stops = start_of(inner + 1);
  const Array& rows = left.pattern->entry_rows();
  const std::vector<i64> lengths = (stops - starts).to_vector<i64>();
  const std::vector<i64> row_of = rows.to_vector<i64>();
  const auto stored = [](const RowPattern& x, const Array& entries) {
    return x.order ? gather(x.order->astype(entries.dtype()), entries) : entries;
  };

  const i64 enough = larger(least_part, a.nnz() + b.nnz() + product.nnz());
  for (i64 first = 0, last = 0; first < a.nnz(); first = last) {
    i64 count = 0;
    while (last < a.nnz() && (count < enough || row_of[last] == row_of[last - 1])) {
      count += lengths[last++];
    }
    if (count == 0) continue;
    const Ranges terms =
        list_ranges(starts.slice(0, {first, last}), stops.slice(0, {first, last}), count);
    const Array entries = terms.owners + first;
    visit({stored(left, entries), stored(right, terms.members),
           places_in(product, gather(rows, entries),
                     gather(right.pattern->indices(), terms.members))});
  }
}

/// For each place of the result, the mean of the terms that win there, or in `plus_max` their sum.
Array winners(Semiring semiring, const Terms& terms, const Array& a, const Array& b,
              const Shape& shape) {
  // The kernels compare half types in float32 too.
  const DType wide = product_dtype(result_type(a.dtype(), b.dtype()));
  const Array x = gather_values(a, terms.left).astype(wide);
  const Array y = gather_values(b, terms.right).astype(wide);
  const Array values = terms_of(semiring, x, y);
  if (!picks_a_term(semiring)) return add_values(values, terms.result, shape);
  Array wins;
  Array ties;
  {
    const Unobserved unobserved;
    const SparseMatrix scores =
        by_place(picks_the_least(semiring) ? -values : values, terms.result, element_count(shape));
    const Array ones = allocate_filled(backend_of(x), wide, values.shape(), 1);
    const OptionScope native({.provider = Provider::native});
    const Array best = matmul(ones, scores, {.semiring = Semiring::max_times});
    wins = logical_or(equal(scores.data(), gather(best, scores.col())), isnan(values));
    ties = gather(matmul(ones, scores.with_values(wins.astype(wide))), scores.col());
  }
  return add_values(where(wins, values / ties, 0), terms.result, shape);
}

/// Adds the values of `term` to those of `sum`. An empty one is zero.
void accumulate(ops::Value& sum, const ops::Value& term) {
  const Array* values = data_of(term);
  if (values != nullptr) sum = data_of(sum) != nullptr ? *data_of(sum) + *values : *values;
}

}  // namespace

ExtremeProduct::ExtremeProduct(const ops::Invocation& call, Semiring semiring,
                               autodiff::flat::Function factors,
                               std::optional<SparseMatrix> product)
    : semiring_(semiring), factors_(std::move(factors)), product_(std::move(product)) {
  call_.operands = {call.operands[0], call.operands[1]};
  call_.wanted = {wants(call, 0), wants(call, 1)};
}

void ExtremeProduct::each_part(
    const std::function<void(const autodiff::flat::Function&)>& visit) const {
  const Values factors = factors_(call_.operands);
  const SparseMatrix& a = *sparse_at(factors, 0);
  if (a.nnz() == 0 || data_of(factors[1])->size() == 0) return;
  const Shape shape =
      product_ ? Shape{product_->nnz()} : Shape{a.rows(), array_at(factors, 1)->shape()[1]};
  const auto visit_terms = [&](const Terms& terms) {
    visit([&](const Values& operands) {
      const Values own = factors_(operands);
      return Values{winners(semiring_, terms, *data_of(own[0]), *data_of(own[1]), shape)};
    });
  };
  if (product_) return each_sparse_part(a, *sparse_at(factors, 1), *product_, visit_terms);
  each_dense_part(a, shape[1], visit_terms);
}

Values ExtremeProduct::pull(const Array& cotangent) const {
  const Values cotangents{cotangent.astype(product_dtype(cotangent.dtype()))};
  Values gradients(2);
  each_part([&](const autodiff::flat::Function& part) {
    const Values found = pull_through(call_, part, cotangents);
    for (const int i : {0, 1}) accumulate(gradients[i], found[i]);
  });
  return gradients;
}

std::optional<Array> ExtremeProduct::push(const Values& tangents) const {
  ops::Value change;
  each_part([&](const autodiff::flat::Function& part) {
    accumulate(change, push_through(call_, part, {tangents[0], tangents[1]})[0]);
  });
  return data_of(change) != nullptr ? std::optional(*data_of(change)) : std::nullopt;
}

}  // namespace tercet::detail
