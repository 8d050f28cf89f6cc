// Moving blocks of matrices into and out of the layouts that the kernels work on.

#if defined(TERCET_BLOCKS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_BLOCKS_INL
#undef TERCET_BLOCKS_INL
#else
#define TERCET_BLOCKS_INL
#endif

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

/// The vectors across a register tile of six rows. With a row of the right operand and one value of
/// the left, they fill 16 or 32 registers.
inline constexpr i64 tile_vectors = HWY_MAX_BYTES > 32 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// The side of the squares that are transposed in registers.
template <class T>
inline constexpr i64 square_side =
    HWY_TARGET != HWY_SCALAR && (same_type<T, float> || same_type<T, double>) ? 16 / sizeof(T) : 1;

template <class T>
HWY_INLINE void transpose_square(const T* from, [[maybe_unused]] i64 from_stride, T* to,
                                 [[maybe_unused]] i64 to_stride) {
  if constexpr (square_side<T> == 1) {
    *to = *from;
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Full128<T> d;
    const auto r0 = hn::LoadU(d, from);
    const auto r1 = hn::LoadU(d, from + from_stride);
    if constexpr (square_side<T> == 2) {
      hn::StoreU(hn::InterleaveLower(d, r0, r1), d, to);
      hn::StoreU(hn::InterleaveUpper(d, r0, r1), d, to + to_stride);
    } else {
      const auto r2 = hn::LoadU(d, from + 2 * from_stride);
      const auto r3 = hn::LoadU(d, from + 3 * from_stride);
      const auto low_even = hn::InterleaveLower(d, r0, r2);
      const auto low_odd = hn::InterleaveLower(d, r1, r3);
      const auto high_even = hn::InterleaveUpper(d, r0, r2);
      const auto high_odd = hn::InterleaveUpper(d, r1, r3);
      hn::StoreU(hn::InterleaveLower(d, low_even, low_odd), d, to);
      hn::StoreU(hn::InterleaveUpper(d, low_even, low_odd), d, to + to_stride);
      hn::StoreU(hn::InterleaveLower(d, high_even, high_odd), d, to + 2 * to_stride);
      hn::StoreU(hn::InterleaveUpper(d, high_even, high_odd), d, to + 3 * to_stride);
    }
#endif
  }
}

/// `to[i * to_stride + j] = from[j * from_stride + i]`.
template <class T>
HWY_NOINLINE void transpose_block(const T* HWY_RESTRICT from, i64 from_stride, T* HWY_RESTRICT to,
                                  i64 to_stride, i64 rows, i64 cols) {
  constexpr i64 side = square_side<T>;
  constexpr i64 strip = 64 / sizeof(T);  // whole cache lines are written, from few streams
  const i64 even_rows = rows & -side;
  const i64 even_cols = cols & -side;
  const i64 strip_cols = cols & -strip;
  for (i64 first = 0; first < strip_cols; first += strip) {
    for (i64 i = 0; i < even_rows; i += side) {
      for (i64 j = first; j < first + strip; j += side) {
        transpose_square(from + j * from_stride + i, from_stride, to + i * to_stride + j,
                         to_stride);
      }
    }
  }
  for (i64 j = strip_cols; j < even_cols; j += side) {
    for (i64 i = 0; i < even_rows; i += side) {
      transpose_square(from + j * from_stride + i, from_stride, to + i * to_stride + j, to_stride);
    }
  }
  for (i64 j = even_cols; j < cols; ++j) {
    for (i64 i = 0; i < even_rows; ++i) to[i * to_stride + j] = from[j * from_stride + i];
  }
  for (i64 i = even_rows; i < rows; ++i) {
    for (i64 j = 0; j < cols; ++j) to[i * to_stride + j] = from[j * from_stride + i];
  }
}

template <class T>
HWY_INLINE void copy_line(const T* HWY_RESTRICT from, T* HWY_RESTRICT to, i64 count) {
  i64 j = 0;
  if constexpr (floating_type<T>) {
    constexpr i64 step = lanes<T> / parts<T>;
    for (; step > 0 && j + step <= count; j += step) {
      hn::StoreU(hn::LoadU(Tag<T>(), reinterpret_cast<const Real<T>*>(from + j)), Tag<T>(),
                 reinterpret_cast<Real<T>*>(to + j));
    }
  }
  for (; j < count; ++j) to[j] = from[j];
}

