// Permutations and choices. The device decides by integers, so all devices agree; only the race
// among a batch of probabilities compares floats.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "array/shortcuts.hpp"
#include "backend/interface/arrays.hpp"
#include "core/fail.hpp"
#include "elementwise/rules.hpp"
#include "random/draws.hpp"
#include "runtime/recording.hpp"
#include "selection/unchecked.hpp"
#include "tercet/creation.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/sequences.hpp"
#include "tercet/sorting.hpp"

namespace tercet::random {

using namespace detail;

static void list_arrays(Operands& list, const ChoiceOptions& options) { list.add(options.p); }

namespace {

// The widest key that every back end sorts.
constexpr int key_bits = 30;
// Keys are so long that any two are equal in under one permutation in 2^this.
constexpr int margin_bits = 16;
// Without replacement, all candidates are permuted if there are at most this many for each that is
// taken, or so few that it costs less than to wait for the device.
constexpr i64 permuted_share = 8;
constexpr i64 always_permuted = 4096;

// A probability on the device becomes an integer with this many bits. That keeps it to 1e-12, and
// leaves 24 bits of a word to make its share uniform.
constexpr int probability_bits = 40;

/// How far from 1 the sum of `p` may be.
double slack_of(const Array& p) {
  return std::sqrt(epsilon(is_floating(p.dtype()) ? p.dtype() : DType::float64));
}

/// The probabilities, checked and divided by their sum.
std::vector<double> read_probabilities(const Array& p) {
  std::vector<double> values = p.to_device(Device("cpu")).to_vector<double>();
  double total = 0;
  for (const double value : values) {
    if (!(value >= 0)) fail("choice: p holds {}, which is no probability", value);
    total += value;
  }
  if (!(std::abs(total - 1) <= slack_of(p))) fail("choice: p sums to {}, not to 1", total);
  for (double& value : values) value /= total;
  return values;
}

/// Walker's method: a uniform candidate is kept, or else gives way to its alias.
Array choose_with_aliases(Generator& generator, std::vector<double> p, const Shape& shape) {
  constexpr i64 certain = i64{1} << 53;
  const i64 n = std::ssize(p);
  // What rounding leaves unpaired is its own alias, unless it must never be drawn.
  const i64 likeliest = std::ranges::max_element(p) - p.begin();
  std::vector<i64> aliases(n);
  std::vector<i64> small;
  std::vector<i64> large;
  for (i64 i = 0; i < n; ++i) {
    p[i] *= static_cast<double>(n);
    aliases[i] = p[i] > 0 ? i : likeliest;
    (p[i] < 1 ? small : large).push_back(i);
  }
  while (!small.empty() && !large.empty()) {
    const i64 donor = large.back();
    aliases[small.back()] = donor;
    p[donor] -= 1 - p[small.back()];
    small.pop_back();
    if (p[donor] >= 1) continue;
    large.pop_back();
    small.push_back(donor);
  }
  std::vector<i64> thresholds(n);
  for (i64 i = 0; i < n; ++i) thresholds[i] = std::llround(lesser(p[i], 1.0) * 0x1p53);

  const ArrayOptions there{.device = generator.device()};
  const Array candidate = generator.integers(0, n, {shape});
  const Array kept = less(generator.integers(0, certain, {shape}),
                          take_trusted(asarray(thresholds, {n}, there), candidate));
  const Array alias = take_trusted(asarray(aliases, {n}, there), candidate);
  return alias + (candidate - alias) * kept;
}

/// Efraimidis and Spirakis's method, on the host: the first to end of exponential waits at rates p.
Array choose_by_race(Generator& generator, const std::vector<double>& p, const Shape& shape) {
  const i64 count = element_count(shape);
  std::vector<i64> order;
  for (i64 i = 0; i < std::ssize(p); ++i) {
    if (p[i] > 0) order.push_back(i);
  }
  if (std::ssize(order) < count) {
    fail("choice: cannot take {} without replacement when {} of p are not 0", count, order.size());
  }
  Generator host = Draws::branch(generator, Device("cpu"));
  std::vector<double> waits = host.exponential(1, {Shape{std::ssize(p)}}).to_vector<double>();
  for (const i64 i : order) waits[i] = std::log(waits[i]) - std::log(p[i]);
  std::ranges::partial_sort(order, order.begin() + count, {},
                            [&](i64 i) { return std::pair(waits[i], i); });
  order.resize(count);
  return asarray(order, shape, {.device = generator.device()});
}

/// Inverts the running sums of each row of `p`. They are integers, so all rows can share one sum.
Array choose_by_sums(Generator& generator, const Array& p, i64 count) {
  const auto [rows, n] = std::pair(p.shape()[0], p.shape()[1]);
  const int bits =
      lesser(probability_bits, 62 - static_cast<int>(std::bit_width(static_cast<u64>(rows))));
  const double scale = std::ldexp(1.0, bits);
  const Array words =
      generator.integers(std::numeric_limits<i64>::min(), std::numeric_limits<i64>::max(),
                         {.shape = {rows, count}, .endpoint = true});
  Backend& on = backend_of(p);
  Array picks = allocate(on, DType::int64, words.shape());
  const Array weights = contiguous(raveled(p));
  if (is_on_cpu(p)) {
    on.run(PickByWeights{span_of(weights), n, scale, span_of(words), span_of(picks)});
  } else {
    const Array sums =
        cumulative_sum(in_one_pass(p, [&] { return (weights * scale).astype(DType::int64); }));
    on.run(PickBySums{span_of(sums), n, span_of(words), span_of(picks)});
  }
  return picks;
}

/// `choose_by_race` for each row of `p`.
Array choose_by_races(Generator& generator, const Array& p, i64 count) {
  const Array possible = greater(p, 0);
  require_all(greater_equal(sum(possible, {Axes{1}}), count),
              fmt::format("choice: cannot take {} without replacement when fewer of a row of p are "
                          "not 0",
                          count));
  const Array waits = maximum(generator.exponential(1, {p.shape(), p.dtype()}), 1e-30);
  return topk(where(possible, p / waits, -1), count).indices;
}

/// [rows of `given`, count], without reading the probabilities on the host.
Array choose_on_device(Generator& generator, const Array& given, i64 count, bool replace) {
  const i64 n = given.shape()[-1];
  const DType dtype =
      given.dtype() == DType::float64 ? counting_dtype(generator.device()) : DType::float32;
  Array p = reshape(given, {element_count(given.shape().first(-1)), n})
                .astype(dtype)
                .to_device(generator.device());
  const ReduceOptions by_row{Axes{1}, /*keepdims=*/true};
  const Array totals = sum(p, by_row);
  const Array least = n > 0 ? min(p, by_row) : totals;
  const Array fits = in_one_pass(p, [&] {
    return less_equal(abs(totals - 1), larger(slack_of(given), slack_of(p))) &
           greater_equal(least, 0);
  });
  require_all(fits, "choice: each row of p must hold probabilities that sum to 1");
  if (p.size() == 0 || count == 0) {
    return allocate(backend_of(p), DType::int64, {p.shape()[0], count});
  }
  // A graph goes on after a failed check, and its positions must stay in range.
  if (Recording::active() != nullptr) p = where(fits, p, 1 / static_cast<double>(n));
  return (replace ? choose_by_sums : choose_by_races)(generator, p, count);
}

/// The first distinct values of one draw with replacement. If it has too few, a longer draw from
/// the same position begins with the same values.
Array choose_few(Generator& generator, i64 n, i64 count) {
  const Generator start = Draws::branch(generator, generator.device());
  for (i64 size = count + count / permuted_share + 8;; size *= 2) {
    Generator again = start;
    const Array drawn = again.integers(0, n, {Shape{size}});
    const Array firsts = unique_all(drawn).indices;
    if (firsts.size() >= count) return take_trusted(drawn, sort(firsts).slice(0, {0, count}));
  }
}

void permutation_shape(OpContext& call, const Device& /*device*/, Generator* /*generator*/, i64 n) {
  if (n < 0) fail("permutation: n is {}; it cannot be negative", n);
  call.gives({n}, DType::int64);
}

Array run_permutation(const OpContext& call, const Device& /*device*/, Generator* generator,
                      i64 n) {
  if (n == 0) return generator->integers(0, 1, {Shape{0}});
  // Stable sorts by fresh keys amount to one sort by all their digits.
  Backend& on = call.on();
  const DType dtype = n <= std::numeric_limits<i32>::max() ? DType::int32 : DType::int64;
  const i64 bits = 2 * static_cast<i64>(std::bit_width(static_cast<u64>(n))) + margin_bits;
  const i64 rounds = ceil_div(bits, key_bits);
  const i64 bound = i64{1} << ceil_div(bits, rounds);
  Array result;
  for (i64 round = 0; round < rounds; ++round) {
    const Array keys = generator->integers(0, bound, {Shape{n}, dtype});
    const Array order = allocate(on, dtype, {n});
    on.run(SortOrder{span_of(keys), bound, span_of(order)});
    const Array positions = order.astype(DType::int64);
    result = round == 0 ? positions : take_trusted(result, positions);
  }
  return result;
}

void choice_shape(OpContext& call, const Device& /*device*/, Generator* /*generator*/, i64 n,
                  const ChoiceOptions& options) {
  const i64 count = checked_element_count(options.shape, sizeof(i64));
  if (n < 0 || (n == 0 && count > 0)) fail("choice: cannot take {} of {} candidates", count, n);
  if (!options.replace && count > n) {
    fail("choice: cannot take {} of {} candidates without replacement", count, n);
  }
  if (!options.p) return call.gives(options.shape, DType::int64);
  const Array& p = *options.p;
  if (p.ndim() == 0 || p.shape()[-1] != n || is_complex(p.dtype())) {
    fail("choice: p must be {} real values, or a batch of them, not {} of {}", n, p.shape(),
         p.dtype());
  }
  call.gives(with_axes(p.shape(), p.ndim() - 1, 1, options.shape), DType::int64);
}

Array run_choice(const OpContext& call, const Device& /*device*/, Generator* generator, i64 n,
                 const ChoiceOptions& options) {
  const i64 count = element_count(options.shape);
  // A graph cannot wait.
  const bool is_captured = Recording::active() != nullptr;
  if (options.p && (options.p->ndim() > 1 || is_captured)) {
    return reshape(choose_on_device(*generator, *options.p, count, options.replace), call.shape());
  }
  if (options.p) {
    const std::vector<double> p = read_probabilities(*options.p);
    return options.replace ? choose_with_aliases(*generator, p, options.shape)
                           : choose_by_race(*generator, p, options.shape);
  }
  if (options.replace) return generator->integers(0, larger<i64>(n, 1), {options.shape});
  if (n > always_permuted && n / permuted_share > count && !is_captured) {
    return reshape(choose_few(*generator, n, count), options.shape);
  }
  return reshape(generator->permutation(n).slice(0, {0, count}).copy(), options.shape);
}

const Primitive permute_range_op("random.Generator.permutation",
                                 {.no_derivative = reasons::no_operands}, permutation_shape,
                                 run_permutation);
const Primitive choose_from_range_op("random.Generator.choice",
                                     {.waits = true, .no_derivative = jumps_with_parameters},
                                     choice_shape, run_choice);
const Composite permutation_op("random.Generator.permutation", {.waits = true},
                               [](Samples& s) { generator_for(s).permutation(s.matrix(), 1); });
const Composite choice_op("random.Generator.choice", {.waits = true},
                          [](Samples& s) { generator_for(s).choice(s.vector(), {.shape = {3}}); });

}  // namespace

Array Generator::permutation(i64 n) { return apply(permute_range_op, device_, this, n); }

Array Generator::permutation(const Array& x, int axis) {
  return apply(permutation_op, {x}, [&] {
    const int d = normalize_axis("permutation", axis, x.ndim());
    return take_trusted(x.to_device(device_), permutation(x.shape()[d]), d);
  });
}

Array Generator::choice(i64 n, const ChoiceOptions& options) {
  return apply(choose_from_range_op, device_, this, n, options);
}

Array Generator::choice(const Array& x, const ChoiceOptions& options) {
  return apply(choice_op, {x}, [&] {
    const int d = normalize_axis("choice", options.axis, x.ndim());
    return take_trusted(x.to_device(device_), choice(x.shape()[d], options), d);
  });
}

}  // namespace tercet::random
