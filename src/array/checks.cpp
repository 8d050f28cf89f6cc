#include "array/checks.hpp"

#include <cmath>

#include "array/fusion/chain_inputs.hpp"
#include "array/storage.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"

namespace tercet::detail {

void require_same_device(std::string_view operation, const Array& a, const Array& b) {
  if (&owner_of(a) == &owner_of(b)) return;
  fail("{}: the operands are on {} and {}; move one with to_device", operation, a.device().name(),
       b.device().name());
}

void require_alike(std::string_view operation, const Array& a, const Array& b) {
  require_same_device(operation, a, b);
  if (a.dtype() == b.dtype()) return;
  fail("{}: the operands are {} and {}; convert one with astype", operation, a.dtype(), b.dtype());
}

void require_matrices(std::string_view operation, const Array& a) {
  if (a.ndim() >= 2) return;
  fail("{}: needs a matrix or a batch of matrices, not shape {}", operation, a.shape());
}

void require_square(std::string_view operation, const Array& a) {
  if (a.ndim() >= 2 && a.shape()[-1] == a.shape()[-2]) return;
  fail<NotSquare>("{}: needs {}, not shape {}", operation,
                  a.ndim() < 2 ? "a matrix or a batch of matrices" : "square matrices", a.shape());
}

void require_writable(std::string_view operation, const Array& x) {
  if (x.read_only()) fail("{}: the target is read-only; write to a copy", operation);
  if (may_repeat_elements(x.shape(), x.strides())) {
    fail("{}: the target, of shape {} and strides {}, may overlap itself", operation, x.shape(),
         x.strides());
  }
  release_from_other_threads(x);
  note_write(x);
}

void require_output(std::string_view operation, const Array& out, const Shape& shape, DType dtype,
                    const Backend& on) {
  if (out.shape() != shape || out.dtype() != dtype || &owner_of(out) != &on) {
    fail("{}: out is {} {} on {}, but the result is {} {} on {}", operation, out.dtype(),
         out.shape(), out.device().name(), dtype, shape, on.name());
  }
  require_writable(operation, out);
}

void require_castable(std::string_view operation, DType from, DType to) {
  if (!is_complex(from) || is_complex(to) || to == DType::bool_) return;
  fail("{}: converting {} to {} would drop the imaginary parts; take real or abs first", operation,
       from, to);
}

void require_representable(std::string_view operation, const Scalar& value, DType dtype) {
  const std::complex<double> number = value.value();
  if (number.imag() != 0) require_castable(operation, value.dtype(), dtype);
  if (!is_integer(dtype)) return;
  const Constant stored = to_constant(value, dtype);
  const bool kept =
      dispatch(dtype, [&]<class T>() { return convert<double>(stored.as<T>()) == number.real(); });
  // 2^63 and 2^64 saturate to integers that round back to them.
  const double end = dtype == DType::uint64 ? 0x1p64 : 0x1p63;
  const bool saturated = is_floating(value.dtype()) && number.real() >= end;
  if (!kept || saturated) fail("{}: {} is not a value of {}", operation, number.real(), dtype);
}

}  // namespace tercet::detail
