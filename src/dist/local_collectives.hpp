#pragma once

#include <memory>

#include "backend/interface/collectives.hpp"
#include "dist/local_transport.hpp"

namespace tercet::detail {

/// By copies from device to device. Terms are joined in the order of the ranks, so results repeat.
/// The transport must outlive them.
std::unique_ptr<Collectives> local_collectives(LocalTransport& transport);

}  // namespace tercet::detail
