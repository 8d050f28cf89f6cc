// Groups the columns of a factor into fronts, and finds the rows of each. A *group* here is a
// single pivot or a pair, which the elimination tree treats as one node.

#include <algorithm>
#include <numeric>

#include "core/interrupt.hpp"
#include "core/none.hpp"
#include "solvers/direct/analysis/analyse.hpp"
#include "solvers/direct/analysis/elimination_tree.hpp"

namespace tercet::detail::direct {

namespace {

// About what a pass spends on a group, in nanoseconds.
constexpr double group_cost = 60;

/// A front may have `zeros` explicit zeros, and `share` of its entries more. A zero costs memory
/// and arithmetic, and a front costs a fixed time and the addition of its update.
struct Padding {
  double zeros;
  double share;
};

constexpr Padding padding_for(Relaxation relaxation) {
  switch (relaxation) {
    case Relaxation::for_cpu: return {12, 0.05};
    case Relaxation::for_gpu: return {16, 0.06};
    case Relaxation::for_qr: return {100, 0.1};
    default: return {0, 0};
  }
}

/// Lists the items from 0 by their keys, in ascending order within each. A key of `none` is left
/// out.
struct Buckets {
  Buckets(const Nodes& keys, i32 count) : starts(count + 2) {
    for (const i32 key : keys) {
      if (key != none) ++starts[key + 2];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    items.resize(starts.back());
    for (i32 item = 0; item < std::ssize(keys); ++item) {
      if (keys[item] != none) items[starts[keys[item] + 1]++] = item;
    }
    starts.pop_back();
  }

  std::span<i32> operator[](i32 key) {
    return std::span(items).subspan(starts[key], starts[key + 1] - starts[key]);
  }

  Nodes starts;
  Nodes items;
};

class FrontFinder {
 public:
  FrontFinder(std::span<const EdgeLists> edges, const Nodes& order,
              const std::vector<Pivot>& pivots, i32 kept)
      : order_(order), pivots_(pivots), kept_(kept) {
    for (i32 k = 0; k < std::ssize(pivots); ++k) {
      if (pivots[k] == Pivot::pair_second) continue;
      group_starts_.push_back(k);
      sizes_.push_back(pivots[k] == Pivot::pair_first ? 2 : 1);
    }
    if (!pivots.empty()) group_starts_.push_back(static_cast<i32>(pivots.size()));
    graph_ = NumberedGraph(edges, order, group_starts_, kept);
    columns_ = tree_of_numbered(graph_, sizes_);
    tree_.order = static_cast<i32>(order.size());
    tree_.keeps_root = kept > 0;
  }

  FrontTree find(Relaxation relaxation) && {
    number_fronts(join_fronts(padding_for(relaxation)));
    assign_places();
    find_borders();
    return std::move(tree_);
  }

 private:
  // These take a position in the postorder of the groups.
  i32 size(i32 at) const { return sizes_.empty() ? 1 : sizes_[columns_.order[at]]; }
  i32 border_size(i32 at) const { return columns_.counts[at] - size(at); }
  bool is_kept(i32 at) const { return columns_.order[at] >= graph_.size() - kept_; }

  /// For each group, whether it is in its parent's front. A front takes the children with the
  /// longest borders first, as they bring the fewest zeros.
  std::vector<u8> join_fronts(Padding allowed) {
    const i32 groups = graph_.size();
    Buckets children(columns_.parents, groups);
    std::vector<u8> joined(groups);
    Nodes widths(groups);
    std::vector<double> zeros(groups);
    for (i32 at = 0; at < groups; ++at) {
      poll_interrupt(group_cost);
      widths[at] = size(at);
      tree_.exact_entries += i64{size(at)} * (border_size(at) + 1);
      std::ranges::sort(children[at], {}, [&](i32 c) { return std::pair(-border_size(c), -c); });
      for (const i32 child : children[at]) {
        const double width = widths[at] + widths[child];
        const double entries = width * ((width + 1) / 2 + border_size(at));
        const double added = widths[at] + border_size(at) - border_size(child);
        const double padding = zeros[at] + zeros[child] + added * widths[child];
        const bool worthwhile = added == 0 || padding <= allowed.zeros + allowed.share * entries;
        if (!(is_kept(at) ? is_kept(child) : worthwhile)) continue;
        joined[child] = 1;
        widths[at] += widths[child];
        zeros[at] = padding;
      }
    }
    return joined;
  }

