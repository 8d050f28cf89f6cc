// Takes the place of native/ in a build without wgpu-native's headers.

#include "backend/webgpu/driver.hpp"
#include "core/fail.hpp"

namespace tercet::detail::webgpu {

std::vector<Adapter> find_adapters() {
  fail<Unsupported>(
      "Tercet was built without the headers of wgpu-native 27; build it with ./dev or pip, or set "
      "TERCET_WGPU_INCLUDE_DIR in CMake");
}

std::unique_ptr<Driver> open_driver(int /*index*/) { return nullptr; }

}  // namespace tercet::detail::webgpu
