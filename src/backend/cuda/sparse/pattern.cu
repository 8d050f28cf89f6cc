// Rearranging the entries of a sparse matrix. A thread owns one element of the output.

#include "backend/cuda/structure/owners.cuh"
#include "backend/math/elementwise_table.hpp"

namespace tercet::detail::cuda {

template <class I>
TERCET_INLINE void expand_offsets(const auto& args) {
  each_owned(at<I>(args.source), args.source.size - 1, args.out.size,
             [&](i64 entry, i64 row) { at<I>(args.out)[entry] = static_cast<I>(row); });
}

template <class I>
TERCET_INLINE void compress_rows(const auto& args) {
  const i64 i = grid_thread_id();
  if (i >= args.out.size) return;
  at<I>(args.out)[i] = static_cast<I>(lower_bound(at<I>(args.source), 0, args.source.size, i));
}

/// `source` is the offsets of the rows.
template <class T, class I>
TERCET_INLINE void scatter_entries(const auto& args) {
  const i64 i = grid_thread_id();
  if (i >= args.indices.size) return;
  const i64 row = lower_bound(at<I>(args.source), 0, args.source.size, i + 1) - 1;
  Matrix<T>(args.out, 0)(row, at<I>(args.indices)[i]) = at<T>(args.values)[i];
}

template <class T>
TERCET_INLINE void sum_runs(const auto& args) {
  const i64 run = grid_thread_id();
  if (run >= args.out.size) return;
  const i64* starts = at<i64>(args.starts);
  const T* values = at<T>(args.terms);
  auto sum = convert<Compute<T>>(values[starts[run]]);
  for (i64 p = starts[run] + 1; p < starts[run + 1]; ++p) {
    sum = add_map::apply(sum, convert<Compute<T>>(values[p]));
  }
  at<T>(args.out)[run] = convert<T>(sum);
}

}  // namespace tercet::detail::cuda
