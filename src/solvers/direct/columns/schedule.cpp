// A column depends on those in which it has an entry of R. In a postorder of the elimination tree,
// a run of columns that depends on nothing before it is a subtree, and threads can take such runs
// side by side. A stage takes all that are small enough, and leaves their ancestors to the next.
// Nothing here depends on the thread count.

#include <algorithm>
#include <limits>
#include <numeric>

#include "solvers/direct/columns/by_columns.hpp"

namespace tercet::detail::direct {

namespace {

using Range = ColumnSchedule::Range;

// What a column, an entry of it, a multiply-add and a step of a solve take, in nanoseconds.
constexpr double column_task_cost = 8;
constexpr double entry_task_cost = 2;
constexpr double update_cost = 0.4;
constexpr double step_cost = 0.6;
// What it takes when another core goes on from a piece of the factors: a few cache lines move.
constexpr double piece_cost = 150;
// Below this many nanoseconds, handing a task to another core costs more than it saves.
constexpr double least_task_cost = 15000;
// Enough that 16 threads end a stage at about the same time.
constexpr double tasks_per_stage = 64;
// The shares of the work that is left up to which a run may grow. The last suits a tree that is two
// long chains, as minimum degree makes of a line of devices.
constexpr double run_shares[] = {1.0 / 32, 1.0 / 8, 0.6};
// A stage is chosen for this many threads, and must save them this share of the time that is left.
constexpr double usual_threads = 4;
constexpr double least_saving = 0.15;
// With this share saved, longer runs are not tried.
constexpr double ample_saving = 0.6;
// A solve is shared out only if that can save this share of its time.
constexpr double least_shared_solve = 0.3;
// No range of steps is longer, so that a solve can be interrupted.
constexpr i32 longest_range = 1 << 20;

/// Builds a schedule from its start.
class Appender {
 public:
  /// Ranges are cut at about the length `longest`.
  explicit Appender(ColumnSchedule& schedule, i32 longest = std::numeric_limits<i32>::max())
      : schedule_(schedule), longest_(longest) {}

  void add(i32 begin, i32 end) {
    std::vector<Range>& ranges = schedule_.ranges;
    while (begin < end) {
      const bool continues = std::ssize(ranges) > schedule_.task_starts.back() &&
                             ranges.back().end == begin && begin - ranges.back().begin < longest_;
      if (!continues) ranges.push_back({begin, begin});
      begin = ranges.back().end += lesser(end - begin, longest_);
    }
  }
  void end_task() {
    const auto end = static_cast<i32>(schedule_.ranges.size());
    if (end > schedule_.task_starts.back()) schedule_.task_starts.push_back(end);
  }
  void end_stage() {
    end_task();
    const i32 end = schedule_.tasks();
    if (end > schedule_.stage_starts.back()) schedule_.stage_starts.push_back(end);
  }

 private:
  ColumnSchedule& schedule_;
  i32 longest_;
};

class FactorScheduler {
 public:
  explicit FactorScheduler(const ColumnPlan& plan) : plan_(plan), left_(plan.order()) {
    // In the first stage, a run also has all the columns of L that reach its rows. A solve needs
    // that.
    Nodes reached_from = identity_order(plan.order());
    for (i32 j = 0; j < plan.order(); ++j) {
      const ColumnPlan::Column column = plan.columns[j];
      for (i32 p = column.lower_begin; p < column.lower_end; ++p) {
        reached_from[plan.targets[p]] = lesser(reached_from[plan.targets[p]], j);
      }
      i64 updates = 0;
      i32 earliest = reached_from[j];
      for (i32 p = column.upper_begin; p < column.coupling_begin; ++p) {
        const i32 k = plan.targets[p];
        updates += plan.columns[k].lower_end - plan.columns[k].lower_begin;
        earliest = lesser(earliest, k);
      }
      const i32 entries =
          column.lower_end - column.lower_begin + column.upper_end - column.upper_begin;
      left_cost_ +=
          column_task_cost + entry_task_cost * entries + update_cost * static_cast<double>(updates);
      left_[j] = {j, earliest, left_cost_};
    }
    schedule_.cost = left_cost_;
  }

