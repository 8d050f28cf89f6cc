#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "tercet/dist_transport.hpp"

namespace tercet::python {

/// From a communicator of mpi4py's, or None for this process alone. It is used without the GIL.
std::shared_ptr<dist::Transport> to_transport(nanobind::handle comm, double timeout);

}  // namespace tercet::python
