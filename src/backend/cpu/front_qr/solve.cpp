// Applies Q and solves with R. A front gathers its rows of a few right-hand sides into a block,
// works on that, and puts them back. Threads take tasks, and groups of right-hand sides.

#include <algorithm>
#include <ranges>

#include "backend/cpu/front_qr/kernels.hpp"
#include "backend/cpu/front_qr/schedule.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "core/dispatch.hpp"
#include "core/interrupt.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

constexpr i64 panel_width = cpu_qr_panel;
// Up to this many right-hand sides are quicker one at a time than as a block.
constexpr i64 most_vectors = 2;
// A stage is left to one thread if factoring it took fewer nanoseconds than this.
constexpr double least_parallel_cost = 2e5;

/// Some columns of a matrix with contiguous rows.
template <class T>
struct Sides {
  Sides(T* data, i64 columns, i64 group)
      : first(data + group * width_for(columns)),
        pitch(columns),
        count(lesser(width_for(columns), columns - group * width_for(columns))),
        stride(count == 1 ? 1 : round_up(count, block_step<T>)) {}

  static i64 width_for(i64 columns) { return columns <= most_vectors ? 1 : block_cols<T>; }
  static i64 groups_for(i64 columns) { return ceil_div(columns, width_for(columns)); }

  void gather(const i32* rows, i64 size, T* block) const {
    if (stride == 1) {
      for (i64 i = 0; i < size; ++i) block[i] = first[rows[i] * pitch];
      return;
    }
    for (i64 i = 0; i < size; ++i, block += stride) {
      std::fill(std::copy_n(first + rows[i] * pitch, count, block), block + stride, T(0));
    }
  }

  void scatter(const i32* rows, i64 size, const T* block) const {
    if (stride == 1) {
      for (i64 i = 0; i < size; ++i) first[rows[i] * pitch] = block[i];
      return;
    }
    for (i64 i = 0; i < size; ++i) std::copy_n(block + i * stride, count, first + rows[i] * pitch);
  }

  T* first;
  i64 pitch;
  i64 count;
  /// That of their block.
  i64 stride;
};

/// Calls `work(fronts, group)` for each task and group, from the leaves up or from the roots down.
void sweep(const QrTasks& tasks, i64 groups, bool up,
           FunctionRef<void(std::span<const i32>, i64)> work) {
  for (i32 turn = 0; turn < tasks.stages(); ++turn) {
    const i32 stage = up ? turn : tasks.stages() - 1 - turn;
    const i64 begin = tasks.stage_starts[stage];
    const i64 count = (tasks.stage_starts[stage + 1] - begin) * groups;
    const auto item = [&](i64 i) { work(tasks.fronts_of(begin + i / groups), i % groups); };
    if (tasks.costs[begin] * static_cast<double>(count) >= least_parallel_cost) {
      parallel_for(count, item);
    } else {
      for (i64 i = 0; i < count; ++i) item(i);
    }
  }
}

/// The largest size among those fronts.
i64 most_of(const QrTree& tree, std::span<const i32> fronts, i32 QrFront::* size) {
  i32 most = 0;
  for (const i32 f : fronts) most = larger(most, tree.fronts[f].*size);
  return most;
}

template <class T>
class Factors {
 public:
  explicit Factors(const QrFactors& factors)
      : tree_(factors.schedule->tree()),
        entries_(pointer<T>(factors.entries)),
        diagonal_(pointer<T>(factors.diagonal)),
        kernels_(QrKernels<T>::best(factors.entries.dtype)) {}

  void reflect(std::span<const i32> fronts, bool adjoint, const Sides<T>& x) const {
    const i64 rows = most_of(tree_, fronts, &QrFront::rows);
    const Scratch<T> block(rows * (x.stride + (x.stride > 1 ? panel_width : 0)));
    for (i64 turn = 0; turn < std::ssize(fronts); ++turn) {
      const QrFront& front = tree_.fronts[fronts[adjoint ? turn : fronts.size() - 1 - turn]];
      const std::span<const QrReflectors> panels = tree_.panels_of(front);
      const i32* slots = tree_.slots.data() + front.first_row;
      x.gather(slots, front.rows, block.data());
      for (i64 step = 0; step < std::ssize(panels); ++step) {
        const i64 p = adjoint ? step : std::ssize(panels) - 1 - step;
        const T* stored = entries_ + panels[p].start;
        const i64 height = panels[p].end - p * panel_width;
        const i64 width = lesser(panel_width, front.steps - p * panel_width);
        T* top = block.data() + p * panel_width * x.stride;
        if (x.stride == 1) {
          kernels_.reflect_vector(stored, height, width, adjoint, top);
        } else {
          kernels_.reflect(load_panel(stored, height, width, block.data() + rows * x.stride),
                           adjoint, top, x.stride, 0, x.count);
        }
      }
      x.scatter(slots, front.rows, block.data());
      poll_interrupt(static_cast<double>(front.rows) * front.steps + 50);
    }
  }

