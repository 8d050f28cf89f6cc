// A thread owns a few runs of the output, a block apart, and loads them all before it stores. A run
// is one element, or up to 16 aligned bytes of them; a loop's last dimension counts runs.

#include "backend/cuda/arrays/reduce.cuh"
#include "backend/gpu/arrays/sizes.hpp"
#include "backend/math/elementwise_functions.hpp"

namespace tercet::detail::cuda {

struct Place {
  i64 out;
  i64 a;
  i64 b;
  i64 condition;
};

template <int Inputs>
TERCET_INLINE Place place_of(const auto& args, i64 index) {
  Place place{};
#pragma unroll 1
  for (int d = args.rank - 1; d >= 0; --d) {
    const i64 rest = d == 0 ? 0 : index / args.shape[d];
    const i64 position = index - rest * args.shape[d];
    place.out += position * args.out.strides[d];
    place.a += position * args.a.strides[d];
    if constexpr (Inputs > 1) place.b += position * args.b.strides[d];
    if constexpr (Inputs > 2) place.condition += position * args.condition.strides[d];
    index = rest;
  }
  return place;
}

/// The places of a thread's items, all at once, so that they share each test of the rank.
template <int Inputs, int Items>
TERCET_INLINE void find_places(const NarrowLoops& loops, u32 first, u32 last,
                               Place (&places)[Items]) {
  u32 index[Items];
  int offsets[Items][4] = {};
#pragma unroll
  for (int item = 0; item < Items; ++item) index[item] = lesser(first + item * block_threads, last);
#pragma unroll
  for (int d = 0; d < NarrowLoops::most_rank; ++d) {
    if (d == loops.rank) break;
#pragma unroll
    for (int item = 0; item < Items; ++item) {
      const u32 rest = loops.sizes[d].divide(index[item]);
      const auto position = static_cast<int>(index[item] - rest * loops.sizes[d].value);
#pragma unroll
      for (int i = 0; i <= Inputs; ++i) offsets[item][i] += position * loops.strides[d][i];
      index[item] = rest;
    }
  }
#pragma unroll
  for (int item = 0; item < Items; ++item) {
    places[item] = {offsets[item][0], offsets[item][1], offsets[item][2], offsets[item][3]};
  }
}

/// A run of neighbours, or of one value if the operand stands still along the last dimension.
template <class T, int Run>
struct Fetched {
  T values[Run];

