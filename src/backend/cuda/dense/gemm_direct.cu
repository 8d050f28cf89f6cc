// GEMM on the tensor cores for thin and for small matrices, whose terms are used too seldom to
// repay staging. A warp owns a tile of C, and each lane reads its fragments through the cache.

#include "backend/cuda/common/complex_fragments.cuh"
#include "backend/cuda/dense/gemm.cuh"

namespace tercet::detail::cuda {

/// A lane's terms of `Lines` rows of one operand, 8 apart, for `Steps` products of fragments. The
/// two operands number the terms of a step alike, which is all that the sum needs.
template <class T, int Lines, int Steps>
class LaneTerms {
 public:
  static constexpr int packed = sizeof(T) == 2 ? 2 : 1;
  static constexpr int step_depth = 8 * packed;

  /// A row past the edge repeats the last one, since its sums are not written.
  TERCET_INLINE LaneTerms(const T* corner, i64 row_stride, i64 depth_stride, i64 rows)
      : depth_stride_(depth_stride) {
#pragma unroll
    for (int line = 0; line < Lines; ++line) {
      const i64 row = lesser<i64>(8 * line + lane_id() / 4, rows - 1);
      starts_[line] = corner + row * row_stride + lane_id() % 4 * depth_stride;
    }
  }

  TERCET_INLINE void load(int first, int depth) {
#pragma unroll
    for (int e = 0; e < 2 * packed * Steps; ++e) {
      const int k = first + 4 * e;
      const bool inside = k + lane_id() % 4 < depth;
#pragma unroll
      for (int line = 0; line < Lines; ++line) {
        held_[line][e] = inside ? starts_[line][k * depth_stride_] : T{};
      }
    }
  }

  /// One of the two words of a step.
  TERCET_INLINE auto word(int line, int step, int which, bool conjugated) const {
    const T* const terms = &held_[line][(2 * step + which) * packed];
    if constexpr (packed == 2) {
      return u32{terms[0].bits} | u32{terms[1].bits} << 16;
    } else {
      return convert<TensorSum<T>>(conjugated ? conjugate(*terms) : *terms);
    }
  }

 private:
  i64 depth_stride_;
  const T* starts_[Lines];
  T held_[Lines][2 * packed * Steps];
};

template <class T, class Word, class Sum>
TERCET_INLINE void add_fragments(const Word (&a)[4], const Word (&b)[2], Sum (&c)[4]) {
  if constexpr (complex_type<T>) {
    multiply_complex_fragments(a, b, c);
  } else if constexpr (sizeof(T) == 2) {
    multiply_fragments<T>(a, b, c);
  } else {
    multiply_fragments<double>(a, b, c);
  }
}

template <class T, class Out, int Width, int Steps, bool Fused>
TERCET_INLINE void gemm_direct(const auto& args) {
  constexpr int across = Width / 8;
  using OfA = LaneTerms<T, 2, Steps>;
  using OfB = LaneTerms<T, across, Steps>;
  if (grid_warp_id() >= args.tiles) return;
  const GemmBlock<direct_height, Width> block(args, static_cast<u32>(grid_warp_id()));
  if (block.idle(args)) return;
  const Matrix<T> a(args.a, block.index);
  const Matrix<T> b(args.b, block.index);
  OfA from_a(&a(block.top, block.first), a.row_stride, a.col_stride, a.rows - block.top);
  OfB from_b(&b(block.first, block.left), b.col_stride, b.row_stride, b.cols - block.left);

  using Word = decltype(from_a.word(0, 0, 0, false));
  TensorSum<T> sums[across][4] = {};
  const auto depth = static_cast<int>(block.depth);
#pragma unroll 1
  for (int first = 0; first < depth; first += Steps * OfA::step_depth) {
    from_a.load(first, depth);
    from_b.load(first, depth);
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
      if (first + step * OfA::step_depth >= depth) break;
      Word rows[4];
#pragma unroll
      for (int e = 0; e < 4; ++e) rows[e] = from_a.word(e % 2, step, e / 2, args.a.conjugated);
#pragma unroll
      for (int j = 0; j < across; ++j) {
        const Word columns[2] = {from_b.word(j, step, 0, args.b.conjugated),
                                 from_b.word(j, step, 1, args.b.conjugated)};
        add_fragments<T>(rows, columns, sums[j]);
      }
    }
  }

  Compute<T> results[across][4];
#pragma unroll
  for (int e = 0; e < 4 * across; ++e)
    results[e / 4][e % 4] = convert<Compute<T>>(sums[e / 4][e % 4]);
  block.template finish<Out, 2, Fused>(args, [&](const auto& visit) {
#pragma unroll
    for (int e = 0; e < 2 * across; ++e) {
      visit(e % 2 * 8 + lane_id() / 4, e / 2 * 8 + lane_id() % 4 * 2, &results[e / 2][e % 2 * 2]);
    }
  });
}

}  // namespace tercet::detail::cuda
