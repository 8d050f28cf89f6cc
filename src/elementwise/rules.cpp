#include "elementwise/rules.hpp"

#include "array/shortcuts.hpp"
#include "array/storage.hpp"
#include "tercet/fusion.hpp"
#include "tercet/math.hpp"

namespace tercet::detail {

namespace {

/// Smaller arrays do not repay the compilation of a kernel.
constexpr i64 least_fused = i64{1} << 15;

}  // namespace

Operand operand_at(const ops::Values& values, int i) {
  const Array* x = array_at(values, i);
  return x != nullptr ? Operand(*x) : Operand(std::get<Scalar>(values[i]));
}

Array input_of(const ops::Invocation& call, int i, DType dtype) {
  if (const Array* x = array_at(call.operands, i)) return x->astype(dtype);
  return allocate_filled(owner_of(*array_at(call.results, 0)), dtype, {},
                         std::get<Scalar>(call.operands[i]));
}

void in_few_passes(const Array& like, FunctionRef<void()> work) {
  // The CPU's separate loops beat its interpreter on chains this short. An outer differentiation
  // keeps the steps between, so fusing would compute them twice.
  if (is_on_cpu(like) || like.size() < least_fused || observed()) return work();
  run_fused(work);
}

Array in_one_pass(const Array& like, FunctionRef<Array()> work) {
  Array result;
  in_few_passes(like, [&] { result = work(); });
  return result;
}

Array widened(const Array& x) {
  return is_floating(x.dtype()) && itemsize(x.dtype()) <= 2 ? x.astype(DType::float32) : x;
}

Array quotient_or_zero(const Array& a, const Array& b) {
  const Array is_zero = equal(b, 0);
  return where(is_zero, 0, a / where(is_zero, 1, b));
}

}  // namespace tercet::detail
