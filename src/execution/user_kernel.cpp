// The checks of a user's kernel's arguments, which are the same on every GPU.

#include "tercet/runtime/kernel.hpp"

#include <algorithm>

#include "array/checks.hpp"
#include "array/storage.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "execution/graph_scalars.hpp"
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

ProgramLoader& loader_of(const Device& device, const std::string& kernel, const char* what) {
  auto* loader = dynamic_cast<ProgramLoader*>(&backend_of(device));
  if (loader == nullptr) {
    fail<Unsupported>("kernel {}: only CUDA has {}, and the device is {}", kernel, what,
                      device.name());
  }
  return *loader;
}

ProgramGrid checked_grid(const std::string& kernel, const Device& device, const Grid& grid) {
  if (grid.shared_bytes < 0) fail("kernel {}: shared_bytes is {}", kernel, grid.shared_bytes);
  ProgramGrid checked{extents_of(kernel, "groups", grid.groups, 0), {}, grid.shared_bytes};
  if (grid.threads) checked.threads = extents_of(kernel, "threads", *grid.threads, 1);
  checked.cooperative = grid.cooperative;
  if (grid.cooperative) loader_of(device, kernel, "cooperative launches");
  if (!grid.cluster) return checked;
  loader_of(device, kernel, "clusters");
  checked.cluster = extents_of(kernel, "cluster", *grid.cluster, 1);
  for (std::size_t d = 0; d < checked.cluster.size(); ++d) {
    if (checked.groups[d] % checked.cluster[d] != 0) {
      fail("kernel {}: the cluster {} does not divide the groups {}", kernel, *grid.cluster,
           grid.groups);
    }
  }
  return checked;
}

/// A parameter of which only the size is known takes its type from the argument.
ProgramParameter typed(const std::string& which, const ProgramParameter& parameter,
                       const Kernel::Argument& given, const Scalar* number) {
  if (parameter.kind != Kind::untyped && parameter.kind != Kind::integral) return parameter;
  const i64 size = parameter.itemsize;
  if (number == nullptr) {
    if (size != sizeof(u64)) fail("{} is an array, and its parameter has {} bytes", which, size);
    return {std::get<Array>(given).read_only() ? Kind::input : Kind::output};
  }
  if (is_floating(number->dtype()) && parameter.kind == Kind::untyped && size >= 4) {
    return {Kind::scalar, size == 4 ? DType::float32 : DType::float64, size};
  }
  const DType narrowest = number->value().real() < 0 ? DType::int8 : DType::uint8;
  const int width = std::countr_zero(static_cast<u64>(size));
  return {Kind::scalar, static_cast<DType>(static_cast<int>(narrowest) + width), size};
}

/// The place of an argument among the scalars of the graph that is being captured, if it is one
/// and its parameter may be a number. Eight bytes without a type are taken for a pointer.
std::optional<std::size_t> graph_scalar(const ProgramParameter& parameter,
                                        const Kernel::Argument& given) {
  const auto* x = std::get_if<Array>(&given);
  const GraphScalars* scalars = GraphScalars::active();
  if (x == nullptr || scalars == nullptr) return std::nullopt;
  const bool untyped = parameter.kind == Kind::untyped || parameter.kind == Kind::integral;
  const bool by_value = untyped ? parameter.itemsize < 8 : parameter.kind == Kind::scalar;
  return by_value ? scalars->find(*x) : std::nullopt;
}

