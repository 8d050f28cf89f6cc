#pragma once

// Walks over graphs. Nodes and offsets are int32, and a graph has a node, though perhaps no edge.
//
// The CPU runs each algorithm whole, in its sequential form. A GPU has kernels for the rounds of
// parallel ones, which src/graph drives.

#include "backend/interface/views.hpp"

namespace tercet::detail {

/// Each node's edges: those of `out`, and then those of `back` if it has any.
struct Adjacency {
  SparseRows out{};
  SparseRows back{};
};

/// Whether each edge has an opposite, and that has the same weight if there are float64 values.
struct IsSymmetric {
  SparseRows edges{};

  bool on_cpu() const;
};

// A Laplacian in two passes, for values of a dtype in which products are summed.

/// Adds each weight off the diagonal to the `degrees` of its row or its column, and writes the
/// int64 length that each row has with its diagonal entry.
struct SumDegrees {
  SparseRows edges{};
  bool by_rows = false;
  Span degrees{};
  Span counts{};

  void on_cpu() const;
};

/// Writes the indices and values of `c`, which has those offsets: `diagonal`, and elsewhere the
/// negated weights, times the optional `scale` of their rows and their columns.
struct FillLaplacian {
  SparseRows edges{};
  Span diagonal{};
  Span scale{};
  SparseRows c{};

  void on_cpu() const;
};

/// Writes the number of each node's component, and gives their count.
struct LabelComponents {
  SparseRows edges{};
  bool strong = false;
  Span labels{};

  i64 on_cpu() const;
};

/// Lists the nodes that can be reached, and gives their count. `order` has a spare element at its
/// end, and `predecessors` keeps its values for the others and for `start`.
struct SearchBreadthFirst {
  Adjacency graph{};
  i64 start = 0;
  Span order{};
  Span predecessors{};

  i64 on_cpu() const;
};

/// Lowers the float64 `distances` [searches, nodes], which are infinite, and writes the optional
/// `predecessors` of the nodes that it reaches. Each search starts at an equal share of `starts`.
/// Edges without values have the weight 1. Gives false if it meets a negative cycle.
struct SearchShortest {
  Adjacency graph{};
  Span starts{};
  /// Whether a weight may be negative. Then `predecessors` is needed, and holds negative values.
  bool negative = false;
  /// Only without `negative`.
  double limit = 0;
  Span distances{};
  Span predecessors{};

  bool on_cpu() const;
};

/// Sets the bool `chosen` of each entry in the minimum spanning forest, by its float64 value and
/// then its position.
struct ChooseForest {
  SparseRows edges{};
  Span chosen{};

  void on_cpu() const;
};

/// Writes a maximum matching to the two vectors, which hold -1, and gives its size.
struct MatchRows {
  SparseRows edges{};
  Span column_of_row{};
  Span row_of_column{};

  i64 on_cpu() const;
};

/// One round of joining trees, in which each node's parent is stored negated. Where an edge's ends
/// have different parents, the higher of those is hung under the lower, and `changed` becomes
/// `round`. Then each node moves up towards its root.
struct HookTrees {
  Span entry_rows{};
  Span indices{};
  Span parents{};
  Span changed{};
  i64 round = 0;

  void on_gpu(Gpu& on) const;
};

// A breadth-first search numbers the edges -1, -2, ... in the order in which a sequential one
// follows them. That number is an edge's ticket, and a node is found by the edge with the highest.

/// Raises the claim of `targets[i]` to `ticket - i`.
struct ClaimNodes {
  Span targets{};
  i64 ticket = 0;
  Span claims{};

  void on_gpu(Gpu& on) const;
};

struct QueueState {
  /// The nodes of the order from `head` to before `tail` have edges yet to be followed.
  i64 head = 0;
  i64 tail = 1;
  /// That of the next edge.
  i64 ticket = -1;
};

/// One group of threads goes on with the search for a bounded time, while the queue is short. It
/// writes the three numbers of the new state to `progress`.
struct FollowQueue {
  SparseRows edges{};
  QueueState state{};
  Span order{};
  Span claims{};
  Span predecessors{};
  Span progress{};

  void on_gpu(Gpu& on) const;
};

/// One round of Bellman and Ford's method, on the nodes that the last one marked. Each takes the
/// least of its neighbours' values plus the weights of `incoming`; int32 values take no weights.
struct SpreadLeast {
  SparseRows incoming{};
  SparseRows outgoing{};
  /// [2, searches, nodes]. A round reads the half of its own parity, and writes the other.
  Span values{};
  /// int32 [searches, nodes] twice: the last round for which each node is marked, and the neighbour
  /// that gave its value. Then the last round that is marked for any.
  Span state{};
  i64 round = 0;
  /// No sum above this is taken.
  double limit = 0;

  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
