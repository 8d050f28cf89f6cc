#include <algorithm>

#include "backend/cuda/array_kernels.hpp"
#include "backend/cuda/kernels/blend_arguments.hpp"
#include "backend/cuda/launcher.hpp"
#include "core/layout.hpp"

namespace tercet::detail::cuda {

namespace {

static_assert(most_dimensions == max_ndim);

LoopOperand operand(Address data, const Strides& strides, Constant constant = {}) {
  LoopOperand result{data, {}, constant};
  std::ranges::copy(strides, result.strides);
  return result;
}

LoopArgs loop_args(Launcher& launcher, const Shape& shape, const Tensor& out, const Input& a,
                   const Input& b) {
  LoopArgs args{element_count(shape),
                shape.size(),
                {},
                operand(launcher.write(out), out.strides),
                operand(launcher.read(a.tensor), a.tensor.strides, a.constant),
                operand(launcher.read(b.tensor), b.tensor.strides, b.constant)};
  std::ranges::copy(shape, args.shape);
  return args;
}

void launch_loop(Launcher& launcher, const Kernel& kernel, const Shape& shape, const Tensor& out,
                 const Input& a, const Input& b = {}) {
  const LoopArgs args = loop_args(launcher, shape, out, a, b);
  launcher.launch(kernel, grid_of(ceil_div(args.count, items_per_thread)), args);
}

Kernel copy_kernel(DType from, DType to) {
  if (from == to) return kernel("elementwise", "copy<{0}, {0}>", size_name(to));
  return kernel("elementwise", "copy<{}, {}>", type_name(from), type_name(to));
}

}  // namespace

void CudaArrays::copy(const Shape& shape, const Tensor& from, const Tensor& to) {
  Launcher launcher(on_);
  if (!wants_tiled_transpose(shape, from, to)) {
    return launch_loop(launcher, copy_kernel(from.dtype, to.dtype), shape, to, {from});
  }
  const Matrices target = as_matrices(shape, to);
  const int side = itemsize(to.dtype) <= 4 ? transpose_side : transpose_side / 2;
  launcher.launch(kernel("elementwise", "transpose<{}, {}>", size_name(to.dtype), side),
                  {target.batch * ceil_div(target.rows, side) * ceil_div(target.cols, side)},
                  CopyArgs{launcher.read(as_matrices(shape, from)), launcher.write(target),
                           target.batch, 0, false, false});
}

void CudaArrays::fill(const Shape& shape, Constant value, const Tensor& to) {
  Launcher launcher(on_);
  launch_loop(launcher, copy_kernel(to.dtype, to.dtype), shape, to, {.constant = value});
}

void CudaArrays::map(const Map& map) {
  Launcher launcher(on_);
  launch_loop(
      launcher,
      kernel("elementwise", "map<{}_map, {}>", info_of(map.op).name, type_name(map.a.tensor.dtype)),
      map.shape, map.out, map.a, map.b);
}

void CudaArrays::blend(const Blend& blend) {
  Launcher launcher(on_);
  const BlendArgs args{loop_args(launcher, blend.shape, blend.out, blend.a, blend.b),
                       operand(launcher.read(blend.condition), blend.condition.strides)};
  launcher.launch(kernel("elementwise", "blend<{}>", size_name(blend.out.dtype)),
                  grid_of(ceil_div(args.values.count, items_per_thread)), args);
}

void CudaArrays::reduce(const Reduce& reduce) {
  Launcher launcher(on_);
  const int lanes = reduction_lanes(reduce.in.rows, reduce.in.cols);
  launcher.launch(kernel("elementwise", "reduce<{}_reduction, {}, {}>", name_of(reduce.op),
                         type_name(reduce.in.dtype), lanes),
                  grid_of(reduce.out.size * lanes),
                  ReduceArgs{launcher.read(reduce.in), reduce.chunk, reduce.out.size,
                             launcher.write(reduce.out)});
}

void CudaArrays::copy_triangle(const Matrices& from, const Matrices& to, Triangle part, i64 k) {
  Launcher launcher(on_);
  launcher.launch(kernel("elementwise", "copy_triangle<{}>", size_name(to.dtype)),
                  grid_of(to.batch * to.rows * to.cols),
                  CopyArgs{launcher.read(from), launcher.write(to), to.batch, k,
                           part != Triangle::upper, part == Triangle::hermitian});
}

}  // namespace tercet::detail::cuda
