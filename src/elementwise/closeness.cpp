#include "tercet/closeness.hpp"

#include <cmath>
#include <limits>

#include "elementwise/tidy.hpp"
#include "op/apply.hpp"
#include "tercet/fusion.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"

namespace tercet {

using namespace detail;

namespace {

const Composite isclose_op("isclose", {.dtypes = takes::floats, .fusible = true},
                           [](Samples& s) { isclose(s.matrix(), s.vector(), {.rtol = 0.3}); });
const Composite allclose_op("allclose", {.dtypes = takes::floats, .waits = true, .fusible = true},
                            [](Samples& s) { allclose(s.matrix(), s.vector()); });
const Composite array_equal_op("array_equal", {.waits = true},
                               [](Samples& s) { array_equal(s.vector(), s.vector()); });
const Composite nan_to_num_op("nan_to_num", {.fusible = true},
                              [](Samples& s) { nan_to_num(s.matrix()); });
const Composite around_op("around", {.label = "round", .dtypes = takes::numbers, .fusible = true},
                          [](Samples& s) { around(s.array({3, 4}, 1.1, 1.4), 0); });

/// `x` as a floating array. A number goes where `other` is, and takes its precision.
Array as_floats(Operand x, Operand other) {
  if (x.array() != nullptr)
    return x.array()->astype(promote(Promotion::to_floats, x.array()->dtype()));
  const Array* beside = other.array();
  const DType own = promote(Promotion::to_floats, x.scalar().dtype());
  if (beside == nullptr) return full({}, x.scalar(), {own});
  return full({}, x.scalar(), {weak_result_type(beside->dtype(), own), beside->device()});
}

Array close_values(const Array& a, const Array& b, const CloseOptions& options) {
  const Array within = less_equal(abs(a - b), options.atol + options.rtol * abs(b));
  const Array close = (within & isfinite(b)) | equal(a, b);
  return options.equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

/// Shapes alone tell nothing, so an inference of them gets false.
bool holds(const Array& flag) { return !inferring() && flag.item<bool>(); }

double largest_finite(DType dtype) {
  if (dtype == DType::float64) return std::numeric_limits<double>::max();
  return std::ldexp(2 - epsilon(dtype), dtype == DType::float16 ? 15 : 127);
}

Array made_finite(const Array& x, const NanToNumOptions& options) {
  const double largest = largest_finite(x.dtype());
  const double infinity = std::numeric_limits<double>::infinity();
  const double top = options.posinf.value_or(largest);
  const double bottom = options.neginf.value_or(-largest);
  if (auto made = tidied(x, Tidy::make_finite, {options.nan, top, bottom})) return *std::move(made);
  return fuse([&] {
    const Array below = where(equal(x, infinity), top, x);
    const Array within = where(equal(x, -infinity), bottom, below);
    return where(isnan(x), options.nan, within);
  })();
}

}  // namespace

Array isclose(Operand a, Operand b, const CloseOptions& options) {
  const Array x = as_floats(a, b);
  const Array y = as_floats(b, a);
  return apply(isclose_op, {x, y},
               [&] { return fuse([&] { return close_values(x, y, options); })(); });
}

bool allclose(Operand a, Operand b, const CloseOptions& options) {
  const Array x = as_floats(a, b);
  const Array y = as_floats(b, a);
  return holds(apply(allclose_op, {x, y},
                     [&] { return fuse([&] { return all(close_values(x, y, options)); })(); }));
}

bool array_equal(const Array& a, const Array& b, bool equal_nan) {
  return a.shape() == b.shape() && holds(apply(array_equal_op, {a, b}, [&] {
           return all(equal_nan ? equal(a, b) | (isnan(a) & isnan(b)) : equal(a, b));
         }));
}

Array nan_to_num(const Array& x, const NanToNumOptions& options) {
  return apply(nan_to_num_op, {x}, [&] {
    if (!is_floating(x.dtype())) return x.copy();
    if (!is_complex(x.dtype())) return made_finite(x, options);
    Array result = empty(x.shape(), {x.dtype(), x.device()});
    real(result).assign(made_finite(real(x), options));
    imag(result).assign(made_finite(imag(x), options));
    return result;
  });
}

Array around(const Array& x, int decimals) {
  return apply(around_op, {x}, [&] {
    if (decimals == 0 || (decimals > 0 && !is_floating(x.dtype()))) return round(x);
    const Array wide = x.astype(promote(Promotion::to_full_floats, x.dtype()));
    const double scale = std::min(std::pow(10.0, std::abs(static_cast<double>(decimals))),
                                  largest_finite(real_dtype(wide.dtype())));
    if (const auto rounded = decimals > 0 ? tidied(wide, Tidy::round, {scale}) : std::nullopt) {
      return rounded->astype(x.dtype());
    }
    return fuse([&] {
             if (decimals < 0) return round(wide / scale) * scale;
             // A value that overflows when it is scaled has no digits that far down.
             const Array scaled = wide * scale;
             return where(isfinite(scaled), round(scaled) / scale, wide);
           })()
        .astype(x.dtype());
  });
}

}  // namespace tercet
