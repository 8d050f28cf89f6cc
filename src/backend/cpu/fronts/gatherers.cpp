#include "backend/cpu/fronts/gatherers.hpp"

#include <algorithm>

#include "core/interrupt.hpp"
#include "core/none.hpp"

namespace tercet::detail::cpu {

namespace {

// A gatherer takes updates of this many times the size of the whole parent, so all of them add at
// most a third to the additions. Gatherers are gathered in turn.
constexpr i64 gathered_fronts = 4;
// And at least this many entries, which stay in the second-level cache.
constexpr i64 least_gathered = i64{1} << 15;
// About what the copy spends on a row of a border, in nanoseconds.
constexpr double row_cost = 10;

/// With the padding of a typical vector.
i64 triangle_entries(i64 rows) { return rows * (rows + 15) / 2; }

i64 budget_of(const FrontTree& tree, i32 f) {
  return larger(least_gathered, gathered_fronts * triangle_entries(tree.height(f)));
}

class Gathering {
 public:
  explicit Gathering(const FrontTree& tree) : old_(tree) {
    new_.symmetry = tree.symmetry;
    new_.order = tree.order;
    new_.keeps_root = tree.keeps_root;
    new_.rows = tree.rows;
    new_.cols = tree.cols;
    new_.pivots = tree.pivots;
    new_.weights = tree.weights;
    new_.entries = tree.entries;
    // The gatherers add at most a third to the updates, and less to their rows.
    new_.borders.reserve(tree.borders.size() / 3 * 4);
    new_.in_parent.reserve(new_.borders.capacity());
    new_.first = new_.child_starts = {0};
    new_.border_starts = new_.panel_starts = new_.entry_starts = {0};
  }

  FrontTree build(const std::vector<u8>& crowded) && {
    for (i32 f = 0; f < old_.fronts(); ++f) {
      poll_interrupt(row_cost * old_.height(f));
      auto children = waiting_.end();
      while (children != waiting_.begin() && children[-1].parent == f) --children;
      add_front(f, old_.entry_starts[2 * i64{f} + 1], waiting_.end() - children, old_.border(f),
                std::span(old_.in_parent).subspan(old_.border_starts[f], old_.border_size(f)));
      const i32 parent = old_.parents[f];
      if (parent == none) continue;
      wait_for(parent, 0);
      while (crowded[parent] != 0 && f + 1 < parent &&
             waiting_.back().entries >= budget_of(old_, parent)) {
        add_gatherer(f);
      }
    }
    return std::move(new_);
  }

 private:
  /// A new front that has no parent yet.
  struct Waiting {
    i32 front;
    /// In the old tree.
    i32 parent;
    /// How many gatherers deep it is.
    i32 level;
    /// Of it and of the siblings just before it that are on its level.
    i64 count;
    i64 entries;
  };

  /// Adds a front that ends where the old front `f` does, with the last `children` that wait.
  void add_front(i32 f, i64 upper_entries, i64 children, std::span<const i32> border,
                 std::span<const i32> in_parent) {
    for (const Waiting& child : std::span(waiting_).last(children)) {
      new_.children.push_back(child.front);
      new_.parents[child.front] = new_.fronts();
    }
    waiting_.resize(waiting_.size() - children);
    new_.parents.push_back(none);
    new_.first.push_back(old_.first[f + 1]);
    new_.panel_starts.push_back(old_.panel_starts[f + 1]);
    new_.entry_starts.push_back(upper_entries);
    new_.entry_starts.push_back(old_.entry_starts[2 * i64{f} + 2]);
    new_.borders.insert(new_.borders.end(), border.begin(), border.end());
    new_.in_parent.insert(new_.in_parent.end(), in_parent.begin(), in_parent.end());
    new_.child_starts.push_back(static_cast<i32>(new_.children.size()));
    new_.border_starts.push_back(std::ssize(new_.borders));
  }

  /// Makes the newest front wait.
  void wait_for(i32 parent, i32 level) {
    const i32 front = new_.fronts() - 1;
    Waiting added{front, parent, level, 1, triangle_entries(new_.border_size(front))};
    if (!waiting_.empty() && waiting_.back().parent == parent && waiting_.back().level == level) {
      added.count += waiting_.back().count;
      added.entries += waiting_.back().entries;
    }
    waiting_.push_back(added);
  }

  /// Gathers the last level of waiting fronts, which end with the old front `f`.
  void add_gatherer(i32 f) {
    const Waiting last = waiting_.back();
    const auto each_row = [&](const auto& visit) {
      for (const Waiting& child : std::span(waiting_).last(last.count)) {
        const i64 start = new_.border_starts[child.front];
        for (i64 i = start; i < start + new_.border_size(child.front); ++i)
          visit(new_.in_parent[i]);
      }
    };
    std::vector<i32> positions(old_.height(last.parent), none);
    each_row([&](i32 row) { positions[row] = 0; });
    const i32 width = old_.width(last.parent);
    std::vector<i32> rows;
    std::vector<i32> places;
    for (i32 row = 0; row < std::ssize(positions); ++row) {
      if (positions[row] == none) continue;
      positions[row] = static_cast<i32>(rows.size());
      rows.push_back(row);
      places.push_back(row < width ? old_.first[last.parent] + row
                                   : old_.border(last.parent)[row - width]);
    }
    each_row([&](i32& row) { row = positions[row]; });
    add_front(f, new_.entry_starts.back(), last.count, places, rows);
    wait_for(last.parent, last.level + 1);
  }

  const FrontTree& old_;
  FrontTree new_;
  std::vector<Waiting> waiting_;
};

}  // namespace

std::optional<FrontTree> with_gatherers(const FrontTree& tree) {
  std::vector<u8> crowded(tree.fronts());
  for (i32 f = 0; f < tree.fronts(); ++f) {
    i64 entries = 0;
    for (const i32 child : tree.children_of(f))
      entries += triangle_entries(tree.border_size(child));
    crowded[f] = entries > 2 * budget_of(tree, f) ? 1 : 0;
  }
  if (std::ranges::count(crowded, 1) == 0) return std::nullopt;
  return Gathering(tree).build(crowded);
}

}  // namespace tercet::detail::cpu