  TERCET_INLINE void load(const TensorArg& operand, int rank, i64 offset) {
    if constexpr (Run > 1) {
      if (operand.strides[rank - 1] != 0) {
        const auto line = *reinterpret_cast<const Line<T, Run>*>(at<T>(operand.data) + offset);
#pragma unroll
        for (int e = 0; e < Run; ++e) values[e] = line[e];
        return;
      }
    }
    const T value = operand.data != 0 ? at<T>(operand.data)[offset] : operand.constant.as<T>();
#pragma unroll
    for (int e = 0; e < Run; ++e) values[e] = value;
  }
};

/// Stores `apply(a, b, condition)`, which reads the first `Inputs` of the three.
template <class T, int Inputs, int Run, class Apply>
TERCET_INLINE void each_element(const auto& args, Apply apply) {
  using Out = decltype(apply(T{}, T{}, u8{}));
  constexpr int items = runs_per_thread(Run);
  const i64 first = block_id() * (block_threads * items) + thread_id();
  Place places[items];
  Fetched<T, Run> a[items];
  Fetched<T, Run> b[items];
  Fetched<u8, Run> marks[items];
  if (args.narrow.rank > 0) {
    find_places<Inputs>(args.narrow, static_cast<u32>(first), static_cast<u32>(args.count - 1),
                        places);
  } else {
#pragma unroll
    for (int item = 0; item < items; ++item) {
      places[item] = place_of<Inputs>(args, lesser(first + item * block_threads, args.count - 1));
    }
  }
#pragma unroll
  for (int item = 0; item < items; ++item) {
    if (first + item * block_threads >= args.count) break;
    a[item].load(args.a, args.rank, places[item].a);
    if constexpr (Inputs > 1) b[item].load(args.b, args.rank, places[item].b);
    if constexpr (Inputs > 2) marks[item].load(args.condition, args.rank, places[item].condition);
  }
#pragma unroll
  for (int item = 0; item < items; ++item) {
    if (first + item * block_threads >= args.count) break;
    Line<Out, Run> results;
#pragma unroll
    for (int e = 0; e < Run; ++e) {
      results[e] = apply(a[item].values[e], (Inputs > 1 ? b : a)[item].values[e],
                         Inputs > 2 ? marks[item].values[e] : u8{});
    }
    Out* const target = at<Out>(args.out.data) + places[item].out;
    if constexpr (Run > 1) {
      *reinterpret_cast<Line<Out, Run>*>(target) = results;
    } else {
      *target = results[0];
    }
  }
}

template <class To, class From, int Run>
TERCET_INLINE void copy(const auto& args) {
  each_element<From, 1, Run>(args, [](From x, From, u8) { return convert<To>(x); });
}

template <class T, class Op, int Run>
TERCET_INLINE void map(const auto& args) {
  each_element<T, Op::inputs, Run>(args, [](T a, T b, u8) { return Op::apply(a, b); });
}

template <class T, int Run>
TERCET_INLINE void where(const auto& args) {
  each_element<T, 3, Run>(args, [](T a, T b, u8 mark) { return mark != 0 ? a : b; });
}

/// `a` is contiguous down its columns and `out` along its rows; a block turns a square around
/// in shared memory.
template <class T, int Side>
TERCET_INLINE void transpose(const auto& args) {
  __shared__ T square[Side][Side + 1];
  const i64 across = ceil_div(args.out.cols, Side);
  const i64 down = ceil_div(args.out.rows, Side);
  const Matrix<T> from(args.a, block_id() / (across * down));
  const Matrix<T> to(args.out, block_id() / (across * down));
  const i64 top = block_id() / across % down * Side;
  const i64 left = block_id() % across * Side;
  const int x = thread_id() % Side;
  constexpr int step = block_threads / Side;
  T held[Side / step];
#pragma unroll
  for (int pass = 0; pass < Side / step; ++pass) {
    const int y = pass * step + thread_id() / Side;
    if (top + x < to.rows && left + y < to.cols) held[pass] = from(top + x, left + y);
  }
#pragma unroll
  for (int pass = 0; pass < Side / step; ++pass) {
    square[pass * step + thread_id() / Side][x] = held[pass];
  }
  __syncthreads();
#pragma unroll
  for (int pass = 0; pass < Side / step; ++pass) {
    const int y = pass * step + thread_id() / Side;
    if (top + y < to.rows && left + x < to.cols) to(top + y, left + x) = square[x][y];
  }
}

template <class T>
TERCET_INLINE void copy_triangle(const auto& args) {
  const i64 index = grid_thread_id();
  const i64 row = index / args.out.cols;
  const i64 matrix = row / args.out.rows;
  if (matrix >= args.out.batch) return;
  const i64 i = row - matrix * args.out.rows;
  const i64 j = index - row * args.out.cols;
  const Matrix<T> from(args.a, matrix);
  T value(0);
  if (args.lower ? j - i <= args.diagonal : j - i >= args.diagonal) value = from(i, j);
  if (args.mirror && j >= i) value = j > i ? conjugate(from(j, i)) : T(real_part(value));
  Matrix<T>(args.out, matrix)(i, j) = value;
}

template <class T, class Op, int Lanes>
TERCET_INLINE void reduce(const auto& args) {
  const auto line = [&](i64 matrix, i64 row, i64 col) {
    return [start = &Matrix<T>(args.a, matrix)(row, col), stride = args.a.row_stride](int i) {
      return start[i * stride];
    };
  };
  reduce_chunks<Op, Lanes>(args.a.rows, args.a.cols, args.chunk, args.out.size, args.out, line);
}

}  // namespace tercet::detail::cuda
