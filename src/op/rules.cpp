#include "op/rules.hpp"

#include "backend/interface/arrays.hpp"
#include "backend/interface/backend.hpp"
#include "backend/interface/dense_vendor.hpp"
#include "backend/interface/fourier.hpp"
#include "backend/interface/nn_vendor.hpp"
#include "backend/interface/schur_vendor.hpp"
#include "backend/interface/sparse_vendor.hpp"
#include "core/fail.hpp"
#include "op/operation.hpp"
#include "runtime/recording.hpp"
#include "runtime/settings.hpp"
#include "runtime/traced_call.hpp"
#include "tercet/operations.hpp"

namespace tercet::detail {

namespace {

/// Why the provider `vendor` cannot do it, or nothing.
std::string vendor_obstacle(const Vendor& vendor, DType dtype, Backend& on) {
  if (vendor.library == Vendor::missing) return "no vendor's routine does this";
  if (vendor.library == Vendor::fourier) return on.fourier_vendor().obstacle();
  if (vendor.library == Vendor::layers) return layer_obstacle(on);
  const bool dense = vendor.library == Vendor::dense;
  std::string obstacle =
      dense ? on.dense_vendor().obstacle(vendor.routine) : on.sparse_vendor().obstacle();
  if (!obstacle.empty()) return obstacle;
  if (!is_floating(dtype)) {
    return fmt::format("{} takes no integers or bools",
                       dense ? "the vendor's routine" : "cuSPARSE");
  }
  const bool refused = vendor.library == Vendor::sparse_without_halves && itemsize(dtype) == 2;
  return refused ? "cuSPARSE takes no half types" : "";
}

void require_provider(const Operation& op, DType dtype, Backend& on) {
  const Provider provider = settings().provider;
  const Vendor::Library library = op.vendor.library;
  if (library == Vendor::lapack_only ||
      (library == Vendor::lapack && provider == Provider::vendor)) {
    if (provider == Provider::native) {
      fail<Unsupported>("{}: only LAPACK does this; use the provider auto or vendor", op.label);
    }
    const std::string obstacle = host::schur_obstacle();
    if (!obstacle.empty()) fail<Unsupported>("{}: {}", op.label, obstacle);
  } else if (provider == Provider::vendor) {
    const std::string obstacle = vendor_obstacle(op.vendor, dtype, on);
    if (obstacle.empty()) return;
    // cuFFT's obstacles end in their own advice.
    fail<Unsupported>("{}: {}{}", library == Vendor::dense ? TracedCall::outermost() : op.label,
                      obstacle,
                      library == Vendor::fourier ? "" : "; use the provider native or auto");
  }
}

}  // namespace

DType weak_result_type(DType array, DType scalar) {
  if (kind_of(scalar) <= kind_of(array)) return array;
  return is_floating(array) ? result_type(array, DType::complex64) : scalar;
}

void require_float8(const Operation& op, DType dtype) {
  if (op.dtypes.promotion >= Promotion::stored || op.kind == ops::Kind::view) return;
  fail("{}: not defined for {}, which is for storage; convert with astype first", op.label, dtype);
}

void require_dtype(const Operation& op, DType dtype) {
  if ((op.dtypes.accepted & dtypes::between(dtype, dtype)) != 0) return;
  fail("{}: {}", op.label, fmt::format(fmt::runtime(op.dtypes.refusal), to_string(dtype)));
}

void require_available(const Operation& op, DType dtype, Backend& on) {
  if (op.vendor.library != Vendor::ignored) require_provider(op, dtype, on);
  if (op.needs && !on.run(HasMap{*op.needs, dtype})) {
    fail<Unsupported>("{}: {} cannot do this in {}; convert to float32, or use another device",
                      op.label, on.name(), dtype);
  }
}

void require_held(const Backend& on, DType dtype) {
  if (on.holds(dtype)) return;
  fail<Unsupported>(
      "{} has no {}: its adapter lacks 64-bit floats; use {}, for integers that meet floats too",
      on.name(), dtype, is_complex(dtype) ? "complex64" : "float32");
}

void fall_back(const Operation& op, Backend& home) { fall_back(op.label, home); }

void fall_back(const char* label, Backend& home) {
  const Fallback rule = settings().fallback;
  if (rule == Fallback::error) {
    fail<Unsupported>(
        "{}: {} cannot do this, and fallback is 'error'; move the operands to the CPU, or allow it",
        label, home.name());
  }
  refuse_capture("it runs on the CPU");
  if (rule == Fallback::warn) {
    warn(fmt::format(
        "{}: {} cannot do this, so it runs on the CPU; set fallback to 'allow' if that is meant",
        label, home.name()));
  }
  ++home.counters().fallbacks;
}

}  // namespace tercet::detail
