#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tercet/array.hpp"

namespace tercet::detail {
class Program;
}

namespace tercet::runtime {

struct Grid {
  /// CUDA's blocks or WebGPU's workgroups, in one to three dimensions.
  Shape groups{};
  /// The threads of a block, and its dynamic shared memory. WGSL has both in its text instead.
  std::optional<Shape> threads{};
  std::int64_t shared_bytes = 0;
};

/// A kernel of the user's own. It outlives the losses of its device.
///
/// CUDA C++ includes no header. A `const T*` parameter takes an array that is read, a `T*` one
/// that is written, and an integer, bool or float a scalar. Where T is a type of the source's own,
/// it takes a half or complex array whose elements have that size; `void*` takes any array.
///
/// WGSL's parameters are its bindings, all in group 0, in the order of their numbers: storage
/// arrays, and at most one uniform, which is a scalar or a struct of scalars.
class TERCET_API Kernel {
 public:
  using Argument = std::variant<Array, Scalar>;

  /// Compiles the kernel `name`, such as "scale" or "scale<float>", through the kernel cache.
  /// Throws CompileError, and Unsupported on the CPU.
  Kernel(const Device& device, const std::string& source, const std::string& name);

  /// Queues it on the current stream. Arrays are contiguous and have the dtypes of their
  /// parameters, and scalars fit theirs. Nothing checks that the kernel stays inside the arrays.
  void launch(const Grid& grid, const std::vector<Argument>& arguments) const;

  const Device& device() const { return device_; }
  const std::string& name() const { return name_; }

 private:
  Device device_;
  std::string name_;
  std::shared_ptr<detail::Program> program_;
};

}  // namespace tercet::runtime
