#pragma once

#include "backend/interface/views.hpp"
#include "backend/math/distributions.hpp"
#include "backend/math/spread_points.hpp"

namespace tercet::detail {

class Backend;

struct Draw {
  Distribution distribution{};
  Engine engine{};
  PhiloxStream stream{};
  /// One int64 that takes the place of the stream's seed. A graph changes it between replays.
  Span seed{};
  /// A whole new array: uint32 for `bits`, int32 or int64 for `integers`, else float32 or float64.
  Span out{};
  /// See `DrawPlan`.
  u64 low = 0;
  u64 span = 0;
  double scale = 1;
  double shift = 0;
  /// For the distributions after `integers`: a loop nest over `out`, and two parameters of its
  /// dtype. A distribution with one has it twice.
  Shape shape{};
  Tensor a{};
  Tensor b{};

  i64 units() const { return ceil_div(out.size, unit_size(distribution, itemsize(out.dtype))); }
  DrawPlan plan() const {
    DrawPlan plan{stream, out.size, low, span, shape.size(), {}, scale, shift};
    for (int d = 0; d < shape.size(); ++d) plan.loops[d] = {shape[d], a.strides[d], b.strides[d]};
    return plan;
  }

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Dropout in one pass, on CUDA. An element is kept, and scaled, if its value in Philox's uniform
/// float32 draw is at least `p`. All the spans are aligned to 16 bytes.
struct DrawAndDrop {
  /// As in `Draw`.
  PhiloxStream stream{};
  Span seed{};
  Span x{};
  double p = 0;
  double scale = 1;
  Span out{};
  /// Bools, or absent.
  Span kept{};

  void on_gpu(Gpu& on) const;
};

namespace cuda {

/// Makes a draw of `bits`, `uniform`, `normal` or `lognormal` with cuRAND, on a CUDA device. The
/// size is even. Uniform values lie in (0, 1], and take no scale or shift.
void draw_with_vendor(Backend& on, const Draw& draw);

}  // namespace cuda

/// The int64 `place_of_word` of each of the int64 `words`, which have as many rows as the `sums`.
/// Those are int64 too, and run on from one row to the next.
struct PickBySums {
  Span sums{};
  i64 length = 0;
  Span words{};
  Span out{};

  void on_gpu(Gpu& on) const;
};

/// The CPU's form of that, which sums one row at a time. A weight becomes an integer by `scale` and
/// truncation.
struct PickByWeights {
  Span weights{};
  i64 length = 0;
  double scale = 0;
  Span words{};
  Span out{};

  void on_cpu() const;
};

/// Fills the float32 or float64 `out` [points, dimensions] with points that are spread evenly.
struct SpreadPoints {
  Design design{};
  /// uint32 [dimensions, words], as spread_points.hpp describes for each design.
  Span table{};
  i64 dimensions = 0;
  /// For a Latin hypercube, it holds each coordinate's place in its cell.
  Span out{};

  PointsPlan plan() const;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

inline PointsPlan SpreadPoints::plan() const {
  const i64 points = out.size / dimensions;
  // A small square would give few of the orders.
  constexpr double least_side = 8;
  const double side = larger(__builtin_ceil(square_root(static_cast<double>(points))), least_side);
  return {static_cast<u32>(points), static_cast<u32>(table.size / dimensions),
          static_cast<u32>(side)};
}

}  // namespace tercet::detail
