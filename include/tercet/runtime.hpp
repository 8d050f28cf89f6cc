#pragma once

// Supervised devices, graphs, kernels of the user's own, transfers, and traces.

#include "tercet/runtime/future.hpp"
#include "tercet/runtime/graph.hpp"
#include "tercet/runtime/handle.hpp"
#include "tercet/runtime/kernel.hpp"
#include "tercet/runtime/pool.hpp"
#include "tercet/runtime/resident.hpp"
#include "tercet/runtime/supervisor.hpp"
#include "tercet/runtime/trace.hpp"
#include "tercet/transfers.hpp"
