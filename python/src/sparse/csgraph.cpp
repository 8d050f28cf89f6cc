// The compiled half of `tercet.sparse.csgraph`, whose Python half takes dense graphs and chooses
// among the results as SciPy does.

#include "tercet/csgraph.hpp"

#include "modules.hpp"
#include "sparse/shared.hpp"

namespace tercet::python {

using namespace sparse::csgraph;

template <>
inline const Words<Connection> words<Connection> = {{"weak", Connection::weak},
                                                    {"strong", Connection::strong}};
template <>
inline const Words<PathMethod> words<PathMethod> = {{"auto", PathMethod::auto_},
                                                    {"FW", PathMethod::floyd_warshall},
                                                    {"D", PathMethod::dijkstra},
                                                    {"BF", PathMethod::bellman_ford},
                                                    {"J", PathMethod::johnson}};
template <>
inline const Words<PermType> words<PermType> = {{"row", PermType::row},
                                                {"column", PermType::column}};

/// A matrix of which only the pattern counts. As in SciPy, a dense one is a TypeError.
struct StoredPattern : SparseMatrix {};

template <>
struct Caster<StoredPattern> : Caster<SparseOnly> {
  static StoredPattern from_python(const Argument& given) {
    if (!is_sparse(given.object)) throw BadType("graph must be a sparse matrix");
    return {convert<SparseMatrix>(given)};
  }
};

namespace {

using Graph = const SparseMatrix&;
using Indices = const std::optional<Dense>&;

template <class Matrix>
std::tuple<Matrix, Array> call_laplacian(const Matrix& graph, bool normed, bool use_out_degree,
                                         bool symmetrized) {
  const Laplacian<Matrix> found = laplacian(graph, {normed, use_out_degree, symmetrized});
  return {found.matrix, found.diagonal};
}

/// The arrays that the search gives, and whether a weight is negative.
Object<"tuple[list[tercet.Array], bool]"> to_paths(const auto& search) {
  try {
    const Paths found = without_gil(search);
    std::vector<Array> arrays{found.distances};
    for (const auto& more : {found.predecessors, found.sources}) {
      if (more) arrays.push_back(*more);
    }
    return nb::object(nb::make_tuple(to_python(arrays), found.negative_weights));
  } catch (const NegativeCycleError& error) {
    PyErr_SetString(from_python("tercet.sparse.csgraph", "NegativeCycleError").ptr(), error.what());
    throw nb::python_error();
  }
}

}  // namespace

void bind_csgraph(nb::handle m) {
  def(m, "_is_sparse(graph)", is_sparse, "");
  const std::string laplacian_arguments = "(graph, normed, use_out_degree, symmetrized)";
  def(m, "_sparse_laplacian" + laplacian_arguments, call_laplacian<SparseMatrix>, "");
  def(m, "_dense_laplacian" + laplacian_arguments, call_laplacian<Array>, "");
  def(
      m, "_connected_components(graph, directed, connection)",
      [](Graph graph, bool directed, Connection connection) {
        const Components found = connected_components(graph, {directed, connection});
        return std::tuple(found.count, found.labels);
      },
      "");
  def(
      m, "_breadth_first_order(graph, i_start, directed)",
      [](Graph graph, std::int64_t start, bool directed) {
        const Traversal found = breadth_first_order(graph, start, directed);
        return std::tuple(found.order, found.predecessors);
      },
      "");
  const std::string paths = "(graph, directed, indices, return_predecessors, unweighted, ";
  def(
      m, "_dijkstra" + paths + "limit, min_only)",
      [](Graph graph, bool directed, Indices indices, bool predecessors, bool unweighted,
         double limit, bool min_only) {
        return to_paths([&] {
          return dijkstra(graph, {directed, indices, predecessors, unweighted}, {limit, min_only});
        });
      },
      "");
  def(
      m, "_shortest_path" + paths + "method)",
      [](Graph graph, bool directed, Indices indices, bool predecessors, bool unweighted,
         PathMethod method) {
        return to_paths([&] {
          return shortest_path(graph, {directed, indices, predecessors, unweighted}, method);
        });
      },
      "");
  def(m, "_minimum_spanning_tree(graph)", minimum_spanning_tree, "");
  def(
      m, "maximum_bipartite_matching(graph, perm_type='row')",
      [](const StoredPattern& graph, PermType type) {
        return maximum_bipartite_matching(graph, type);
      },
      R"(As many stored entries as possible, no two in one row or column.

With "row" it gives the row of each column, with "column" the column of each row, and -1 for none.
It runs on the CPU, as the option `fallback` allows.)");
  def(
      m, "structural_rank(graph)",
      [](const StoredPattern& graph) { return structural_rank(graph); },
      "The size of a maximum matching: the highest rank that any values in the pattern can give.");
}

}  // namespace tercet::python
