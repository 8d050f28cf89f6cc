#include "backend/gpu/nn/launches.hpp"

namespace tercet::detail {

namespace {

Launcher pooling(Gpu& on, std::string_view name, DType dtype, bool largest,
                 const Averaging& averaging) {
  Launcher launcher(on, "nn/pool", name, dtype);
  launcher.parameter("MAXIMA", largest)
      .value("with_padding", averaging.with_padding)
      .value("divisor", averaging.divisor);
  return launcher;
}

}  // namespace

void Pool::on_gpu(Gpu& on) const {
  run_on_outputs(on,
                 pooling(on, "pool", x.dtype, largest, averaging)
                     .parameter("PLACES", indices.present())
                     .read("x", x)
                     .write("out", out)
                     .write("indices", indices)
                     .thread_work(windows.taps() * access_steps + plain_thread_steps),
                 windows, out.size / windows.outputs());
}

void Unpool::on_gpu(Gpu& on) const {
  const auto& [y, x] = windows;
  const i64 planes = given.size / windows.outputs();
  // A thread's rows are whole strides, and are counted from the start of the padding.
  constexpr int most_rows = 8;
  const bool shares = on.traits().warps && y.stride <= most_rows && y.in >= most_rows / 2;
  const int rows = shares ? most_rows / y.stride * y.stride : 1;
  const i64 bands = on.traits().warps ? ceil_div(y.in + y.padding, rows) : y.in;
  const i64 readers = ceil_div(y.extent(), y.stride) * ceil_div(x.extent(), x.stride);
  Launcher kernel = pooling(on, "unpool", given.dtype, indices.present(), averaging);
  fix_windows(kernel, windows, rows)
      .read("given", given)
      .read("indices", indices)
      .write("gradient", gradient)
      .value("planes", planes)
      .thread_work(2 * readers * access_steps + plain_thread_steps)
      .run_threads(planes * bands * x.in);
}

}  // namespace tercet::detail
