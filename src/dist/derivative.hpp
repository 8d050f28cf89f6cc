#pragma once

// Each rank differentiates its own function, and the ranks run the rules together. A rank's
// gradient is thus that of the sum of all their values, by its own operands.

#include "dist/group.hpp"
#include "op/derivative.hpp"

namespace tercet::detail {

// The options of these are the communicator, and then the `Reduction` if there is one.
extern const Derivative all_reduce_derivative;
extern const Derivative reduce_scatter_derivative;
/// The call has saved the `Slice` of this rank's rows.
extern const Derivative all_gather_derivative;
/// The call has saved the counts of rows that it received.
extern const Derivative all_to_all_derivative;

/// The rows for each rank, if they are not split evenly.
using Counts = std::optional<std::vector<i64>>;

/// Throws ArgumentError if `x` is being differentiated on this rank and not on all. The others then
/// meet this in the comparison with which their call starts.
void require_differentiated_alike(Group& group, const char* operation, const Array& x);

/// Throws ArgumentError unless all ranks have come to the rule of such a call, rather than skipped
/// it for want of a derivative to pass on.
void meet_at_rule(const dist::Communicator& comm, const ops::Invocation& call);

}  // namespace tercet::detail
