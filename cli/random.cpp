#include "random.hpp"

#include <vector>

namespace tercet::cli {

Array Random::array(const Shape& shape, DType dtype) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  std::vector<double> parts(is_complex(dtype) ? 2 * count : count);
  for (double& part : parts) {
    const std::uint64_t bits = bits_();
    const double size = 0.5 + static_cast<double>(bits >> 11) * 0x1p-53;
    part = (bits & 1) != 0 ? size : -size;
  }
  return asarray(parts.data(), count, result_type(dtype, DType::float64), shape, {dtype, "cpu"});
}

}  // namespace tercet::cli
