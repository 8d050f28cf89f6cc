#pragma once

#include <string>
#include <vector>

#include "runtime/recording.hpp"

namespace tercet::detail {

/// The chain of steps in Graphviz's DOT.
std::string dot_of(const std::string& device, const std::vector<Recording::Step>& steps);

}  // namespace tercet::detail
