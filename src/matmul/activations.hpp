#pragma once

// The activations of `linear`, as a product's kernel and as a pass of their own know them.

#include <array>

#include "backend/math/activation.hpp"
#include "elementwise/curves.hpp"
#include "tercet/linear.hpp"

namespace tercet::detail {

struct ActivationForm {
  Activation activation;
  std::string_view name;
  Nonlinearity fused;
  Curve curve;
};

/// In the order of the enumerators.
inline constexpr std::array<ActivationForm, 6> activation_forms{{
    {Activation::none, "none", Nonlinearity::none, {}},
    {Activation::relu, "relu", Nonlinearity::relu, Curve::relu},
    {Activation::gelu, "gelu", Nonlinearity::gelu, Curve::gelu_tanh},
    {Activation::silu, "silu", Nonlinearity::silu, Curve::silu},
    {Activation::sigmoid, "sigmoid", Nonlinearity::sigmoid, Curve::sigmoid},
    {Activation::tanh, "tanh", Nonlinearity::tanh, Curve::tanh},
}};

inline const ActivationForm& form_of(Activation activation) {
  return activation_forms.at(static_cast<std::size_t>(activation));
}

}  // namespace tercet::detail
