// A minimum cut comes from a maximum flow, in which a node lets its weight through from its
// entrance to its exit, and an edge lets any amount from an exit to an entrance. The flow is found
// by Goldberg and Tarjan's method: what waits at an exit is pushed downhill, to an entrance and on
// to the next exit, until it reaches a sink or no longer can.

#include "solvers/direct/order/dissection/flow.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/interrupt.hpp"

namespace tercet::detail::direct {

namespace {

// The heights are made exact again after this many pushes for each node. More often costs searches,
// and less often lets flow that is cut off wander.
constexpr double pushes_per_search = 0.4;
// A search reads the edges of a node this many steps early, which covers the latency of the cache.
constexpr i32 flow_lookahead = 4;
// About what a search and its pushes spend on a node, in nanoseconds.
constexpr double flow_node_cost = 40;

class Flow {
 public:
  Flow(const PlainGraph& graph, Rim sources, Rim sinks)
      : graph_(graph),
        sinks_(sinks),
        nodes_(graph.size()),
        entrance_heights_(graph.size()),
        exit_heights_(graph.size()),
        exits_(graph.size() + 1),
        entrances_(graph.size() + 1) {
    arcs_.reserve(graph.size());
    waiting_.reserve(graph.size());
    for (i32 node = 0; node < graph.size(); ++node)
      nodes_[node] = {graph.weights[node], 0, none, none};
    for (i32 node = sources.begin; node < sources.end; ++node) {
      std::swap(nodes_[node].room, nodes_[node].excess);
      if (!sinks.has(node)) waiting_.push_back(node);
    }
    while (true) {
      measure_heights();
      std::erase_if(waiting_, [&](i32 node) { return exit_heights_[node] == cut_off; });
      if (waiting_.empty()) return;
      poll_interrupt(flow_node_cost * graph.size());
      auto pushes = static_cast<i64>(1 + pushes_per_search * graph.size());
      i64 next = 0;
      while (next < std::ssize(waiting_) && pushes > 0) pushes -= discharge(waiting_[next++]);
      waiting_.erase(waiting_.begin(), waiting_.begin() + next);
    }
  }

  /// A node is in the cut if its exit leads to a sink and its entrance does not.
  Side side_of(i32 node) const {
    if (entrance_heights_[node] != cut_off) return right;
    return exit_heights_[node] != cut_off ? between : left;
  }

 private:
  static constexpr i32 none = -1;
  static constexpr i32 cut_off = std::numeric_limits<i32>::max();

  struct Node {
    i32 room;
    /// What waits at its exit.
    i32 excess;
    /// The heads of its two lists of arcs.
    i32 inflows;
    i32 outflows;
  };

  /// An edge that carries flow.
  struct Arc {
    i32 from;
    i32 to;
    i32 amount;
    i32 next_in;
    i32 next_out;
  };

  /// A way on from an entrance: through its node, or back against an arc.
  struct Way {
    i32 height = cut_off;
    i32 exit = none;
    i32 room = 0;
  };

  i32 through(i32 node) const { return graph_.weights[node] - nodes_[node].room; }

  /// From the exit of a node to the entrance of another, or back to its own.
  void add_flow(i32 from, i32 to, i32 amount) {
    if (from == to) {
      nodes_[to].room += amount;
      return;
    }
    i32* in = &nodes_[to].inflows;
    while (*in != none && arcs_[*in].from != from) in = &arcs_[*in].next_in;
    if (*in == none) {
      const i32 arc = *in = spare_arcs_ == none ? static_cast<i32>(arcs_.size()) : spare_arcs_;
      if (spare_arcs_ == none) {
        arcs_.emplace_back();
      } else {
        spare_arcs_ = arcs_[arc].next_in;
      }
      arcs_[arc] = {from, to, amount, none, std::exchange(nodes_[from].outflows, arc)};
      return;
    }
    const i32 arc = *in;
    arcs_[arc].amount += amount;
    if (arcs_[arc].amount != 0) return;
    i32* out = &nodes_[from].outflows;
    while (*out != arc) out = &arcs_[*out].next_out;
    *out = arcs_[arc].next_out;
    *in = std::exchange(arcs_[arc].next_in, std::exchange(spare_arcs_, arc));
  }

