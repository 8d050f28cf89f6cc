// Rows join their segments in order, with no sort. A thread owns a strip of the columns.

#include <algorithm>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/shortcuts.hpp"
#include "core/interrupt.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

// A narrower strip would share its cache lines with the next.
constexpr i64 strip = 64;
// A long pass polls after this many rows.
constexpr i64 polled_rows = i64{1} << 14;

/// Calls `join(place in the result, value)` on each value, and keeps the order of the rows.
template <class T, class Join>
void visit_values(const JoinSegments& job, Join join) {
  const i64 rows = job.ids.size;
  const i64 cols = job.values.size / rows;
  const i64* ids = pointer<i64>(job.ids);
  const T* values = pointer<T>(job.values);
  parallel_ranges(ceil_div(cols, strip), 0.3 * static_cast<double>(rows * lesser(cols, strip)),
                  [&](i64 begin, i64 end) {
                    const i64 last = lesser(cols, end * strip);
                    for (i64 first = 0; first < rows; first += polled_rows) {
                      const i64 stop = lesser(rows, first + polled_rows);
                      poll_interrupt(static_cast<double>((stop - first) * (last - begin * strip)));
                      for (i64 i = first; cols == 1 && i < stop; ++i) join(ids[i], values[i]);
                      for (i64 i = first; cols > 1 && i < stop; ++i) {
                        const i64 place = ids[i] * cols;
                        for (i64 j = begin * strip; j < last; ++j)
                          join(place + j, values[i * cols + j]);
                      }
                    }
                  });
}

template <class T>
void sum_segments(const JoinSegments& job) {
  T* out = pointer<T>(job.out);
  if constexpr (!floating_type<T>) {
    visit_values<T>(job, [out](i64 place, T value) { out[place] += value; });
  } else {
    const Scratch<double> room(job.out.size);
    double* wide = room.data();
    std::fill_n(wide, job.out.size, 0);
    if constexpr (same_type<T, float>) {
      visit_values<T>(job, [wide](i64 place, T value) { wide[place] += value; });
      for (i64 i = 0; i < job.out.size; ++i) out[i] = static_cast<T>(wide[i]);
    } else {
      // Knuth's two-sum gives what each addition lost.
      visit_values<T>(job, [out, wide](i64 place, T value) {
        const T before = out[place];
        const T sum = before + value;
        const T taken = sum - before;
        wide[place] += (before - (sum - taken)) + (value - taken);
        out[place] = sum;
      });
      for (i64 i = 0; i < job.out.size; ++i) out[i] += is_finite(wide[i]) ? wide[i] : 0;
    }
  }
}

template <class T>
void join_segments(const JoinSegments& job) {
  if (job.op == ReduceOp::sum) return sum_segments<T>(job);
  T* out = pointer<T>(job.out);
  if (job.op == ReduceOp::prod) {
    return visit_values<T>(job, [out](i64 place, T value) { out[place] *= value; });
  }
  // A NaN that is there wins every comparison, and the rare new one is the only branch.
  if (job.op == ReduceOp::max) {
    visit_values<T>(job, [out](i64 place, T value) {
      const T best = larger(out[place], value);
      out[place] = is_nan(value) ? value : best;
    });
  } else {
    visit_values<T>(job, [out](i64 place, T value) {
      const T best = lesser(out[place], value);
      out[place] = is_nan(value) ? value : best;
    });
  }
}

}  // namespace

void JoinSegments::on_cpu() const {
  if (out.dtype == DType::int64) return join_segments<i64>(*this);
  (out.dtype == DType::float32 ? join_segments<float> : join_segments<double>)(*this);
}

}  // namespace tercet::detail
