// A block owns one output row, and marks its columns in a bitmap, a window of columns at a time.
// A column's place in the row is the count of bits before it, so the row comes out sorted. The sums
// are kept in shared memory, a part of the window at a time if they are many.
//
// The rows of B are cut into pieces, which are dealt to the threads in one flat sequence. Products
// that meet on a sum take turns in the order of A's entries, so the bits repeat.

#include "backend/cuda/sparse/product.cuh"

namespace tercet::detail::cuda {

/// The products that a thread has in flight, all from one row of B.
inline constexpr int dealt = 4;
inline constexpr u32 nothing = 0xffffffffU;

/// Atomics on one word take turns, so a bit that is `likely_set` is read first.
TERCET_INLINE void set_bit(u32* bits, u32 key, bool likely_set) {
  const u32 bit = 1U << key % 32;
  if (likely_set && (static_cast<volatile u32*>(bits)[key / 32] & bit) != 0) return;
  atomicOr(bits + key / 32, bit);
}

/// A thread's share of a batch.
template <class T>
struct Hand {
  /// Among the staged entries of A.
  int entry;
  u32 keys[dealt];
  T factor;
  T values[dealt];
};

/// T is u8 when only the pattern matters.
template <class T, class I, bool Masked, bool Ordered, int Threads>
class BlockRow {
 public:
  const i64 row;
  /// The first column of the window.
  i64 base;

  TERCET_INLINE explicit BlockRow(const auto& args)
      : row(args.order != 0 ? at<I>(args.order)[block_id()] : block_id()),
        a_(args.a),
        b_(args.b),
        a_order_(args.a.order),
        mask_(args, row),
        begin_(a_.offsets[row]),
        end_(a_.offsets[row + 1]),
        extent_(at<RowExtent<I>>(args.extents)[row]),
        window_(args.window) {
    base = extent_.low;
    // A piece is up to a quarter of the mean row of B.
    while (shift_ < 5 && ((end_ - begin_) * 8 * dealt << shift_) <= extent_.products) ++shift_;
  }

  /// The 64-bit words of the window that the row can reach.
  TERCET_INLINE int words() const { return static_cast<int>((last() - base) / 64 + 1); }
  /// The last column of the window that the row can reach.
  TERCET_INLINE i64 last() const { return base + lesser<i64>(window_ - 1, extent_.high - base); }

  /// Sets a bit for each column of the window that has a product.
  TERCET_INLINE void mark(u64* bits) {
    clear(bits);
    const bool crowded = extent_.products > 2 * extent_.span();
    each_batch<false>(base, last(), [&](const Hand<T>& hand) {
#pragma unroll
      for (int e = 0; e < dealt; ++e) {
        if (hand.keys[e] != nothing) set_bit(reinterpret_cast<u32*>(bits), hand.keys[e], crowded);
      }
    });
    __syncthreads();
  }

  /// As `mark`, from the `count` columns of the result that are not before the window.
  template <class O>
  TERCET_INLINE void mark_known(u64* bits, const O* columns, i64 count) {
    clear(bits);
    load_stage(begin_, base, last());
    for (i64 e = thread_id(); e < count; e += Threads) {
      const i64 key = load_constant(columns + e) - base;
      if (key >= window_) {
        atomic_min(&stage().next_base, base + key);
        break;
      }
      set_bit(reinterpret_cast<u32*>(bits), static_cast<u32>(key), false);
    }
    __syncthreads();
  }

