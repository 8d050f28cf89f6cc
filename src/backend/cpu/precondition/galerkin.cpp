// R A P, a row at a time: the row of R A is summed and at once multiplied by P, so neither R A nor
// A P is stored, and nothing is counted first. A task owns rows and takes their terms in order, so
// the bits do not depend on the threads.

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <limits>
#include <memory>
#include <new>
#include <numeric>
#include <span>
#include <vector>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/precondition.hpp"
#include "core/dispatch.hpp"
#include "core/interrupt.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

// A task has this many products of R and A or more, which take about a millisecond.
constexpr i64 least_task_products = 1 << 17;
constexpr i64 rows_between_polls = 256;
// Up to this length, comparing all pairs in vectors is quicker than a sort's branches.
constexpr std::size_t most_compared = 192;

/// Zeros whose pages take memory only once they are touched, as few are in a matrix with a band.
template <class T>
auto lazy_zeros(i64 size) {
  std::unique_ptr<T[], decltype(&std::free)> zeros(static_cast<T*>(std::calloc(size, sizeof(T))),
                                                   &std::free);
  if (!zeros) throw std::bad_alloc();
  return zeros;
}

/// A sparse row that is summed in a dense one.
template <class T>
class RowSum {
 public:
  explicit RowSum(i64 cols)
      : sums_(lazy_zeros<T>(cols)),
        seen_(lazy_zeros<bool>(cols)),
        columns_(lazy_zeros<i32>(cols + 1)) {}

  /// Adds a multiple of a row. It lists a column without a branch, which would be mispredicted.
  TERCET_INLINE void add(const Rows<T, i32>& m, i64 row, T factor) {
    T* const sums = sums_.get();
    bool* const seen = seen_.get();
    i32* const columns = columns_.get();
    std::size_t count = count_;
    for (i64 p = m.offsets[row], end = m.offsets[row + 1]; p < end; ++p) {
      const i32 j = m.indices[p];
      columns[count] = j;
      count += seen[j] ? 0 : 1;
      seen[j] = true;
      sums[j] = sums[j] + factor * m.values[p];
    }
    count_ = count;
  }

  /// The columns, for each of which `take` must then be called.
  std::span<i32> finish() { return {columns_.get(), std::exchange(count_, 0)}; }

  TERCET_INLINE T take(i32 column) {
    seen_[column] = false;
    return std::exchange(sums_[column], T(0));
  }

 private:
  decltype(lazy_zeros<T>(0)) sums_;
  decltype(lazy_zeros<bool>(0)) seen_;
  decltype(lazy_zeros<i32>(0)) columns_;
  std::size_t count_ = 0;
};

/// `distinct` may be reordered.
void write_sorted(std::span<i32> distinct, i32* to) {
  if (distinct.size() > most_compared) {
    std::ranges::sort(distinct);
    std::ranges::copy(distinct, to);
    return;
  }
  for (const i32 column : distinct) {
    i32 place = 0;
    for (const i32 other : distinct) place += other < column ? 1 : 0;
    to[place] = column;
  }
}

/// Consecutive rows of the result.
template <class T>
struct Part {
  explicit Part(i64 room) : capacity(room), indices(room), values(room) {}

  i64 capacity;
  i64 size = 0;
  Scratch<i32> indices;
  Scratch<T> values;
};

/// Writes the length of each row, and appends the entries to `parts`.
template <class T>
void multiply_rows(const GalerkinRows& job, i64 begin, i64 end, i64* lengths,
                   std::deque<Part<T>>& parts) {
  const Rows<T, i32> r(job.r);
  const Rows<T, i32> a(job.a);
  const Rows<T, i32> p(job.p);
  RowSum<T> fine(job.a.cols);
  RowSum<T> coarse(job.p.cols);
  // On a mesh the result has about as many entries as R, so there are a few parts.
  const i64 room = (r.offsets[end] - r.offsets[begin]) / 4 + 1;
  for (i64 row = begin; row < end; ++row) {
    if (row % rows_between_polls == 0) poll_interrupt();
    for (i64 e = r.offsets[row]; e < r.offsets[row + 1]; ++e)
      fine.add(a, r.indices[e], r.values[e]);
    for (const i32 k : fine.finish()) coarse.add(p, k, fine.take(k));

    const std::span<i32> columns = coarse.finish();
    const i64 length = lengths[row] = std::ssize(columns);
    if (parts.empty() || parts.back().size + length > parts.back().capacity) {
      parts.emplace_back(larger(room, length));
    }
    Part<T>& part = parts.back();
    write_sorted(columns, part.indices.data() + part.size);
    for (i64 e = part.size; e < part.size + length; ++e)
      part.values[e] = coarse.take(part.indices[e]);
    part.size += length;
  }
}

}  // namespace

bool GalerkinRows::on_cpu() const {
  for (const SparseRows* m : {&r, &a, &p}) {
    if (m->indices.dtype != DType::int32 || m->nnz() == 0) return false;
  }
  return dispatch_float(a.values.dtype, [&]<class T>() {
    const i64 products = r.nnz() * ceil_div(a.nnz(), a.rows);
    const i64 tasks = std::clamp<i64>(products / least_task_products, 1, parallel_width());
    const auto first_row = [&](i64 task) {
      return row_at_work(pointer<i32>(r.offsets), r.rows, (r.nnz() + r.rows) * task / tasks);
    };
    std::vector<std::deque<Part<T>>> parts(tasks);
    std::vector<i64> starts(r.rows + 1);
    parallel_for(tasks, [&](i64 task) {
      multiply_rows<T>(*this, first_row(task), first_row(task + 1), &starts[1], parts[task]);
    });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    if (starts.back() > std::numeric_limits<i32>::max()) return false;

    const SparseRows result = make_result(starts.back());
    std::ranges::transform(starts, pointer<i32>(result.offsets),
                           [](i64 start) { return static_cast<i32>(start); });
    parallel_for(tasks, [&](i64 task) {
      i64 place = starts[first_row(task)];
      for (const Part<T>& part : parts[task]) {
        std::copy_n(part.indices.data(), part.size, pointer<i32>(result.indices) + place);
        std::copy_n(part.values.data(), part.size, pointer<T>(result.values) + place);
        place += part.size;
      }
    });
    return true;
  });
}

}  // namespace tercet::detail
