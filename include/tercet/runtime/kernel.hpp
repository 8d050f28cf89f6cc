#pragma once

#include <cstdint>
#include <map>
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
  /// On CUDA: whether all blocks run at once, so that they can wait for each other.
  bool cooperative = false;
  /// On CUDA from Hopper on: the blocks of a cluster, which divide `groups`.
  std::optional<Shape> cluster{};
};

/// For CUDA C++.
struct CompileOptions {
  /// NVRTC's, such as "-DTILE=32" or "--use_fast_math".
  std::vector<std::string> options{};
  /// The text of each header, by the name under which it is included.
  std::map<std::string, std::string> headers{};
};

/// A kernel of the user's own. It outlives the losses of its device.
///
/// In CUDA C++, a `const T*` parameter takes an array that is read, a `T*` one that is written, and
/// an integer, bool or float a scalar. Where T is a class, it takes a half or complex array whose
/// elements have that size; `void*` takes any array.
///
/// WGSL's parameters are its bindings, all in group 0, in the order of their numbers: storage
/// arrays, and at most one uniform, which is a scalar or a struct of scalars.
class TERCET_API Kernel {
 public:
  using Argument = std::variant<Array, Scalar>;

  /// Compiles the kernel `name`, such as "scale" or "scale<float>", through the kernel cache.
  /// Throws CompileError, and Unsupported on the CPU.
  Kernel(const Device& device, const std::string& source, const std::string& name,
         const CompileOptions& options = {});
  /// Loads the kernel with the symbol `name` from PTX, a CUBIN or a fat binary, on a CUDA device.
  /// Throws CompileError if the GPU cannot run it.
  ///
  /// `signature` lists its parameters, as in "float, const float*, float*", so that launches are
  /// checked as those of a source are. Without it each array counts as written, and a number goes
  /// as an integer or a float of its parameter's size, whichever it is.
  static Kernel from_binary(const Device& device, const std::string& binary,
                            const std::string& name,
                            const std::optional<std::string>& signature = {});

  /// Queues it on the current stream. Arrays are contiguous and have the dtypes of their
  /// parameters, and scalars fit theirs. Nothing checks that the kernel stays inside the arrays.
  void launch(const Grid& grid, const std::vector<Argument>& arguments) const;

  const Device& device() const { return device_; }
  const std::string& name() const { return name_; }

 private:
  Kernel(Device device, std::string name);

  Device device_;
  std::string name_;
  std::shared_ptr<detail::Program> program_;
};

}  // namespace tercet::runtime