  /// Calls `take(hand)` for each batch of the products in columns `low` to `high` of the window.
  template <bool Values, class Take>
  TERCET_INLINE void each_batch(i64 low, i64 high, const Take& take) {
    const Stage& s = stage();
    // The values come after the marks, which leave a short row of A staged.
    const bool staged = Values && end_ - begin_ <= Threads && low == base && high == last();
    const int lanes = 1 << shift_;
    for (i64 first = begin_; first < end_; first += Threads) {
      if (!staged) load_stage(first, low, high);
      const u32 total = s.starts[Threads];
      int top = Threads / 2;
      while (top >= end_ - first) top /= 2;
      for (u32 batch = 0; batch < total; batch += Threads >> shift_) {
        const u32 piece = batch + (thread_id() >> shift_);
        Hand<T> hand;
        hand.entry = 0;
        for (int step = top; step > 0; step /= 2) {
          if (s.starts[hand.entry + step] <= lesser(piece, total - 1)) hand.entry += step;
        }
        const Segment segment = s.segments[hand.entry];
        const u32 skipped =
            ((piece - s.starts[hand.entry]) * dealt << shift_) + (thread_id() & (lanes - 1));
        const i64 q = i64{segment.from} + skipped;
        const int left = segment.length - static_cast<int>(skipped);
        I columns[dealt];
#pragma unroll
        for (int e = 0; e < dealt; ++e) {
          const bool inside = e * lanes < left;
          columns[e] = inside ? load_constant(b_.indices + q + e * lanes) : -1;
          if constexpr (Values) {
            hand.values[e] = inside ? load_constant(b_.values + q + e * lanes) : T(0);
          }
        }
        if constexpr (Values) hand.factor = s.factors[hand.entry];
#pragma unroll
        for (int e = 0; e < dealt; ++e) {
          const bool kept = columns[e] >= 0 && mask_.keeps(columns[e]);
          hand.keys[e] = kept ? static_cast<u32>(columns[e] - base) : nothing;
        }
        take(hand);
      }
    }
  }

  /// Moves the window to the next column that has a product, if there is one.
  TERCET_INLINE bool advance() {
    if (last() == extent_.high) return false;
    __syncthreads();
    if (stage().next_base == ~u64{0}) return false;
    base = static_cast<i64>(stage().next_base);
    return true;
  }

 private:
  struct alignas(2 * sizeof(I)) Segment {
    I from;
    int length;
  };

  /// Up to a block's worth of A's entries, each with a segment of its row of B.
  struct Stage {
    Segment segments[Threads];
    T factors[Threads];
    /// The first piece of each.
    u32 starts[Threads + 1];
    u64 next_base;
  };

  static TERCET_INLINE Stage& stage() {
    __shared__ Stage shared;
    return shared;
  }

  TERCET_INLINE void clear(u64* bits) {
    __syncthreads();
    for (int w = thread_id(); w < words(); w += Threads) bits[w] = 0;
    if (thread_id() == 0) stage().next_base = ~u64{0};
  }

  TERCET_INLINE void load_stage(i64 first, i64 low, i64 high) {
    Stage& s = stage();
    const i64 p = first + thread_id();
    i64 from = 0;
    i64 to = 0;
    i64 row_end = 0;
    T factor{};
    if (p < end_) {
      const I k = load_constant(a_.indices + p);
      if constexpr (!same_type<T, u8>) {
        factor = load_constant(a_.values + value_place<I, Ordered>(a_order_, p));
      }
      from = load_constant(b_.offsets + k);
      to = row_end = load_constant(b_.offsets + k + 1);
      if (low > extent_.low) from = lower_bound(b_.indices, from, to, low);
      if (high < extent_.high) to = lower_bound(b_.indices, from, to, high + 1);
    }
    const auto length = static_cast<int>(to - from);
    const auto pieces = static_cast<u32>((length + (dealt << shift_) - 1) / dealt >> shift_);
    const Scanned<u32> scanned = scan_block<Threads>(pieces);
    if (high == last() && to < row_end) atomic_min(&s.next_base, b_.indices[to]);
    s.starts[thread_id()] = scanned.before;
    s.segments[thread_id()] = {static_cast<I>(from), length};
    if constexpr (!same_type<T, u8>) s.factors[thread_id()] = factor;
    if (thread_id() == 0) s.starts[Threads] = scanned.total;
    __syncthreads();
  }

