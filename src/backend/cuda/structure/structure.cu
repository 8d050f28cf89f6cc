// Searching, merging and reducing sparse patterns. A thread owns a few entries and finds their
// rows by bisection, so one long row is shared like the rest.

#include "backend/cuda/common/items.cuh"
#include "backend/cuda/structure/owners.cuh"
#include "backend/math/elementwise_table.hpp"
#include "backend/math/sparse_entries.hpp"
#include "backend/math/threefry.hpp"

namespace tercet::detail::cuda {

template <class I>
TERCET_INLINE void map_indices(const auto& args) {
  each_item(
      args.out.size, [&](i64 i) -> i64 { return args.source != 0 ? at<I>(args.source)[i] : i; },
      [&](i64 i, i64 x) {
        if (args.divisor > 1) x /= args.divisor;
        if (args.modulus > 0) x %= args.modulus;
        at<I>(args.out)[i] = static_cast<I>(x * args.scale + args.shift);
      });
}

template <class T, class I>
TERCET_INLINE void scatter(const auto& args) {
  const i64 i = grid_thread_id();
  if (i < args.source.size) at<T>(args.out)[at<I>(args.places)[i]] = at<T>(args.source)[i];
}

template <class I>
TERCET_INLINE void list_marked(const auto& args) {
  const i64 i = grid_thread_id();
  const i64* places = at<i64>(args.places);
  if (i + 1 >= args.places.size || places[i] == places[i + 1]) return;
  at<I>(args.out)[places[i]] = static_cast<I>(i);
}

template <class I>
TERCET_INLINE void expand_ranges(const auto& args) {
  const i64* offsets = at<i64>(args.offsets);
  each_owned(offsets, args.starts.size, args.members.size, [&](i64 e, i64 owner) {
    at<I>(args.owners)[e] = static_cast<I>(owner);
    at<I>(args.members)[e] = static_cast<I>(at<I>(args.starts)[owner] + e - offsets[owner]);
  });
}

/// `starts` or `entry_rows` tell the rows of `indices`.
template <class I>
TERCET_INLINE void search_entry(const auto& args, i64 q, i64 row) {
  const auto start_of = [&](i64 i) -> i64 {
    if (args.starts != 0) return at<I>(args.starts)[i];
    if (args.entry_rows != 0) return lower_bound(at<I>(args.entry_rows), 0, args.indices.size, i);
    return i * args.indices.size;
  };
  const I* indices = at<I>(args.indices);
  const I index = at<I>(args.wanted)[q];
  const i64 stop = start_of(row + 1);
  const i64 p = lower_bound(indices, start_of(row), stop, index);
  const bool absent = p == stop || indices[p] != index;
  at<I>(args.places)[q] = static_cast<I>(absent && args.exact ? ~p : p);
  if (args.missing != 0) at<i64>(args.missing)[q] = absent;
}

/// `offsets` or `rows` tell the rows of `wanted`.
template <class I>
TERCET_INLINE void search_entries(const auto& args) {
  if (args.offsets != 0) {
    return each_owned(at<I>(args.offsets), args.offsets.size - 1, args.wanted.size,
                      [&](i64 q, i64 row) { search_entry<I>(args, q, row); });
  }
  const i64 q = grid_thread_id();
  if (q < args.wanted.size) search_entry<I>(args, q, args.rows != 0 ? at<I>(args.rows)[q] : 0);
}

/// An entry goes after a's entries before it, and after those of b before it that a lacks.
template <class I>
TERCET_INLINE void merge_entries(const auto& args) {
  struct Entry {
    I p;
    I q;
    I index;
    i64 place;
  };
  const i64 count = args.a_indices.size;
  const auto find = [&](i64 i) {
    const bool of_a = i < count;
    const auto own = static_cast<I>(of_a ? i : i - count);
    const I other = at<I>(of_a ? args.a_in_b : args.b_in_a)[own];
    const I p = of_a ? own : other;
    const I q = of_a ? other : own;
    return Entry{p, q, at<I>(of_a ? args.a_indices : args.b_indices)[own],
                 place_of(p) + at<i64>(args.added)[place_of(q)]};
  };
  each_item(count + args.b_indices.size, find, [&](i64 i, const Entry& entry) {
    if (i >= count && entry.p >= 0) return;
    at<I>(args.indices)[entry.place] = entry.index;
    at<I>(args.sources)[entry.place] = entry.p;
    at<I>(args.sources)[args.indices.size + entry.place] = entry.q;
  });
}

template <class T, class I>
TERCET_INLINE void take_diagonal(const auto& args) {
  const i64 i = grid_thread_id();
  if (i >= args.out.size) return;
  const Rows<T, I> a(args.a);
  const i64 row = i + args.top;
  const i64 end = a.offsets[row + 1];
  const i64 p = lower_bound(a.indices, a.offsets[row], end, i + args.left);
  at<T>(args.out)[i] = p < end && a.indices[p] == i + args.left ? a.values[p] : T(0);
}

template <class I>
TERCET_INLINE void check_offsets(const auto& args) {
  const i64 i = grid_thread_id();
  const I* offsets = at<I>(args.offsets);
  if (i >= args.offsets.size) return;
  const bool starts = i == 0 ? offsets[0] == 0 : offsets[i] >= offsets[i - 1];
  if (!starts || (i == args.offsets.size - 1 && offsets[i] != args.count)) *at<i32>(args.fault) = 1;
}

/// It follows `check_offsets`, since only offsets that rise can be searched.
template <class I>
TERCET_INLINE void check_entries(const auto& args) {
  if (*at<i32>(args.fault) == 1) return;
  const I* offsets = at<I>(args.offsets);
  const I* indices = at<I>(args.indices);
  each_owned(offsets, args.offsets.size - 1, args.count, [&](i64 e, i64 row) {
    const I before = e == offsets[row] ? -1 : indices[e - 1];
    if (indices[e] <= before || indices[e] >= args.bound) *at<i32>(args.fault) = 2;
  });
}

template <class T, class Op, int Fanout>
TERCET_INLINE void reduce_runs(const auto& args) {
  const i64 run = grid_thread_id();
  if (run >= args.out.size) return;
  const i64 begin = at<i64>(args.offsets)[run];
  const i64 end = at<i64>(args.offsets)[run + 1];
  at<T>(args.out)[run] =
      join_run<typename Op::Join, Fanout>(at<T>(args.values), args.values.size, at<T>(args.tree),
                                          begin, end, end - begin < args.full_length);
}

template <class T>
TERCET_INLINE void draw_integers(const auto& args) {
  const i64 i = grid_thread_id();
  if (i >= args.out.size) return;
  at<T>(args.out)[i] = random_below(args.seed.template as<u64>(), i, args.bound.template as<i64>());
}

}  // namespace tercet::detail::cuda
