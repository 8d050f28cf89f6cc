#include "backend/cpu/fronts/segments.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "core/none.hpp"

namespace tercet::detail::cpu {

namespace {

// In nanoseconds. Handing out a segment takes about a twentieth of this.
constexpr double least_segment_cost = 15e3;
// The small fronts are cut into about this many segments, which keeps a few dozen threads busy.
constexpr double wanted_segments = 128;
// The threads that one large front is taken to have work for.
constexpr double threads_in_front = 64;
// About what the plan spends on a front, in nanoseconds.
constexpr double planning_cost = 20;

}  // namespace

Segments::Segments(const FrontTree& tree, FunctionRef<FrontLoad(i32)> load_of) {
  std::vector<FrontLoad> loads(tree.fronts());
  for (i32 f = 0; f < tree.fronts(); ++f) {
    poll_interrupt(planning_cost);
    loads[f] = load_of(f);
    cost += loads[f].cost;
  }
  cut(tree, loads);
  link(tree, loads);
  std::vector<double> ends(list.size());
  for (std::size_t s = 0; s < list.size(); ++s) {
    const double own = list[s].cost;
    for (const i32 before : list[s].below) ends[s] = larger(ends[s], ends[before]);
    ends[s] += list[s].large ? lesser(own, least_segment_cost + own / threads_in_front) : own;
    critical_path = larger(critical_path, ends[s]);
  }
}

int Segments::workers(int threads, double scale) const {
  // With exactly as many threads as the average parallelism, half of their time may be idle.
  const double useful =
      lesser(2 * cost / critical_path - 1, scale * cost / (2 * least_segment_cost));
  return static_cast<int>(std::clamp<double>(std::round(useful), 1, threads));
}

// A subtree is light if it is cheap and has no large front. It is never cut, and it waits for
// nothing. The fronts above the light subtrees join a segment only where that delays little.
void Segments::cut(const FrontTree& tree, std::span<const FrontLoad> loads) {
  const double grain = larger(least_segment_cost, cost / wanted_segments);
  std::vector<double> subtrees(tree.fronts());
  for (i32 f = 0; f < tree.fronts(); ++f) {
    subtrees[f] += loads[f].large ? 2 * grain : loads[f].cost;
    if (tree.parents[f] != none) subtrees[tree.parents[f]] += subtrees[f];
  }
  bool all_light = true;  // of the last segment
  for (i32 f = 0; f < tree.fronts(); ++f) {
    const i32 parent = tree.parents[f];
    const bool light = subtrees[f] <= grain;
    if (light && parent != none && subtrees[parent] <= grain) continue;
    const double added = light ? subtrees[f] : loads[f].cost;
    const auto joins = [&](const Segment& last) {
      if (last.large || loads[f].large) return false;
      if (!light) {
        const std::span<const i32> children = tree.children_of(f);
        return !children.empty() && (children[0] >= last.begin || last.cost < least_segment_cost);
      }
      if (last.cost + added > grain) return false;
      return all_light || (added < least_segment_cost && tree.parents[last.end - 1] == parent);
    };
    if (list.empty() || !joins(list.back())) {
      const i32 begin = list.empty() ? 0 : list.back().end;
      list.push_back({begin, begin, loads[f].large, 0, 0});
      all_light = true;
    }
    list.back().end = f + 1;
    list.back().cost += added;
    all_light = all_light && light;
  }
}

// There are two stacks, for the even and the odd levels of the tree. A front thus writes to one
// while its children lie on the other, and nothing has to be moved down afterwards.
void Segments::link(const FrontTree& tree, std::span<const FrontLoad> loads) {
  std::vector<u8> odd(tree.fronts());
  for (i32 f = tree.fronts() - 1; f >= 0; --f) {
    if (tree.parents[f] != none) odd[f] = 1 - odd[tree.parents[f]];
  }
  slots.resize(tree.fronts());
  i64 tops[2] = {};
  i64 peaks[2] = {};
  for (i32 s = 0; s < std::ssize(list); ++s) {
    Segment& segment = list[s];
    for (i32 f = segment.begin; f < segment.end; ++f) {
      for (const i32 child : tree.children_of(f)) {
        const i32 home = slots[child].segment;
        if (home == none) {
          tops[odd[child]] -= loads[child].size;
        } else if (list[home].above.empty() || list[home].above.back() != s) {
          list[home].above.push_back(s);
          segment.below.push_back(home);
        }
      }
      if (segment.large || tree.parents[f] >= segment.end) {
        slots[f] = {segment.exported, s};
        segment.exported += loads[f].size;
        continue;
      }
      slots[f] = {tops[odd[f]], none};
      peaks[odd[f]] = larger(peaks[odd[f]], tops[odd[f]] + loads[f].size);
      if (tree.parents[f] != none) tops[odd[f]] += loads[f].size;
    }
  }
  for (i32 f = 0; f < tree.fronts(); ++f) {
    if (slots[f].segment == none && odd[f] != 0) slots[f].offset += peaks[0];
  }
  stack_size = peaks[0] + peaks[1];
}

}  // namespace tercet::detail::cpu
