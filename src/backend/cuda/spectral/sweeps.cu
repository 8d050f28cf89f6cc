// Applies the reflectors of chase.cu on the tensor cores. Those at one place in eight sweeps form a
// wedge I - V T Vᵀ, whose V is eight rows taller than the band is wide. A warp owns 16 columns of
// C. In each pass it slides a window of rows down them, which it holds as fragments of Cᵀ, and
// applies a step's wedges there: Cᵀ -= ((Cᵀ V) Tᵀ) Vᵀ.
//
// The result of one product is the left operand of the next without leaving its registers. That
// permutes the inner index, and the right operand is read in the same order.

#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/gpu/spectral/sizes.hpp"

namespace tercet::detail::cuda {

/// The reflector that gives column n of Cᵀ V. In this order their loads meet on no bank.
TERCET_INLINE int reflector_at(int n) { return (n & 4) | (n & 1) << 1 | (n >> 1 & 1); }

/// A block forms the wedges of one step, a warp for each, in the order in which they are applied.
template <class T, int Wedges>
TERCET_INLINE void form_wedges(const auto& args) {
  constexpr int side = wedge_sweeps;
  const Matrix<T> reflectors(args.reflectors, 0);
  const auto n = static_cast<int>(reflectors.rows);
  const SweepPasses passes{n, Wedges};
  const auto pass = static_cast<int>(block_id() / passes.steps(0));
  const auto step = static_cast<int>(block_id() % passes.steps(0));
  if (step >= passes.steps(pass)) return;
  double* const v = reinterpret_cast<double*>(shared_memory()) + warp_id() * wedge_elements;
  double* const square = v + side * wedge_pitch;

  const int first_sweep = pass * passes.sweeps() + (Wedges - 1 - warp_id()) * side;
  const int place = step * band_width + lane_id();
  double stored[side];
#pragma unroll
  for (int j = 0; j < side; ++j) {
    const int length = n - 1 - first_sweep - j;
    stored[j] = place < length ? reflectors(length, place) : 0;
  }
  for (int e = lane_id(); e < side * wedge_pitch; e += warp_size) v[e] = 0;
  __syncwarp();
#pragma unroll
  for (int j = 0; j < side; ++j) v[j * wedge_pitch + j + lane_id()] = lane_id() > 0 ? stored[j] : 1;
  __syncwarp();

  const int g = lane_id() / 4;
  const int t = lane_id() % 4;
  double gram[4] = {};
#pragma unroll
  for (int k = 0; k < band_width + side; k += side) {
    const double* const entries = v + g * wedge_pitch + k + t;
    multiply_fragments<double, double>({entries[0], 0, entries[4], 0}, {entries[0], entries[4]},
                                       gram);
  }
  square[2 * lane_id()] = gram[0];
  square[2 * lane_id() + 1] = gram[1];
  __syncwarp();

  // A lane finds the row of T that its fragment has entries of, each from those before it.
  const int i = g / 2 + g % 2 * 4;
  double row[side];
  double fragment[2] = {};
#pragma unroll
  for (int j = 0; j < side; ++j) {
    double sum = j == i ? 1 : 0;
#pragma unroll
    for (int k = 0; k < j; ++k) sum = plus_product(sum, -row[k], square[k * side + j]);
    row[j] = from_lane(stored[j], 0) * sum;
    if (j == reflector_at(2 * t)) fragment[0] = -row[j];
    if (j == reflector_at(2 * t + 1)) fragment[1] = -row[j];
  }
  __syncwarp();
  square[2 * lane_id()] = fragment[0];
  square[2 * lane_id() + 1] = fragment[1];
  __syncwarp();
  double* const out = at<double>(args.wedges) +
                      (i64{passes.steps_before(pass) + step} * Wedges + warp_id()) * wedge_elements;
  for (int e = lane_id(); e < wedge_elements; e += warp_size) out[e] = v[e];
}

/// Eight rows of a warp's columns, transposed.
using Fragment = double[4];

TERCET_INLINE void multiply_result(const Fragment& a, double b0, double b1, Fragment& c) {
  multiply_fragments<double, double>({a[0], a[2], a[1], a[3]}, {b0, b1}, c);
}

TERCET_INLINE void apply_wedge(const double* wedge, Fragment* rows) {
  using Pair = Line<double, 2>;
  constexpr int tiles = band_width / wedge_sweeps + 1;
  const int g = lane_id() / 4;
  const int t = lane_id() % 4;
  const Pair* const along =
      reinterpret_cast<const Pair*>(wedge + reflector_at(g) * wedge_pitch) + t;
  const double* const across = wedge + t * wedge_pitch + g;
  Fragment dots = {};
#pragma unroll
  for (int r = 0; r < tiles; ++r) {
    const Pair v = along[4 * r];
    multiply_result(rows[r], v[0], v[1], dots);
  }
  const Pair factor = reinterpret_cast<const Pair*>(wedge + wedge_sweeps * wedge_pitch)[lane_id()];
  Fragment weights = {};
  multiply_result(dots, factor[0], factor[1], weights);
#pragma unroll
  for (int r = 0; r < tiles; ++r) {
    multiply_result(weights, across[8 * r], across[4 * wedge_pitch + 8 * r], rows[r]);
  }
}

template <class T, int Wedges>
TERCET_INLINE void reflect_by_wedges(const auto& args) {
  using Pair = Line<double, 2>;
  constexpr int threads = sweeping_warps * warp_size;
  constexpr int stride = band_width / wedge_sweeps;  // the fragments that a step moves on by
  constexpr int stage = Wedges * wedge_elements / 2;
  const Matrix<T> c(args.c, 0);
  const auto n = static_cast<int>(c.rows);
  const SweepPasses passes{n, Wedges};
  Pair* const stages = reinterpret_cast<Pair*>(shared_memory());
  const auto fetch_wedges = [&](int number) {
    const Pair* const from = at<Pair>(args.wedges) + i64{number} * stage + thread_id();
    Pair* const to = stages + number % 2 * stage + thread_id();
#pragma unroll
    for (int e = 0; e < stage; e += threads) {
      if (e + thread_id() < stage) start_copy(to + e, from + e, sizeof(Pair));
    }
    close_copies();
  };

  // An entry has the same thread in every pass.
  const i64 column = grid_warp_id() * swept_columns + lane_id() / 4;
  const auto each_entry = [&](int top, Fragment* rows, int count, const auto& visit) {
    top += lane_id() % 4 * 2;
    const int ends[2] = {column < c.cols ? n - top : 0, column + 8 < c.cols ? n - top : 0};
    T* line = c.data + top * c.row_stride + column;
#pragma unroll
    for (int e = 0; e < 2 * count; line += (e % 2 == 0 ? 1 : 7) * c.row_stride, ++e) {
      const int i = e / 2 * 8 + e % 2;
      visit(rows[e / 2][e % 2], line, i < ends[0]);
      visit(rows[e / 2][2 + e % 2], line + 8, i < ends[1]);
    }
  };
  const auto load = [](double& held, const T* entry, bool inside) { held = inside ? *entry : 0; };
  const auto store = [](double held, T* entry, bool inside) {
    if (inside) *entry = static_cast<T>(held);
  };

  const int all_steps = passes.steps_before(-1);
  int number = 0;
  fetch_wedges(0);
  for (int pass = passes.count() - 1; pass >= 0; --pass) {
    int top = pass * passes.sweeps() + 1;
    Fragment rows[Wedges + stride];
    each_entry(top, rows, Wedges + stride, load);
    for (; top < n; top += band_width, ++number) {
      wait_for_copies<0>();
      __syncthreads();
      if (number + 1 < all_steps) fetch_wedges(number + 1);
      Fragment next[stride];
      each_entry(top + passes.sweeps() + band_width, next, stride, load);
      const auto* const wedges = reinterpret_cast<const double*>(stages + number % 2 * stage);
#pragma unroll
      for (int e = 0; e < Wedges; ++e)
        apply_wedge(wedges + e * wedge_elements, rows + Wedges - 1 - e);
      each_entry(top, rows, stride, store);
#pragma unroll
      for (int e = 0; e < 4 * (Wedges + stride); ++e) {
        const int r = e / 4;
        rows[r][e % 4] = r < Wedges ? rows[r + stride][e % 4] : next[r - Wedges][e % 4];
      }
    }
  }
}

}  // namespace tercet::detail::cuda
