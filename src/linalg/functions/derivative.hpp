#pragma once

#include "op/derivative.hpp"

namespace tercet::detail {

extern const Derivative expm_derivative;
extern const Derivative funm_derivative;
extern const Derivative logm_derivative;
extern const Derivative signm_derivative;
extern const Derivative sqrtm_derivative;

}  // namespace tercet::detail
