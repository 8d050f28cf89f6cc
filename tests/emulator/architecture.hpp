#pragma once

#include <cstdlib>

namespace emulator {

/// The compute capability that the emulated GPUs have: Ampere's, or Hopper's if EMULATOR_HOPPER is
/// set.
inline int architecture() { return std::getenv("EMULATOR_HOPPER") != nullptr ? 90 : 86; }

}  // namespace emulator