Constant checked_scalar(const std::string& which, const Scalar* value,
                        const ProgramParameter& parameter) {
  const DType dtype = parameter.dtype.value_or(DType::int64);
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
  const ProgramGrid checked = checked_grid(name, device, grid);
  std::vector<ProgramArgument> plain(arguments.size());
  std::vector<std::optional<Array>> arrays(arguments.size());
  std::vector<GraphScalars::Use> uses;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string which = fmt::format("kernel {}: argument {}", name, i + 1);
    const std::optional<std::size_t> variable = graph_scalar(parameters[i], arguments[i]);
    const Scalar* number =
        variable ? &GraphScalars::active()->values[*variable] : std::get_if<Scalar>(&arguments[i]);
    const ProgramParameter parameter = typed(which, parameters[i], arguments[i], number);
    if (parameter.kind != Kind::scalar) {
      arrays[i] = checked_array(which, arguments[i], parameter, device);
      plain[i].written = parameter.kind == Kind::output;
      continue;
    }
    plain[i].scalar = checked_scalar(which, number, parameter);
    if (!variable) continue;
    const auto convert = [which, declared = parameters[i],
                          dtype = std::get<Array>(arguments[i]).dtype()](const Scalar& value) {
      const Scalar same_kind =
          is_floating(dtype) && !is_floating(value.dtype()) ? Scalar(value.value().real()) : value;
      return checked_scalar(which, &same_kind, typed(which, declared, value, &same_kind));
    };
    plain[i].scalar = convert(*number);
    uses.push_back({*variable, 0, program.scalar_offset(i), parameter.itemsize, convert});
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
    plain[i].buffer = x.buffer;
    plain[i].offset = x.offset * itemsize(x.dtype);
    plain[i].bytes = x.size * itemsize(x.dtype);
  }
  program.launch(checked, plain);
  for (GraphScalars::Use& use : uses) {
    use.command = Recording::active()->size() - 1;
    GraphScalars::active()->uses.push_back(std::move(use));
  }
  for (const std::size_t i : copied_outputs) copy_into(*arrays[i], std::get<Array>(arguments[i]));
}

void require_text(const std::string& kernel, const char* what, const std::string& text) {
  if (text.find('\0') != std::string::npos) fail("kernel {}: {} has a NUL byte", kernel, what);
}

const Primitive launch_op(
    "launch",
    {.any_device = true, .no_derivative = "the kernel is the user's; give it one with custom_vjp"},
    [](OpContext& /*call*/, const auto&... /*arguments*/) {},
    [](const OpContext& /*call*/, const std::vector<Array>& /*arrays*/, const auto& launch) {
      launch();
    });

}  // namespace

Kernel::Kernel(Device device, std::string name)
    : device_(std::move(device)), name_(std::move(name)) {
  if (name_.empty() || name_.find_first_of("\n\0", 0, 2) != std::string::npos) {
    fail("a kernel's name must be one line, and not empty");
  }
}

Kernel::Kernel(const Device& device, const std::string& source, const std::string& name,
               const CompileOptions& options)
    : Kernel(device, name) {
  const TracedCall call("Kernel");
  require_text(name, "its source", source);
  for (const std::string& option : options.options) require_text(name, "an option", option);
  for (const auto& [path, text] : options.headers) {
    if (path.empty()) fail("kernel {}: a header has no name", name);
    require_text(name, "a header", path + text);
  }
  program_ = options.options.empty() && options.headers.empty()
                 ? backend_of(device).compile(source, name)
                 : loader_of(device, name, "options and headers").compile(source, name, options);
}

Kernel Kernel::from_binary(const Device& device, const std::string& binary, const std::string& name,
                           const std::optional<std::string>& signature) {
  const TracedCall call("from_binary");
  Kernel kernel(device, name);
  if (signature) require_text(name, "its signature", *signature);
  kernel.program_ = loader_of(device, name, "binaries").load(binary, name, signature);
  return kernel;
}

void Kernel::launch(const Grid& grid, const std::vector<Argument>& arguments) const {
  std::vector<Array> arrays;
  for (const Argument& argument : arguments) {
    if (const auto* x = std::get_if<Array>(&argument)) arrays.push_back(*x);
  }
  apply(launch_op, arrays, [&] { check_and_launch(*program_, name_, device_, grid, arguments); });
}

}  // namespace tercet::runtime
