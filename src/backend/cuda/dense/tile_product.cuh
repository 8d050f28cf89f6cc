#pragma once

// A block's product of two bands of rows, a bᵀ, summed in registers as the tensor cores lay them
// out; without them, or in float32 that is not `Widened` to float64, by plain multiply-adds. Slices
// of the bands pass through a ring of stages in shared memory, several in flight.

#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/gpu/dense/sizes.hpp"

namespace tercet::detail::cuda {

template <class T>
struct Band {
  const T* corner;
  i64 row_stride;
  i64 depth_stride;
  i64 rows;
  bool conjugated;
};

/// What a lane loads for the tensor cores, and what it hands them: one real number, or a pair of a
/// half type.
template <class T, bool Half = sizeof(T) == 2>
struct Words {
  using Type = Real<T>;
  using Factor = double;
};
template <class T>
struct Words<T, true> {
  using Type = u32;
  using Factor = u32;
};

/// The slices of a band in shared memory, and a thread's part in copying them. A slice is stored as
/// [row, depth], or with runs across the depth as [depth, row]. Either way its padding keeps lanes
/// from meeting on a bank.
template <class T, int Tile, RunAxis Kind>
class Slices {
 public:
  static constexpr int run = 16 / sizeof(T);
  static constexpr int depth = slice_bytes / sizeof(T);
  static constexpr int unit = Kind == RunAxis::none ? 1 : run;
  /// Of each thread, for each slice.
  static constexpr int copies = Tile * depth / unit / tile_threads(Tile);
  using Run = Line<T, run>;
  using Word = typename Words<T>::Type;

  TERCET_INLINE explicit Slices(const Band<T>& band)
      : step_(step * (across ? band.depth_stride : band.row_stride)),
        slice_step_(depth * band.depth_stride - copies * step_) {
    // Neighbouring threads read along whichever direction is contiguous.
    const int t = thread_id();
    int row = across ? t % line * unit : t / line;
    depth_ = across ? t / line : t % line * unit;
    if (Kind == RunAxis::none && magnitude(band.depth_stride) > magnitude(band.row_stride)) {
      constexpr int group = lesser(8, step);
      row = t % group + t / (group * line) * group;
      depth_ = t / group % line;
    }
    rows_left_ = static_cast<int>(lesser<i64>(band.rows, Tile)) - row;
    place_ = place(row, depth_);
    next_ = band.corner + row * band.row_stride + depth_ * band.depth_stride;
  }

  /// Starts the copies from `first` up to `last`; `depth_left` is at most `depth`.
  TERCET_INLINE void start(T* slice, int depth_left, int first, int last) {
    const int inside = lesser(across ? rows_left_ : depth_left - depth_, unit);
    const int steps_left = inside <= 0 ? 0 : across ? depth_left - depth_ : rows_left_;
#pragma unroll
    for (int e = first; e < last; ++e, next_ += step_) {
      using Unit = Line<T, unit>;
      T* const to = slice + place_ + (across ? place(0, e * step) : place(e * step, 0));
      start_copy(reinterpret_cast<Unit*>(to), reinterpret_cast<const Unit*>(next_),
                 e * step < steps_left ? inside * sizeof(T) : 0);
    }
    if (first < last && last == copies) next_ += slice_step_;
  }

  /// Where an element is. It is linear, as is `word_place` in an even count of words, so a lane's
  /// places are constant distances from its first.
  static TERCET_INLINE constexpr int place(int row, int k) {
    return across ? k * (Tile + int{32 / sizeof(Word)}) + row
                  : row * (depth + int{4 * sizeof(Word) / sizeof(T)}) + k;
  }
  static TERCET_INLINE constexpr int word_place(int row, int w) {
    if (complex_type<T>) return 2 * place(row, w / 2) + w % 2;
    constexpr int packed = sizeof(Word) / sizeof(Real<T>);
    return place(row, 0) / packed + place(0, w);
  }

  /// This lane's word among the 8 rows from `top + row` and the 4 words from `first`; with `other`,
  /// the other part of its complex number.
  static TERCET_INLINE Word word(const T* slice, int top, int row, int first, int other = 0) {
    if constexpr (across && sizeof(T) == 2) {
      return load_turned(slice + top + place(row, 2 * first), place(0, 1));
    } else {
      const Word* const own = reinterpret_cast<const Word*>(slice) +
                              word_place(top + lane_id() / 4, lane_id() % 4 ^ other);
      return own[word_place(row, first)];
    }
  }