  void solve(std::span<const i32> fronts, const Sides<T>& x, const Sides<T>& y) const {
    const Scratch<T> block(most_of(tree_, fronts, &QrFront::cols) * x.stride);
    for (const i32 f : std::views::reverse(fronts)) {
      const QrFront& front = tree_.fronts[f];
      if (front.pivots == 0) continue;
      const i32* columns = tree_.columns.data() + front.first_col;
      const i64 cols = front.pivots + front.border;
      y.gather(tree_.slots.data() + front.first_row, front.pivots, block.data());
      x.gather(columns + front.pivots, front.border, &block[front.pivots * x.stride]);
      for (i64 i = front.pivots - 1; i >= 0; --i) {
        kernels_.take_rows(row_of(front, i), cols - i, &block[i * x.stride], x.stride);
        divide(&block[i * x.stride], x.count, diagonal_[columns[i]]);
      }
      x.scatter(columns, front.pivots, block.data());
      poll_interrupt(static_cast<double>(cols * front.pivots) + 50);
    }
  }

  /// Fronts with one ancestor change the same rows of x, so one thread takes them all.
  void solve_adjoint(std::span<const i32> fronts, const Sides<T>& x, const Sides<T>& y) const {
    const Scratch<T> block(most_of(tree_, fronts, &QrFront::cols) * x.stride);
    for (const i32 f : fronts) {
      const QrFront& front = tree_.fronts[f];
      if (front.pivots == 0) continue;
      const i32* columns = tree_.columns.data() + front.first_col;
      const i64 cols = front.pivots + front.border;
      x.gather(columns, cols, block.data());
      for (i64 i = 0; i < front.pivots; ++i) {
        divide(&block[i * x.stride], x.count, conjugate(diagonal_[columns[i]]));
        kernels_.spread_row(row_of(front, i), cols - i, &block[i * x.stride], x.stride);
      }
      y.scatter(tree_.slots.data() + front.first_row, front.pivots, block.data());
      x.scatter(columns + front.pivots, front.border, &block[front.pivots * x.stride]);
      poll_interrupt(static_cast<double>(cols * front.pivots) + 50);
    }
  }

 private:
  /// From the diagonal on.
  const T* row_of(const QrFront& front, i64 i) const {
    return entries_ + front.r_start + trapezoid_row(i, front.cols) + i;
  }

  static void divide(T* row, i64 count, T pivot) {
    if (pivot == T(0)) return void(std::fill_n(row, count, T(0)));
    for (i64 j = 0; j < count; ++j) row[j] = row[j] / pivot;
  }

  static Panel<T> load_panel(const T* stored, i64 height, i64 width, T* room) {
    Panel<T> panel{room, height, width, {}};
    if (width == panel_width) {
      std::copy_n(stored, height * panel_width, room);
    } else {
      std::fill_n(room, height * panel_width, T(0));
      for (i64 k = 0; k < width; ++k) {
        for (i64 i = k; i < height; ++i) room[i * panel_width + k] = stored[i * width + k];
      }
    }
    for (i64 k = 0; k < width; ++k) {
      for (i64 i = 0; i <= k; ++i) {
        panel.t[k][i] = stored[i * width + k];
        room[i * panel_width + k] = T(i == k ? 1 : 0);
      }
    }
    return panel;
  }

  const QrTree& tree_;
  const T* entries_;
  const T* diagonal_;
  QrKernels<T> kernels_;
};

}  // namespace

void ReflectQr::on_cpu() const {
  dispatch_float(x.dtype, [&]<class T>() {
    const Factors<T> q(factors);
    sweep(HostQrSchedule::of(factors).tasks, Sides<T>::groups_for(columns), adjoint,
          [&](std::span<const i32> fronts, i64 group) {
            q.reflect(fronts, adjoint, {pointer<T>(x), columns, group});
          });
  });
}

void SolveQr::on_cpu() const {
  dispatch_float(x.dtype, [&]<class T>() {
    const Factors<T> r(factors);
    const QrTasks& tasks = HostQrSchedule::of(factors).tasks;
    const i64 groups = Sides<T>::groups_for(columns);
    const auto sides = [&](const Span& of, i64 group) {
      return Sides<T>(pointer<T>(of), columns, group);
    };
    if (adjoint) {
      return parallel_for(groups, [&](i64 group) {
        r.solve_adjoint(tasks.fronts, sides(x, group), sides(y, group));
      });
    }
    sweep(tasks, groups, /*up=*/false, [&](std::span<const i32> fronts, i64 group) {
      r.solve(fronts, sides(x, group), sides(y, group));
    });
  });
}

}  // namespace tercet::detail
