// The Laplacian of a sparse or a dense graph.

#include <limits>

#include "core/fail.hpp"
#include "graph/edges.hpp"
#include "tercet/creation.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

template <class Matrix>
void list_arrays(Operands& list, const sparse::csgraph::Laplacian<Matrix>& x) {
  list.add(x.matrix, x.diagonal);
}

}  // namespace tercet::detail

namespace tercet::sparse::csgraph {

using namespace detail;

namespace {

const Composite laplacian_op("sparse.csgraph.laplacian", {.waits = true}, [](Samples& s) {
  laplacian(s.sparse());
  laplacian(s.matrix(3, 3), {.symmetrized = true});
});

DType laplacian_dtype(DType given, bool normed) {
  if (is_floating(given)) return given;
  if (normed) return DType::float64;
  return is_signed_integer(given) ? given : DType::int64;
}

ReduceOptions degree_axis(const LaplacianOptions& options) {
  return {.axis = Axes{options.use_out_degree ? 1 : 0}};
}

struct Degrees {
  /// What goes on the diagonal.
  Array own;
  /// What the caller gets.
  Array shown;

  Degrees(const Array& sums, DType dtype, bool normed) : own(sums.astype(dtype)), shown(own) {
    if (!normed) return;
    const Array joined = not_equal(own, 0);
    shown = sqrt(where(joined, own, 1));
    own = joined.astype(dtype);
  }
};

bool suits_two_passes(const SparseMatrix& edges) {
  const DType dtype = edges.dtype();
  return !observed() && !graph::works_in_rounds(backend_of(edges.data())) && edges.nnz() > 0 &&
         (dtype == DType::int64 || (is_floating(dtype) && itemsize(dtype) >= 4)) &&
         edges.index_dtype() == DType::int32 &&
         edges.nnz() + edges.rows() < std::numeric_limits<i32>::max();
}

Laplacian<SparseMatrix> in_two_passes(const SparseMatrix& edges, const LaplacianOptions& options) {
  Backend& on = backend_of(edges.data());
  const i64 n = edges.rows();
  const Array sums = allocate_filled(on, edges.dtype(), {n}, 0);
  const Array counts = allocate(on, DType::int64, {n + 1});
  on.run(SumDegrees{rows_of(edges), options.use_out_degree, span_of(sums), span_of(counts)});
  const i64 nnz = scan_to_total(counts);
  const Degrees degrees(sums, edges.dtype(), options.normed);
  const Array scale = options.normed ? 1 / degrees.shown : Array();
  const auto pattern = std::make_shared<Pattern>(n, n, allocate(on, DType::int32, {nnz}),
                                                 counts.astype(DType::int32));
  const Array values = allocate(on, edges.dtype(), {nnz});
  on.run(FillLaplacian{rows_of(edges), span_of(degrees.own),
                       options.normed ? span_of(scale) : Span{},
                       rows_of(*pattern, span_of(values))});
  return {Internals::sparse(Format::coo, pattern, values), degrees.shown};
}

}  // namespace

Laplacian<SparseMatrix> laplacian(const SparseMatrix& graph, const LaplacianOptions& options) {
  return apply(laplacian_op, {graph}, [&] {
    require_square(laplacian_op.label, graph.shape());
    const DType dtype = laplacian_dtype(graph.dtype(), options.normed);
    SparseMatrix edges = graph.asformat(Format::csr).astype(dtype);
    if (options.symmetrized) edges = edges + conj(edges.T());
    if (suits_two_passes(edges)) return in_two_passes(edges, options);
    edges = edges.with_values(where(equal(edges.row(), edges.col()), 0, edges.data()));
    const Degrees degrees(sum(edges, degree_axis(options)), dtype, options.normed);
    if (options.normed) {
      const Array inverse = 1 / degrees.shown;
      edges = scale_columns(scale_rows(edges, inverse), inverse);
    }
    const SparseMatrix matrix = diags_array({degrees.own}, {0}, graph.shape()) - edges;
    return Laplacian<SparseMatrix>{matrix.asformat(Format::coo), degrees.shown};
  });
}

Laplacian<Array> laplacian(const Array& graph, const LaplacianOptions& options) {
  return apply(laplacian_op, {graph}, [&] {
    if (graph.ndim() != 2 || graph.shape()[0] != graph.shape()[1]) {
      fail("{}: needs a square matrix, not {}", laplacian_op.label, graph.shape());
    }
    const i64 n = graph.shape()[0];
    const DType dtype = laplacian_dtype(graph.dtype(), options.normed);
    const Array loops = eye(n, n, {DType::bool_, graph.device()});
    Array edges = where(loops, 0, graph.astype(dtype));
    if (options.symmetrized) edges = edges + adjoint(edges);
    const Degrees degrees(tercet::sum(edges, degree_axis(options)), dtype, options.normed);
    if (options.normed) edges = edges / degrees.shown / expand_dims(degrees.shown, 1);
    return Laplacian<Array>{where(loops, degrees.own, 0 - edges), degrees.shown};
  });
}

}  // namespace tercet::sparse::csgraph
