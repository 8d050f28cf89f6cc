// Sets, as the runs of a sort or as the bins of a count.

#include "backend/interface/shortcuts.hpp"
#include "op/apply.hpp"
#include "selection/derivative.hpp"
#include "selection/unchecked.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sorting.hpp"

namespace tercet {

using namespace detail;

namespace {

/// The stable order of a vector, complex or not.
Array order_of(const Array& x) {
  if (!is_complex(x.dtype())) return argsort(x);
  const Array by_imag = argsort(imag(x));
  return take_trusted(by_imag, argsort(take_trusted(real(x), by_imag)));
}

struct Wanted {
  bool positions = false;
  bool counts = false;
};

/// The values and counts of a vector of integers, by counting, if they span few numbers.
std::optional<UniqueResult> count_unique(const Array& x) {
  // A shorter vector is sorted in less time than the bounds take to come back from a GPU.
  constexpr i64 least_counted = 4096;
  if (!is_integer(x.dtype()) || x.dtype() == DType::uint64 || x.size() < least_counted ||
      x.size() >= CountBins::too_many) {
    return std::nullopt;
  }
  const auto [least, greatest] = index_bounds("unique", x);
  if (static_cast<u64>(greatest) - static_cast<u64>(least) >= static_cast<u64>(x.size() / 2)) {
    return std::nullopt;
  }
  const Array wide = x.astype(x.dtype() == DType::int32 ? DType::int32 : DType::int64);
  const Array bins = contiguous(least == 0 ? wide : wide - least);
  const Array counts = allocate(backend_of(x), DType::int64, {greatest - least + 1});
  backend_of(x).run(CountBins{span_of(bins), span_of(counts)});
  const Array found = marked_positions(counts.astype(DType::bool_));
  UniqueResult result;
  result.values = (found + least).astype(x.dtype());
  result.counts = take_trusted(counts, found);
  return result;
}

UniqueResult find_unique(const Array& x, Wanted wanted) {
  Backend& on = backend_of(x);
  const Array flat = raveled(x);
  const auto indices = [&](const Shape& shape) { return allocate(on, DType::int64, shape); };
  if (x.size() == 0) return {flat.copy(), indices({0}), indices(x.shape()), indices({0})};

  if (const auto counted = wanted.positions ? std::nullopt : count_unique(flat)) return *counted;
  const bool ordered = wanted.positions || is_complex(x.dtype());
  const Array order = ordered ? order_of(flat) : Array();
  const Array sorted = ordered ? take_trusted(flat, order) : sort(flat);
  const Array offsets = run_offsets(sorted);
  const Array starts = offsets.slice(0, {0, -1});
  UniqueResult result;
  result.values = take_trusted(sorted, starts);
  if (wanted.counts) result.counts = offsets.slice(0, {1}) - starts;
  if (wanted.positions) {
    result.indices = take_trusted(order, starts);
    result.inverse_indices = indices(x.shape());
    put_trusted(raveled(result.inverse_indices), order,
                searchsorted(offsets.slice(0, {1}), counting(on, x.size()), {.right = true}));
  }
  return result;
}

void unique_shape(OpContext& call, const Array& x, Wanted wanted) {
  const Shape distinct{OpContext::unknown};
  call.gives(distinct);
  if (wanted.positions && wanted.counts) call.gives(distinct, DType::int64);
  if (wanted.positions) call.gives(x.shape(), DType::int64);
  if (wanted.counts) call.gives(distinct, DType::int64);
}

/// Keeps the fields of a `UniqueResult` that `Result` has.
template <class Result, Array UniqueResult::*... fields>
Result run_unique(const OpContext& /*call*/, const Array& x, Wanted wanted) {
  const UniqueResult found = find_unique(x, wanted);
  return Result{found.*fields...};
}

Array run_isin(const OpContext& call, const Array& x, const Array& set) {
  if (x.size() == 0 || set.size() == 0) {
    return allocate_filled(backend_of(x), DType::bool_, x.shape(), false);
  }
  const DType dtype = call.dtype();
  if (is_complex(dtype)) {
    const Array ids = unique_inverse(concat({raveled(x), raveled(set)}, 0)).inverse_indices;
    return isin(reshape(ids.slice(0, {0, x.size()}), x.shape()), ids.slice(0, {x.size()}));
  }
  if (is_floating(dtype) && is_integer(x.dtype()) && is_integer(set.dtype())) {
    // uint64 and a signed type would round in float64. They share only values below 2^63.
    const Array wide = x.astype(DType::int64);
    return isin(wide, set.astype(DType::int64)) * greater_equal(wide, 0);
  }
  const Array sorted = sort(raveled(set).astype(dtype));
  return equal(take_trusted(sorted, minimum(searchsorted(sorted, x), set.size() - 1)), x);
}

const Primitive unique_all_op(
    "unique_all", {.waits = true}, unique_shape,
    [](const OpContext& /*call*/, const Array& x, Wanted wanted) { return find_unique(x, wanted); },
    [](Samples& s) { unique_all(s.array({3, 4}, 1, 20)); }, unique_derivative);
const Primitive unique_counts_op(
    "unique_counts", {.waits = true}, unique_shape,
    run_unique<UniqueCountsResult, &UniqueResult::values, &UniqueResult::counts>,
    [](Samples& s) { unique_counts(s.array({3, 4}, 1, 20)); }, unique_derivative);
const Primitive unique_inverse_op(
    "unique_inverse", {.waits = true}, unique_shape,
    run_unique<UniqueInverseResult, &UniqueResult::values, &UniqueResult::inverse_indices>,
    [](Samples& s) { unique_inverse(s.array({3, 4}, 1, 20)); }, unique_derivative);
const Primitive unique_values_op(
    "unique_values", {.waits = true}, unique_shape, run_unique<Array, &UniqueResult::values>,
    [](Samples& s) { unique_values(s.array({3, 4}, 1, 20)); }, unique_derivative);
const Primitive isin_op(
    "isin", {.waits = true, .no_derivative = reasons::discrete},
    [](OpContext& call, const Array& x, const Array& /*set*/) {
      call.gives(x.shape(), DType::bool_);
    },
    run_isin,
    [](Samples& s) {
      const Array x = s.matrix();
      isin(x, x[1]);
    });

}  // namespace

UniqueResult unique_all(const Array& x) {
  return apply(unique_all_op, x, Wanted{.positions = true, .counts = true});
}

UniqueCountsResult unique_counts(const Array& x) {
  return apply(unique_counts_op, x, Wanted{.counts = true});
}

UniqueInverseResult unique_inverse(const Array& x) {
  return apply(unique_inverse_op, x, Wanted{.positions = true});
}

Array unique_values(const Array& x) { return apply(unique_values_op, x, Wanted{}); }

Array isin(const Array& x, const Array& set, bool invert) {
  const Array found = apply(isin_op, x, set);
  return invert ? equal(found, false) : found;
}

}  // namespace tercet
