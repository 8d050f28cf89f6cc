// Checking, searching, copying and summing the rows of one matrix. A task owns whole rows.

#include "backend/interface/row_walks.hpp"
#include "backend/interface/structure.hpp"

#include <atomic>
#include <cstring>

#include "backend/cpu/host_views.hpp"
#include "core/dispatch.hpp"
#include "runtime/recording.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

// Up to this many indices are passed over sooner than they are halved.
constexpr i64 most_scanned = 8;
// Rows are copied in pieces of this many entries, which is a few vectors. Most rows then need no
// loop over what is left.
constexpr i64 piece = 8;
// A longer row is summed in halves, so that its rounding error grows with the logarithm of its
// length.
constexpr i64 most_summed_whole = 256;

/// Whether the rows of a range are canonical, given that the offsets are.
template <class I>
bool rows_ascend(const I* offsets, const I* indices, I cols, i64 begin, i64 end) {
  const i64 first = offsets[begin];
  const i64 last = offsets[end];
  if (first == last) return true;
  // The indices may fall only where a row starts. Counting the falls needs no branch.
  I falls = 0;
  I signs = indices[first] | (cols - 1 - indices[first]);
  for (i64 p = first + 1; p < last; ++p) {
    falls += indices[p] <= indices[p - 1];
    signs |= indices[p] | (cols - 1 - indices[p]);
  }
  while (offsets[begin] == first) ++begin;
  while (offsets[end - 1] == last) --end;
  for (i64 i = begin; i < end; ++i) {
    const I p = offsets[i];
    falls -= I{p != offsets[i + 1]} & I{indices[p] <= indices[p - 1]};
  }
  return falls == 0 && signs >= 0;
}

/// The first position in [begin, end) whose index is `column` or more, or else `end`.
template <class I>
TERCET_INLINE i64 first_from(const I* indices, i64 begin, i64 end, i64 column) {
  i64 count = end - begin;
  for (; count > most_scanned; count -= count / 2) {
    begin += indices[begin + count / 2 - 1] < column ? count / 2 : 0;
  }
  for (end = begin + count; begin < end && indices[begin] < column;) ++begin;
  return begin;
}

template <class I>
void find_range(const FindBand& job, i64 begin, i64 end) {
  const Rows<char, I> a(job.a);
  const I* rows = pointer<I>(job.rows);
  I* starts = pointer<I>(job.starts);
  i64* counts = pointer<i64>(job.counts);
  const Band band = job.band;
  const i64 cols = job.a.cols;
  for (i64 i = begin; i < end; ++i) {
    const i64 row = rows[i];
    const i64 low = band.low + band.slope * row;
    const i64 high = band.high + band.slope * row;
    i64 first = a.offsets[row];
    i64 last = a.offsets[row + 1];
    if (low > 0 && first < last && a.indices[first] < low) {
      first = first_from(a.indices, first, last, low);
    }
    if (high < cols && first < last && a.indices[last - 1] >= high) {
      last = first_from(a.indices, first, last, high);
    }
    starts[i] = static_cast<I>(first);
    counts[i] = last - first;
  }
}

template <class T, class I>
TERCET_INLINE void copy_entries(const Rows<T, I>& a, i64 from, i64 count, I shift,
                                I* __restrict indices, T* __restrict values) {
  for (i64 e = 0; e < count; ++e) {
    indices[e] = a.indices[from + e] + shift;
    values[e] = a.values[from + e];
  }
}

template <class T, class I>
void copy_range(const CopyRanges& job, i64 begin, i64 end) {
  const Rows<T, I> a(job.a);
  const Rows<T, I> c(job.c);
  const I* starts = pointer<I>(job.starts);
  const auto shift = static_cast<I>(job.shift);
  const i64 readable = job.a.nnz();
  const i64 writable = c.offsets[end];
  for (i64 i = begin; i < end; ++i) {
    i64 from = starts[i];
    i64 to = c.offsets[i];
    const i64 stop = c.offsets[i + 1];
    if (stop + piece > writable || from + (stop - to) + piece > readable) {
      copy_entries(a, from, stop - to, shift, c.indices + to, c.values + to);
      continue;
    }
    // The last piece runs on into later rows of this task, which then overwrite it.
    do {
      I columns[piece];
      std::memcpy(columns, a.indices + from, sizeof(columns));
      for (I& column : columns) column += shift;
      std::memcpy(c.indices + to, columns, sizeof(columns));
      std::memcpy(c.values + to, a.values + from, piece * sizeof(T));
      from += piece;
      to += piece;
    } while (to < stop);
  }
}

