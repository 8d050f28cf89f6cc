#include <array>
#include <cstring>

#include "backend/cpu/arrays/extremes.hpp"
#include "backend/cpu/arrays/map.hpp"
#include "backend/cpu/arrays/shifted_exp.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/shortcuts.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

// Independent partial results along a line: enough to hide the latency of an addition.
constexpr i64 ways = 16;
// The columns that one task carries down the rows: whole pages, for the prefetcher.
constexpr i64 strip = 2048;
// Fewer short rows than this are joined sooner one by one than by halves.
constexpr i64 least_folded_rows = 32;
// A shorter row does not repay the call of a map.
constexpr i64 least_mapped_cols = 64;

template <class Op, class T, class Out>
TERCET_INLINE Out reduce_in_turn(Out result, const T* in, i64 stride, i64 begin, i64 end) {
  for (i64 i = begin; i < end; ++i)
    result = Op::Join::apply(result, Op::Each::apply(in[i * stride]));
  return result;
}

template <class Op, class T>
TERCET_INLINE auto reduce_in_ways(const T* in, i64 stride, i64 count) {
  using Out = decltype(Op::Each::apply(*in));
  Out result = Op::Each::apply(*in);
  i64 i = 1;
  if (count >= 2 * ways) {
    std::array<Out, ways> partial;
    for (i64 w = 0; w < ways; ++w) partial[w] = Op::Each::apply(in[w * stride]);
    for (i = ways; i + ways <= count; i += ways) {
      for (i64 w = 0; w < ways; ++w) {
        partial[w] = Op::Join::apply(partial[w], Op::Each::apply(in[(i + w) * stride]));
      }
    }
    result = partial[0];
    for (i64 w = 1; w < ways; ++w) result = Op::Join::apply(result, partial[w]);
  }
  return reduce_in_turn<Op>(result, in, stride, i, count);
}

template <class Op, class T>
auto reduce_line(const T* in, i64 stride, i64 count) {
  constexpr bool largest = same_type<Op, max_reduction>;
  constexpr bool extreme = largest || same_type<Op, min_reduction>;
  // A known stride lets the compiler use vectors, though not for bool.
  if (stride == 1 && count >= ways) {
    if constexpr (extreme && has_vector_extremes<T>) {
      return extreme_of(in, count, largest);
    } else if constexpr (extreme && same_type<T, bool>) {
      return reduce_line<Op>(reinterpret_cast<const u8*>(in), 1, count) != 0;
    } else if constexpr (extreme && !floating_type<T>) {
      T result = *in;
      for (i64 i = 1; i < count; ++i) {
        result = largest ? larger(result, in[i]) : lesser(result, in[i]);
      }
      return result;
    } else if constexpr (same_type<Op, sum_reduction> &&
                         (has_vector_extremes<T> || complex_type<T>)) {
      return reduce_in_ways<Op>(in, 1, count);
    }
  }
  return reduce_in_ways<Op>(in, stride, count);
}

/// Joins the lower half of the short rows to the upper half until one is left. Each step is one run
/// of a map, in whole vectors.
void fold_rows(const Reduce& reduce) {
  const Matrices& in = reduce.in;
  const MapKernel join = kernel_for(join_of(reduce.op), in.dtype);
  const MapKernel copy = cast_kernel(in.dtype, in.dtype);
  const i64 item = itemsize(in.dtype);
  const i64 row_bytes = in.cols * item;
  const i64 height = lesser(in.rows, reduce.chunk);
  const i64 chunks = ceil_div(in.rows, reduce.chunk);
  const Tensor values{in.buffer, in.offset, in.dtype};
  const Tensor out{reduce.out.buffer, reduce.out.offset, in.dtype};
  parallel_ranges(
      in.batch * chunks, 0.15 * static_cast<double>(height * in.cols) + 50,
      [&](i64 begin, i64 end) {
        const Scratch<char> room(height * row_bytes);
        for (i64 node = begin; node < end; ++node) {
          const i64 first = node % chunks * reduce.chunk;
          i64 rows = lesser(height, in.rows - first);
          const char* from =
              bytes_of(values, node / chunks * in.batch_stride + first * in.row_stride);
          if (in.col_stride != 1 || in.row_stride != in.cols) {
            for (i64 j = 0; j < in.cols; ++j) {
              copy({from + j * in.col_stride * item, nullptr, &room[j * item], in.row_stride, 0,
                    in.cols, rows});
            }
            from = room.data();
          }
          // Few rows are joined in turn here too, so that a chunk's result does not depend on the
          // rest.
          if (rows < least_folded_rows) {
            std::memmove(room.data(), from, row_bytes);
            for (i64 i = 1; i < rows; ++i)
              join({room.data(), from + i * row_bytes, room.data(), 1, 1, 1, in.cols});
            rows = 1;
            from = room.data();
          }
          for (; rows > 1; rows -= rows / 2, from = room.data()) {
            const i64 pairs = rows / 2;
            join({from, from + (rows - pairs) * row_bytes, room.data(), 1, 1, 1, pairs * in.cols});
            if (rows % 2 == 1)
              std::memmove(&room[pairs * row_bytes], from + pairs * row_bytes, row_bytes);
          }
          std::memcpy(bytes_of(out, node * in.cols), from, row_bytes);
        }
      });
}

