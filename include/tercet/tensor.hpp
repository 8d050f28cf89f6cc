#pragma once

// Tensor algebra and decompositions, with TensorLy's conventions. A mode is an axis. The
// decompositions work in float32, float64, complex64 or complex128. They wait, and throw
// LinAlgError if the tensor is not finite.

#include <cstdint>
#include <optional>
#include <vector>

#include "tercet/array.hpp"

namespace tercet::tensor {

/// The matrix whose rows run along `mode`, and whose columns along the other modes in row-major
/// order. A view where the strides allow, else a copy.
TERCET_API Array unfold(const Array& x, int mode);
/// The tensor of `shape` that has this unfolding.
TERCET_API Array fold(const Array& unfolded, int mode, const Shape& shape);
/// Multiplies each fibre along `mode` by a matrix, or by its conjugate transpose. A vector removes
/// the mode.
TERCET_API Array mode_dot(const Array& x, const Array& factor, int mode, bool transpose = false);

/// The core times factor k along each mode k.
struct TuckerTensor {
  Array core;
  /// [size of the mode, size of the core's].
  std::vector<Array> factors;
};

/// The sum over r of `weights[r]` times the outer product of column r of each factor.
struct CpTensor {
  Array weights;
  /// [size of the mode, rank].
  std::vector<Array> factors;
};

TERCET_API Array tucker_to_tensor(const TuckerTensor& x);
TERCET_API Array cp_to_tensor(const CpTensor& x);
/// From cores [rank, size of the mode, next rank], whose first and last ranks are 1.
TERCET_API Array tt_to_tensor(const std::vector<Array>& cores);

/// The higher-order SVD: factor k holds the leading left singular vectors of unfolding k. `rank` is
/// one size for all modes or one for each, from 1 to that of the mode. If unset, nothing is lost.
TERCET_API TuckerTensor hosvd(const Array& x, const std::optional<Shape>& rank = {});

/// The cores that `tt_to_tensor` takes, by successive truncated SVDs. `rank` is one for every bond,
/// or has an entry before, between and after the modes, of which the first and last are 1. A rank
/// above what its unfolding can have is lowered to that.
TERCET_API std::vector<Array> tensor_train(const Array& x, const std::vector<std::int64_t>& rank);

/// The first factors of an iteration.
enum class Start : std::uint8_t { svd, random };

struct IterationOptions {
  /// The most sweeps through the modes; at least 1.
  std::int64_t max_iterations = 100;
  /// It has converged once a sweep changes the relative error by less than this, or than rounding
  /// does. With 0 it makes every sweep. Defaults to 1e-4 for `tucker`, and 1e-8 for `parafac`.
  std::optional<double> tol{};
  Start init = Start::svd;
  /// Factors to start from instead, one for each mode.
  std::vector<Array> factors{};
  /// For `Start::random`, and for the columns of a CP factor past the size of its mode.
  std::uint64_t seed = 0;
  /// The core or the weights that go with `factors`. They give the first values of missing entries.
  std::optional<Array> core{};
  /// The modes whose `factors` stay as they are.
  Axes fixed_modes{};
  /// Broadcasts to the tensor, and is zero or false where an entry is missing. Those may be NaN.
  /// Each sweep puts the last approximation there, and errors are of the other entries.
  std::optional<Array> mask{};
  /// Whether it has also converged once the error rises.
  bool stops_on_rise = false;
};

struct Progress {
  bool converged = false;
  /// The norm of the residual over that of the tensor, after each sweep.
  std::vector<double> errors{};
};

struct TuckerResult : TuckerTensor, Progress {};
struct CpResult : CpTensor, Progress {};

/// Tucker's decomposition by higher-order orthogonal iteration. The factors have orthonormal
/// columns. `rank` is as for `hosvd`.
TERCET_API TuckerResult tucker(const Array& x, const Shape& rank,
                               const IterationOptions& options = {});

struct CpOptions {
  /// Gives the columns length 1; otherwise the weights are 1.
  bool normalize_factors = false;
  /// The factors' squared norms times this are added to the squared residual that is minimized.
  double l2_reg = 0;
  /// Tries a longer step after every other sweep, which helps where they make slow progress.
  bool linesearch = false;
};

/// The CP decomposition of a tensor with two modes or more, by alternating least squares.
TERCET_API CpResult parafac(const Array& x, std::int64_t rank, const IterationOptions& options = {},
                            const CpOptions& form = {});

}  // namespace tercet::tensor