  const Rows<T, I> a_;
  const Rows<T, I> b_;
  const Address a_order_;
  const MaskRow<I, Masked> mask_;
  const i64 begin_;
  const i64 end_;
  const RowExtent<I> extent_;
  const int window_;
  /// 2 to this power threads share a piece.
  int shift_ = 0;
};

template <class I, bool Masked, int Threads>
TERCET_INLINE void count_in_bitmap(const auto& args) {
  BlockRow<u8, I, Masked, false, Threads> block(args);
  u64* bits = reinterpret_cast<u64*>(shared_memory());
  i64 count = 0;
  do {
    block.mark(bits);
    for (int w = thread_id(); w < block.words(); w += Threads) count += __popcll(bits[w]);
  } while (block.advance());
  count = scan_block<Threads>(count).total;
  if (thread_id() == 0) at<i64>(args.counts)[block.row] = count;
}

/// The marked columns of a window, with the count of bits before each word.
template <int Threads>
struct Bitmap {
  u64* bits;
  u32* before;

  /// Writes `before`, and gives the count of all.
  TERCET_INLINE u32 scan(int words) const {
    // An odd run of words for each thread keeps their reads on different banks.
    const int run = (words + Threads - 1) / Threads | 1;
    const int first = thread_id() * run;
    const int last = lesser(first + run, words);
    u32 own = 0;
    for (int w = first; w < last; ++w) own += __popcll(bits[w]);
    const Scanned<u32> scanned = scan_block<Threads>(own);
    u32 next = scanned.before;
    for (int w = first; w < last; ++w) {
      before[w] = next;
      next += __popcll(bits[w]);
    }
    __syncthreads();
    return scanned.total;
  }

  TERCET_INLINE u32 place_of(u32 key) const {
    return before[key / 64] + __popcll(bits[key / 64] & ((u64{1} << key % 64) - 1));
  }

  /// Writes the `count` keys from place `first` on.
  TERCET_INLINE void list(int words, u32 first, u32 count, u32* keys) const {
    const u32* halves = reinterpret_cast<const u32*>(bits);
    for (int h = thread_id(); h < 2 * words; h += Threads) {
      u32 left = halves[h];
      if (left == 0) continue;
      u32 place = before[h / 2] + (h % 2 == 0 ? 0 : __popc(halves[h - 1])) - first;
      if (place + 32 >= count + 32) continue;
      for (; left != 0; left &= left - 1, ++place) {
        if (place < count) keys[place] = 32 * h + __ffs(static_cast<int>(left)) - 1;
      }
    }
    __syncthreads();
  }
};

/// Adds the products of batches to their sums, in the order of A's entries.
template <class T, class Ring, int Threads>
class Turns {
 public:
  TERCET_INLINE explicit Turns(T* sums) : sums_(sums) {
    for (int i = thread_id(); i < tickets; i += Threads) shared().turns[i] = nothing;
  }

  /// The keys of `hand` are places among the sums.
  TERCET_INLINE void add(Hand<T>& hand) const {
    int* ends = shared().ends;
    if (thread_id() == 0) ends[0] = hand.entry;
    if (thread_id() == Threads - 1) ends[1] = hand.entry;
    __syncthreads();
    const int first = ends[0];
    const int last = ends[1];
    if (last - first > most_entries) return add_by_tickets(hand);
    // A row of B has no repeated column, so its products need no turns among themselves.
    for (int entry = first; entry <= last; ++entry) {
      if (entry == hand.entry) add_all(hand);
      __syncthreads();
    }
  }

 private:
  /// Sums whose places agree modulo this share a turn.
  static constexpr int tickets = Threads > block_threads ? 2048 : 1024;

  /// A batch with more entries of A takes less time by tickets than by a turn for each.
  static constexpr int most_entries = Threads / 8;
  static constexpr int most_rounds = 6;

  struct Shared {
    u32 turns[tickets];
    int ends[2];
  };

  static TERCET_INLINE Shared& shared() {
    __shared__ Shared memory;
    return memory;
  }

  TERCET_INLINE void add_all(const Hand<T>& hand) const {
    T own[dealt];
#pragma unroll
    for (int e = 0; e < dealt; ++e) own[e] = hand.keys[e] != nothing ? sums_[hand.keys[e]] : T(0);
#pragma unroll
    for (int e = 0; e < dealt; ++e) {
      if (hand.keys[e] == nothing) continue;
      sums_[hand.keys[e]] = accumulate<Ring>(own[e], hand.factor, hand.values[e]);
    }
  }