  ColumnSchedule run() && {
    while (left_cost_ > 4 * least_task_cost) {
      Runs best;
      for (const double share : run_shares) {
        Runs runs = independent_runs(larger(2 * least_task_cost, share * left_cost_));
        if (runs.saving() > best.saving()) best = std::move(runs);
        if (best.saving() > ample_saving * left_cost_) break;
      }
      if (best.saving() < larger(least_saving * left_cost_, least_task_cost)) break;
      add_stage(best.list);
    }
    for (const Left& column : left_) out_.add(column.place, column.place + 1);
    out_.end_stage();
    return std::move(schedule_);
  }

 private:
  /// A column that has no stage yet. A position counts among those.
  struct Left {
    i32 place;
    /// The first position on which it depends, or its own.
    i32 earliest;
    /// With that of the columns before it.
    double cost;
  };
  struct Runs {
    /// Of positions.
    std::vector<Range> list;
    double cost = 0;
    double highest_cost = 0;
    /// How many do not start where the one before them ends.
    i32 pieces = 0;

    double saving() const {
      return cost - larger(cost / usual_threads, highest_cost) - piece_cost * pieces;
    }
  };

  double cost_of(Range run) const {
    return left_[run.end - 1].cost - (run.begin > 0 ? left_[run.begin - 1].cost : 0);
  }

  /// The longest runs that depend on nothing else that is left, and cost no more than `limit`.
  Runs independent_runs(double limit) const {
    Runs runs;
    // The latest column that is in no run. What depends on it, or reaches past it, is in none.
    i32 barrier = -1;
    for (i32 at = 0; at < std::ssize(left_); ++at) {
      const i32 earliest = left_[at].earliest;
      Range run{at, at + 1};
      std::size_t kept = runs.list.size();
      while (earliest > barrier && run.begin > earliest) run.begin = runs.list[--kept].begin;
      if (earliest <= barrier || cost_of(run) > limit) {
        barrier = at;
      } else {
        runs.list.resize(kept);
        runs.list.push_back(run);
      }
    }
    for (i32 end = 0; const Range run : runs.list) {
      runs.pieces += run.begin > std::exchange(end, run.end) ? 1 : 0;
      runs.cost += cost_of(run);
      runs.highest_cost = larger(runs.highest_cost, cost_of(run));
    }
    return runs;
  }

  void add_stage(const std::vector<Range>& runs) {
    const double limit = larger(least_task_cost, left_cost_ / tasks_per_stage);
    std::vector<Left> rest;
    double task_cost = 0;
    i32 at = 0;
    const auto keep_until = [&](i32 end) {
      for (; at < end; ++at) {
        rest.push_back(
            {left_[at].place, 0, (rest.empty() ? 0 : rest.back().cost) + cost_of({at, at + 1})});
      }
    };
    for (const Range run : runs) {
      keep_until(run.begin);
      if (task_cost + cost_of(run) > limit && task_cost >= least_task_cost) {
        out_.end_task();
        task_cost = 0;
      }
      task_cost += cost_of(run);
      const i32 first = left_[run.begin].place;
      const i32 end = left_[run.end - 1].place + 1;
      if (end - first == run.end - run.begin) {
        out_.add(first, end);
      } else {
        for (; at < run.end; ++at) out_.add(left_[at].place, left_[at].place + 1);
      }
      at = run.end;
    }
    keep_until(static_cast<i32>(left_.size()));
    out_.end_stage();
    left_ = std::move(rest);
    left_cost_ = left_.empty() ? 0 : left_.back().cost;
    if (left_cost_ > 4 * least_task_cost) find_earliest();
  }

  void find_earliest() {
    Nodes positions(plan_.order(), std::numeric_limits<i32>::max());
    for (i32 at = 0; at < std::ssize(left_); ++at) {
      const ColumnPlan::Column& column = plan_.columns[left_[at].place];
      i32 earliest = positions[left_[at].place] = at;
      for (i32 p = column.upper_begin; p < column.coupling_begin; ++p) {
        earliest = lesser(earliest, positions[plan_.targets[p]]);
      }
      left_[at].earliest = earliest;
    }
  }

  const ColumnPlan& plan_;
  std::vector<Left> left_;
  double left_cost_ = 0;
  ColumnSchedule schedule_;
  Appender out_{schedule_};
};

/// In a large block, a solve gives each task the runs that it has in the first stage of the
/// factorization. The other columns are solved for between the two sweeps over those.
class SolveScheduler {
 public:
  explicit SolveScheduler(ColumnPlan& plan) : plan_(plan), out_(plan.solving, longest_range) {
    plan.solving.cost = step_cost * static_cast<double>(plan.steps());
  }

