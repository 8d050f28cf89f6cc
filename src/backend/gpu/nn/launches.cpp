#include "backend/gpu/nn/launches.hpp"

namespace tercet::detail {

int run_width(const Gpu& on, DType dtype, std::initializer_list<i64> counts,
              std::initializer_list<Span> spans) {
  if (!on.traits().warps) return 1;
  u64 bits = 16 / itemsize(dtype);
  for (const i64 count : counts) bits |= count;
  for (const Span& x : spans) bits |= first_address(x) / itemsize(x.dtype);
  return 1 << std::countr_zero(bits);
}

Multiplier multiplier_for(const Gpu& on, DType dtype) {
  if (itemsize(dtype) == 2) return on.traits().boxes ? Multiplier::warpgroups : Multiplier::warps;
  return on.traits().quick_doubles ? Multiplier::doubles : Multiplier::warps;
}

Launcher& pass_windows(Launcher& kernel, const Windows& windows) {
  const auto& [y, x] = windows;
  return kernel.value("y_in", y.in)
      .value("y_out", y.out)
      .value("y_size", y.size)
      .value("y_stride", y.stride)
      .value("y_padding", y.padding)
      .value("y_dilation", y.dilation)
      .value("x_in", x.in)
      .value("x_out", x.out)
      .value("x_size", x.size)
      .value("x_stride", x.stride)
      .value("x_padding", x.padding)
      .value("x_dilation", x.dilation);
}

int rows_per_thread(const Gpu& on, const Windows& windows) {
  // They share the thread's index arithmetic and the rows in which their windows overlap.
  constexpr int most_loads = 64;
  const auto& [y, x] = windows;
  if (!on.traits().warps || y.dilation > 1 || y.stride > y.size) return 1;
  for (const int rows : {8, 7, 4, 2}) {
    const bool fills = y.out % rows == 0 || y.out > 4 * rows;
    if (fills && i64{y.span(rows)} * x.size <= most_loads) return rows;
  }
  return 1;
}

Launcher& fix_windows(Launcher& kernel, const Windows& windows, int rows) {
  const auto& [y, x] = windows;
  return pass_windows(kernel, windows)
      .parameter("ROWS", rows)
      .parameter("Y_SIZE", y.size)
      .parameter("Y_STRIDE", y.stride)
      .parameter("Y_DILATION", y.dilation)
      .parameter("X_SIZE", x.size)
      .parameter("X_STRIDE", x.stride)
      .parameter("X_DILATION", x.dilation);
}

void run_on_outputs(Gpu& on, Launcher& kernel, const Windows& windows, i64 planes) {
  const int rows = rows_per_thread(on, windows);
  fix_windows(kernel, windows, rows)
      .value("planes", planes)
      .run_threads(planes * ceil_div(windows.y.out, rows) * windows.x.out);
}

SplitSums::SplitSums(Gpu& on, const Span& out, i64 splits)
    : on_(on),
      workspace_(on),
      out_(out),
      shares_(splits > 1 ? workspace_.take(out.dtype, splits * out.size) : out) {}

void SplitSums::join() const {
  const i64 splits = shares_.size / out_.size;
  if (splits == 1) return;
  Launcher kernel(on_, "nn/join", "join_shares", out_.dtype);
  kernel.read("shares", shares_)
      .write("out", out_)
      .value("size", out_.size)
      .value("splits", splits);
  LineTeams::joining(on_.traits(), out_.size, splits).run(kernel);
}

}  // namespace tercet::detail
