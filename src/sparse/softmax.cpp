// The softmax of the stored entries of each row or column.

#include "elementwise/rules.hpp"
#include "sparse/value_maps.hpp"
#include "tercet/autodiff/flat.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_attention.hpp"

namespace tercet::sparse {

using namespace detail;

namespace {

const Composite softmax_op("sparse.softmax", {.dtypes = takes::real_floats, .needs = MapOp::exp},
                           [](Samples& s) {
                             softmax(s.sparse(6, 5));
                             softmax(s.sparse(), 0);
                           });

}  // namespace

SparseMatrix softmax(const SparseMatrix& a, int axis) {
  return apply(softmax_op, {a}, [&] {
    const bool by_rows = normalize_axis("softmax", axis, 2) == 1;
    const SparseMatrix entries = entries_of(a);
    const DType dtype = promote(Promotion::to_floats, a.dtype());
    const Array scores = widened(entries.data().astype(dtype));
    const Array ones =
        allocate_filled(owner_of(scores), scores.dtype(), {by_rows ? a.cols() : a.rows()}, 1);
    // Joins the values of each line, and gives the result to each of its entries.
    const auto of_line = [&](const Array& values, Semiring semiring) {
      const SparseMatrix matrix = on_pattern(entries, values);
      const Array joined =
          matmul(by_rows ? matrix : flipped(matrix), ones, MatmulOptions{.semiring = semiring});
      return dense_at(expand_dims(joined, by_rows ? 1 : 0), entries);
    };
    const Array shift = autodiff::constant([&] { return of_line(scores, Semiring::max_times); });
    const Array terms = exp(scores - shift);
    return on_pattern(entries, (terms / of_line(terms, Semiring::plus_times)).astype(dtype));
  });
}

}  // namespace tercet::sparse
