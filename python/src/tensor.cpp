// `tercet.tensor`. Python gives the decompositions their TensorLy types.

#include "tercet/tensor.hpp"
#include "binding/function.hpp"
#include "modules.hpp"
#include "tercet/creation.hpp"

namespace tercet::python {

using namespace tensor;

template <>
inline const Words<Start> words<Start> = {{"svd", Start::svd}, {"random", Start::random}};

namespace {

using Arrays = const std::vector<Array>&;
using MaybeArray = const std::optional<Array>&;
using Count = std::int64_t;
/// The core or the weights, the factors, whether it converged, and the errors.
using Iterated = std::tuple<Array, std::vector<Array>, bool, std::vector<double>>;

IterationOptions iterating(Count most, double tol, Start init, Arrays factors, MaybeArray core,
                           Count seed, const Axes& fixed, MaybeArray mask) {
  return {most, tol, init, factors, static_cast<std::uint64_t>(seed), core, fixed, mask};
}

}  // namespace

void bind_tensor(nb::handle m) {
  def(m, "unfold(tensor, mode)", unfold,
      "The matrix whose rows run along `mode`, and whose columns along the other modes.");
  def(m, "fold(unfolded_tensor, mode, shape)", fold, "The tensor that has this unfolding.");
  def(m, "mode_dot(tensor, matrix_or_vector, mode, transpose=False)", mode_dot,
      "Multiplies along `mode` by a matrix or its conjugate transpose. A vector removes the mode.");

  def(m, "_tucker_to_tensor(core, factors)",
      [](const Array& core, Arrays factors) { return tucker_to_tensor({core, factors}); });
  def(m, "_cp_to_tensor(weights, factors)",
      [](const std::optional<Array>& weights, Arrays factors) {
        if (weights || factors.empty() || factors[0].ndim() != 2) {
          return cp_to_tensor({weights.value_or(factors.empty() ? Array() : factors[0]), factors});
        }
        const Array& first = factors[0];
        return cp_to_tensor({ones({first.shape()[1]}, {first.dtype(), first.device()}), factors});
      });
  def(m, "_tt_to_tensor(factors)", tt_to_tensor);
  def(m, "_hosvd(tensor, rank)", [](const Array& x, const std::optional<Shape>& rank) {
    const TuckerTensor found = hosvd(x, rank);
    return std::tuple(found.core, found.factors);
  });
  def(m, "_tensor_train(tensor, rank)", tensor_train);
  def(m, "_tucker(tensor, rank, n_iter_max, tol, init, factors, core, random_state, fixed, mask)",
      [](const Array& x, const Shape& rank, Count most, double tol, Start init, Arrays factors,
         MaybeArray core, Count seed, const Axes& fixed, MaybeArray mask) {
        const TuckerResult found =
            tucker(x, rank, iterating(most, tol, init, factors, core, seed, fixed, mask));
        return Iterated(found.core, found.factors, found.converged, found.errors);
      });
  def(m,
      "_parafac(tensor, rank, n_iter_max, tol, init, factors, weights, random_state, fixed, mask, "
      "stops_on_rise, normalize_factors, l2_reg, linesearch)",
      [](const Array& x, Count rank, Count most, double tol, Start init, Arrays factors,
         MaybeArray weights, Count seed, const Axes& fixed, MaybeArray mask, bool stops_on_rise,
         bool normalize, double l2_reg, bool linesearch) {
        IterationOptions options = iterating(most, tol, init, factors, weights, seed, fixed, mask);
        options.stops_on_rise = stops_on_rise;
        const CpResult found = parafac(x, rank, options, {normalize, l2_reg, linesearch});
        return Iterated(found.weights, found.factors, found.converged, found.errors);
      });
}

}  // namespace tercet::python
