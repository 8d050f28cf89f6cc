// The derivatives of dense products. Their first two operands are the factors a and b.

#include "matmul/derivative.hpp"

#include "array/axes.hpp"
#include "array/storage.hpp"
#include "elementwise/rules.hpp"
#include "matmul/activations.hpp"
#include "matmul/product.hpp"
#include "tercet/contraction.hpp"
#include "tercet/linear.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"

namespace tercet::detail {

namespace {

Scalar conjugate_of(const Scalar& x) {
  return is_complex(x.dtype()) ? Scalar(std::conj(x.value())) : x;
}

/// The rows of all the matrices of `x`, as one matrix.
Array stacked_rows(const Array& x) {
  return reshape(x, {element_count(x.shape().first(-1)), x.shape()[-1]});
}

/// The gradient `alpha leftᴴ g` of the right factor `own`, laid out as that is.
Array right_gradient(Array left, Array g, const Array& own, const Scalar& alpha) {
  const i64 rows = own.shape()[-2];
  const i64 cols = own.shape()[-1];
  // The sum over a batch that shares the factor is part of one long product, unless the copies that
  // this may take are larger than a product for each of the batch.
  const bool is_shared =
      element_count(own.shape().first(-2)) == 1 && g.ndim() > 2 && left.ndim() == g.ndim();
  if (is_shared && ((left.is_contiguous() && g.is_contiguous()) ||
                    rows * cols >= g.shape()[-2] * (rows + cols))) {
    left = stacked_rows(left);
    g = stacked_rows(g);
  }
  if (own.strides()[-2] == 1 && own.strides()[-1] > 1) {
    return matmul(g.mT(), conjugated(left), {.alpha = alpha}).mT();
  }
  return matmul(adjoint(left), g, {.alpha = alpha});
}

/// The gradients of the factors of `alpha a b`.
ops::Values pull_factors(const ops::Invocation& call, const Array& cotangent, const Scalar& alpha) {
  // A vector is a matrix with one row on the left, and with one column on the right.
  const bool row = array_at(call.operands, 0)->ndim() == 1;
  const bool column = array_at(call.operands, 1)->ndim() == 1;
  const Array a = row ? expand_dims(*array_at(call.operands, 0), 0) : *array_at(call.operands, 0);
  const Array b =
      column ? expand_dims(*array_at(call.operands, 1), 1) : *array_at(call.operands, 1);
  Array g = column ? expand_dims(cotangent, -1) : cotangent;
  if (row) g = expand_dims(g, -2);

  ops::Values gradients(3);
  if (wants(call, 0))
    gradients[0] = right_gradient(b.mT(), g.mT(), a.mT(), conjugate_of(alpha)).mT();
  if (wants(call, 1)) {
    const Array db = right_gradient(a, g, b, conjugate_of(alpha));
    gradients[1] = column ? db.select(-1, 0) : db;
  }
  return gradients;
}

Sum push_factors(const ops::Invocation& call, const ops::Values& tangents, const Scalar& alpha) {
  Sum terms;
  if (const Array* da = array_at(tangents, 0)) {
    terms.add(matmul(*da, *array_at(call.operands, 1), {.alpha = alpha}));
  }
  if (const Array* db = array_at(tangents, 1)) {
    terms.add(matmul(*array_at(call.operands, 0), *db, {.alpha = alpha}));
  }
  return terms;
}

// The third operand of c = alpha a b + beta out is out.

ops::Values pull_matmul(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array& g = *array_at(cotangents, 0);
  const auto& options = option_of<MatmulOptions>(call);
  ops::Values gradients = pull_factors(call, g, options.alpha);
  if (options.beta.value() != 0.0 && wants(call, 2)) gradients[2] = g * conjugate_of(options.beta);
  return gradients;
}

ops::Values push_matmul(const ops::Invocation& call, const ops::Values& tangents) {
  const auto& options = option_of<MatmulOptions>(call);
  Sum terms = push_factors(call, tangents, options.alpha);
  const Array* old = array_at(tangents, 2);
  if (old != nullptr && options.beta.value() != 0.0) terms.add(*old * options.beta);
  return {terms.value()};
}

/// `given` times the slope of the activation of `linear`, whose third operand is the bias.
Array through_activation(const ops::Invocation& call, const Array& given) {
  const Array& y = *array_at(call.results, 0);
  const Activation activation = option_of<Activation>(call);
  if (activation == Activation::none) return given;
  if (activation == Activation::relu) {
    return in_one_pass(y, [&] { return where(less_equal(y, 0), 0, given); });
  }
  LinearOptions options;
  if (const Array* bias = array_at(call.operands, 2)) options.bias = *bias;
  const Array before = linear(*array_at(call.operands, 0), *array_at(call.operands, 1), options);
  return apply_curve({.curve = form_of(activation).curve, .slope = true}, before,
                     broadcast_to(given, y.shape()));
}

ops::Values pull_linear(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array g = through_activation(call, *array_at(cotangents, 0));
  ops::Values gradients = pull_factors(call, g, 1);
  gradients[2] = g;
  return gradients;
}

ops::Values push_linear(const ops::Invocation& call, const ops::Values& tangents) {
  Sum terms = push_factors(call, tangents, 1);
  if (const Array* bias = array_at(tangents, 2)) terms.add(*bias);
  return {through_activation(call, *terms.get())};
}

ops::Values pull_row_dots(const ops::Invocation& call, const ops::Values& cotangents) {
  const Array& g = *array_at(cotangents, 0);
  ops::Values gradients(2);
  if (wants(call, 0)) gradients[0] = conjugated(g) * *array_at(call.operands, 1);
  if (wants(call, 1)) gradients[1] = g * *array_at(call.operands, 0);
  return gradients;
}

ops::Values push_row_dots(const ops::Invocation& call, const ops::Values& tangents) {
  Sum terms;
  const auto add = [&](const Array& a, const Array& b) {
    terms.add(expand_dims(vecdot(a, b), -1));
  };
  if (const Array* da = array_at(tangents, 0)) add(*da, *array_at(call.operands, 1));
  if (const Array* db = array_at(tangents, 1)) add(*array_at(call.operands, 0), *db);
  return {terms.value()};
}

}  // namespace

const Derivative matmul_derivative{pull_matmul, push_matmul, {0b11, 0}};
const Derivative linear_derivative{pull_linear, push_linear};
const Derivative row_dots_derivative{pull_row_dots, push_row_dots, reads::operands};

}  // namespace tercet::detail
