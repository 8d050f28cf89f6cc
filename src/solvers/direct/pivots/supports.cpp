#include "solvers/direct/pivots/supports.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/interrupt.hpp"
#include "core/none.hpp"

namespace tercet::detail::direct {

namespace {

// About what a pass spends on a row, in nanoseconds.
constexpr double support_cost = 50;
// How far below 1 the product of two mirrored entries may be. The pivot that they make is no
// smaller.
constexpr i64 support_slack = 6 * log_two;

// A support of exactly two rows is most often an edge of a network or a face between two cells. The
// rows that such supports connect then sum to zero, however many supports they have (de Niet and
// Wubs). So all but one row of such a cluster are good pivots, and the last needs another support.
class Waiting {
 public:
  explicit Waiting(const Supports& supports)
      : graph_(supports.graph), clusters_(graph_.size()), spare_(graph_.size()) {
    for (i32 i = 0; i < graph_.size(); ++i) {
      clusters_[i] = {.leader = i, .supports_to_come = std::ssize(graph_.around(i))};
    }
    order_.reserve(graph_.size());
  }

  void reach_weak(i32 i) {
    Cluster& cluster = cluster_of(i);
    if (--cluster.rows_to_come == 0 && !cluster.supported) {
      const auto around = graph_.around(i);
      const auto spare = std::ranges::find_if(around, [&](i32 j) { return spare_[j]; });
      if (spare != around.end()) {
        spare_[*spare] = false;
        cluster.supported = true;
      } else if (cluster.supports_to_come > 0) {
        cluster.waiting = i;
        return;
      }
    }
    order_.push_back(i);
  }

  void reach_other(i32 j) {
    order_.push_back(j);
    const auto rows = graph_.around(j);
    for (const i32 i : rows) --cluster_of(i).supports_to_come;
    if (rows.size() == 1) {
      cluster_of(rows[0]).supported = true;
    } else if (rows.size() == 2) {
      join(cluster_of(rows[0]), cluster_of(rows[1]));
    } else if (Cluster* const needy = neediest(rows)) {
      needy->supported = true;
    } else {
      spare_[j] = true;
    }
    for (const i32 i : rows) {
      Cluster& cluster = cluster_of(i);
      if (cluster.supported || cluster.rows_to_come > 0 || cluster.supports_to_come == 0) {
        release(cluster);
      }
    }
  }

  Nodes order() && { return std::move(order_); }

 private:
  struct Cluster {
    i32 leader = none;
    i32 rows_to_come = 1;
    i64 supports_to_come = 0;
    /// Its last row, if that has been reached and held back.
    i32 waiting = none;
    bool supported = false;
  };

  Cluster& cluster_of(i32 i) {
    while (clusters_[i].leader != i) {
      clusters_[i].leader = clusters_[clusters_[i].leader].leader;
      i = clusters_[i].leader;
    }
    return clusters_[i];
  }

  /// Of the clusters that hold back a row, the one with the fewest other chances.
  Cluster* neediest(std::span<const i32> rows) {
    Cluster* found = nullptr;
    for (const i32 i : rows) {
      Cluster& cluster = cluster_of(i);
      if (cluster.waiting == none) continue;
      if (found == nullptr || cluster.supports_to_come < found->supports_to_come) found = &cluster;
    }
    return found;
  }

  void join(Cluster& kept, Cluster& other) {
    if (&kept == &other) return;
    if (other.waiting != none) {
      release(kept);
      kept.waiting = other.waiting;
    }
    other.leader = kept.leader;
    kept.rows_to_come += other.rows_to_come;
    kept.supports_to_come += other.supports_to_come;
    kept.supported = kept.supported || other.supported;
  }

  void release(Cluster& cluster) {
    if (cluster.waiting != none) order_.push_back(std::exchange(cluster.waiting, none));
  }

  const Graph& graph_;
  std::vector<Cluster> clusters_;
  /// The supports that have been reached, and that no row has used.
  std::vector<bool> spare_;
  Nodes order_;
};

}  // namespace

void list_supports(const LogSizes& a, const LogScales& rows, const LogScales& cols,
                   const std::vector<Diagonal>& diagonals, i32 i, Nodes& found) {
  poll_interrupt(support_cost);
  a.for_row(i, [&](i32 j, i64 size) {
    if (diagonals[j] != Diagonal::strong) return;
    const i64 scaled = size + rows[i] + cols[j];
    if (scaled >= -support_slack && scaled + a.at(j, i) + rows[j] + cols[i] >= -support_slack) {
      found.push_back(j);
    }
  });
}

Supports find_supports(const LogSizes& a, const LogScales& rows, const LogScales& cols,
                       std::vector<Diagonal> diagonals) {
  if (std::ranges::count(diagonals, Diagonal::weak) == 0) return {std::move(diagonals)};
  Nodes starts{0};
  Nodes found;
  for (i32 i = 0; i < a.order(); ++i) {
    if (diagonals[i] == Diagonal::weak) list_supports(a, rows, cols, diagonals, i, found);
    starts.push_back(static_cast<i32>(found.size()));
  }
  return {std::move(diagonals), graph_of({a.order(), a.order(), starts, found})};
}

Nodes wait_for_supports(Nodes order, const Supports& supports) {
  if (supports.graph.size() == 0) return order;
  Waiting waiting(supports);
  for (const i32 i : order) {
    poll_interrupt(support_cost);
    if (supports.diagonals[i] == Diagonal::weak) {
      waiting.reach_weak(i);
    } else {
      waiting.reach_other(i);
    }
  }
  return std::move(waiting).order();
}

}  // namespace tercet::detail::direct