/// Copies between any two layouts; `to` gives the size.
template <class T>
void copy_block(Matrix<T> from, Matrix<T> to) {
  if (to.col_stride != 1) {
    from = from.transposed();
    to = to.transposed();
  }
  if (to.col_stride == 1 && from.col_stride == 1) {
    for (i64 i = 0; i < to.rows; ++i) copy_line(&from(i, 0), &to(i, 0), to.cols);
  } else if (to.col_stride == 1 && from.row_stride == 1) {
    transpose_block(from.data, from.col_stride, to.data, to.row_stride, to.rows, to.cols);
  } else {
    for (i64 i = 0; i < to.rows; ++i) {
      for (i64 j = 0; j < to.cols; ++j) to(i, j) = from(i, j);
    }
  }
}

/// Rows of packs, `stride` packs apart. Entry (i, j) is lane j % lanes of pack j / lanes of row i.
template <class T>
struct PackedRows {
  Pack<T>* packs;
  i64 stride;

  HWY_INLINE Pack<T>* row(i64 i) const { return packs + i * stride; }
  HWY_INLINE T get(i64 i, u64 j) const { return get_lane(row(i)[j / lanes<T>], j % lanes<T>); }
  HWY_INLINE void set(i64 i, u64 j, T x) const { set_lane(row(i)[j / lanes<T>], j % lanes<T>, x); }

  /// Fills `width` packs of each row, with zeros past the columns of `from`.
  void load(Matrix<T> from, i64 width) const {
    for (i64 i = 0; i < from.rows; ++i) {
      for (i64 p = from.cols / lanes<T>; p < width; ++p) row(i)[p] = splat(T(0));
    }
    if constexpr (complex_type<T>) {
      for (i64 i = 0; i < from.rows; ++i) {
        for (i64 j = 0; j < from.cols; ++j) set(i, j, from(i, j));
      }
    } else {
      copy_block(from, as_matrix(from));
    }
  }

  void store(Matrix<T> to) const {
    if constexpr (complex_type<T>) {
      for (i64 i = 0; i < to.rows; ++i) {
        for (i64 j = 0; j < to.cols; ++j) to(i, j) = get(i, j);
      }
    } else {
      copy_block(as_matrix(to), to);
    }
  }

 private:
  Matrix<T> as_matrix(const Matrix<T>& like) const {
    return {reinterpret_cast<T*>(packs), like.rows, like.cols, stride * lanes<T>, 1};
  }
};

/// A vector's worth of the matrices of a batch, one in each lane.
template <class T>
class LaneGroup {
 public:
  LaneGroup(i64 group, i64 batch)
      : first_(group * lanes<T>), count_(lesser(lanes<T>, batch - first_)) {}

  i64 first() const { return first_; }
  i64 count() const { return count_; }

  /// Entry (i, j) goes to `packs[i * a.cols + j]`. Lanes without a matrix get zeros.
  void load(const Matrices& a, Pack<T>* packs) const {
    if (count_ < lanes<T>) {
      for (i64 e = 0; e < a.rows * a.cols; ++e) packs[e] = splat(T(0));
    }
    move<true>(a, packs);
  }
  void store(Pack<T>* packs, const Matrices& a) const { move<false>(a, packs); }

 private:
  template <bool Load>
  void move(const Matrices& a, Pack<T>* packs) const {
    using R = Real<T>;
    // Each run of contiguous entries is a block [lane, part] to be transposed.
    const Matrix<T> one = matrix<T>(a, first_);
    const i64 row_run = a.col_stride == 1 ? a.cols : 1;
    const bool whole = row_run == a.cols && a.row_stride == a.cols;
    const i64 run = whole ? a.rows * a.cols : row_run;
    for (i64 i = 0; i < (whole ? lesser<i64>(a.rows, 1) : a.rows); ++i) {
      for (i64 j = 0; j < a.cols; j += run) {
        auto* outside = reinterpret_cast<R*>(&one(i, j));
        auto* inside = reinterpret_cast<R*>(packs + i * a.cols + j);
        const i64 apart = a.batch_stride * parts<T>;
        if constexpr (Load) {
          transpose_block(outside, apart, inside, lanes<T>, run * parts<T>, count_);
        } else {
          transpose_block(inside, lanes<T>, outside, apart, count_, run * parts<T>);
        }
      }
    }
  }

  i64 first_;
  i64 count_;
};

/// Calls `task(begin, end)` on ranges of the lane groups of a batch, given the rough count of
/// multiply-adds for one matrix.
template <class T>
void parallel_groups(i64 batch, i64 operations, FunctionRef<void(i64, i64)> task) {
  parallel_ranges(ceil_div(batch, lanes<T>), 0.4 * static_cast<double>(operations) + 40, task);
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