template <class T, class I>
void diagonal_range(const TakeDiagonal& job, i64 begin, i64 end) {
  const Rows<T, I> a(job.a);
  const I* offsets = a.offsets + larger<i64>(-job.k, 0);
  const i64 left = larger<i64>(job.k, 0);
  T* out = pointer<T>(job.out);
  for (i64 i = begin; i < end; ++i) {
    const i64 first = offsets[i];
    const i64 last = offsets[i + 1];
    const i64 column = left + i;
    T value(0);
    if (first < last && a.indices[first] <= column && column <= a.indices[last - 1]) {
      const i64 p = first_from(a.indices, first, last, column);
      if (a.indices[p] == column) value = a.values[p];
    }
    out[i] = value;
  }
}

template <class T, class Value>
TERCET_INLINE T sum_whole(Value value_of, i64 p, i64 end) {
  T sums[4] = {T(0), T(0), T(0), T(0)};
  for (; p + 4 <= end; p += 4) {
#pragma GCC unroll 4
    for (i64 e = 0; e < 4; ++e) sums[e] = sums[e] + value_of(p + e);
  }
  for (; p < end; ++p) sums[0] = sums[0] + value_of(p);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class T, class Value>
[[gnu::noinline]] T sum_halves(Value value_of, i64 begin, i64 end) {
  if (end - begin <= most_summed_whole) return sum_whole<T>(value_of, begin, end);
  const i64 middle = begin + (end - begin) / 2;
  return sum_halves<T>(value_of, begin, middle) + sum_halves<T>(value_of, middle, end);
}

template <class T, class I, class Value>
void sum_rows(const I* offsets, i64 rows, T* sums, Value value_of) {
  parallel_rows(offsets, rows, 0.5, [=](i64 begin, i64 end) {
    for (i64 i = begin; i < end; ++i) {
      const i64 first = offsets[i];
      const i64 last = offsets[i + 1];
      sums[i] = last - first <= most_summed_whole ? sum_whole<T>(value_of, first, last)
                                                  : sum_halves<T>(value_of, first, last);
    }
  });
}

}  // namespace

bool IsCanonical::on_cpu() const {
  refuse_capture();
  return dispatch_index(a.indices.dtype, [&]<class I>() {
    const I* offsets = pointer<I>(a.offsets);
    I falls = 0;
    for (i64 i = 0; i < a.rows; ++i) falls += offsets[i + 1] < offsets[i];
    if (falls > 0 || offsets[0] != 0 || offsets[a.rows] != a.nnz()) return false;
    std::atomic<bool> canonical = true;
    parallel_rows(offsets, a.rows, 0.3, [&](i64 begin, i64 end) {
      if (rows_ascend(offsets, pointer<I>(a.indices), static_cast<I>(a.cols), begin, end)) return;
      canonical = false;
    });
    return canonical.load();
  });
}

void FindBand::on_cpu() const {
  const auto run = rows.dtype == DType::int32 ? find_range<i32> : find_range<i64>;
  const bool searches = band.slope != 0 || band.low > 0 || band.high < a.cols;
  parallel_ranges(rows.size, searches ? 4 : 1, [&](i64 begin, i64 end) { run(*this, begin, end); });
}

void CopyRanges::on_cpu() const {
  dispatch_index(starts.dtype, [&]<class I>() {
    const auto run = dispatch_size(c.values.dtype, []<class T>() { return &copy_range<T, I>; });
    parallel_rows(pointer<I>(c.offsets), c.rows, 0.5,
                  [&](i64 begin, i64 end) { run(*this, begin, end); });
  });
}

void AppendRows::on_cpu() const {
  dispatch_size(values.dtype, [&]<class T>() {
    dispatch_index(indices.dtype, [&]<class I>() {
      parallel_rows(pointer<I>(a.offsets), a.rows, 1, [&](i64 begin, i64 end) {
        const Rows<T, I> from(a);
        I* next = pointer<I>(cursors);
        I* to_indices = pointer<I>(indices);
        T* to_values = pointer<T>(values);
        for (i64 i = begin; i < end; ++i) {
          const I count = from.offsets[i + 1] - from.offsets[i];
          copy_entries(from, from.offsets[i], count, static_cast<I>(shift), to_indices + next[i],
                       to_values + next[i]);
          next[i] += count;
        }
      });
    });
  });
}

void TakeDiagonal::on_cpu() const {
  dispatch_index(a.indices.dtype, [&]<class I>() {
    const auto run = dispatch_size(out.dtype, []<class T>() { return &diagonal_range<T, I>; });
    parallel_ranges(out.size, 4, [&](i64 begin, i64 end) { run(*this, begin, end); });
  });
}

void SumRows::on_cpu() const {
  dispatch_float(sums.dtype, [&]<class T>() {
    dispatch_index(a.offsets.dtype, [&]<class I>() {
      const T* values = pointer<T>(a.values);
      const I* order = pointer<I>(a.order);
      const auto sum = [&](auto value_of) {
        sum_rows(pointer<I>(a.offsets), a.rows, pointer<T>(sums), value_of);
      };
      if (order == nullptr) return sum([values](i64 p) { return values[p]; });
      sum([values, order](i64 p) { return values[order[p]]; });
    });
  });
}

}  // namespace tercet::detail
