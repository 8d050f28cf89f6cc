#include <algorithm>
#include <exception>
#include <thread>

#include "core/fail.hpp"
#include "dist/group.hpp"
#include "dist/local_transport.hpp"

namespace tercet::dist {

using namespace detail;

std::vector<Communicator> local_communicators(const std::vector<Device>& devices,
                                              const CommunicatorOptions& options) {
  constexpr const char* name = "local_communicators";
  if (devices.empty()) fail("{}: needs at least one device", name);
  require_valid(name, options);
  const bool nccl = options.nccl.value_or(false);
  for (const Device& device : devices) {
    if (nccl && device.kind() == DeviceKind::cuda && std::ranges::count(devices, device) > 1) {
      fail<Unsupported>("{}: NCCL needs a GPU for each rank, and {} comes twice", name,
                        device.name());
    }
  }

  const auto size = static_cast<int>(devices.size());
  const auto world = std::make_shared<LocalWorld>(size, options);
  const auto transports = LocalTransport::of(world, devices);
  std::vector<std::optional<Communicator>> made(size);
  std::vector<std::exception_ptr> errors(size);
  const auto make = [&](int rank) {
    CommunicatorOptions own = options;
    own.device = devices[rank];
    own.nccl = nccl;
    try {
      made[rank].emplace(transports[rank], own);
    } catch (...) {
      errors[rank] = std::current_exception();
    }
  };
  {
    // Making a communicator is itself collective, so each rank needs a thread for it.
    std::vector<std::jthread> threads;
    try {
      for (int rank = 1; rank < size; ++rank) threads.emplace_back(make, rank);
    } catch (const std::exception& error) {
      transports[0]->abort(fmt::format("{}: no thread for each rank: {}", name, error.what()));
    }
    make(0);
  }

  std::vector<Communicator> communicators;
  for (int rank = 0; rank < size; ++rank) {
    if (errors[rank]) std::rethrow_exception(errors[rank]);
    communicators.push_back(*made[rank]);
  }
  const auto lock = world->lock();
  world->hand_out();
  return communicators;
}

}  // namespace tercet::dist
