#pragma once

// Every rank runs every test, and draws the same random numbers.

#include "support_sparse.hpp"
#include "tercet/dist.hpp"

namespace tercet::test {

/// All ranks, on the device under test.
const dist::Communicator& world();
/// Another communicator of all ranks.
dist::Communicator new_world(const dist::CommunicatorOptions& options);

/// Rows [first, last) of a vector or a matrix.
Host rows_of(const Host& a, const Slice& range);

}  // namespace tercet::test
