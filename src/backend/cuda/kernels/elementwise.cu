// A thread owns a few elements of the output, a block apart, and loads them all before it stores.

#include "backend/cuda/kernels/blend_arguments.hpp"
#include "backend/cuda/kernels/reduce.cuh"
#include "backend/elementwise_functions.hpp"

namespace tercet::detail::cuda {

struct Place {
  i64 out;
  i64 a;
  i64 b;
  i64 condition;
};

/// `condition` holds the strides of a fourth operand, if there is one.
template <class Index>
TERCET_INLINE Place place_of(const LoopArgs& args, Index index, const i64* condition = nullptr) {
  Place place{};
#pragma unroll 1
  for (int d = args.rank - 1; d >= 0; --d) {
    const Index rest = d == 0 ? 0 : index / static_cast<Index>(args.shape[d]);
    const i64 position = index - rest * static_cast<Index>(args.shape[d]);
    place.out += position * args.out.strides[d];
    place.a += position * args.a.strides[d];
    place.b += position * args.b.strides[d];
    if (condition != nullptr) place.condition += position * condition[d];
    index = rest;
  }
  return place;
}

template <class T>
TERCET_INLINE T fetch(const LoopOperand& operand, i64 offset) {
  return operand.data != 0 ? at<T>(operand.data)[offset] : operand.constant.as<T>();
}

template <class T, int Inputs, class Apply>
TERCET_INLINE void each_element(const LoopArgs& args, Apply apply) {
  const i64 first = block_id() * (block_threads * items_per_thread) + thread_id();
  Place places[items_per_thread];
  T a[items_per_thread];
  T b[items_per_thread];
#pragma unroll
  for (int item = 0; item < items_per_thread; ++item) {
    const i64 i = lesser(first + item * block_threads, args.count - 1);
    if (args.rank == 1) {
      places[item] = {i * args.out.strides[0], i * args.a.strides[0], i * args.b.strides[0], 0};
    } else {
      // A 32-bit division is several times quicker.
      places[item] =
          args.count >> 32 == 0 ? place_of(args, static_cast<u32>(i)) : place_of(args, i);
    }
  }
#pragma unroll
  for (int item = 0; item < items_per_thread; ++item) {
    if (first + item * block_threads >= args.count) break;
    a[item] = fetch<T>(args.a, places[item].a);
    b[item] = Inputs == 2 ? fetch<T>(args.b, places[item].b) : a[item];
  }
#pragma unroll
  for (int item = 0; item < items_per_thread; ++item) {
    if (first + item * block_threads >= args.count) break;
    at<decltype(apply(a[0], b[0]))>(args.out.data)[places[item].out] = apply(a[item], b[item]);
  }
}

template <class From, class To>
TERCET_INLINE void copy(const LoopArgs& args) {
  each_element<From, 1>(args, [](From x, From) { return convert<To>(x); });
}

template <class Op, class T>
TERCET_INLINE void map(const LoopArgs& args) {
  each_element<T, Op::inputs>(args, [](T a, T b) { return Op::apply(a, b); });
}

template <class T>
TERCET_INLINE void blend(const BlendArgs& args) {
  const LoopArgs& loop = args.values;
  const i64* steps = args.condition.strides;
  const i64 first = block_id() * (block_threads * items_per_thread) + thread_id();
  i64 targets[items_per_thread];
  T chosen[items_per_thread];
#pragma unroll
  for (int item = 0; item < items_per_thread; ++item) {
    const i64 i = lesser(first + item * block_threads, loop.count - 1);
    Place place{i * loop.out.strides[0], i * loop.a.strides[0], i * loop.b.strides[0],
                i * steps[0]};
    if (loop.rank > 1) {
      place = loop.count >> 32 == 0 ? place_of(loop, static_cast<u32>(i), steps)
                                    : place_of(loop, i, steps);
    }
    const T a = fetch<T>(loop.a, place.a);
    const T b = fetch<T>(loop.b, place.b);
    chosen[item] = at<u8>(args.condition.data)[place.condition] != 0 ? a : b;
    targets[item] = place.out;
  }
#pragma unroll
  for (int item = 0; item < items_per_thread; ++item) {
    if (first + item * block_threads >= loop.count) break;
    at<T>(loop.out.data)[targets[item]] = chosen[item];
  }
}

/// `from` is contiguous down its columns and `to` along its rows; a block turns a square around
/// in shared memory.
template <class T, int Side>
TERCET_INLINE void transpose(const CopyArgs& args) {
  __shared__ T square[Side][Side + 1];
  const i64 across = ceil_div(args.to.cols, Side);
  const i64 down = ceil_div(args.to.rows, Side);
  const Matrix<T> from(args.from, block_id() / (across * down));
  const Matrix<T> to(args.to, block_id() / (across * down));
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
TERCET_INLINE void copy_triangle(const CopyArgs& args) {
  const i64 index = grid_thread_id();
  const i64 row = index / args.to.cols;
  const i64 matrix = row / args.to.rows;
  if (matrix >= args.batch) return;
  const i64 i = row - matrix * args.to.rows;
  const i64 j = index - row * args.to.cols;
  const Matrix<T> from(args.from, matrix);
  T value(0);
  if (args.lower ? j - i <= args.diagonal : j - i >= args.diagonal) value = from(i, j);
  if (args.mirror && j >= i) value = j > i ? conjugate(from(j, i)) : T(real_part(value));
  Matrix<T>(args.to, matrix)(i, j) = value;
}

template <class Op, class T, int Lanes>
TERCET_INLINE void reduce(const ReduceArgs& args) {
  const auto line = [&](i64 matrix, i64 row, i64 col) {
    return [start = &Matrix<T>(args.in, matrix)(row, col), stride = args.in.row_stride](int i) {
      return start[i * stride];
    };
  };
  reduce_chunks<Op, Lanes>(args.in.rows, args.in.cols, args.chunk, args.outputs, args.out, line);
}

}  // namespace tercet::detail::cuda