  void run(const Nodes& block_starts) && {
    for (std::size_t b = block_starts.size() - 1; b > 0; --b) {
      const Range block{block_starts[b - 1], block_starts[b]};
      if (time_of(block) < 4 * least_task_cost) continue;
      const std::vector<Task> tasks = tasks_in(block);
      double shared = 0;
      double longest = 0;
      for (const Task& task : tasks) {
        shared += task.time;
        longest = larger(longest, task.time);
      }
      if (shared - longest >= least_shared_solve * time_of(block)) add_block(block, tasks);
    }
    out_.add(done_, static_cast<i32>(plan_.steps()));
    end_stage();
  }

 private:
  struct Task {
    /// Of columns, in their order.
    std::vector<Range> runs;
    double time = 0;
  };

  // The steps of some columns of one block.
  Range lower_steps(Range run) const {
    return {plan_.columns[run.begin].lower_begin, plan_.columns[run.end - 1].lower_end};
  }
  Range upper_steps(Range run) const {
    return {plan_.columns[run.end - 1].upper_begin, plan_.columns[run.begin].upper_end};
  }
  double time_of(Range run) const {
    const Range lower = lower_steps(run);
    const Range upper = upper_steps(run);
    return step_cost * (lower.end - lower.begin + upper.end - upper.begin);
  }

  std::vector<Task> tasks_in(Range block) const {
    std::vector<Task> tasks;
    for (i32 t = 0; t < plan_.factoring.stage_starts[1]; ++t) {
      if (tasks.empty() || tasks.back().time >= least_task_cost) tasks.emplace_back();
      for (const Range whole : plan_.factoring.ranges_of(t, t + 1)) {
        const Range run{larger(whole.begin, block.begin), lesser(whole.end, block.end)};
        if (run.begin >= run.end) continue;
        tasks.back().runs.push_back(run);
        tasks.back().time += time_of(run);
      }
    }
    return tasks;
  }

  void end_stage() {
    out_.end_stage();
    plan_.slots.starts.resize(plan_.solving.stages() + 1,
                              static_cast<i32>(plan_.slots.rows.size()));
  }

  /// Adds the steps of a run to a task, with a slot for each row that lies outside the run.
  void add_apart(Range run, Range steps, i32 first_slot) {
    ColumnPlan::Slots& slots = plan_.slots;
    for (i32& target : std::span(slots.targets).subspan(steps.begin, steps.end - steps.begin)) {
      if (target >= run.begin && target < run.end) continue;
      if (slot_of_[target] < first_slot) {
        slot_of_[target] = static_cast<i32>(slots.rows.size());
        slots.rows.push_back(target);
      }
      target = plan_.order() + slot_of_[target];
    }
    out_.add(steps.begin, steps.end);
  }

  void add_sweep(const std::vector<Task>& tasks, bool lower) {
    for (const Task& task : tasks) {
      const auto first_slot = static_cast<i32>(plan_.slots.rows.size());
      for (const Range run : task.runs) {
        add_apart(run, lower ? lower_steps(run) : upper_steps(run), first_slot);
      }
      out_.end_task();
    }
    end_stage();
  }

  void add_block(Range block, const std::vector<Task>& tasks) {
    if (slot_of_.empty()) {
      slot_of_.assign(plan_.order(), -1);
      plan_.slots.targets = plan_.targets;
    }
    std::vector<Range> between;
    i32 next = block.begin;
    for (const Task& task : tasks) {
      for (const Range run : task.runs) {
        if (next < run.begin) between.push_back({next, run.begin});
        next = run.end;
      }
    }
    if (next < block.end) between.push_back({next, block.end});

    out_.add(done_, lower_steps(block).begin);
    end_stage();
    add_sweep(tasks, true);
    for (const Range run : between) out_.add(lower_steps(run).begin, lower_steps(run).end);
    std::ranges::reverse(between);
    for (const Range run : between) out_.add(upper_steps(run).begin, upper_steps(run).end);
    end_stage();
    add_sweep(tasks, false);
    done_ = upper_steps(block).end;
  }

  ColumnPlan& plan_;
  Appender out_;
  /// The latest slot of each row.
  Nodes slot_of_;
  /// The steps that are in the schedule.
  i32 done_ = 0;
};

}  // namespace

void schedule_columns(ColumnPlan& plan, const Nodes& block_starts) {
  plan.factoring = FactorScheduler(plan).run();
  SolveScheduler(plan).run(block_starts);
}

}  // namespace tercet::detail::direct
