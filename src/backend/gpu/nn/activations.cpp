#include <array>

#include "backend/gpu/nn/launches.hpp"

namespace tercet::detail {

void Activate::on_gpu(Gpu& on) const {
  // In the order of `Curve`.
  constexpr std::array names{"RELU", "LEAKY_RELU", "ELU",       "SIGMOID", "SILU",
                             "TANH", "GELU",       "GELU_TANH", "SOFTPLUS"};
  const MapOp needed = form.curve <= Curve::leaky_relu ? MapOp::add
                       : form.curve == Curve::gelu     ? MapOp::erfc
                                                       : MapOp::exp;
  const auto row_of = [](const Matrices& m) { return Span{m.buffer, m.offset, m.dtype, m.cols}; };
  const i64 strides =
      x.rows > 1 ? x.row_stride | factor.row_stride | second.row_stride | out.row_stride : 0;
  const int width = run_width(on, out.dtype, {x.cols, strides},
                              {row_of(x), row_of(factor), row_of(second), row_of(out)});
  const i64 size = x.rows * x.cols;
  Launcher(on, "nn/activations", "activate", out.dtype)
      .parameter("KIND", static_cast<i64>(form.curve))
      .parameter("SLOPE", form.slope)
      .parameter("WIDTH", width)
      .parameter("SECOND", second.present())
      .define(names[static_cast<std::size_t>(form.curve)])
      .define("OP", needed)
      .read("x", x)
      .read("factor", factor)
      .read("second", second)
      .write("out", out)
      .real("parameter", form.parameter)
      .real("threshold", form.threshold)
      .total_work(size * (3 * access_steps + function_steps(group_of(needed), out.dtype)))
      .run_threads(ceil_div(size / width, on.traits().warps ? activation_runs : 1));
}

void LogSoftmax::on_gpu(Gpu& on) const {
  const int width = run_width(on, out.dtype, {length}, {x, given, out});
  const i64 lines = x.size / length;
  LineTeams teams(on.traits(), lines, length / width);
  teams.widen().run(Launcher(on, "nn/log_softmax",
                             given.present() ? "pull_log_softmax" : "log_softmax", out.dtype)
                        .parameter("WIDTH", width)
                        .define("OP", MapOp::exp)
                        .read("x", x)
                        .read("given", given)
                        .write("out", out)
                        .value("lines", lines)
                        .value("runs", static_cast<int>(length / width))
                        .total_work(2 * x.size * function_steps(group_of(MapOp::exp), out.dtype)));
}

}  // namespace tercet::detail
