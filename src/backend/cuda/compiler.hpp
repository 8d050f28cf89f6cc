#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backend/cuda/driver.hpp"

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
  std::string compile(std::string_view path, const std::string& text) const;

 private:
  struct Api;

  std::string run(const std::string& source) const;

  std::shared_ptr<const Api> api_;
  std::vector<std::string> options_;
};

}  // namespace tercet::detail::cuda
