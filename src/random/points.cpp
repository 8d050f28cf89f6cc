// Quasi-random points. The host makes a row of words for each dimension, from which a kernel finds
// each coordinate by itself.

#include <array>
#include <bit>
#include <cmath>
#include <random>
#include <span>
#include <string_view>

#include "core/fail.hpp"
#include "random/draws.hpp"

namespace tercet::random {

using namespace detail;

namespace {

constexpr i64 sobol_dimensions = 21201;
// The bases then stay below 2^25, and the sieve that finds them is quick.
constexpr i64 halton_dimensions = i64{1} << 20;
constexpr i64 most_points = (i64{1} << 32) - 1;

constexpr char packed_directions[] =
#include "random/sobol_directions.inc"
    ;

/// Reads fields from the base64 text of the direction numbers.
class PackedDirections {
 public:
  u32 take(int width) {
    constexpr std::string_view digits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; count_ < width; count_ += 6) held_ = held_ << 6 | digits.find(packed_directions[at_++]);
    count_ -= width;
    return static_cast<u32>(held_ >> count_) & ((1U << width) - 1);
  }

 private:
  std::size_t at_ = 0;
  u64 held_ = 0;
  int count_ = 0;
};

/// The direction numbers of the next dimension, by Bratley and Fox's recurrence.
std::array<u32, 32> next_directions(PackedDirections& packed) {
  const u32 polynomial = packed.take(19);
  const int degree = static_cast<int>(std::bit_width(polynomial)) - 1;
  std::array<u32, 32> v{};
  for (int k = 0; k < degree; ++k) v[k] = (packed.take(k) << 1 | 1) << (31 - k);
  for (int k = degree; k < 32; ++k) {
    v[k] = v[k - degree] >> degree;
    for (int j = 1; j <= degree; ++j) v[k] ^= (polynomial >> (degree - j) & 1) * v[k - j];
  }
  return v;
}

/// Matoušek's scrambling: each digit changes by a random sum of those before it.
u32 mixed_digits(u32 x, std::span<const u32> noise) {
  u32 mixed = x;
  for (int bit = 1; bit < 32; ++bit) mixed ^= (x >> bit & 1) * (noise[bit] >> (32 - bit));
  return mixed;
}

/// 32 words for each dimension, or none if the points are not scrambled.
using Noise = std::vector<u32>;

std::vector<u32> sobol_table(i64 n, i64 dimensions, const Noise& noise) {
  const int bits = static_cast<int>(std::bit_width(static_cast<u64>(n)));
  std::vector<u32> table;
  PackedDirections packed;
  std::array<u32, 32> v{};
  for (int k = 0; k < 32; ++k) v[k] = 1U << (31 - k);
  for (i64 j = 0; j < dimensions; ++j) {
    if (j > 0) v = next_directions(packed);
    table.push_back(noise.empty() ? 0 : noise[32 * j]);
    for (int k = 0; k < bits; ++k) {
      table.push_back(noise.empty() ? v[k] : mixed_digits(v[k], {&noise[32 * j], 32}));
    }
  }
  return table;
}

std::vector<u32> first_primes(i64 count) {
  // Rosser's bound on the last one, with room for the first few.
  const auto size = static_cast<double>(count + 6);
  std::vector<bool> struck(static_cast<std::size_t>(size * std::log(size * std::log(size))) + 1);
  std::vector<u32> primes;
  for (u64 p = 2; std::ssize(primes) < count; ++p) {
    if (struck[p]) continue;
    primes.push_back(static_cast<u32>(p));
    for (u64 multiple = p * p; multiple < struck.size(); multiple += p) struck[multiple] = true;
  }
  return primes;
}

/// Each digit has its own random linear permutation, and the digits past those of the points'
/// numbers are random.
std::vector<u32> halton_table(i64 n, i64 dimensions, const Noise& noise) {
  const i64 width = 3 + 2 * static_cast<i64>(std::bit_width(static_cast<u64>(n)));
  const std::vector<u32> primes = first_primes(dimensions);
  std::vector<u32> table(dimensions * width);
  for (i64 j = 0; j < dimensions; ++j) {
    u32* const row = &table[j * width];
    const u32 base = row[0] = primes[j];
    u64 draws = 0;
    const auto below = [&](u64 bound) {
      if (noise.empty()) return u32{0};
      const PhiloxStream stream{u64{noise[32 * j]} << 32 | noise[32 * j + 1], draws++};
      return static_cast<u32>(sampling::up_to(stream.block(0), bound - 1));
    };
    row[2] = below(u64{1} << 32);
    for (i64 rest = n - 1; rest > 0; rest /= base, ++row[1]) {
      row[3 + 2 * row[1]] = 1 + below(lesser(base, ~0U / base) - 1);
      row[4 + 2 * row[1]] = below(base);
    }
  }
  return table;
}

/// The same words on every device, from one draw.
Noise noise_for(Generator& generator, i64 dimensions) {
  return Draws::branch(generator, Device("cpu")).bits({dimensions, 32}).to_vector<u32>();
}

void points_shape(OpContext& call, DType /*dtype*/, const Device& /*device*/, Design design, i64 n,
                  i64 dimensions, const PointsOptions& /*options*/) {
  if (n < 0 || n > most_points) fail("{}: n is {}, not in [0, {}]", call.name(), n, most_points);
  const i64 most = design == Design::sobol ? sobol_dimensions : halton_dimensions;
  if (dimensions < 0 || (dimensions > most && design != Design::latin_hypercube)) {
    fail("{}: dimensions is {}, not in [0, {}]", call.name(), dimensions, most);
  }
  call.gives({n, dimensions});
}

Array run_points(const OpContext& call, DType dtype, const Device& device, Design design, i64 n,
                 i64 dimensions, const PointsOptions& options) {
  if (n == 0 || dimensions == 0) return call.allocate();
  std::optional<Generator> own;
  if (options.rng == nullptr) {
    std::random_device entropy;
    own.emplace(u64{entropy()} << 32 | entropy(), GeneratorOptions{device});
  }
  Generator& generator = own ? *own : *options.rng;
  Array out;
  Array table;
  if (design == Design::latin_hypercube) {
    out = options.scramble ? Draws::branch(generator, device).random({call.shape(), dtype})
                           : allocate_filled(call.on(), dtype, call.shape(), 0.5);
    table = Draws::branch(generator, device).bits({dimensions * shuffle_rounds});
  } else {
    out = call.allocate();
    const Noise noise = options.scramble ? noise_for(generator, dimensions) : Noise();
    const std::vector<u32> words =
        (design == Design::sobol ? sobol_table : halton_table)(n, dimensions, noise);
    table = asarray(words, {std::ssize(words)}, {.device = device});
  }
  call.on().run(SpreadPoints{design, span_of(table), dimensions, span_of(out)});
  return out;
}

template <Array (*Make)(i64, i64, const PointsOptions&)>
void sample_points(Samples& s) {
  Generator generator = generator_for(s);
  Make(8, 3, {.rng = &generator, .dtype = s.dtype()});
}

constexpr Facts spreading{
    .dtypes = drawing_floats().dtypes, .waits = true, .no_derivative = reasons::no_operands};
const Primitive sobol_op("random.sobol", spreading, points_shape, run_points, sample_points<sobol>);
const Primitive halton_op("random.halton", spreading, points_shape, run_points,
                          sample_points<halton>);
const Primitive latin_hypercube_op("random.latin_hypercube", spreading, points_shape, run_points,
                                   sample_points<latin_hypercube>);

Device device_for(const PointsOptions& options) {
  if (options.device) return *options.device;
  return options.rng != nullptr ? options.rng->device() : Device();
}

}  // namespace

Array sobol(i64 n, i64 dimensions, const PointsOptions& options) {
  return apply(sobol_op, options.dtype, device_for(options), Design::sobol, n, dimensions, options);
}

Array halton(i64 n, i64 dimensions, const PointsOptions& options) {
  return apply(halton_op, options.dtype, device_for(options), Design::halton, n, dimensions,
               options);
}

Array latin_hypercube(i64 n, i64 dimensions, const PointsOptions& options) {
  return apply(latin_hypercube_op, options.dtype, device_for(options), Design::latin_hypercube, n,
               dimensions, options);
}

}  // namespace tercet::random