  /// A run along the depth of each of `Rows` neighbouring rows.
  template <int Rows>
  static TERCET_INLINE void load_runs(const T* from, Run* runs) {
#pragma unroll
    for (int e = 0; e < (across ? run : Rows); ++e) {
      if constexpr (across) {
        const auto line = *reinterpret_cast<const Line<T, Rows>*>(from + place(0, e));
#pragma unroll
        for (int r = 0; r < Rows; ++r) runs[r][e] = line[r];
      } else {
        runs[e] = *reinterpret_cast<const Run*>(from + place(e, 0));
      }
    }
  }

 private:
  static constexpr bool across = Kind == RunAxis::across;
  /// The threads that copy one contiguous line, and the lines that a block copies at once.
  static constexpr int line = (across ? Tile : depth) / unit;
  static constexpr int step = tile_threads(Tile) / line;

  i64 step_;
  i64 slice_step_;
  int depth_;
  int rows_left_;
  int place_;
  const T* next_;
};

template <class T, int Tile, int Stages, RunAxis RunsOfA = RunAxis::none,
          RunAxis RunsOfB = RunAxis::none, bool Widened = false>
class TileProduct {
 public:
  using Sum = Compute<T>;

  /// Calls `visit(i, j, sums)` for each of this thread's pairs of neighbouring sums.
  template <class Visit>
  TERCET_INLINE void each_pair(const Visit& visit) {
#pragma unroll
    for (int e = 0; e < down * across * 2; ++e) {
      const int i = e / across;
      const int j = e % across;
      visit(top() + 8 * i + lane_id() / 4, left() + 8 * j + lane_id() % 4 * 2,
            &sums_[i / 2][j][i % 2 * 2]);
    }
  }

  /// Calls `visit(i, j, sum)` for each of this thread's sums.
  template <class Visit>
  TERCET_INLINE void each(const Visit& visit) {
    each_pair([&](int i, int j, Sum* sums) {
      visit(i, j, sums[0]);
      visit(i, j + 1, sums[1]);
    });
  }

  /// Calls `visit(i, j, sums)` for the corner of each of this warp's fragments of 16 x 8 sums.
  template <class Visit>
  TERCET_INLINE void each_fragment(const Visit& visit) {
#pragma unroll
    for (int e = 0; e < down * across; ++e) {
      visit(top() + 16 * (e / across), left() + 8 * (e % across), sums_[e / across][e % across]);
    }
  }

