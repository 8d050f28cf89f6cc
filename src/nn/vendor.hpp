#pragma once

// When cuDNN runs a layer, and how it gets its operands.

#include <optional>

#include "backend/interface/nn_vendor.hpp"
#include "tercet/array.hpp"

namespace tercet::detail {

/// Whether the provider is `vendor`.
bool vendor_is_demanded();

/// The result, of that shape, if the provider gives the problem to cuDNN. `beyond` names what the
/// call has and cuDNN lacks, if anything. Under `vendor` it gives a result or throws Unsupported.
std::optional<Array> try_vendor(const LayerProblem& problem, std::string_view beyond,
                                const Shape& shape, const Array& first,
                                const std::optional<Array>& second = {}, double eps = 0);

}  // namespace tercet::detail
