// The sum, the extremes, the order and the common entries of two sparse matrices, by a walk along
// each pair of rows. In a mesh the steps repeat from row to row, and branches foresee them.
// Elsewhere they are as good as random, and take no branch.

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "backend/cpu/host_views.hpp"
#include "backend/interface/row_choices.hpp"
#include "backend/interface/row_walks.hpp"
#include "backend/interface/structure.hpp"
#include "core/dispatch.hpp"
#include "runtime/recording.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

/// `parallel_ranges` over rows, balanced by their lengths in both matrices.
template <class I>
void parallel_row_pairs(const SparseRows& a, const SparseRows& b,
                        FunctionRef<void(i64, i64)> task) {
  const I* left = pointer<I>(a.offsets);
  const I* right = pointer<I>(b.offsets);
  const auto row_at = [&](i64 work) {
    const auto before = [&](const I& start) {
      const i64 i = &start - left;
      return i + start + right[i] < work;
    };
    return std::partition_point(left, left + a.rows, before) - left;
  };
  parallel_ranges(a.rows + a.nnz() + b.nnz(), 1.5,
                  [&](i64 begin, i64 end) { task(row_at(begin), row_at(end)); });
}

/// What is left of a row of each matrix.
template <class I>
struct RowPair {
  const I* a;
  const I* b;
  i64 p;
  i64 a_end;
  i64 q;
  i64 b_end;

  template <class T>
  RowPair(const Rows<T, I>& left, const Rows<T, I>& right, i64 i)
      : a(left.indices),
        b(right.indices),
        p(left.offsets[i]),
        a_end(left.offsets[i + 1]),
        q(right.offsets[i]),
        b_end(right.offsets[i + 1]) {}

  /// Whether both have entries, and all of b's lie before a's.
  bool b_comes_first() const { return p < a_end && q < b_end && b[b_end - 1] < a[p]; }

  /// Whether the spans of their columns meet.
  bool overlap() const {
    return p < a_end && q < b_end && a[p] <= b[b_end - 1] && b[q] <= a[a_end - 1];
  }

  /// Calls `visit(column, in_a, in_b)` and steps on, until one row ends. `gap` carries the distance
  /// of the two first columns from row to row.
  template <class Visit>
  TERCET_INLINE void walk(i64& gap, Visit visit) {
    if (p == a_end || q == b_end) return;
    const i64 last_gap = std::exchange(gap, a[p] - b[q]);
    if (gap != last_gap) {
      do {
        const I x = a[p];
        const I y = b[q];
        visit(lesser(x, y), x <= y, y <= x);
        p += x <= y;
        q += y <= x;
      } while (p < a_end && q < b_end);
      return;
    }
    while (true) {
      if (a[p] < b[q]) {
        visit(a[p], true, false);
        if (++p == a_end) return;
      } else if (b[q] < a[p]) {
        visit(b[q], false, true);
        if (++q == b_end) return;
      } else {
        visit(a[p], true, true);
        ++q;
        if (++p == a_end || q == b_end) return;
      }
    }
  }
};

/// Counts the columns of each row's union, or else those that are common to both.
template <class I>
void count_range(Rows<char, I> a, Rows<char, I> b, bool of_union, i64* counts, i64 begin, i64 end) {
  for (i64 i = begin, gap = 0; i < end; ++i) {
    RowPair<I> rows(a, b, i);
    const i64 entries = (rows.a_end - rows.p) + (rows.b_end - rows.q);
    i64 steps = 0;
    if (rows.overlap())
      rows.walk(gap, [&](I /*column*/, bool /*in_a*/, bool /*in_b*/) { ++steps; });
    const i64 distinct = steps + (rows.a_end - rows.p) + (rows.b_end - rows.q);
    counts[i] = of_union ? distinct : entries - distinct;
  }
}

void count_columns(const SparseRows& a, const SparseRows& b, bool of_union, const Span& counts) {
  refuse_capture();
  dispatch_index(a.indices.dtype, [&]<class I>() {
    parallel_row_pairs<I>(a, b, [&](i64 begin, i64 end) {
      count_range(Rows<char, I>(a), Rows<char, I>(b), of_union, pointer<i64>(counts), begin, end);
    });
  });
}

template <class I>
void list_range(const ListCommon& job, i64 begin, i64 end) {
  const Rows<char, I> a(job.a);
  const Rows<char, I> b(job.b);
  const I* offsets = pointer<I>(job.offsets);
  I* places_in_a = pointer<I>(job.in_a);
  I* places_in_b = pointer<I>(job.in_b);
  for (i64 i = begin, gap = 0; i < end; ++i) {
    i64 k = offsets[i];
    const i64 stop = offsets[i + 1];
    if (k == stop) continue;
    RowPair<I> rows(a, b, i);
    // A common entry is the last to write its place, so only the end of the list needs a branch.
    rows.walk(gap, [&](I /*column*/, bool in_a, bool in_b) {
      if (k == stop) return;
      places_in_a[k] = static_cast<I>(rows.p);
      places_in_b[k] = static_cast<I>(rows.q);
      k += in_a && in_b;
    });
  }
}

