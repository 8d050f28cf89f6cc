#include "backend/interface/qr_tree.hpp"

#include "core/none.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace tercet::detail {

namespace {

struct Task {
  i32 stage = 0;
  double cost = 0;
};

std::vector<i32> postorder(const QrTree& tree) {
  std::vector<i32> order;
  order.reserve(tree.size());
  std::vector<i32> pending;
  for (i32 f = 0; f < tree.size(); ++f) {
    if (tree.fronts[f].parent == none) pending.push_back(f);
  }
  while (!pending.empty()) {
    order.push_back(pending.back());
    pending.pop_back();
    for (const i32 child : tree.children_of(tree.fronts[order.back()])) pending.push_back(child);
  }
  std::ranges::reverse(order);
  return order;
}

/// Lists the tasks, and gives that of each front.
std::vector<i32> form_tasks(const QrTree& tree, const std::vector<i32>& order,
                            FunctionRef<double(const QrFront&)> cost, double limit,
                            std::vector<Task>& tasks) {
  std::vector<double> own(tree.size());
  std::vector<double> below(tree.size());
  for (i32 f = 0; f < tree.size(); ++f) {
    own[f] = cost(tree.fronts[f]);
    below[f] += own[f];
    if (tree.fronts[f].parent != none) below[tree.fronts[f].parent] += below[f];
  }
  std::vector<i32> task_of(tree.size(), none);
  for (auto f = order.rbegin(); f != order.rend(); ++f) {
    if (below[*f] > limit) continue;
    const i32 parent = tree.fronts[*f].parent;
    if (parent != none && below[parent] <= limit) {
      task_of[*f] = task_of[parent];
      continue;
    }
    if (tasks.empty() || tasks.back().cost + below[*f] > limit) tasks.emplace_back();
    tasks.back().cost += below[*f];
    task_of[*f] = static_cast<i32>(tasks.size() - 1);
  }
  for (const i32 f : order) {
    if (task_of[f] != none) continue;
    // A front goes on with the task that it waits for last, if there is just one.
    i32 last = none;
    i32 stage = -1;
    for (const i32 child : tree.children_of(tree.fronts[f])) {
      const i32 task = task_of[child];
      if (tasks[task].stage == stage && task != last) last = none;
      if (tasks[task].stage > stage) stage = tasks[last = task].stage;
    }
    if (stage <= 0 || last == none || tasks[last].cost + own[f] > limit) {
      last = static_cast<i32>(tasks.size());
      tasks.push_back({.stage = stage + 1});
    }
    tasks[last].cost += own[f];
    task_of[f] = last;
  }
  return task_of;
}

}  // namespace

double QrTree::products(const QrFront& f) const {
  double sum = 0;
  i64 top = 0;
  for (const QrReflectors& panel : panels_of(f)) {
    const i64 width = lesser<i64>(panel_width, f.steps - top);
    sum += 2 * static_cast<double>((panel.end - top) * width) * static_cast<double>(f.cols - top);
    top += width;
  }
  return sum;
}

QrTasks::QrTasks(const QrTree& tree, FunctionRef<double(const QrFront&)> cost, double limit) {
  const std::vector<i32> order = postorder(tree);
  std::vector<Task> tasks;
  const std::vector<i32> task_of = form_tasks(tree, order, cost, limit, tasks);

  std::vector<i32> sorted(tasks.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(
      sorted, {}, [&](i32 task) { return std::pair(tasks[task].stage, -tasks[task].cost); });
  // First the count of each task's fronts, and then where its next one goes.
  std::vector<i32> next(tasks.size());
  for (const i32 task : task_of) ++next[task];
  task_starts = {0};
  for (const i32 task : sorted) {
    if (tasks[task].stage == std::ssize(stage_starts)) {
      stage_starts.push_back(static_cast<i32>(costs.size()));
    }
    costs.push_back(tasks[task].cost);
    task_starts.push_back(task_starts.back() + std::exchange(next[task], task_starts.back()));
  }
  stage_starts.push_back(static_cast<i32>(costs.size()));
  fronts.resize(order.size());
  stage_of.resize(order.size());
  for (const i32 f : order) {
    fronts[next[task_of[f]]++] = f;
    stage_of[f] = tasks[task_of[f]].stage;
  }
}

QrBlocks::QrBlocks(const QrTree& tree, const QrTasks& tasks, FunctionRef<i64(i32)> size_of)
    : starts(tree.size()) {
  // The blocks that begin and end together form a region, which takes the first gap that fits.
  struct Region {
    i64 start = 0;
    i64 size = 0;
  };
  const auto last_stage = [&](i32 f) {
    return tasks.stage_of[tree.fronts[f].parent == none ? f : tree.fronts[f].parent];
  };
  std::map<i64, std::pair<i64, i32>> taken;  // from a start to the end and the last stage
  for (i32 stage = 0; stage < tasks.stages(); ++stage) {
    const std::span<const i32> fronts(
        tasks.fronts.begin() + tasks.task_starts[tasks.stage_starts[stage]],
        tasks.fronts.begin() + tasks.task_starts[tasks.stage_starts[stage + 1]]);
    std::map<i32, Region, std::greater<>> regions;
    for (const i32 f : fronts) {
      Region& region = regions[last_stage(f)];
      starts[f] = region.size;
      region.size += size_of(f);
    }
    std::erase_if(taken, [&](const auto& region) { return region.second.second < stage; });
    auto gap_end = taken.begin();
    i64 gap = 0;
    for (auto& [last, region] : regions) {
      if (region.size == 0) continue;
      for (; gap_end != taken.end() && gap_end->first < gap + region.size; ++gap_end) {
        gap = gap_end->second.first;
      }
      region.start = std::exchange(gap, gap + region.size);
      taken.emplace_hint(gap_end, region.start, std::pair(gap, last));
      size = larger(size, gap);
    }
    for (const i32 f : fronts) starts[f] += regions[last_stage(f)].start;
  }
}

}  // namespace tercet::detail