  /// Uses `Stages * stage_bytes(Tile)` of shared memory, which it may still be reading on return.
  TERCET_INLINE void add(const Band<T>& a, const Band<T>& b, i64 depth) {
    OfA from_a(a);
    OfB from_b(b);
    // Starts one of `parts` shares of the copies for a stage.
    const auto start = [&](int stage, i64 depth_left, int part, int parts) {
      if (depth_left > 0) {
        const auto left = static_cast<int>(lesser<i64>(depth_left, slice));
        from_a.start(slice_of(stage, 0), left, part * OfA::copies / parts,
                     (part + 1) * OfA::copies / parts);
        from_b.start(slice_of(stage, 1), left, part * OfB::copies / parts,
                     (part + 1) * OfB::copies / parts);
      }
      if (part == parts - 1) close_copies();
    };
    const auto arrive = [] {
      wait_for_copies<Stages - 2>();
      __syncthreads();
    };
#pragma unroll
    for (int stage = 0; stage < Stages - 1; ++stage) start(stage, depth - stage * slice, 0, 1);
    int stage = 0;
    int free = Stages - 1;
    const auto advance = [&] {
      free = stage;
      stage = stage + 1 == Stages ? 0 : stage + 1;
    };

    if constexpr (has_tensor_cores && (Widened || !same_type<Real<T>, float>)) {
      // A step multiplies 16 rows while it loads the next step's, and starts a share of the copies.
      constexpr int steps = slice_bytes / (8 * sizeof(Word)) * down;
      constexpr int parts = complex_type<T> ? 2 : 1;
      Factor rows[2][4];
      Factor columns[2][across][parts][2];
      const auto load = [&](int step) {
        const int t = lane_id() % 4;
        const int first = step / down * 8;
#pragma unroll
        for (int r = 0; r < 4; ++r) {
          rows[step % 2][r] =
              OfA::word(slice_of(stage, 0), top(), step % down * 16 + r % 2 * 8, first + r / 2 * 4);
        }
        if (step % down != 0) return;
#pragma unroll
        for (int e = 0; e < across * parts * 2; ++e) {
          const int j = e / (2 * parts);
          const int part = e / 2 % parts;
          Factor word = OfB::word(slice_of(stage, 1), left(), 8 * j, first + e % 2 * 4, part);
          if constexpr (complex_type<T>) {
            // The two parts of an entry of a are two terms of a real sum, in even and odd lanes.
            const bool from_a = t % 2 == 1 && a.conjugated == (part == 1);
            const bool from_b = (t ^ part) % 2 == 1 && b.conjugated;
            word = from_bits<double>(from_bits<u64>(word) ^ u64{from_a != from_b} << 63);
          }
          columns[step / down % 2][j][part][e % 2] = word;
        }
      };
      TensorSum<T> sums[down][across][4];
      copy_sums(sums_, sums);
      arrive();
      load(0);
#pragma unroll 1
      for (; depth > 0; depth -= slice) {
#pragma unroll
        for (int step = 0; step < steps; ++step) {
          if (step == steps - 1) {
            arrive();
            advance();
          }
          load((step + 1) % steps);
#pragma unroll
          for (int j = 0; j < across; ++j) {
            multiply(rows[step % 2], columns[step / down % 2][j], sums[step % down][j]);
          }
          if (step < steps - 1) start(free, depth - (Stages - 1) * slice, step, steps - 1);
        }
      }
      copy_sums(sums, sums_);
    } else {
      constexpr int run = OfA::run;
#pragma unroll 1
      for (; depth > 0; depth -= slice, advance()) {
        arrive();
        start(free, depth - (Stages - 1) * slice, 0, 1);
        const T* const own_rows = slice_of(stage, 0) + OfA::place(top() + lane_id() / 4, 0);
        const T* const own_columns = slice_of(stage, 1) + OfB::place(left() + lane_id() % 4 * 2, 0);
#pragma unroll
        for (int first = 0; first < slice; first += run) {
          typename OfA::Run rows[2 * down];
          typename OfA::Run columns[2 * across];
#pragma unroll
          for (int i = 0; i < 2 * down; ++i) {
            OfA::template load_runs<1>(own_rows + OfA::place(8 * i, first), &rows[i]);
          }
#pragma unroll
          for (int j = 0; j < across; ++j) {
            OfB::template load_runs<2>(own_columns + OfB::place(8 * j, first), &columns[2 * j]);
          }
#pragma unroll
          for (int e = 0; e < run * 4 * down * across; ++e) {
            const int i = e / (2 * across) % (2 * down);
            const int j = e % (2 * across);
            const T x = rows[i][e / (4 * down * across)];
            const T y = columns[j][e / (4 * down * across)];
            Sum& sum = sums_[i / 2][j / 2][i % 2 * 2 + j % 2];
            sum =
                plus_product(sum, a.conjugated ? conjugate(x) : x, b.conjugated ? conjugate(y) : y);
          }
        }
      }
    }
  }

 private:
  using OfA = Slices<T, Tile, RunsOfA>;
  using OfB = Slices<T, Tile, RunsOfB>;
  using Word = typename OfA::Word;
  using Factor = typename Words<T>::Factor;
  static constexpr int slice = OfA::depth;
  static constexpr int warps_across = tile_threads(Tile) / warp_size / 2;
  static constexpr int down = Tile / 2 / 16;
  static constexpr int across = Tile / warps_across / 8;

  static TERCET_INLINE int top() { return warp_id() / warps_across * 16 * down; }
  static TERCET_INLINE int left() { return warp_id() % warps_across * 8 * across; }
  static TERCET_INLINE T* slice_of(int stage, int operand) {
    return reinterpret_cast<T*>(shared_memory() + (2 * stage + operand) * (stage_bytes(Tile) / 2));
  }

  template <class From, class To>
  static TERCET_INLINE void copy_sums(const From (&from)[down][across][4],
                                      To (&to)[down][across][4]) {
#pragma unroll
    for (int e = 0; e < down * across * 4; ++e) {
      to[e / 4 / across][e / 4 % across][e % 4] =
          convert<To>(from[e / 4 / across][e / 4 % across][e % 4]);
    }
  }

  template <int Parts>
  static TERCET_INLINE void multiply(const Factor (&a)[4], const Factor (&b)[Parts][2],
                                     TensorSum<T> (&c)[4]) {
    if constexpr (complex_type<T>) {
      double re[4] = {c[0].re, c[1].re, c[2].re, c[3].re};
      double im[4] = {c[0].im, c[1].im, c[2].im, c[3].im};
      multiply_fragments<double>(a, b[0], re);
      multiply_fragments<double>(a, b[1], im);
#pragma unroll
      for (int r = 0; r < 4; ++r) c[r] = {re[r], im[r]};
    } else if constexpr (sizeof(T) == 2) {
      multiply_fragments<T>(a, b[0], c);
    } else {
      multiply_fragments<double>(a, b[0], c);
    }
  }

  Sum sums_[down][across][4] = {};
};

}  // namespace tercet::detail::cuda
