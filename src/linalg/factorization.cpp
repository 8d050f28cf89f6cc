#include "linalg/factorization.hpp"

#include <algorithm>

#include "backend/interface/arrays.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/factor.hpp"
#include "core/fail.hpp"
#include "elementwise/map.hpp"
#include "linalg/calculus.hpp"
#include "reduction/reduce.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

// A share of a batch has enough matrices to fill a vector's lanes, and enough entries to keep a
// processor or a GPU busy for much longer than its calls take.
constexpr i64 least_share = 16;
constexpr i64 least_cpu_entries = i64{1} << 16;
constexpr i64 least_gpu_entries = i64{1} << 25;
// A GPU tests more than these for zeros in less time than the host takes to fetch and read them.
constexpr i64 most_downloaded_codes = 16384;

Array mirror_lower(const OpContext& call, const Array& a) {
  Array full = call.allocate();
  if (a.size() == 0) return full;
  call.on().run(
      CopyTriangle{matrices_of(flatten_batch(a)), matrices_of(full), Triangle::hermitian, 0});
  return full;
}

constexpr Derivative mirror_derivative{
    [](const ops::Invocation& /*call*/, const ops::Values& cotangents) -> ops::Values {
      return {fold_hermitian(hermitian_part(*array_at(cotangents, 0)))};
    },
    [](const ops::Invocation& /*call*/, const ops::Values& tangents) -> ops::Values {
      return {both_triangles(*array_at(tangents, 0))};
    },
    reads::nothing};
const Primitive both_triangles_op("linalg.both_triangles", {}, square_shape, mirror_lower, nullptr,
                                  mirror_derivative);

}  // namespace

Array largest_along(const Array& x, const Axes& axes) {
  return apply_reduction(ReduceOp::max_abs, x, {axes, /*keepdims=*/true});
}

Array unit_scales(const Array& x, const Axes& axes) {
  return apply_map(MapOp::scale_to_unit, largest_along(x, axes));
}

void fill_identity(const Array& x) {
  fill_with(x, 0);
  fill_with(linalg::diagonal(x), 1);
}

Matrices diagonal_of(const Matrices& a) {
  Matrices column = a.col_range(0, 1);
  column.row_stride += a.col_stride;
  return column;
}

Array both_triangles(const Array& a) { return apply(both_triangles_op, a); }

std::vector<Slice> batch_shares(const Array& a, i64 copies) {
  const i64 batch = a.shape()[0];
  const bool cpu = backend_of(a).kind() == DeviceKind::cpu;
  const i64 most =
      lesser(batch / least_share, a.size() / (cpu ? least_cpu_entries : least_gpu_entries));
  const i64 count = std::clamp<i64>(most, 1, 2 * copies);
  std::vector<Slice> shares(count);
  for (i64 i = 0; i < count; ++i) shares[i] = {batch * i / count, batch * (i + 1) / count};
  return shares;
}

void split_shares(const Array& a, i64 copies, FunctionRef<void(i64, i64)> work) {
  for (const Slice& share : batch_shares(a, copies)) {
    const i64 start = share.start.value_or(0);
    backend_of(a).split_batch(a.slice(0, share).shape()[0],
                              [&](i64 first, i64 count) { work(start + first, count); });
  }
}

void subtract_product(Backend& on, const Matrices& a, const Matrices& b, const Matrices& c) {
  if (!c.empty() && a.cols > 0) on.run(Gemm{a, b, c, -1, 1});
}

void Failure::raise(std::string_view operation, std::string_view cause) const {
  throw LinAlgError(fmt::format("{}: {} {}", operation, matrix, cause), batch_index, info);
}

Failure failure_at(const Shape& batch, i64 batch_index, i64 info) {
  if (batch.empty()) return {batch_index, info, "the matrix"};
  Shape position = batch;
  i64 rest = batch_index;
  for (int d = batch.size() - 1; d >= 0; --d) {
    position[d] = rest % batch[d];
    rest /= batch[d];
  }
  const std::string name = batch.size() == 1 ? std::to_string(batch_index) : to_string(position);
  return {batch_index, info, "matrix " + name};
}

std::vector<i32> download_codes(const Array& codes) {
  const bool many = codes.size() > most_downloaded_codes && backend_of(codes).capabilities().queues;
  if (many && !any(codes).item<bool>()) return {};
  return codes.to_vector<i32>();
}

std::optional<Failure> first_failure(const Array& info) {
  if (inferring()) return std::nullopt;
  const std::vector<i32> codes = download_codes(info);
  const auto found = std::ranges::find_if(codes, [](i32 code) { return code != 0; });
  if (found == codes.end()) return std::nullopt;
  return failure_at(info.shape(), found - codes.begin(), *found);
}

void require_regular(std::string_view operation, const Array& info) {
  const auto failure = first_failure(info);
  if (!failure) return;
  if (failure->info > 0) {
    failure->raise(operation, fmt::format("is singular: pivot {} is zero", failure->info));
  }
  failure->raise(operation, fmt::format("is not finite, or overflows: pivot {} is NaN or infinite",
                                        -failure->info));
}

void require_regular_diagonal(std::string_view operation, const Array& a) {
  if (a.size() == 0) return;
  const Array info = allocate(backend_of(a), DType::int32, a.shape().first(-2));
  backend_of(a).run(DiagonalCheck{matrices_of(flatten_batch(a)), span_of(info)});
  require_regular(operation, info);
}

void require_finite(std::string_view operation, const Array& x, std::string_view cause) {
  const Array info = all(isfinite(x), {Axes{-2, -1}}).astype(DType::int32) - 1;
  if (const auto failure = first_failure(info)) failure->raise(operation, cause);
}

Shape solution_shape(std::string_view operation, const Shape& a, const Shape& b) {
  const bool vector = b.size() == 1;
  if (!b.empty() && b[vector ? 0 : -2] == a[-2]) {
    if (a.size() == 2) return b;
    if (vector) return a.first(-1);
    const auto batch = try_broadcast(a.first(-2), b.first(-2));
    if (batch) return extend(*batch, {b[-2], b[-1]});
  }
  fail("{}: matrices {} do not go with right-hand sides {}, which must be [{}] or [..., {}, k]",
       operation, a, b, a[-2], a[-2]);
}

Array as_columns(const Array& b) { return b.ndim() == 1 ? expand_dims(b, 1) : b; }

RightHandSides::RightHandSides(const Shape& batch, DType dtype, const Array& b)
    : vector_(b.ndim() == 1) {
  const Array columns = as_columns(b);
  given_ = broadcast_to(columns.astype(dtype),
                        try_broadcast(extend(batch, {1, 1}), columns.shape()).value());
  values_ = allocate(owner_of(b), dtype, given_.shape());
  copy_into(given_, values_);
}

RightHandSides RightHandSides::share(const Slice& range) const {
  RightHandSides part = *this;
  part.given_ = flatten_batch(given_).slice(0, range);
  part.values_ = flatten_batch(values_).slice(0, range);
  return part;
}

Array RightHandSides::repeated(const Array& x) const {
  const Shape shape = extend(values_.shape().first(-2), {x.shape()[-2], x.shape()[-1]});
  return flatten_batch(broadcast_to(x, shape));
}

}  // namespace tercet::detail
