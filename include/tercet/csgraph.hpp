#pragma once

// Graph algorithms, under SciPy's names.
//
// A graph is a square sparse matrix of any format. Each stored entry (i, j), a stored zero too, is
// an edge from i to j, and its value is the edge's weight. Without `directed`, an edge can be
// followed both ways. Results are on the graph's device, and nodes are int32, so a graph has fewer
// than 2³¹ nodes and edges. Every call but `laplacian` of a dense matrix waits.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "tercet/error.hpp"
#include "tercet/sparse.hpp"

namespace tercet::sparse::csgraph {

/// Stands for a predecessor or a source where a node has none.
inline constexpr std::int32_t no_node = -9999;

/// A cycle's weights sum to less than zero, so paths through it have no least length.
class TERCET_API NegativeCycleError : public LinAlgError {
 public:
  explicit NegativeCycleError(const std::string& message) : LinAlgError(message, 0, 1) {}
};

struct LaplacianOptions {
  /// Divides each row and column by the root of its node's degree. Integers then give float64.
  bool normed = false;
  /// A degree is the sum of a node's row, instead of its column.
  bool use_out_degree = false;
  /// Adds the adjoint to the graph first.
  bool symmetrized = false;
};

/// A graph's Laplacian, sparse or dense.
template <class Matrix>
struct Laplacian {
  /// The degrees on the diagonal, less the weights.
  Matrix matrix;
  /// The degrees. With `normed`, their roots, and 1 for an isolated node.
  Array diagonal;
};

/// The degrees on the diagonal, less the weights, in COO. Self-loops are left out, and bools and
/// unsigned integers give int64.
TERCET_API Laplacian<SparseMatrix> laplacian(const SparseMatrix& graph,
                                             const LaplacianOptions& options = {});
TERCET_API Laplacian<Array> laplacian(const Array& graph, const LaplacianOptions& options = {});

/// Two nodes are joined strongly if each can reach the other along the edges' directions.
enum class Connection : std::uint8_t { weak, strong };

struct ComponentOptions {
  /// If false, each edge can be followed both ways.
  bool directed = true;
  /// What joins two nodes of a directed graph.
  Connection connection = Connection::weak;
};

/// The connected components of a graph.
struct Components {
  /// How many there are.
  std::int64_t count = 0;
  /// Each node's component. They are numbered by their least nodes, except that the CPU numbers
  /// strong ones as SciPy does, so that no edge leads to a higher number.
  Array labels;
};

/// Splits the nodes into sets within which all are connected.
TERCET_API Components connected_components(const SparseMatrix& graph,
                                           const ComponentOptions& options = {});

/// What a search from one node finds.
struct Traversal {
  /// The nodes that can be reached, in the order in which they are found.
  Array order;
  /// For each node of the graph, the one from which it was found.
  Array predecessors;
};

/// A node's edges are taken by their columns, and without `directed` those that lead to it follow.
/// The order is the same on every device. Throws IndexError unless `start` is a node.
TERCET_API Traversal breadth_first_order(const SparseMatrix& graph, std::int64_t start,
                                         bool directed = true);

struct PathOptions {
  /// If false, each edge can be followed both ways.
  bool directed = true;
  /// The nodes to start from, as integers of any shape; negative ones count from the end. All of
  /// them by default.
  std::optional<Array> indices{};
  /// Also gives `Paths::predecessors`, from which the paths can be traced.
  bool return_predecessors = false;
  /// Gives every edge the weight 1.
  bool unweighted = false;
};

/// The shortest paths from some nodes to all others.
struct Paths {
  /// [the shape of `indices`..., nodes], and infinite where there is no path. It is float64, or
  /// float32 on a device without that.
  Array distances;
  /// The node before each on its path. Among paths of one length, devices may choose differently.
  std::optional<Array> predecessors{};
  /// With `min_only` and `return_predecessors`: the start that is nearest to each node.
  std::optional<Array> sources{};
  /// Whether a weight is negative, which takes a slower method than Dijkstra's.
  bool negative_weights = false;
};

struct DijkstraOptions {
  /// A node that is further away counts as out of reach. Not negative.
  double limit = std::numeric_limits<double>::infinity();
  /// Gives one distance for each node: that from the nearest of `indices`.
  bool min_only = false;
};

/// Shortest paths. Negative weights are taken as by `PathMethod::bellman_ford`.
TERCET_API Paths dijkstra(const SparseMatrix& graph, const PathOptions& options = {},
                          const DijkstraOptions& method = {});

/// All methods find the same distances, by Dijkstra's search where no weight is negative. They
/// differ in which negative cycles throw NegativeCycleError.
enum class PathMethod : std::uint8_t {
  /// `floyd_warshall` without `indices` on a graph with a quarter of all edges, else `johnson`.
  auto_,
  /// Any but a self-loop. It takes no `indices`.
  floyd_warshall,
  /// Those that can be reached from `indices`.
  dijkstra,
  bellman_ford,
  /// Any.
  johnson,
};

/// The shortest paths from `options.indices`. Throws NegativeCycleError as `method` says.
TERCET_API Paths shortest_path(const SparseMatrix& graph, const PathOptions& options = {},
                               PathMethod method = PathMethod::auto_);

// The last three run on the CPU, as the option `fallback` allows.

/// The entries that join each component at the least total weight, in CSR and in the dtype of
/// `Paths::distances`. Directions do not matter, and of equal edges the first by rows is taken. As
/// in SciPy, an edge of weight zero is used but not stored.
TERCET_API SparseMatrix minimum_spanning_tree(const SparseMatrix& graph);

/// Whether a matching is given as row indices or as column indices.
enum class PermType : std::uint8_t { row, column };

/// As many entries as possible of a matrix of any shape, no two in one row or column. With `row`
/// it gives the row of each column, with `column` the column of each row, and -1 for none.
TERCET_API Array maximum_bipartite_matching(const SparseMatrix& graph,
                                            PermType perm_type = PermType::row);

/// The size of that matching: the highest rank that any values in the pattern can give.
TERCET_API std::int64_t structural_rank(const SparseMatrix& graph);

}  // namespace tercet::sparse::csgraph
