#pragma once

// What each back end gives the registry.

#include <memory>
#include <vector>

#include "backend/backend.hpp"

namespace tercet::detail {

// `describe` has an entry for each device, by index, or a single one that says why there is
// none. `open` takes the index of an available device, and gives the same object each time.

namespace cpu {
std::vector<DeviceInfo> describe();
std::shared_ptr<Backend> open(int index);
}  // namespace cpu

namespace cuda {
std::vector<DeviceInfo> describe();
std::shared_ptr<Backend> open(int index);
}  // namespace cuda

namespace webgpu {
std::vector<DeviceInfo> describe();
std::shared_ptr<Backend> open(int index);
}  // namespace webgpu

}  // namespace tercet::detail
