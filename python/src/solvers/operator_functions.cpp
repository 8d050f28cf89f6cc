// Functions of an operator that need only its products.

#include "tercet/operator_functions.hpp"

#include "solvers/shared.hpp"

namespace tercet::python {

using namespace solvers;

namespace {

using MaybeTime = std::optional<double>;
using Vectors = Unconverted<"tercet.typing.ArrayLike | tercet.typing.SparseLike">;

std::variant<Array, SparseMatrix> call_expm_multiply(Operator a, Vectors b, MaybeTime start,
                                                     MaybeTime stop, MaybeCount num,
                                                     std::optional<bool> endpoint,
                                                     std::optional<Scalar> trace) {
  ExpmMultiplyOptions options;
  if (trace) options.trace = trace->value();
  if (start || stop || num || endpoint.has_value()) {
    if (!start || !stop)
      throw ArgumentError("expm_multiply: a range of times needs start and stop");
    options.times = Times{*start, *stop, num.value_or(Times().num), endpoint.value_or(true)};
  }
  if (!is_sparse(b.object)) {
    const Array x = convert<Dense>(b);
    return without_gil([&] { return expm_multiply(a, x, options); });
  }
  const SparseMatrix matrix = convert<SparseMatrix>(b);
  return without_gil([&]() -> std::variant<Array, SparseMatrix> {
    Array x = expm_multiply(a, matrix.toarray(), options);
    if (options.times) return x;
    return sparse::from_dense(x);
  });
}

std::variant<Array, TupleOf<Array>> call_onenormest(Operator a, std::int64_t t, std::int64_t itmax,
                                                    bool compute_v, bool compute_w) {
  const OnenormEstimate found = onenormest(a, {t, itmax});
  if (!compute_v && !compute_w) return found.norm;
  TupleOf<Array> results{{found.norm}};
  if (compute_v) results.items.push_back(found.v);
  if (compute_w) results.items.push_back(found.w);
  return results;
}

}  // namespace

void bind_operator_functions(nb::handle m) {
  def(m, "expm_multiply(A, B, start=None, stop=None, num=None, endpoint=None, traceA=None)",
      call_expm_multiply, R"(`expm(A) @ B`, from products with A alone.

Their count grows with the norm of A. An operator that is made of functions needs an adjoint.

Args:
    B: Of shape (n,) or (n, k). A sparse one gives a sparse result, but is worked on as dense.
    start, stop, num, endpoint: Those of `linspace`. They ask for `expm(t * A) @ B` at each of
        those times, along a new first axis.
    traceA: Only saves work. It is estimated for an operator that is made of functions.)");
  def(m, "onenormest(A, t=2, itmax=5, compute_v=False, compute_w=False)", call_onenormest,
      R"(A lower bound on the 1-norm of a square operator, which is exact for a matrix.

Args:
    t: The vectors that are tried together. More give a better estimate.
    itmax: The most rounds, each of a product with A and one with its adjoint.
    compute_v, compute_w: Also gives the unit vector v that reaches the bound, and `A @ v`.)");
}

}  // namespace tercet::python
