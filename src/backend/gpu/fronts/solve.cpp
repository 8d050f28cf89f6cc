#include "backend/gpu/fronts/schedule.hpp"

namespace tercet::detail {

namespace {

using fronts::GpuSchedule;
using fronts::Stage;

// A solve waits for memory, so it takes as many groups as leave enough registers for a tile.
constexpr int solving_groups = 3;
constexpr int wide_resident_groups = 2;
// Packed fronts take longer each, which pays once the tasks fill the GPU this many times.
constexpr i64 packed_waves = 4;

/// The solve for some neighbouring right-hand sides.
class Pass {
 public:
  Pass(Gpu& on, const SolveFronts& job, const GpuSchedule& plan, i64 first, i64 columns)
      : on_(on),
        job_(job),
        plan_(plan),
        first_(first),
        columns_(columns),
        together_(plan.group_columns(job.columns)),
        copies_(job.factors.batch * ceil_div(columns, together_)) {}

  void in_one_launch() const {
    Workspace memory(on_);
    const i64 item = itemsize(plan_.dtype);
    const int own = together_ == 1 ? 1 : warp_columns(item);
    const bool busy = plan_.solve.task_count * copies_ > packed_waves * on_.traits().busy_groups();
    const GpuSchedule::Job& list = own == 1 && busy ? plan_.packed_solve : plan_.solve;
    kernel("solve_fronts")
        .parameter("OWN", own)
        .read("tasks", list.tasks)
        .write("counters",
               memory.take_zeroed(DType::int32, counter_line + copies_ * plan_.record_count))
        .value("record_count", plan_.record_count)
        .shared_bytes(solve_shared_bytes(own, item))
        .resident_groups(own == 1 ? solving_groups : wide_resident_groups)
        .run_groups(list.task_count * copies_);
  }

  void in_stages() const {
    for (const Stage& stage : plan_.solve.stages) {
      const bool small =
          stage.kernel == Stage::forward_small || stage.kernel == Stage::backward_small;
      const bool forward =
          stage.kernel == Stage::forward_small || stage.kernel == Stage::forward_bands;
      const i32 count = stage.end - stage.begin;
      kernel(small ? "solve_small" : "solve_bands")
          .define("FORWARD", forward)
          .define("COLUMNS", together_)
          .read("tasks", small ? Span() : plan_.solve.tasks)
          .value("begin", stage.begin)
          .value("turns", stage.serial ? count : 1)
          .value("step", stage.step)
          .thread_work(stage.depth * term_steps(plan_.dtype))
          .run_groups((stage.serial ? 1 : count) * copies_, plan_.sizes.tile * together_);
    }
  }

 private:
  Launcher kernel(std::string_view name) const {
    // Aᵀ is U D Lᵀ, with the rows and the columns exchanged.
    const i64 other_side = (plan_.tree().sides() - 1) * plan_.tree().side_size();
    Launcher launcher = plan_.kernel(on_, "fronts/solve", name);
    launcher.read("b_rows", job_.transposed ? plan_.cols : plan_.rows)
        .read("x_rows", job_.transposed ? plan_.rows : plan_.cols)
        .read("panels", job_.factors.panels)
        .read("diagonal", job_.factors.diagonal)
        .read("b", job_.b)
        .write("x", job_.x)
        .write("vectors", job_.workspace)
        .value("factor_size", plan_.tree().side_size() + other_side)
        .value("forward_side", job_.transposed ? other_side : 0)
        .value("backward_side", job_.transposed ? 0 : other_side)
        .value("order", plan_.tree().order)
        .value("all_columns", job_.columns)
        .value("first_column", first_)
        .value("columns", static_cast<int>(columns_))
        .value("copies", copies_)
        .value("vector_rows", plan_.vector_rows())
        .value("first_slot_row", plan_.tree().places() + plan_.in_parent.size);
    return launcher;
  }

  Gpu& on_;
  const SolveFronts& job_;
  const GpuSchedule& plan_;
  i64 first_;
  i64 columns_;
  i64 together_;
  /// Of each task: one for each matrix and each group of its columns.
  i64 copies_;
};

}  // namespace

void SolveFronts::on_gpu(Gpu& on) const {
  const auto& plan = static_cast<const GpuSchedule&>(*factors.schedule);
  const i64 most = plan.pass_columns(factors.batch, columns);
  for (i64 first = 0; first < columns; first += most) {
    const Pass pass(on, *this, plan, first, lesser(most, columns - first));
    if (on.traits().groups_wait) {
      pass.in_one_launch();
    } else {
      pass.in_stages();
    }
  }
}

}  // namespace tercet::detail