  /// For a batch of many short rows: in each round, the first product that wants a sum gets it.
  TERCET_INLINE void add_by_tickets(Hand<T>& hand) const {
    u32* turns = shared().turns;
    const auto ticket = [](int e) { return static_cast<u32>(thread_id() * dealt + e); };
    for (int round = 0; round < most_rounds; ++round) {
#pragma unroll
      for (int e = 0; e < dealt; ++e) {
        if (hand.keys[e] != nothing) atomicMin(&turns[hand.keys[e] % tickets], ticket(e));
      }
      __syncthreads();
      bool waits = false;
#pragma unroll
      for (int e = 0; e < dealt; ++e) {
        u32& slot = hand.keys[e];
        if (slot == nothing) continue;
        volatile u32& turn = turns[slot % tickets];
        if (turn == ticket(e)) {
          sums_[slot] = accumulate<Ring>(sums_[slot], hand.factor, hand.values[e]);
          turn = slot = nothing;
        } else {
          waits = true;
        }
      }
      if (__syncthreads_or(waits) == 0) return;
    }
    add_one_by_one(hand);
  }

  /// For the products that are left when many meet on one sum, which would need as many rounds.
  TERCET_INLINE void add_one_by_one(const Hand<T>& hand) const {
    u32 all_keys = nothing;
#pragma unroll
    for (int e = 0; e < dealt; ++e) all_keys &= hand.keys[e];
    const u32 waiting = __ballot_sync(all_lanes, all_keys != nothing);
    for (int warp = 0; warp < Threads / warp_size; ++warp) {
      for (u32 left = warp == warp_id() ? waiting : 0; left != 0; left &= left - 1) {
        if ((left & -left) == 1U << lane_id()) add_all(hand);
        __syncwarp();
      }
      __syncthreads();
    }
  }

  T* sums_;
};

/// Operands have indices I, and the result indices O.
template <class T, class I, class Ring, class O, bool Ordered, bool Masked, int Threads>
TERCET_INLINE void fill_in_bitmap(const auto& args) {
  BlockRow<T, I, Masked, Ordered, Threads> block(args);
  u64* bits = reinterpret_cast<u64*>(shared_memory());
  const Bitmap<Threads> bitmap{bits, reinterpret_cast<u32*>(bits + args.window / 64)};
  // The keys pass through the memory of the sums, so that the columns are written in runs.
  u32* keys = bitmap.before + args.window / 64;
  T* sums = reinterpret_cast<T*>(keys);
  const Turns<T, Ring, Threads> turns(sums);
  const Rows<T, O> c(args.c);
  i64 start = c.offsets[block.row];

  do {
    if (args.known) {
      block.mark_known(bits, c.indices + start, c.offsets[block.row + 1] - start);
    } else {
      block.mark(bits);
    }
    const u32 count = bitmap.scan(block.words());
    i64 low = block.base;
    for (u32 first = 0; first < count; first += args.capacity) {
      const u32 size = lesser<u32>(count - first, args.capacity);
      i64 high = block.last();
      if (args.known) {
        if (first + size < count) high = c.indices[start + size - 1];
      } else {
        bitmap.list(block.words(), first, size, keys);
        for (u32 i = thread_id(); i < size; i += Threads) {
          c.indices[start + i] = static_cast<O>(block.base + keys[i]);
        }
        if (first + size < count) high = block.base + keys[size - 1];
        __syncthreads();
      }
      for (u32 i = thread_id(); i < size; i += Threads) sums[i] = Ring::template identity<T>();
      block.template each_batch<true>(low, high, [&](Hand<T>& hand) {
#pragma unroll
        for (int e = 0; e < dealt; ++e) {
          if (hand.keys[e] != nothing) hand.keys[e] = bitmap.place_of(hand.keys[e]) - first;
        }
        turns.add(hand);
      });
      for (u32 i = thread_id(); i < size; i += Threads) c.values[start + i] = sums[i];
      __syncthreads();
      start += size;
      low = high + 1;
    }
  } while (block.advance());
}

}  // namespace tercet::detail::cuda
