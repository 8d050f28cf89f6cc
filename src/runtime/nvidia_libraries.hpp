#pragma once

#include <string>
#include <vector>

#include "platform/library.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail {

/// Where a library of NVIDIA's may be: beside us in a Python environment, in the folder `wheel`
/// of its package; on the loader's path; or in a toolkit.
inline std::vector<std::string> nvidia_library_paths(const std::string& file,
                                                     const std::string& wheel) {
  const auto beside = [&](const char* up) {
    return (library_directory() / up / "nvidia" / wheel / "lib" / file).string();
  };
  return {beside(".."), beside("../.."), file,
          environment("CUDA_HOME").value_or("/usr/local/cuda") + "/lib64/" + file};
}

}  // namespace tercet::detail
