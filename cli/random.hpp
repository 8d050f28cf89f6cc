#pragma once

#include <cstdint>
#include <random>

#include "tercet/creation.hpp"

namespace tercet::cli {

/// Values that look random and are the same on every run and platform.
class Random {
 public:
  /// From 0 to `bound` - 1.
  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(bits_() >> 1) % bound; }

  /// On the CPU. Each real or imaginary part has either sign and a size from 1/2 to 3/2.
  Array array(const Shape& shape, DType dtype);

 private:
  std::mt19937_64 bits_;
};

}  // namespace tercet::cli
