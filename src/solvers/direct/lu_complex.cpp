#include "solvers/direct/supernodal_lu.hpp"

namespace tercet::detail::direct {

std::unique_ptr<LuFactors> factor_complex_lu(const HostMatrix& a, const Indices& order,
                                             const LuSettings& settings) {
  return std::make_unique<SupernodalLu<std::complex<double>>>(a, order, settings);
}

}  // namespace tercet::detail::direct
