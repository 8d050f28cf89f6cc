// Takes the place of the CUDA back end in a build without it.

#include "backend/interface/nn_vendor.hpp"
#include "backend/interface/random.hpp"
#include "backend/interface/registry.hpp"
#include "backend/interface/stream_capture.hpp"
#include "tercet/error.hpp"

namespace tercet::detail::cuda {

namespace {

constexpr const char* reason =
    "Tercet was built without CUDA, which needs Linux and -DTERCET_WITH_CUDA=ON";

}  // namespace

std::vector<DeviceInfo> describe() {
  return {{.name = "cuda", .description = reason, .properties = {}}};
}

std::shared_ptr<Backend> open(int /*index*/) { throw Unsupported(reason); }

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps it.
void within_capture(std::uintptr_t /*stream*/, std::shared_ptr<void> /*kept*/,
                    FunctionRef<void()> /*work*/) {
  throw Unsupported(reason);
}

std::string layer_obstacle(Backend& /*on*/) { return reason; }
void run_layer(Backend& /*on*/, const VendorLayer& /*job*/) { throw Unsupported(reason); }
void draw_with_vendor(Backend& /*on*/, const Draw& /*draw*/) { throw Unsupported(reason); }

void serve(Server& /*server*/, int /*index*/) { throw Unsupported(reason); }

std::shared_ptr<Backend> open_isolated(int /*index*/, const std::string& /*name*/,
                                       const std::shared_ptr<Worker>& /*worker*/) {
  throw Unsupported(reason);
}

}  // namespace tercet::detail::cuda