  /// Fronts are in the order of their last groups, which is a postorder of their own tree.
  void number_fronts(const std::vector<u8>& joined) {
    auto front = static_cast<i32>(std::ranges::count(joined, 0));
    tree_.parents.resize(front);
    tree_.border_starts.resize(front + 1);
    fronts_.resize(joined.size());
    for (i32 at = graph_.size() - 1; at >= 0; --at) {
      const i32 above = columns_.parents[at] == none ? none : fronts_[columns_.parents[at]];
      fronts_[at] = joined[at] != 0 ? above : --front;
      if (joined[at] != 0) continue;
      tree_.parents[front] = above;
      tree_.border_starts[front + 1] = border_size(at);
    }
    std::partial_sum(tree_.border_starts.begin(), tree_.border_starts.end(),
                     tree_.border_starts.begin());
    Buckets children(tree_.parents, tree_.fronts());
    tree_.child_starts = std::move(children.starts);
    tree_.children = std::move(children.items);
  }

  void add_place(i32 node, Pivot pivot, i32 group) {
    tree_.rows.push_back(node);
    if (!pivots_.empty()) tree_.pivots.push_back(pivot);
    place_groups_.push_back(group);
  }

  void assign_places() {
    Buckets members(fronts_, tree_.fronts());
    tree_.first = {0};
    tree_.panel_starts = {0};
    for (i32 f = 0; f < tree_.fronts(); ++f) {
      for (const i32 at : members[f]) {
        const i32 group = columns_.order[at];
        const i32 k = sizes_.empty() ? group : group_starts_[group];
        const i64 offset = std::ssize(tree_.rows) - tree_.first[f];
        if (size(at) == 2 && (offset + 1) % pair_alignment == 0)
          add_place(none, Pivot::single, none);
        for (i32 j = k; j < k + size(at); ++j) {
          add_place(order_[j], pivots_.empty() ? Pivot::single : pivots_[j], group);
        }
      }
      tree_.first.push_back(static_cast<i32>(tree_.rows.size()));
      tree_.panel_starts.push_back(tree_.panel_starts[f] +
                                   panel_size(tree_.height(f), tree_.width(f)));
    }
    tree_.cols = tree_.rows;
  }

  // A row is in the border of each front between one of its entries and its own front. Taking the
  // rows in order and climbing from their entries therefore lists each border in order.
  void find_borders() {
    Nodes group_fronts(graph_.size());
    for (i32 at = 0; at < graph_.size(); ++at) group_fronts[columns_.order[at]] = fronts_[at];
    struct Climb {
      i64 end;
      i32 last_place;
      /// The row of that place in the front.
      i32 last_row;
      i32 parent;
    };
    std::vector<Climb> climbs(tree_.fronts());
    for (i32 f = 0; f < tree_.fronts(); ++f) {
      climbs[f] = {tree_.border_starts[f], none, tree_.width(f) - 1, tree_.parents[f]};
    }
    tree_.borders.resize(tree_.border_starts.back());
    tree_.in_parent.resize(tree_.borders.size());
    for (i32 place = 0; place < tree_.places(); ++place) {
      const i32 group = place_groups_[place];
      if (group == none) continue;
      poll_interrupt(group_cost);
      const i32 home = group_fronts[group];
      climbs[home].last_place = place;
      climbs[home].last_row = place - tree_.first[home];
      for (const i32 other : graph_.earlier(group)) {
        for (Climb* at = &climbs[group_fronts[other]]; at->last_place != place;) {
          Climb* const above = &climbs[at->parent];
          at->last_place = place;
          ++at->last_row;
          tree_.borders[at->end] = place;
          tree_.in_parent[at->end++] = above->last_row + (above->last_place == place ? 0 : 1);
          at = above;
        }
      }
    }
  }

  const Nodes& order_;
  const std::vector<Pivot>& pivots_;
  i32 kept_;
  /// Where each group starts in `order_`, and its size. Both are empty if there is no list of
  /// pivots.
  Nodes group_starts_;
  Nodes sizes_;
  NumberedGraph graph_;
  EliminationTree columns_;
  /// The front at each position of the postorder, and the group at each place.
  Nodes fronts_;
  Nodes place_groups_;
  FrontTree tree_;
};

}  // namespace

FrontTree find_fronts(std::span<const EdgeLists> edges, const Nodes& order, Relaxation relaxation,
                      const std::vector<Pivot>& pivots, i32 kept) {
  return FrontFinder(edges, order, pivots, kept).find(relaxation);
}

FrontTree find_fronts(const Graph& graph, const Nodes& order, Relaxation relaxation) {
  const auto around = [&](i32 node) { return graph.around(node); };
  return find_fronts({{EdgeLists{around}}}, order, relaxation, {}, 0);
}

}  // namespace tercet::detail::direct
