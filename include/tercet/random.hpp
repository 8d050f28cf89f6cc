#pragma once

// Random arrays, by default from Philox4x32-10. Each element depends only on the seed, the number
// of the draw and its own position, so not on the thread count. `bits`, `random`, `uniform`,
// `integers`, `permutation` and `choice` give the same bits on every device; the others agree to
// rounding, except where rounding decides a comparison. Under the provider `vendor`, a CUDA device
// takes `bits` and uniform, normal, lognormal and exponential values from cuRAND, with other bits.

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "tercet/elementwise.hpp"

namespace tercet::random {

/// Philox4x32-10 (Salmon et al., 2011), on the host.
TERCET_API std::array<std::uint32_t, 4> philox(const std::array<std::uint32_t, 4>& counter,
                                               const std::array<std::uint32_t, 2>& key);

/// Threefry4x32-20 (Salmon et al., 2011), on the host.
TERCET_API std::array<std::uint32_t, 4> threefry(const std::array<std::uint32_t, 4>& counter,
                                                 const std::array<std::uint32_t, 4>& key);
/// The first outputs of PCG XSL RR 128/64 (O'Neill, 2014), on the host. `seed` is the initial state
/// and then the stream, each with its high word first.
TERCET_API std::vector<std::uint64_t> pcg64(const std::array<std::uint64_t, 4>& seed,
                                            std::size_t count);
/// The first outputs of xoshiro256++ (Blackman and Vigna, 2019), on the host.
TERCET_API std::vector<std::uint64_t> xoshiro256(const std::array<std::uint64_t, 4>& state,
                                                 std::size_t count);

/// Where a generator's bits come from: one of those four.
enum class Algorithm : std::uint8_t { philox, threefry, pcg64, xoshiro256 };

struct GeneratorOptions {
  /// Where results are made; the default device if unset.
  std::optional<Device> device{};
  /// The number of the first draw. With the seed, it is the whole state.
  std::uint64_t position = 0;
  /// What makes the random bits.
  Algorithm algorithm = Algorithm::philox;
};

struct DrawOptions {
  /// The parameters must broadcast to it. If unset, the shape that they broadcast to.
  std::optional<Shape> shape{};
  /// float32 or float64.
  DType dtype = DType::float64;
};

struct IntegerOptions {
  Shape shape{};
  /// An integer type, or bool. The values do not depend on it.
  DType dtype = DType::int64;
  /// Whether `high` itself can be drawn.
  bool endpoint = false;
};

/// How a covariance matrix is factored.
enum class CovarianceFactor : std::uint8_t {
  /// For a positive definite matrix.
  cholesky,
  /// For a semidefinite one too. The signs of eigenvectors, and so the draws, depend on the device.
  eigh,
};

struct MultivariateOptions {
  Shape shape{};
  /// How the covariance matrix is factored.
  CovarianceFactor method = CovarianceFactor::cholesky;
};

struct ChoiceOptions {
  Shape shape{};
  /// Whether a candidate may be drawn more than once.
  bool replace = true;
  /// A probability for each candidate, which sum to 1. A vector is read on the host, which waits. A
  /// batch [..., n] stays on the device, and its leading axes come before `shape` in the result.
  std::optional<Array> p{};
  int axis = 0;
};

/// A parameter is a number, or an array that is copied to the generator's device. One outside its
/// range throws ArgumentError and leaves the position alone; that check waits for an array on a
/// GPU. Threads may share a generator. A draw that a graph has captured gives new numbers in each
/// replay, and leaves the position alone there.
class TERCET_API Generator {
 public:
  explicit Generator(std::uint64_t seed, const GeneratorOptions& options = {});
  /// The copy repeats the original's draws.
  Generator(const Generator& other);
  Generator& operator=(const Generator& other);

  /// The seed that it was made with.
  std::uint64_t seed() const { return seed_; }
  /// The number of the next draw.
  std::uint64_t position() const { return position_; }
  /// What makes its random bits.
  Algorithm algorithm() const { return algorithm_; }
  const Device& device() const { return device_; }

