#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backend/cuda/driver.hpp"
#include "backend/interface/embedded.hpp"
#include "runtime/program.hpp"
#include "runtime/runtime.hpp"

namespace tercet::detail::cuda {

/// NVRTC, loaded at run time, behind the kernel cache.
class Compiler {
 public:
  /// One that can build for the GPU and whose output its driver can load. Throws Unsupported,
  /// with what to install, if there is none.
  explicit Compiler(const Hardware& hardware);

  /// Such as "13.0".
  std::string version() const;

  /// The module for `text`, which follows the embedded kernel file at `path`.
  std::string compile(std::string_view path, const std::string& text, Counters& counters) const;

  struct Module {
    /// The kernel's name in the image.
    std::string symbol;
    std::string image;
  };
  /// The module for a user's source, in which `kernel` names a kernel. Throws CompileError.
  Module compile_user(const std::string& source, const std::string& kernel,
                      const runtime::CompileOptions& given, Counters& counters) const;

 private:
  struct Api;

  std::string key(const std::vector<std::string>& options) const;
  Module run(const std::string& source, const std::vector<std::string>& options,
             std::span<const EmbeddedFile> headers, const std::string& kernel) const;

  std::shared_ptr<const Api> api_;
  /// For a user's source; ours takes one more.
  std::vector<std::string> options_;
};

}  // namespace tercet::detail::cuda
