#pragma once

// Derivatives of functions from a list of values to a list of values. `tercet/autodiff.hpp` and the
// Python package put their structured arguments into this form.
//
// A primal is a floating array or sparse matrix. Its derivative has the same shape, dtype, device
// and pattern. Complex values follow PyTorch, so that `x - step * gradient` descends.

#include <functional>
#include <vector>

#include "tercet/operations.hpp"

namespace tercet::autodiff {

/// A copy of `x` that every differentiation takes for a constant.
TERCET_API Array stop_gradient(const Array& x);
TERCET_API SparseMatrix stop_gradient(const SparseMatrix& a);
/// The same for what `compute` gives. No differentiation sees its calls, so those need no rules. It
/// must write only to arrays of its own.
TERCET_API Array constant(const std::function<Array()>& compute);

struct JacobianOptions {
  /// Whether it calls the function in forward mode for each element of the primals, which must be
  /// real. By default it takes a pullback for each element of the values, which must then be real.
  bool forward = false;
  /// The function is holomorphic and all its arrays are complex. Gives the complex derivative.
  bool holomorphic = false;
};

namespace flat {

using ops::Value;
using ops::Values;
/// A differentiated function gets copies of the primals, and so may write to them.
using Function = std::function<Values(const Values&)>;

/// A function's values at a point, and its derivative there in reverse mode.
struct Linearization {
  /// What the function returned.
  Values values;
  /// From a cotangent of each value, or an empty one for zero, to the gradient of each primal.
  Function pullback;
};

/// The values of `function` and a tangent of each, or for `value_and_grad` a gradient of each
/// primal.
struct Derivatives {
  /// What the function returned.
  Values values;
  /// The tangents or the gradients.
  Values derivatives;
};

/// Reverse mode. The pullback may be called any number of times, from any thread.
TERCET_API Linearization vjp(const Function& function, const Values& primals);

/// Forward mode. An empty tangent is zero, and a value that is not floating gets zeros.
TERCET_API Derivatives jvp(const Function& function, const Values& primals, const Values& tangents);

/// For a function that gives one real array without dimensions. If it is `holomorphic`, that array
/// and the primals are complex, and the result is the complex derivative.
TERCET_API Derivatives value_and_grad(const Function& function, const Values& primals,
                                      bool holomorphic = false);

/// The derivative of each value with respect to each primal, with the dimensions of the value and
/// then those of the primal. A sparse matrix counts as its `data()`.
TERCET_API std::vector<std::vector<Array>> jacobian(const Function& function, const Values& primals,
                                                    const JacobianOptions& options = {});

/// `function(arguments)`, of which a tape keeps only the arguments; the pullback calls it again,
/// and waits to check that it gave the same values.
TERCET_API Values checkpoint(const Function& function, const Values& arguments);

/// `function(arguments)`, or under a differentiation what `linearize` gives. Forward mode
/// differentiates the pullback, which must then be written with Tercet's operations.
TERCET_API Values custom_vjp(const Function& function,
                             const std::function<Linearization(const Values&)>& linearize,
                             const Values& arguments);

/// `function(arguments)`, whose tangents come from `rule(arguments, tangents)`. Reverse mode
/// differentiates the rule, which must then be written with Tercet's operations.
TERCET_API Values custom_jvp(const Function& function,
                             const std::function<Values(const Values&, const Values&)>& rule,
                             const Values& arguments);

}  // namespace flat

}  // namespace tercet::autodiff
