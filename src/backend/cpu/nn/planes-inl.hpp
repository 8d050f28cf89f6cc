// Windows over several planes at once, with a plane in each lane. A tile of the planes is
// transposed so that a pixel is a vector, and then every stride, dilation and size of plane is
// alike. Highway compiles this header once for each instruction set, hence the toggling guard.

#if defined(TERCET_NN_PLANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_NN_PLANES_INL
#undef TERCET_NN_PLANES_INL
#else
#define TERCET_NN_PLANES_INL
#endif

#include <algorithm>
#include <type_traits>

#include "backend/cpu/nn/product.hpp"
#include "backend/cpu/pack-inl.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/math/windows.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

struct Steps {
  int begin;
  int end;

  HWY_INLINE int size() const { return end - begin; }
};

/// The steps k below `count` at which `first + k * step` lies in [0, `limit`).
HWY_INLINE Steps steps_inside(int first, int step, int count, int limit) {
  const int begin = first >= 0 ? 0 : (step - 1 - first) / step;
  const bool fits = first + (count - 1) * step < limit;
  const int end = fits ? count : first >= limit ? 0 : (limit - 1 - first) / step + 1;
  return {begin, larger(begin, end)};
}

HWY_INLINE Steps taps_of(const WindowAxis& a, int o) {
  return steps_inside(a.first(o), a.dilation, a.size, a.in);
}

/// A rectangle of some planes, with a vector for each pixel.
template <class R>
struct Patch {
  Steps y;
  Steps x;
  R* data;

  HWY_INLINE i64 pixels() const { return i64{y.size()} * x.size(); }
  HWY_INLINE R* at(int row, int col) const {
    return data + (i64{row - y.begin} * x.size() + (col - x.begin)) * lanes<R>;
  }

  /// From `count` planes that are `pitch` apart, and whose rows have `width`.
  void read(const R* planes, i64 pitch, i64 count, i64 width) const {
    if (count < lanes<R>) std::fill_n(data, pixels() * lanes<R>, R(0));
    each_run(width, [&](i64 offset, i64 length, R* own) {
      transpose(planes + offset, pitch, count, length, own, lanes<R>);
    });
  }
  void write(R* planes, i64 pitch, i64 count, i64 width) const {
    each_run(width, [&](i64 offset, i64 length, const R* own) {
      transpose(own, lanes<R>, length, count, planes + offset, pitch);
    });
  }

 private:
  void each_run(i64 width, const auto& visit) const {
    if (pixels() == 0) return;
    if (x.size() == width) return visit(y.begin * width, pixels(), data);
    for (int row = y.begin; row < y.end; ++row)
      visit(row * width + x.begin, x.size(), at(row, x.begin));
  }
};

/// Cuts the outputs into tiles whose inputs stay in the cache.
template <class R>
class PlaneTiles {
 public:
  explicit PlaneTiles(const Windows& windows) : w_(windows) {
    constexpr int wanted_pixels = 2048;
    constexpr int longest_row = 512;
    width_ = std::clamp(longest_row / w_.x.stride, 1, w_.x.out);
    height_ = std::clamp(wanted_pixels / w_.x.span(width_) / w_.y.stride, 1, w_.y.out);
    across_ = ceil_div(w_.x.out, width_);
  }

  i64 count() const { return across_ * ceil_div(w_.y.out, height_); }
  /// The values that a tile's inputs and outputs take, at most.
  i64 input_room() const {
    const i64 cols = across_ == 1 ? w_.x.in : lesser(w_.x.span(width_), w_.x.in);
    return cols * lesser(w_.y.span(height_), w_.y.in) * lanes<R>;
  }
  i64 output_room() const { return i64{height_} * width_ * lanes<R>; }
  /// The rough nanoseconds of a tile.
  double cost() const { return static_cast<double>(i64{height_} * width_ * (w_.taps() + 8)); }

  Patch<R> outputs(i64 tile, R* room) const {
    const auto top = static_cast<int>(tile / across_ * height_);
    const auto left = static_cast<int>(tile % across_ * width_);
    return {{top, lesser(top + height_, w_.y.out)}, {left, lesser(left + width_, w_.x.out)}, room};
  }
  Patch<R> inputs(const Patch<R>& out, R* room) const {
    const auto read_by = [](const WindowAxis& a, Steps outputs) {
      const int first = a.first(outputs.begin);
      return Steps{std::clamp(first, 0, a.in), std::clamp(first + a.span(outputs.size()), 0, a.in)};
    };
    // Whole rows move as one run.
    return {read_by(w_.y, out.y), across_ == 1 ? Steps{0, w_.x.in} : read_by(w_.x, out.x), room};
  }

 private:
  Windows w_;
  int height_;
  int width_;
  i64 across_;
};

/// Calls `visit(count, y, x, rows, cols)` for runs of `count` neighbouring outputs from (y, x), all
/// of which have those taps inside the plane. `count` is a constant: 1, or enough to hide latency.
template <class R, class Visit>
HWY_INLINE void each_window(const Windows& w, const Patch<R>& out, const Visit& visit) {
  constexpr int together = 4;
  const Steps whole = steps_inside(w.x.first(0), w.x.stride, w.x.out, w.x.in - w.x.extent() + 1);
  const int end = lesser(whole.end, out.x.end);
  for (int y = out.y.begin; y < out.y.end; ++y) {
    const Steps rows = taps_of(w.y, y);
    for (int x = out.x.begin; x < out.x.end;) {
      if (x >= whole.begin && x + together <= end) {
        visit(std::integral_constant<int, together>(), y, x, rows, Steps{0, w.x.size});
        x += together;
      } else {
        visit(std::integral_constant<int, 1>(), y, x, rows, taps_of(w.x, x));
        ++x;
      }
    }
  }
}

/// Calls `visit(i, value, ky, kx)` for each tap of each output of such a run, in row-major order.
template <int Count, class R, class Visit>
HWY_INLINE void each_tap(const Windows& w, const Patch<R>& in, int y, int x, Steps rows, Steps cols,
                         const Visit& visit) {
  const i64 step = w.x.stride * lanes<R>;
  for (int ky = rows.begin; ky < rows.end; ++ky) {
    const R* from =
        in.at(w.y.first(y) + ky * w.y.dilation, w.x.first(x) + cols.begin * w.x.dilation);
    for (int kx = cols.begin; kx < cols.end; ++kx, from += w.x.dilation * lanes<R>) {
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) visit(i, hn::LoadU(Tag<R>(), from + i * step), ky, kx);
    }
  }
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
