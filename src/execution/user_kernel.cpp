// The checks of a user's kernel's arguments, which are the same on every GPU.

#include "tercet/runtime/kernel.hpp"

#include <algorithm>

#include "array/checks.hpp"
#include "array/storage.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "op/apply.hpp"
#include "runtime/program.hpp"

namespace tercet::runtime {

using namespace detail;

namespace {

using Kind = ProgramParameter::Kind;

std::array<i64, 3> extents_of(const std::string& kernel, const char* what, const Shape& given,
                              i64 least) {
  if (given.size() < 1 || given.size() > 3 || std::ranges::min(given) < least) {
    fail("kernel {}: {} must be one to three counts of at least {}, not {}", kernel, what, least,
         given);
  }
  std::array<i64, 3> extents{1, 1, 1};
  std::ranges::copy(given, extents.begin());
  return extents;
}

ProgramGrid checked_grid(const std::string& kernel, const Grid& grid) {
  if (grid.shared_bytes < 0) fail("kernel {}: shared_bytes is {}", kernel, grid.shared_bytes);
  ProgramGrid checked{extents_of(kernel, "groups", grid.groups, 0), {}, grid.shared_bytes};
  if (grid.threads) checked.threads = extents_of(kernel, "threads", *grid.threads, 1);
  return checked;
}

Constant checked_scalar(const std::string& which, const Kernel::Argument& given, DType dtype) {
  const auto* value = std::get_if<Scalar>(&given);
  if (value == nullptr) fail("{} is an array, and its parameter a {} scalar", which, dtype);
  if (is_floating(value->dtype()) && !is_floating(dtype)) {
    fail("{} is a float, and its parameter {}", which, dtype);
  }
  require_representable(which, *value, dtype);
  return to_constant(*value, dtype);
}

const Array& checked_array(const std::string& which, const Kernel::Argument& given,
                           const ProgramParameter& parameter, const Device& device) {
  const auto* x = std::get_if<Array>(&given);
  if (x == nullptr) fail("{} is a scalar, and its parameter an array", which);
  backend_of(*x);
  if (x->device() != device) {
    fail("{} is on {}, and the kernel on {}", which, x->device().name(), device.name());
  }
  const DType dtype = x->dtype();
  if (parameter.dtype && dtype != *parameter.dtype) {
    fail("{} is {}, and its parameter {}", which, dtype, *parameter.dtype);
  }
  const bool nameless = is_complex(dtype) || (is_floating(dtype) && itemsize(dtype) <= 2);
  if (!parameter.dtype && parameter.itemsize != 0 &&
      (!nameless || itemsize(dtype) != parameter.itemsize)) {
    fail("{} is {}, and its parameter points to a type of {} bytes; declare it as void* to cast it",
         which, dtype, parameter.itemsize);
  }
  if (!x->is_contiguous()) fail("{} is not contiguous; pass a copy", which);
  if (parameter.kind == Kind::output) require_writable(which, *x);
  return *x;
}

/// Whether an array cannot be bound where it lies, and so goes through a copy.
bool needs_copy(const Program& program, const std::vector<Kernel::Argument>& arguments,
                std::size_t i) {
  if (program.binding_alignment() == 0) return false;
  const Array& x = std::get<Array>(arguments[i]);
  if (x.offset() * itemsize(x.dtype()) % program.binding_alignment() != 0) return true;
  for (std::size_t j = 0; j < arguments.size(); ++j) {
    if (program.parameters()[i].kind == Kind::input &&
        program.parameters()[j].kind == Kind::output &&
        Internals::buffer(std::get<Array>(arguments[j])) == Internals::buffer(x)) {
      return true;
    }
  }
  return false;
}

void check_and_launch(Program& program, const std::string& name, const Device& device,
                      const Grid& grid, const std::vector<Kernel::Argument>& arguments) {
  const std::vector<ProgramParameter>& parameters = program.parameters();
  if (arguments.size() != parameters.size()) {
    fail("kernel {} takes {} arguments, not {}", name, parameters.size(), arguments.size());
  }
  const ProgramGrid checked = checked_grid(name, grid);
  std::vector<ProgramArgument> plain(arguments.size());
  std::vector<std::optional<Array>> arrays(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string which = fmt::format("kernel {}: argument {}", name, i + 1);
    if (parameters[i].kind == Kind::scalar) {
      plain[i].scalar = checked_scalar(which, arguments[i], *parameters[i].dtype);
    } else {
      arrays[i] = checked_array(which, arguments[i], parameters[i], device);
    }
  }
  if (std::ranges::min(checked.groups) == 0) return;

  std::vector<std::size_t> copied_outputs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!arrays[i]) continue;
    if (needs_copy(program, arguments, i)) {
      arrays[i] = arrays[i]->copy();
      if (parameters[i].kind == Kind::output) copied_outputs.push_back(i);
    }
    const Span x = span_of(*arrays[i]);
    plain[i] = {x.buffer, x.offset * itemsize(x.dtype), x.size * itemsize(x.dtype)};
  }
  program.launch(checked, plain);
  for (const std::size_t i : copied_outputs) copy_into(*arrays[i], std::get<Array>(arguments[i]));
}

const Primitive launch_op(
    "launch",
    {.any_device = true, .no_derivative = "the kernel is the user's; give it one with custom_vjp"},
    [](OpContext& /*call*/, const auto&... /*arguments*/) {},
    [](const OpContext& /*call*/, const std::vector<Array>& /*arrays*/, const auto& launch) {
      launch();
    });

}  // namespace

Kernel::Kernel(const Device& device, const std::string& source, const std::string& name)
    : device_(device), name_(name) {
  const TracedCall call("Kernel");
  if (name.empty() || name.find_first_of("\n\0", 0, 2) != std::string::npos) {
    fail("a kernel's name must be one line, and not empty");
  }
  if (source.find('\0') != std::string::npos) fail("kernel {}: its source has a NUL byte", name);
  program_ = backend_of(device).compile(source, name);
}

void Kernel::launch(const Grid& grid, const std::vector<Argument>& arguments) const {
  std::vector<Array> arrays;
  for (const Argument& argument : arguments) {
    if (const auto* x = std::get_if<Array>(&argument)) arrays.push_back(*x);
  }
  apply(launch_op, arrays, [&] { check_and_launch(*program_, name_, device_, grid, arguments); });
}

}  // namespace tercet::runtime
