// The frequencies of a transform's terms, and their order.

#include <cmath>
#include <vector>

#include <algorithm>
#include <bit>

#include "array/storage.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "runtime/recording.hpp"
#include "tercet/fft.hpp"
#include "tercet/rearrange.hpp"

namespace tercet::fft {

using namespace detail;

namespace {

void frequencies_shape(OpContext& call, DType /*dtype*/, const Device& /*device*/, i64 n, double d,
                       bool half) {
  if (n < 1) fail("{}: n is {}; it must be at least 1", call.name(), n);
  if (d == 0 || std::isnan(d)) fail("{}: the spacing d is {}", call.name(), d);
  call.gives({half ? n / 2 + 1 : n});
}

Array run_frequencies(const OpContext& call, DType dtype, const Device& device, i64 n, double d,
                      bool half) {
  refuse_capture();
  const i64 size = call.shape()[0];
  const Array host = empty({size}, {DType::float64, Device("cpu")});
  auto* values = reinterpret_cast<double*>(Internals::buffer(host)->address());
  const double step = 1 / (static_cast<double>(n) * d);
  for (i64 k = 0; k < size; ++k) {
    values[k] = static_cast<double>(half || 2 * k < n ? k : k - n) * step;
  }
  return host.astype(dtype).to_device(device);
}

Array frequencies(const auto& op, i64 n, double d, bool half, const ArrayOptions& options) {
  return apply(op, options.dtype.value_or(DType::float64),
               options.device ? *options.device : Device(), n, d, half);
}

Array shifted(const Composite& op, const Array& x, const std::optional<Axes>& axes, bool back) {
  return apply(op, {x}, [&] {
    const int count = axes ? axes->size() : x.ndim();
    Array result = count == 0 ? x.copy() : x;
    for (int i = 0; i < count; ++i) {
      const int d = axes ? normalize_axis(op.label, (*axes)[i], x.ndim()) : i;
      const i64 n = x.shape()[d];
      result = roll(result, {back ? n - n / 2 : n / 2}, Axes{d});
    }
    return result;
  });
}

constexpr DTypeRule gives_reals{.accepted = dtypes::real_floats,
                                .refusal = "gives real floating-point values, not {}"};

const Primitive fftfreq_op(
    "fft.fftfreq", {.dtypes = gives_reals, .waits = true, .no_derivative = reasons::no_operands},
    frequencies_shape, run_frequencies, [](Samples& s) { fftfreq(5, 2, s.options()); });
const Primitive rfftfreq_op(
    "fft.rfftfreq", {.dtypes = gives_reals, .waits = true, .no_derivative = reasons::no_operands},
    frequencies_shape, run_frequencies, [](Samples& s) { rfftfreq(5, 2, s.options()); });
const Composite fftshift_op("fft.fftshift", [](Samples& s) { fftshift(s.matrix()); });
const Composite ifftshift_op("fft.ifftshift", [](Samples& s) { ifftshift(s.matrix()); });

}  // namespace

Array fftfreq(i64 n, double d, const ArrayOptions& options) {
  return frequencies(fftfreq_op, n, d, false, options);
}
Array rfftfreq(i64 n, double d, const ArrayOptions& options) {
  return frequencies(rfftfreq_op, n, d, true, options);
}
Array fftshift(const Array& x, const std::optional<Axes>& axes) {
  return shifted(fftshift_op, x, axes, false);
}
Array ifftshift(const Array& x, const std::optional<Axes>& axes) {
  return shifted(ifftshift_op, x, axes, true);
}

i64 next_fast_len(i64 target, bool real) {
  // The products below then stay within 64 bits.
  constexpr i64 most = i64{1} << 58;
  if (target < 0 || target > most)
    fail("next_fast_len: the target {} is not from 0 to 2^58", target);
  if (target <= 1) return target;
  auto best = static_cast<i64>(std::bit_ceil(static_cast<u64>(target)));
  for (i64 elevens = 1; elevens < (real ? 2 : best); elevens *= 11) {
    for (i64 sevens = elevens; sevens < (real ? 2 : best); sevens *= 7) {
      for (i64 fives = sevens; fives < best; fives *= 5) {
        // Each step trades a factor of 2 for one of 3, or the reverse.
        i64 length = fives;
        while (length < target) length *= 2;
        for (; length < target || length % 2 == 0;
             length = length < target ? 3 * length : length / 2) {
          if (length >= target) best = std::min(best, length);
        }
        best = std::min(best, length);
      }
    }
  }
  return best;
}

}  // namespace tercet::fft