/// `join` is the map for whole rows, or null.
template <class Op, class T, class Out>
void reduce_block(Matrix<T> in, MapKernel join, Out* __restrict out) {
  if (in.cols == 1) {
    *out = reduce_line<Op>(in.data, in.row_stride, in.rows);
    return;
  }
  for (i64 j = 0; j < in.cols; ++j) out[j] = Op::Each::apply(in(0, j));
  i64 i = 1;
  constexpr bool sums = same_type<Op, sum_reduction>;
  constexpr bool keeps_largest = same_type<Op, max_reduction>;
  if constexpr ((same_type<T, float> || same_type<T, double>) &&
                (sums || keeps_largest || same_type<Op, min_reduction>)) {
    constexpr MapOp op = sums ? MapOp::add : keeps_largest ? MapOp::maximum : MapOp::minimum;
    if (in.col_stride == 1) {
      i += rows_kernel(op, same_type<T, double>)(in.data + in.row_stride, in.row_stride,
                                                 in.rows - 1, in.cols, out);
    }
  }
  for (; join != nullptr && i < in.rows; ++i) join({out, &in(i, 0), out, 1, 1, 1, in.cols});
  for (; i < in.rows; ++i) {
    for (i64 j = 0; j < in.cols; ++j) out[j] = Op::Join::apply(out[j], Op::Each::apply(in(i, j)));
  }
}

template <class Op, class T>
void reduce_as(const Reduce& reduce) {
  using Out = decltype(Op::Each::apply(T()));
  if constexpr (takes_type<Out>(Op::Join::takes)) {
    const Matrices& in = reduce.in;
    if (in.cols == 1 && in.rows <= reduce.chunk) {
      return parallel_ranges(
          in.batch, 0.25 * static_cast<double>(in.rows) + 1, [&](i64 begin, i64 end) {
            const Matrix<T> lines{pointer<T>(in), in.batch, in.rows, in.batch_stride,
                                  in.row_stride};
            Out* out = pointer<Out>(reduce.out);
            for (i64 i = begin; i < end; ++i) {
              out[i] = lines.cols < ways
                           ? reduce_in_turn<Op>(Op::Each::apply(lines(i, 0)), &lines(i, 0),
                                                lines.col_stride, 1, lines.cols)
                           : reduce_line<Op>(&lines(i, 0), lines.col_stride, lines.cols);
            }
          });
    }
    const i64 chunks = ceil_div(in.rows, reduce.chunk);
    const i64 strips = ceil_div(in.cols, strip);
    const i64 area = lesser(in.rows, reduce.chunk) * lesser(in.cols, strip);
    const bool maps =
        reduce.op != ReduceOp::max_abs && in.col_stride == 1 && in.cols >= least_mapped_cols;
    const MapKernel join = maps ? kernel_for(join_of(reduce.op), in.dtype) : nullptr;
    parallel_ranges(
        in.batch * chunks * strips, 0.5 * static_cast<double>(area) + 5, [&](i64 begin, i64 end) {
          for (i64 task = begin; task < end; ++task) {
            const i64 node = task / strips;
            const i64 i = node % chunks * reduce.chunk;
            const i64 j = task % strips * strip;
            reduce_block<Op>(
                matrix<T>(in, node / chunks)
                    .block(i, j, lesser(reduce.chunk, in.rows - i), lesser(strip, in.cols - j)),
                join, pointer<Out>(reduce.out) + node * in.cols + j);
          }
        });
  } else {
    fail_dispatch(reduce.in.dtype);
  }
}

/// Summed as a tree of `Reduce` jobs would, so that a shortcut keeps the bits of its composite.
template <class R>
R sum_of_line(const R* values, i64 count) {
  if (count <= line_chunk) return reduce_line<sum_reduction>(values, 1, count);
  const Scratch<R> sums(ceil_div(count, line_chunk));
  for (i64 first = 0; first < count; first += line_chunk) {
    sums[first / line_chunk] = sum_of_line(values + first, lesser(line_chunk, count - first));
  }
  return sum_of_line(sums.data(), ceil_div(count, line_chunk));
}

/// The steps take turns on a few lines that stay in cache. Within a step, the lines do not wait for
/// each other.
template <class R>
void softmax_lines(const Softmax& job) {
  constexpr i64 cached_values = 2048;
  const MapKernel divide = kernel_for(MapOp::divide, job.out.dtype);
  const i64 length = job.length;
  const i64 together = ceil_div(cached_values, length);
  parallel_ranges(
      job.out.size / length, 20 + 0.5 * static_cast<double>(length), [&](i64 begin, i64 end) {
        std::array<R, ceil_div(cached_values, Softmax::shortest)> each;
        for (; begin < end; begin += together) {
          const i64 lines = lesser(together, end - begin);
          const R* values = pointer<R>(job.values) + begin * length;
          R* out = pointer<R>(job.out) + begin * length;
          for (i64 i = 0; i < lines; ++i) each[i] = extreme_of(values + i * length, length, true);
          for (i64 i = 0; i < lines; ++i) {
            shifted_exp(values + i * length, each[i], out + i * length, length, together * length);
          }
          for (i64 i = 0; i < lines; ++i) each[i] = sum_of_line(out + i * length, length);
          for (i64 i = 0; i < lines; ++i) {
            divide({out + i * length, &each[i], out + i * length, 1, 0, 1, length});
          }
        }
      });
}

}  // namespace

void Softmax::on_cpu() const {
  (out.dtype == DType::float32 ? softmax_lines<float> : softmax_lines<double>)(*this);
}

void Reduce::on_cpu() const {
  if (op != ReduceOp::max_abs && in.cols > 1 && in.cols < folded_cols &&
      in.rows >= least_folded_rows) {
    return fold_rows(*this);
  }
  dispatch(in.dtype, [&]<class T>() {
#define TERCET_LIST_KERNEL(name, ...) reduce_as<name##_reduction, T>,
    constexpr void (*table[])(const Reduce&) = {TERCET_REDUCTIONS(TERCET_LIST_KERNEL)};
#undef TERCET_LIST_KERNEL
    table[static_cast<int>(op)](*this);
  });
}

}  // namespace tercet::detail
