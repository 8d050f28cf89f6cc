// A block owns `Lines` neighbouring lines of a pass, and transforms them in stages of radix 16 or
// less. A thread holds a butterfly in registers. The first stage reads global memory and the last
// writes it, so a radix of 256 goes through shared memory once.

#include "backend/cuda/common/device.cuh"
#include "backend/gpu/fourier/sizes.hpp"
#include "backend/math/unit_roots.hpp"

namespace tercet::detail::cuda {

template <class R, int P>
struct RootTable {
  R re[P] = {};
  R im[P] = {};

  constexpr RootTable() {
    for (int k = 0; k < P; ++k) {
      re[k] = static_cast<R>(unit_root(k, P).re);
      im[k] = static_cast<R>(unit_root(k, P).im);
    }
  }
};

/// The transform of a few values.
template <class T, int P>
TERCET_INLINE void butterfly(T (&v)[P]) {
  constexpr RootTable<Real<T>, P> roots;
  if constexpr (P % 2 == 0) {
    T even[P / 2];
    T odd[P / 2];
#pragma unroll
    for (int k = 0; k < P / 2; ++k) {
      even[k] = v[2 * k];
      odd[k] = v[2 * k + 1];
    }
    butterfly(even);
    butterfly(odd);
#pragma unroll
    for (int k = 0; k < P / 2; ++k) {
      const T turned = k == 0       ? odd[k]
                       : 4 * k == P ? T{odd[k].im, -odd[k].re}
                                    : odd[k] * T{roots.re[k], roots.im[k]};
      v[k] = even[k] + turned;
      v[k + P / 2] = even[k] - turned;
    }
  } else if constexpr (P > 1) {
    // Terms r and P - r have conjugate factors.
    const T first = v[0];
    T sums[P / 2];
    T differences[P / 2];
#pragma unroll
    for (int r = 1; r <= P / 2; ++r) {
      sums[r - 1] = v[r] + v[P - r];
      differences[r - 1] = v[r] - v[P - r];
      v[0] = v[0] + sums[r - 1];
    }
#pragma unroll
    for (int k = 1; k <= P / 2; ++k) {
      T even = first;
      T odd{0};
#pragma unroll
      for (int r = 1; r <= P / 2; ++r) {
        even = even + sums[r - 1] * roots.re[k * r % P];
        odd = odd + differences[r - 1] * roots.im[k * r % P];
      }
      v[k] = {even.re - odd.im, even.im + odd.re};
      v[P - k] = {even.re + odd.im, even.im - odd.re};
    }
  }
}

/// Where a line lies: the start of its column, and its first row, on each side.
struct LinePlace {
  i64 column_in;
  i64 row_in;
  i64 column_out;
  i64 row_out;
  /// Term r of the input is multiplied by root `turn * r` of the whole length.
  i64 turn;
};

TERCET_INLINE LinePlace place_line(const auto& args, i64 line, int radix) {
  // A line past the last reads the last again, and has no row to write.
  const i64 index = lesser(line, args.lines - 1);
  const i64 col = index % args.source.cols;
  const i64 j = index / args.source.cols % args.spacing;
  const i64 matrix = index / args.source.cols / args.spacing;
  const i64 k = j % args.done;
  return {matrix * args.source.batch_stride + col * args.source.col_stride, j,
          matrix * args.out.batch_stride + col * args.out.col_stride,
          line < args.lines ? (j - k) * radix + k : args.out.rows, k * (args.spacing / args.done)};
}

template <class T>
TERCET_INLINE T root_power(const auto& args, u64 power) {
  const T* roots = at<T>(args.roots);
  return roots[power % fine_roots] * roots[fine_roots + power / fine_roots];
}

/// Reads the rows `step` apart from `row`. Each choice is made outside its loop, so that all the
/// loads are in flight together.
template <class T, int P>
TERCET_INLINE void read_terms(const auto& args, i64 column, i64 row, i64 step, T (&v)[P]) {
  using R = Real<T>;
  const i64 rows = args.source.rows;
  const i64 stride = args.source.row_stride;
  if (args.real_in) {
    const R* from = at<R>(args.source.data) + column + row * stride;
#pragma unroll
    for (int r = 0; r < P; ++r) v[r] = row + r * step < rows ? from[r * (step * stride)] : R{0};
  } else if (args.mirrored == 0) {
    const T* from = at<T>(args.source.data) + column + row * stride;
#pragma unroll
    for (int r = 0; r < P; ++r) {
      v[r] = T{0};
      if (row + r * step < rows) v[r] = from[r * (step * stride)];
    }
  } else {
    const T* from = at<T>(args.source.data) + column;
#pragma unroll
    for (int r = 0; r < P; ++r) {
      const i64 source = lesser(row + r * step, args.mirrored - (row + r * step));
      v[r] = T{0};
      if (source >= 0 && source < rows && row + r * step < args.mirrored) {
        v[r] = from[source * stride];
      }
    }
#pragma unroll
    for (int r = 0; r < P; ++r) {
      const i64 twice = 2 * (row + r * step);
      if (twice > args.mirrored) v[r].im = -v[r].im;
      if (twice == 0 || twice == args.mirrored) v[r].im = 0;
    }
  }
  if (args.conjugate_in) {
#pragma unroll
    for (int r = 0; r < P; ++r) v[r].im = -v[r].im;
  }
  if (args.weights_in != 0) {
#pragma unroll
    for (int r = 0; r < P; ++r) v[r] = v[r] * at<T>(args.weights_in)[row + r * step];
  }
}

template <class T, int P>
TERCET_INLINE void write_terms(const auto& args, i64 column, i64 row, i64 step, T (&v)[P]) {
  using R = Real<T>;
  const i64 rows = args.out.rows;
  const i64 stride = args.out.row_stride;
  if (args.weights_out != 0) {
#pragma unroll
    for (int r = 0; r < P; ++r) {
      v[r] = v[r] * conjugate(at<T>(args.weights_out)[lesser(row + r * step, rows - 1)]);
    }
  }
  const auto scale = static_cast<R>(args.scale);
  if (args.real_out) {
    R* to = at<R>(args.out.data) + column + row * stride;
#pragma unroll
    for (int r = 0; r < P; ++r) {
      if (row + r * step < rows) to[r * (step * stride)] = v[r].re * scale;
    }
  } else {
    const R imag_scale = args.conjugate_out ? -scale : scale;
    T* to = at<T>(args.out.data) + column + row * stride;
#pragma unroll
    for (int r = 0; r < P; ++r) {
      if (row + r * step < rows) to[r * (step * stride)] = {v[r].re * scale, v[r].im * imag_scale};
    }
  }
}

/// The stage after those whose radices multiply to `Done`, and then the rest.
template <class T, int Radix, int Lines, int Done>
TERCET_INLINE void run_stages(const auto& args, const LinePlace* places, T* tile) {
  constexpr int P = Radix == 1 ? 1 : stage_radix(Radix / Done);
  constexpr bool first = Done == 1;
  constexpr bool last = Done * P == Radix;
  constexpr int per_line = Radix / P;
  constexpr int count = Lines * per_line;
  constexpr int rounds = ceil_div(count, block_threads);
  const bool across = first ? args.reads_across : last && args.writes_across;
  const auto slot = [&](u32 line, u32 term) -> T& {
    return tile[line * line_pitch(Radix) + term + term / 16];
  };

  T v[rounds][P];
  u32 lines[rounds];
  u32 starts[rounds];
#pragma unroll
  for (int i = 0; i < rounds; ++i) {
    const u32 b = lesser<u32>(threadIdx.x + i * block_threads, count - 1);
    const u32 line = lines[i] = across ? b % Lines : b / per_line;
    const u32 t = starts[i] = across ? b / Lines : b % per_line;
    if constexpr (first) {
      read_terms(args, places[line].column_in, places[line].row_in + t * args.spacing,
                 per_line * args.spacing, v[i]);
    } else {
#pragma unroll
      for (int r = 0; r < P; ++r) {
        v[i][r] = slot(line, t + r * per_line);
        if (r > 0) v[i][r] = v[i][r] * at<T>(args.stage_roots)[Done * r + t % Done - 1];
      }
    }
  }

  if (first && args.done > 1) {
    // The factor of term t + r per_line is one for t, times one for r that the line shares. That
    // spares most of the scattered reads of the table.
    for (int e = thread_id(); e < Lines * P; e += block_threads) {
      tile[e] = root_power<T>(args, places[e % Lines].turn * (e / Lines * per_line));
    }
    T own[rounds];
#pragma unroll
    for (int i = 0; i < rounds; ++i)
      own[i] = root_power<T>(args, places[lines[i]].turn * starts[i]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < rounds; ++i) {
#pragma unroll
      for (int r = 0; r < P; ++r) v[i][r] = v[i][r] * (own[i] * tile[r * Lines + lines[i]]);
    }
  }

  if constexpr (!last) __syncthreads();
#pragma unroll
  for (int i = 0; i < rounds; ++i) {
    if (count % block_threads != 0 && thread_id() + i * block_threads >= count) continue;
    butterfly(v[i]);
    const u32 t = starts[i];
    if constexpr (last) {
      const LinePlace& place = places[lines[i]];
      write_terms(args, place.column_out, place.row_out + t * args.done, Done * args.done, v[i]);
    } else {
#pragma unroll
      for (int r = 0; r < P; ++r) slot(lines[i], (t / Done * P + r) * Done + t % Done) = v[i][r];
    }
  }
  if constexpr (!last) {
    __syncthreads();
    run_stages<T, Radix, Lines, Done * P>(args, places, tile);
  }
}

template <class T, int Radix, int Lines>
TERCET_INLINE void fourier_pass(const auto& args) {
  __shared__ LinePlace places[Lines];
  if (thread_id() < Lines) {
    places[thread_id()] = place_line(args, block_id() * Lines + thread_id(), Radix);
  }
  __syncthreads();
  run_stages<T, Radix, Lines, 1>(args, places, reinterpret_cast<T*>(shared_memory()));
}

}  // namespace tercet::detail::cuda
