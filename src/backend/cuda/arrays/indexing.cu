// Scans and gathers.

#include "backend/cuda/common/items.cuh"

namespace tercet::detail::cuda {

/// A block owns a span of the counts, and first publishes its sum.
TERCET_INLINE void sum_spans(const auto& args) {
  const i64* span = at<i64>(args.counts) + block_id() * args.span;
  i64 sum = 0;
#pragma unroll 4
  for (i64 i = thread_id(); i < args.span; i += block_threads) sum += span[i];
  const i64 total = scan_block(sum).total;
  if (thread_id() == 0) at<i64>(args.span_sums)[block_id()] = total;
}

TERCET_INLINE void scan_spans(const auto& args) {
  i64 before = 0;
  for (i64 i = thread_id(); i < block_id(); i += block_threads)
    before += at<i64>(args.span_sums)[i];
  i64 carry = scan_block(before).total;
  i64* counts = at<i64>(args.counts);
  const i64 end = lesser(args.counts.size, (block_id() + 1) * args.span);
  for (i64 base = block_id() * args.span; base < end; base += block_threads * items_per_thread) {
    const i64 first = base + thread_id() * items_per_thread;
    i64 own[items_per_thread];
    i64 sum = 0;
#pragma unroll
    for (int item = 0; item < items_per_thread; ++item) {
      own[item] = sum;
      if (first + item < lesser(end, args.counts.size - 1)) sum += counts[first + item];
    }
    const Scanned<i64> scanned = scan_block(sum);
#pragma unroll
    for (int item = 0; item < items_per_thread; ++item) {
      if (first + item < end) counts[first + item] = carry + scanned.before + own[item];
    }
    carry += scanned.total;
  }
}

template <class T, class I>
TERCET_INLINE void gather(const auto& args) {
  each_item(
      args.out.size,
      [&](i64 i) {
        const I place = at<I>(args.indices)[i];
        const T value = at<T>(args.source)[larger<I>(place, 0)];
        return place < 0 ? T(0) : value;
      },
      [&](i64 i, T value) { at<T>(args.out)[i] = value; });
}

}  // namespace tercet::detail::cuda
