// The spectrum of a matrix that is tridiagonal already.

#include "autodiff/rules.hpp"
#include "backend/interface/band.hpp"
#include "core/fail.hpp"
#include "linalg/calculus.hpp"
#include "linalg/eigh/condensed.hpp"
#include "linalg/eigh/subsets.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

// Bisection is the faster way to up to this part of the spectrum.
constexpr i64 largest_bisected_part = 16;
// Divide and conquer needs this order.
constexpr i64 least_order = 3;

/// The positions that are wanted.
struct Range {
  i64 first;
  i64 count;
};

Range range_of(i64 n, const EighTridiagonalOptions& options) {
  if (!options.subset_by_index) return {0, n};
  const auto [first, last] = *options.subset_by_index;
  if (first < 0 || first > last || last >= n) {
    fail("eigh_tridiagonal: the positions are [{}, {}]; they need 0 <= first <= last < {}", first,
         last, n);
  }
  return {first, last - first + 1};
}

/// `lines` is that of `eigh_of_lines`, with any batch.
void lines_shape(OpContext& call, const Array& lines, const EighTridiagonalOptions& options) {
  const Shape batch = lines.shape().first(-2);
  const i64 n = lines.shape()[-1];
  const i64 count = options.subset_by_value ? OpContext::unknown : range_of(n, options).count;
  call.gives(extend(batch, {count}));
  call.gives(extend(batch, {n, options.vectors ? count : 0}));
}

EighResult run_lines(const OpContext& call, const Array& given,
                     const EighTridiagonalOptions& options) {
  Backend& on = call.on();
  const Shape batch = given.shape().first(-2);
  const i64 n = given.shape()[-1];
  require_finite(call.name(), given, not_finite_cause);
  const Array scale = unit_scales(given, {-2, -1});
  const Array lines = flatten_batch(given * scale);
  const bool on_cpu = on.kind() == DeviceKind::cpu;
  Range range = range_of(n, options);
  std::optional<Interval> interval = options.subset_by_value;
  if (interval && on_cpu && lines.shape()[0] == 1) {
    const auto count_to = [&](double bound) {
      return on.run(CountEigenvalues{matrices_of(lines), bound * scale.item<double>()});
    };
    range.first = count_to(interval->first);
    range.count = count_to(interval->second) - range.first;
    interval.reset();
  }

  const Array values = allocate(on, call.dtype(), extend(batch, {1, range.count}));
  const Array vectors =
      allocate(on, call.dtype(), extend(batch, {n, options.vectors ? range.count : 0}));
  const Array info = allocate_filled(on, DType::int32, batch, 0);
  if (values.size() == 0) return {values.select(-2, 0), vectors};
  bool done = on_cpu && range.count * largest_bisected_part <= n;
  if (done) {
    on.run(SomeEigenpairs{matrices_of(lines), range.first, matrices_of(values),
                          options.vectors ? matrices_of(vectors) : Matrices{}, span_of(info)});
    // Inverse iteration may stall in a tight cluster, which divide and conquer does not mind.
    done = !first_failure(info);
    fill_with(info, 0);
  }
  if (!done) {
    eigh_of_lines(lines, range.first, reshape(values, {-1, range.count}), flatten_batch(vectors),
                  reshape(info, {-1}));
    if (const auto failure = first_failure(info)) failure->raise(call.name(), "did not converge");
  }
  values /= scale;
  if (const auto failure =
          first_failure(any(isinf(values), {Axes{-2, -1}}).astype(DType::int32) * info_overflow)) {
    failure->raise(call.name(), "has an eigenvalue that overflows");
  }
  return pairs_within(call.name(), {values.select(-2, 0), vectors}, interval);
}

constexpr DTypeRule real_dtypes{Promotion::to_full_floats, ~dtypes::complexes};

const Primitive lines_op(
    "linalg.eigh_of_lines",
    {.label = "eigh_tridiagonal",
     .dtypes = real_dtypes,
     .waits = true,
     .no_derivative = "a matrix that is differentiated goes to `eigh` instead"},
    lines_shape, run_lines);

const Composite tridiagonal_op(
    "linalg.eigh_tridiagonal",
    {.dtypes = real_dtypes, .vendor = Vendor::missing, .waits = true, .determined_results = 1},
    [](Samples& s) {
      const Array a = s.positive_definite({2, 4, 4});
      eigh_tridiagonal(diagonal(a), diagonal(a, -1));
    });

}  // namespace

EighResult eigh_tridiagonal(const Array& d, const Array& e, const EighTridiagonalOptions& options) {
  return apply(tridiagonal_op, {d, e}, [&] {
    const bool fits =
        d.ndim() > 0 && e.ndim() > 0 && e.shape()[-1] == larger<i64>(d.shape()[-1] - 1, 0);
    const auto batch =
        fits ? try_broadcast(d.shape().first(-1), e.shape().first(-1)) : std::nullopt;
    if (!batch) {
      fail("eigh_tridiagonal: the diagonals are {} and {}, and must be [..., n] and [..., n - 1]",
           d.shape(), e.shape());
    }
    require_interval("eigh_tridiagonal", options.subset_by_value,
                     options.subset_by_index.has_value());
    const i64 n = d.shape()[-1];
    const DType dtype = factor_dtype(d.dtype(), e.dtype());
    if (n < least_order || is_differentiated(d) || is_differentiated(e)) {
      const Array a = allocate_filled(owner_of(d), dtype, extend(*batch, {n, n}), 0);
      diagonal(a).assign(d);
      diagonal(a, -1).assign(e);
      return eigh(a, {.subset_by_index = options.subset_by_index},
                  {.subset_by_value = options.subset_by_value, .vectors = options.vectors});
    }
    const Array lines = allocate_filled(owner_of(d), dtype, extend(*batch, {2, n}), 0);
    lines.select(-2, 0).assign(d);
    lines.select(-2, 1).slice(-1, {0, n - 1}).assign(e);
    return apply(lines_op, lines, options);
  });
}

}  // namespace tercet::linalg