/// Calls `put(column, x, y)` for each entry of the union of row `i`. A missing entry is a zero,
/// which gives the zeros of a sum their signs.
template <class T, class I, class Put>
TERCET_INLINE void merge_row(const Rows<T, I>& a, const Rows<T, I>& b, i64 i, i64& gap, Put put) {
  RowPair<I> rows(a, b, i);
  if (rows.b_comes_first()) {
    for (; rows.q < rows.b_end; ++rows.q) put(b.indices[rows.q], T(0), b.values[rows.q]);
  } else if (rows.overlap()) {
    rows.walk(gap, [&](I column, bool in_a, bool in_b) {
      const T from_a[2] = {T(0), a.values[rows.p]};
      const T from_b[2] = {T(0), b.values[rows.q]};
      put(column, from_a[in_a], from_b[in_b]);
    });
  }
  for (i64 p = rows.p; p < rows.a_end; ++p) put(a.indices[p], a.values[p], T(0));
  for (i64 q = rows.q; q < rows.b_end; ++q) put(b.indices[q], T(0), b.values[q]);
}

template <class T, class I, class Join>
void add_range(Rows<T, I> a, Rows<T, I> b, Rows<T, I> c, i64 begin, i64 end) {
  i64 k = c.offsets[begin];
  for (i64 i = begin, gap = 0; i < end; ++i) {
    merge_row(a, b, i, gap, [&](I column, T x, T y) {
      c.indices[k] = column;
      c.values[k++] = Join()(x, y);
    });
  }
}

/// NaN if either is. That case is rare, and the other takes no branch.
template <bool largest>
struct Extreme {
  template <class T>
  T operator()(T x, T y) const {
    if (std::isunordered(x, y)) [[unlikely]]
      return x + y;
    return largest ? std::max(x, y) : std::min(x, y);
  }
};

template <class T, class I, class Holds>
void compare_range(const CompareRows& job, i64 begin, i64 end) {
  const Rows<T, I> a(job.a);
  const Rows<T, I> b(job.b);
  for (i64 i = begin, gap = 0; i < end; ++i) {
    I* const first = pointer<I>(job.columns) + a.offsets[i] + b.offsets[i];
    I* next = first;
    merge_row(a, b, i, gap, [&](I column, T x, T y) {
      *next = column;
      next += Holds()(x, y);
    });
    pointer<i64>(job.counts)[i] = next - first;
  }
}

/// Calls `f<T, I>(begin, end)` on ranges of the rows of two real matrices.
void for_real_row_pairs(const SparseRows& a, const SparseRows& b, const auto& f) {
  dispatch_index(a.indices.dtype, [&]<class I>() {
    parallel_row_pairs<I>(a, b, [&](i64 begin, i64 end) {
      if (a.values.dtype == DType::float32) return f.template operator()<float, I>(begin, end);
      f.template operator()<double, I>(begin, end);
    });
  });
}

}  // namespace

bool HasAddRows::on_cpu() const { return is_floating(dtype) && itemsize(dtype) >= 4; }

void CountUnion::on_cpu() const { count_columns(a, b, true, counts); }

void CountCommon::on_cpu() const { count_columns(a, b, false, counts); }

void ListCommon::on_cpu() const {
  dispatch_index(a.indices.dtype, [&]<class I>() {
    parallel_row_pairs<I>(a, b, [&](i64 begin, i64 end) { list_range<I>(*this, begin, end); });
  });
}

void AddRows::on_cpu() const {
  dispatch_float(c.values.dtype, [&]<class T>() {
    dispatch_index(c.indices.dtype, [&]<class I>() {
      const auto run = subtracts ? add_range<T, I, std::minus<>> : add_range<T, I, std::plus<>>;
      parallel_row_pairs<I>(a, b, [&](i64 begin, i64 end) {
        run(Rows<T, I>(a), Rows<T, I>(b), Rows<T, I>(c), begin, end);
      });
    });
  });
}

void ExtremeRows::on_cpu() const {
  for_real_row_pairs(a, b, [&]<class T, class I>(i64 begin, i64 end) {
    const auto run = largest ? add_range<T, I, Extreme<true>> : add_range<T, I, Extreme<false>>;
    run(Rows<T, I>(a), Rows<T, I>(b), Rows<T, I>(c), begin, end);
  });
}

void CompareRows::on_cpu() const {
  refuse_capture();
  for_real_row_pairs(a, b, [&]<class T, class I>(i64 begin, i64 end) {
    const auto run = this->greater ? compare_range<T, I, std::greater<>>
                                   : compare_range<T, I, std::not_equal_to<>>;
    run(*this, begin, end);
  });
}

void PackCompared::on_cpu() const {
  dispatch_index(a.indices.dtype, [&]<class I>() {
    const Rows<char, I> to(c);
    parallel_rows(to.offsets, c.rows, 0.3, [&](i64 begin, i64 end) {
      for (i64 i = begin; i < end; ++i) {
        const I* from = pointer<I>(columns) + pointer<I>(a.offsets)[i] + pointer<I>(b.offsets)[i];
        std::copy_n(from, to.offsets[i + 1] - to.offsets[i], to.indices + to.offsets[i]);
      }
    });
  });
}

}  // namespace tercet::detail
