#pragma once

#include <memory>
#include <span>

#include "supervision/dispatcher.hpp"
#include "tercet/runtime/resident.hpp"

namespace tercet::detail {

/// Takes a snapshot, puts it on each device that is up, and has it restored after each restart.
template <class T>
runtime::Resident<T> make_resident(const T& values,
                                   std::span<const std::shared_ptr<Dispatcher>> homes);

}  // namespace tercet::detail