  /// An entrance is as high as its lowest way on, and an exit is one above its lowest entrance.
  void measure_heights() {
    std::ranges::fill(entrance_heights_, cut_off);
    std::ranges::fill(exit_heights_, cut_off);
    i32 exits = 0;
    for (i32 node = sinks_.begin; node < sinks_.end; ++node) {
      exits_[exits++] = node;
      exit_heights_[node] = 0;
    }
    for (i32 height = 0; exits > 0; ++height) {
      // Whether a node is new cannot be predicted, so these add it without a branch.
      i32 entrances = 0;
      const auto reach_entrance = [&](i32 node, bool open) {
        const i32 known = entrance_heights_[node];
        entrance_heights_[node] = lesser(known, open ? height : cut_off);
        entrances_[entrances] = node;
        entrances += open & (known == cut_off);
      };
      for (const i32 exit : std::span(exits_).first(exits)) {
        reach_entrance(exit, nodes_[exit].room > 0);
        for (i32 arc = nodes_[exit].outflows; arc != none; arc = arcs_[arc].next_out) {
          reach_entrance(arcs_[arc].to, true);
        }
      }
      exits = 0;
      const auto reach_exit = [&, heights = exit_heights_.data(), found = exits_.data()](i32 node) {
        const i32 known = heights[node];
        heights[node] = lesser(known, height + 1);
        found[exits] = node;
        exits += known == cut_off;
      };
      for (i32 k = 0; k < entrances; ++k) {
        __builtin_prefetch(
            graph_.around(entrances_[lesser(k + flow_lookahead, entrances - 1)]).data());
        if (through(entrances_[k]) > 0) reach_exit(entrances_[k]);
        for (const i32 other : graph_.around(entrances_[k])) reach_exit(other);
      }
    }
  }

  Way lowest_way(i32 entrance) const {
    Way way;
    if (nodes_[entrance].room > 0) way = {exit_heights_[entrance], entrance, nodes_[entrance].room};
    for (i32 k = nodes_[entrance].inflows; k != none; k = arcs_[k].next_in) {
      const Arc& arc = arcs_[k];
      if (exit_heights_[arc.from] < way.height)
        way = {exit_heights_[arc.from], arc.from, arc.amount};
    }
    return way;
  }

  /// Pushes on all that waits at the exit of `node`, and gives the count of attempts.
  i64 discharge(i32 node) {
    i64 attempts = 0;
    while (nodes_[node].excess > 0) {
      ++attempts;
      const auto rank = [&](i32 other) { return i64{entrance_heights_[other]} << 32 | other; };
      i64 lowest = through(node) > 0 ? rank(node) : i64{cut_off} << 32;
      for (const i32 other : graph_.around(node)) lowest = lesser(lowest, rank(other));
      const auto height = static_cast<i32>(lowest >> 32);
      const auto entrance = static_cast<i32>(lowest);
      exit_heights_[node] = height < graph_.size() ? height + 1 : cut_off;
      if (exit_heights_[node] == cut_off) break;

      // The entrance's height is out of date if its exits have risen.
      if (const Way way = lowest_way(entrance); way.height <= height) {
        i32 amount = lesser(nodes_[node].excess, way.room);
        if (entrance == node) amount = lesser(amount, through(node));
        add_flow(node, entrance, amount);
        add_flow(way.exit, entrance, -amount);
        nodes_[node].excess -= amount;
        if (nodes_[way.exit].excess == 0 && !sinks_.has(way.exit)) waiting_.push_back(way.exit);
        nodes_[way.exit].excess += amount;
      }
      entrance_heights_[entrance] = lowest_way(entrance).height;
    }
    return attempts;
  }

  const PlainGraph& graph_;
  Rim sinks_;
  List<Node> nodes_;
  List<Arc> arcs_;
  /// The head of the arcs that have emptied, linked by `next_in`.
  i32 spare_arcs_ = none;
  List<i32> entrance_heights_;
  List<i32> exit_heights_;
  /// The nodes whose exits have an excess, in the order in which they got it.
  List<i32> waiting_;
  /// The front of a search.
  List<i32> exits_;
  List<i32> entrances_;
};

}  // namespace

List<Side> minimum_cut(const PlainGraph& graph, Rim sources, Rim sinks) {
  const Flow flow(graph, sources, sinks);
  List<Side> sides(graph.size());
  for (i32 node = 0; node < graph.size(); ++node) sides[node] = flow.side_of(node);
  return sides;
}

}  // namespace tercet::detail::direct
