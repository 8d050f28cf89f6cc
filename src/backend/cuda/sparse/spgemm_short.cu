// A thread owns a short output row, and merges the rows of B, so the columns come out sorted and
// need no table. It keeps a few entries at a time in shared memory, from where the warp writes
// them in runs.

#include "backend/cuda/sparse/spgemm_short.cuh"

namespace tercet::detail::cuda {

/// Operands have indices I, and the result indices O.
template <class T, class I, class Ring, class O, bool Ordered, bool Masked, int Run, int Threads>
TERCET_INLINE void fill_short_rows(const auto& args) {
  __shared__ T sums[Threads][Run + 1];
  __shared__ I columns[Threads][Run + 1];
  const Rows<T, I> a(args.a);
  const Rows<T, O> c(args.c);
  const bool exists = grid_thread_id() < args.size;
  i64 row = exists ? grid_thread_id() : 0;
  if (args.order != 0) row = at<I>(args.order)[row];
  const i64 begin = a.offsets[row];
  const int entries = exists ? static_cast<int>(a.offsets[row + 1] - begin) : 0;
  const O start = c.offsets[row];
  const int count = exists ? static_cast<int>(c.offsets[row + 1] - start) : 0;
  const MaskRow<I, Masked> mask(args, row);
  Cursors<I> cursors(args, begin, entries);
  T factors[most_short_entries];
#pragma unroll
  for (int e = 0; e < most_short_entries; ++e) {
    factors[e] = e < entries
                     ? load_constant(a.values + value_place<I, Ordered>(args.a.order, begin + e))
                     : T(0);
  }

  for (int done = 0; __any_sync(all_lanes, done < count); done += Run) {
    for (int held = 0; held < lesser(Run, count - done);) {
      const I column = cursors.least();
      T values[most_short_entries];
      bool meets[most_short_entries];
#pragma unroll
      for (int e = 0; e < most_short_entries; ++e) {
        meets[e] = cursors.heads[e] == column;
        values[e] = meets[e] ? load_constant(at<T>(args.b.values) + cursors.places[e]) : T(0);
      }
      cursors.pass(column);
      T sum = Ring::template identity<T>();
#pragma unroll
      for (int e = 0; e < most_short_entries; ++e) {
        if (meets[e]) sum = accumulate<Ring>(sum, factors[e], values[e]);
      }
      sums[thread_id()][held] = sum;
      columns[thread_id()][held] = column;
      held += int{mask.keeps(column)};
    }
    __syncwarp();
    const int place = lane_id() % Run;
#pragma unroll 4
    for (int owner = lane_id() / Run; owner < warp_size; owner += warp_size / Run) {
      const O to = from_lane(start, owner) + done + place;
      if (done + place >= from_lane(count, owner)) continue;
      c.values[to] = sums[warp_id() * warp_size + owner][place];
      if (!args.known) c.indices[to] = columns[warp_id() * warp_size + owner][place];
    }
    __syncwarp();
  }
}

}  // namespace tercet::detail::cuda