  /// uint32. Under Philox, words 4 i to 4 i + 3 are `philox` of the counter (i, position) and the
  /// key `seed`, each as two words with the low one first. The manual tells of the others.
  Array bits(const Shape& shape);
  /// Uniform in [0, 1): multiples of 2^-24 or 2^-53.
  Array random(const DrawOptions& options = {});
  /// `low + (high - low) * random()`, which can round to `high`.
  Array uniform(Operand low, Operand high, const DrawOptions& options = {});
  /// Uniform in [low, high), up to a relative bias of 2^-64.
  Array integers(Scalar low, Scalar high, const IntegerOptions& options = {});
  /// Gaussian, with the mean `loc` and the standard deviation `scale`.
  Array normal(Operand loc = 0, Operand scale = 1, const DrawOptions& options = {});
  /// With the mean `scale`.
  Array exponential(Operand scale = 1, const DrawOptions& options = {});
  /// The shape `k` lies between 1e-300 and 1e300, or 1e-30 and 1e30 in float32.
  Array gamma(Operand k, Operand scale = 1, const DrawOptions& options = {});
  /// `a` and `b` have the range of gamma's `k`.
  Array beta(Operand a, Operand b, const DrawOptions& options = {});
  /// With a density in proportion to exp(-|x - loc| / scale).
  Array laplace(Operand loc = 0, Operand scale = 1, const DrawOptions& options = {});
  /// The exponential of `normal(mean, sigma)`.
  Array lognormal(Operand mean = 0, Operand sigma = 1, const DrawOptions& options = {});
  // Degrees of freedom have twice the range of gamma's `k`.
  Array chisquare(Operand df, const DrawOptions& options = {});
  Array standard_t(Operand df, const DrawOptions& options = {});
  Array f(Operand dfnum, Operand dfden, const DrawOptions& options = {});
  /// [shape..., k]: vectors that sum to 1, for `alpha` [..., k], whose leading axes broadcast to
  /// the shape. An `alpha` of 0 gives 0.
  Array dirichlet(const Array& alpha, const DrawOptions& options = {});

  // These four work in float64, or in float32 on a device without it. `n` and `lam` are at most
  // 2^51, or 2^22.

  /// Bools that are true with probability `p`.
  Array bernoulli(Operand p, const std::optional<Shape>& shape = {});
  /// int64: the successes in `n` trials.
  Array binomial(Operand n, Operand p, const std::optional<Shape>& shape = {});
  /// int64, with the mean `lam`.
  Array poisson(Operand lam, const std::optional<Shape>& shape = {});
  /// int64 [shape..., k]: the outcomes of `n` trials. `n` and the leading axes of `pvals` [..., k]
  /// broadcast to the shape. The last category has the probability that the others leave.
  Array multinomial(Operand n, const Array& pvals, const std::optional<Shape>& shape = {});

  /// [shape..., n], for `mean` [n] and the lower triangle of `cov` [n, n]; float32 if neither needs
  /// more. Waits; throws LinAlgError if `cov` is not as definite as the method needs.
  Array multivariate_normal(const Array& mean, const Array& cov,
                            const MultivariateOptions& options = {});
  /// [shape..., n, n], with the mean `df * scale`, for the lower triangle of a positive definite
  /// `scale` [n, n] and a `df` above n - 1. Its dtype, wait and error are as above.
  Array wishart(double df, const Array& scale, const Shape& shape = {});

  /// The int64 numbers below `n`, in random order.
  Array permutation(std::int64_t n);
  /// A copy with the slices along `axis` in random order.
  Array permutation(const Array& x, int axis = 0);
  /// int64 numbers below `n`. Without `p`, time and memory are in proportion to the result. Taking
  /// few of many without replacement waits.
  Array choice(std::int64_t n, const ChoiceOptions& options = {});
  /// Slices of `x`; `shape` takes the place of `axis`.
  Array choice(const Array& x, const ChoiceOptions& options = {});

 private:
  friend struct Draws;

  Device device_;
  std::uint64_t seed_;
  std::atomic<std::uint64_t> position_;
  Algorithm algorithm_;
};

struct PointsOptions {
  /// Randomizes the points, so that each is uniform, and keeps them as evenly spread.
  bool scramble = true;
  /// Is moved on by what is drawn from it. If null, the operating system gives a seed.
  Generator* rng = nullptr;
  /// Defaults to that of `rng`, else to the default device.
  std::optional<Device> device{};
  /// float32 or float64.
  DType dtype = DType::float64;
};

// Each gives `n` points [n, dimensions] in [0, 1), for an `n` below 2^32. The first two upload a
// table, which waits.

/// Sobol's sequence with Joe and Kuo's direction numbers, in up to 21,201 dimensions. It starts at
/// the origin, and is best balanced when `n` is a power of 2.
TERCET_API Array sobol(std::int64_t n, std::int64_t dimensions, const PointsOptions& options = {});
/// Halton's sequence, in up to 2^20 dimensions. It starts at the origin.
TERCET_API Array halton(std::int64_t n, std::int64_t dimensions, const PointsOptions& options = {});
/// In each dimension, one point lies in each of `n` equal cells: without `scramble`, at its centre.
TERCET_API Array latin_hypercube(std::int64_t n, std::int64_t dimensions,
                                 const PointsOptions& options = {});

}  // namespace tercet::random
