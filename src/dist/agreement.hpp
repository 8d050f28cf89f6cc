#pragma once

// What keeps the ranks of a solver in step.

#include "dist/group.hpp"

namespace tercet::detail {

/// Runs work that does not communicate, inside `Group::run`. If its input makes it fail on any
/// rank, every rank throws the error of the first.
void fail_together(Group& group, FunctionRef<void()> work);

/// Throws Unsupported unless the ranks' devices are of one kind. Each rank repeats a solver's
/// scalar steps, and all must round and decide alike.
void require_one_kind(std::string_view operation, const dist::Communicator& comm);

/// Throws ArgumentError unless each rank has whole nodes of that many consecutive rows.
void require_whole_nodes(std::string_view operation, const dist::Partition& rows, i64 block_size);
/// Throws ArgumentError unless the matrix is square, and its rows and columns are split alike.
void require_split_alike(std::string_view operation, const dist::Matrix& a);

solvers::RankSum rank_sum_of(const dist::Communicator& comm);

}  // namespace tercet::detail
