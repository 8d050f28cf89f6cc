#pragma once

// What the GEMM kernels share: which tile a block owns, and how a sum becomes an entry of C.

#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/gpu/dense/sizes.hpp"
#include "backend/math/activation.hpp"

namespace tercet::detail::cuda {

/// `x` times a factor, which is exact for a real factor even if `x` is infinite.
template <class T>
TERCET_INLINE T times_factor(T x, T factor) {
  return imag_part(factor) == 0 ? x * real_part(factor) : x * factor;
}

/// Writes the entries of one matrix of C.
template <class Out, bool Fused, class Args>
class Epilogue {
 public:
  using T = Compute<Out>;

  TERCET_INLINE Epilogue(const Args& args, i64 index)
      : args_(args), c_(args.c, index), bias_(args.bias, index) {}

  TERCET_INLINE bool writes(i64 i, i64 j) const {
    return i < c_.rows && j < c_.cols && j - i >= args_.first_diagonal &&
           j - i <= args_.last_diagonal;
  }

  TERCET_INLINE bool reads() const { return !(args_.beta.template as<T>() == T(0)); }
  /// Whether alpha and beta leave a sum as it is.
  TERCET_INLINE bool keeps_sums() const { return !reads() && args_.alpha.template as<T>() == T(1); }
  TERCET_INLINE Out& operator()(i64 i, i64 j) const { return c_(i, j); }

  TERCET_INLINE T value(i64 i, i64 j, T sum, Out old) const {
    sum = times_factor(sum, args_.alpha.template as<T>());
    if (reads()) sum = sum + times_factor(convert<T>(old), args_.beta.template as<T>());
    if constexpr (Fused) {
      if (args_.bias.data != 0) sum = sum + bias_(i, j);
      sum = activate(static_cast<Nonlinearity>(args_.activation), sum);
    }
    return sum;
  }

 private:
  const Args& args_;
  Matrix<Out> c_;
  Matrix<T> bias_;
};

template <class Out, bool Fused, class Args>
TERCET_INLINE Epilogue<Out, Fused, Args> epilogue(const Args& args, i64 index) {
  return {args, index};
}

/// A block's tile of C and its part of the sum.
template <int Height, int Width = Height>
struct GemmBlock {
  u32 part;
  u32 index;
  i64 top;
  i64 left;
  i64 first;
  i64 depth;

  TERCET_INLINE explicit GemmBlock(const auto& args, u32 number = blockIdx.x) {
    // Blocks that run together form a near square, whose operands stay in the cache.
    constexpr u32 band = 8;
    const auto across = static_cast<u32>(ceil_div(args.c.cols, Width));
    const auto down = static_cast<u32>(ceil_div(args.c.rows, Height));
    const u32 tile = number % (across * down);
    const u32 band_top = tile / (band * across) * band;
    const u32 height = lesser(band, down - band_top);
    const u32 inside = tile - band_top * across;
    part = number / (across * down);
    index = part / static_cast<u32>(args.splits);
    top = i64{band_top + inside % height} * Height;
    left = i64{inside / height} * Width;
    first = part % static_cast<u32>(args.splits) * args.split_depth;
    depth = lesser(args.split_depth, args.a.cols - first);
  }

  TERCET_INLINE bool idle(const auto& args) const {
    return left - top + Width <= args.first_diagonal || left - top - Height >= args.last_diagonal;
  }

  /// Writes a thread's sums. `each(visit)` calls `visit(i, j, sums)` for each run of `Run` of them.
  template <class Out, int Run, bool Fused, class Each>
  TERCET_INLINE void finish(const auto& args, const Each& each) const {
    using T = Compute<Out>;
    const auto each_entry = [&](const auto& visit) {
      each([&](int i, int j, T* sums) {
#pragma unroll
        for (int e = 0; e < Run; ++e) visit(i, j + e, sums[e]);
      });
    };
    // The tile's own bounds fit 32 bits, which halves the work of testing an entry.
    const auto rows = static_cast<int>(lesser<i64>(args.c.rows - top, Height));
    const auto cols = static_cast<int>(lesser<i64>(args.c.cols - left, Width));
    if (args.splits > 1) {
      T* partials = at<T>(args.partials) + (part * args.c.rows + top) * args.c.cols + left;
      return each_entry([&](int i, int j, T& sum) {
        if (i < rows && j < cols) partials[i * args.c.cols + j] = sum;
      });
    }
    // All the loads come before the first store, so that many are in flight.
    const auto c = epilogue<Out, Fused>(args, index);
    if (args.aligned && c.writes(top + Height - 1, left) && c.writes(top, left + Width - 1)) {
      using Entries = Line<Out, Run>;
      Out* const corner = &c(top, left);
      const auto entries = [&](int i, int j) -> Entries& {
        return *reinterpret_cast<Entries*>(corner + i * args.c.row_stride + j);
      };
      if (Fused || !c.keeps_sums()) {
        each([&](int i, int j, T* sums) {
          const Entries old = c.reads() ? entries(i, j) : Entries{};
#pragma unroll
          for (int e = 0; e < Run; ++e) sums[e] = c.value(top + i, left + j + e, sums[e], old[e]);
        });
      }
      return each([&](int i, int j, T* sums) {
        Entries values;
#pragma unroll
        for (int e = 0; e < Run; ++e) values[e] = narrow<Out>(sums[e]);
        entries(i, j) = values;
      });
    }
    const auto lowest = static_cast<int>(larger<i64>(args.first_diagonal + top - left, -Height));
    const auto highest = static_cast<int>(lesser<i64>(args.last_diagonal + top - left, Width));
    const auto writes = [&](int i, int j) {
      return i < rows && j < cols && j - i >= lowest && j - i <= highest;
    };
    Out* const corner = &c(top, left);
    const auto entry = [&](int i, int j) -> Out& {
      return corner[i * args.c.row_stride + j * args.c.col_stride];
    };
    if (Fused || !c.keeps_sums()) {
      each_entry([&](int i, int j, T& sum) {
        const bool inside = writes(i, j);
        sum = c.value(inside ? top + i : 0, inside ? left + j : 0, sum,
                      inside && c.reads() ? entry(i, j) : Out{});
      });
    }
    each_entry([&](int i, int j, T& sum) {
      if (writes(i, j)) entry(i, j) = narrow<Out>(sum);
    });
  }
};

}  // namespace tercet::detail::cuda
