#include "backend/webgpu/array_kernels.hpp"
#include "backend/webgpu/launcher.hpp"
#include "core/layout.hpp"

namespace tercet::detail::webgpu {

namespace {

/// `b` defaults to a constant that is not used.
void launch_map(WebgpuBackend& on, std::string_view value, const Shape& shape, const Tensor& out,
                const Input& a, std::optional<Input> b = {}) {
  if (!b) b = Input{{.dtype = a.tensor.dtype}};
  Launcher(on, "elementwise", "map", a.tensor.dtype)
      .define("VALUE", value)
      .write("out", out)
      .input("a", a)
      .input("b", *b)
      .loops(shape, out.strides, a.tensor.strides, b->tensor.strides)
      .run_threads(element_count(shape));
}

}  // namespace

void WebgpuArrays::copy(const Shape& shape, const Tensor& from, const Tensor& to) {
  if (from.dtype != to.dtype) {
    return Launcher(on_, "elementwise", "cast", to.dtype)
        .converts(from.dtype)
        .write("out", to)
        .read("a", from)
        .loops(shape, to.strides, from.strides, {})
        .run_threads(element_count(shape));
  }
  if (!wants_tiled_transpose(shape, from, to)) {
    return launch_map(on_, "a", shape, as_bits(to), {as_bits(from)});
  }
  const Matrices target = as_matrices(shape, as_bits(to));
  const i64 side = itemsize(to.dtype) <= 8 ? 32 : 16;
  Launcher(on_, "elementwise", "transpose", target.dtype)
      .define("SIDE", side)
      .define("PASSES", side * side / group_threads)
      .write("out", target)
      .read("a", as_matrices(shape, as_bits(from)))
      .run_groups(target.batch * ceil_div(target.rows, side) * ceil_div(target.cols, side));
}

void WebgpuArrays::fill(const Shape& shape, Constant value, const Tensor& to) {
  launch_map(on_, "a", shape, as_bits(to), {{.dtype = bits_dtype(to.dtype)}, value});
}

void WebgpuArrays::map(const Map& map) {
  const MapInfo info = info_of(map.op);
  launch_map(on_, info.wgsl, map.shape, map.out, map.a,
             info.inputs == 2 ? std::optional(map.b) : std::nullopt);
}

void WebgpuArrays::reduce(const Reduce& reduce) {
  const int lanes = reduce.in.cols == 1 && reduce.in.rows > 16 ? 32 : 1;
  Launcher(on_, "elementwise", "reduce", reduce.in.dtype)
      .define("LANES", lanes)
      .define("LARGEST", i64{reduce.op == ReduceOp::max_abs})
      .define("VALUE", info_of(join_of(reduce.op)).wgsl)
      .write("out", reduce.out)
      .read("a", reduce.in)
      .value("chunk", reduce.chunk)
      .run_groups(ceil_div(reduce.out.size, group_threads / lanes));
}

void WebgpuArrays::copy_triangle(const Matrices& from, const Matrices& to, Triangle part, i64 k) {
  const bool mirror = part == Triangle::hermitian;
  const Matrices out = mirror ? to : as_bits(to);
  Launcher(on_, "elementwise", "copy_triangle", out.dtype)
      .define("MIRROR", i64{mirror})
      .write("out", out)
      .read("a", mirror ? from : as_bits(from))
      .value("diagonal", k)
      .value("side", part == Triangle::upper ? 1 : -1)
      .run_threads(to.batch * to.rows * to.cols);
}

}  // namespace tercet::detail::webgpu
