// Random arrays: Philox's vectors, each distribution against its own formula, and the CPU's draws.

#include "tercet/random.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "support.hpp"

namespace tercet::test {
namespace {

using tercet::random::Generator;
using Block = std::array<std::uint32_t, 4>;
using Draw = std::function<Array(Generator&)>;

constexpr std::uint64_t seed = 0x299f31d0a4093822;
constexpr std::uint64_t position = 0x0370734413198a2e;

Generator generator(const Device& on = device()) { return Generator(seed, {on, position}); }
Shape sample() { return {small() ? 2001 : 100'001}; }

/// What the device draws, after checking that the CPU agrees to `relative` on all but a few.
std::vector<double> drawn(const Draw& draw, double relative) {
  Generator here = generator();
  Generator host = generator(Device("cpu"));
  const std::vector<double> x = draw(here).to_vector<double>();
  const std::vector<double> y = draw(host).to_vector<double>();
  std::size_t apart = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (!(std::abs(x[i] - y[i]) <= relative * (1 + std::abs(y[i])))) ++apart;
  }
  EXPECT_LE(apart, x.size() / 2000);
  return x;
}

/// Kolmogorov's statistic is above this once in 100,000 samples.
double critical(const std::vector<double>& x) { return 2.5 / std::sqrt(x.size()); }

void expect_continuous(std::vector<double> x, const std::function<double(double)>& cdf) {
  std::ranges::sort(x);
  double gap = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    ASSERT_TRUE(std::isfinite(x[i]));
    gap =
        std::max(gap, std::abs(cdf(x[i]) - static_cast<double>(i) / static_cast<double>(x.size())));
  }
  EXPECT_LT(gap, critical(x));
}

void expect_counts(const std::vector<double>& x, const std::function<double(double)>& probability) {
  std::map<i64, double> seen;
  for (const double k : x) seen[std::llround(k)] += 1 / static_cast<double>(x.size());
  const i64 first = seen.begin()->first;
  const i64 last = seen.rbegin()->first;
  ASSERT_GE(first, 0);
  double gap = 0;
  for (i64 k = 0; k <= last; ++k) {
    gap += seen[k] - probability(static_cast<double>(k));
    ASSERT_LT(std::abs(gap), critical(x)) << "at " << k;
  }
}

TEST(Random, PhiloxGivesItsPublishedVectors) {
  using tercet::random::philox;
  EXPECT_EQ(philox({}, {}), (Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}),
            (Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
            (Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));

  const auto words = generator().bits({1027}).to_vector<std::uint32_t>();
  for (std::uint32_t i = 0; i < words.size(); ++i) {
    ASSERT_EQ(words[i],
              philox({i / 4, 0, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0})[i % 4]);
  }
}

TEST(Random, TheOtherGeneratorsGiveTheirPublishedVectors) {
  using namespace tercet::random;
  using Outputs = std::vector<std::uint64_t>;
  const Block from_zeros{0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8};
  EXPECT_EQ(threefry({}, {}), from_zeros);
  EXPECT_EQ(threefry({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U, ~0U, ~0U}),
            (Block{0x2a881696, 0x57012287, 0xf6c7446e, 0xa16a6732}));
  EXPECT_EQ(threefry({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
                     {0xa4093822, 0x299f31d0, 0x082efa98, 0xec4e6c89}),
            (Block{0x59cd1dbb, 0xb8879579, 0x86b5d00c, 0xac8b6d84}));
  EXPECT_EQ(pcg64({0, 42, 0, 54}, 4), (Outputs{0x86b1da1d72062b68, 0x1304aa46c9853d39,
                                               0xa3670e9e0dd50358, 0xf9090e529a7dae00}));
  EXPECT_EQ(xoshiro256({1, 2, 3, 4}, 6),
            (Outputs{41943041, 58720359, 3588806011781223, 3591011842654386, 9228616714210784205U,
                     9973669472204895162U}));

  const auto first_words = [](Algorithm algorithm, i64 count) {
    return Generator(0, {device(), 0, algorithm}).bits({count}).to_vector<std::uint32_t>();
  };
  const auto first_outputs = [&](Algorithm algorithm) {
    const auto words = first_words(algorithm, 32);
    Outputs outputs;
    for (int i = 0; i < 32; i += 2) outputs.push_back(std::uint64_t{words[i + 1]} << 32 | words[i]);
    return outputs;
  };
  // SplitMix64's first outputs from the seed 0.
  const std::array<std::uint64_t, 4> state{0xe220a8397b1dcdaf, 0x6e789e6aa1b965f4,
                                           0x06c45d188009454f, 0xf88bb8a8724c81ec};
  EXPECT_TRUE(std::ranges::equal(first_words(Algorithm::threefry, 4), from_zeros));
  EXPECT_EQ(first_outputs(Algorithm::pcg64), pcg64(state, 16));
  EXPECT_EQ(first_outputs(Algorithm::xoshiro256), xoshiro256(state, 16));
}

TEST(Random, ExactDrawsHaveTheBitsOfOneCpuThread) {
  const Shape n = sample();
  const Array p = asarray({0.5, 0.0, 0.125, 0.375}, {4}, {.device = Device("cpu")});
  const std::vector<Draw> draws = {
      [&](Generator& g) { return g.uniform(-0.3, 7.1, {n, float32}); },
      [&](Generator& g) { return g.random({n}); },
      [&](Generator& g) { return g.integers(-5, 90, {n, int32}); },
      [&](Generator& g) { return g.integers(-(i64{1} << 62), (i64{1} << 62) + 12345, {n}); },
      [&](Generator& g) { return g.permutation(n[0]); },
      [&](Generator& g) { return g.choice(4, {.shape = n, .p = p}); }};
  Generator here = generator();
  Generator host = generator(Device("cpu"));
  for (const Draw& draw : draws) {
    const std::string bytes = bytes_of(draw(here));
    const auto scope = options({.threads = 1});
    EXPECT_TRUE(bytes == bytes_of(draw(host))) << "draw " << &draw - draws.data();
  }
}

TEST(Random, ContinuousDistributions) {
  for (const DType dtype : cases<DType>({float32}, {float64})) {
    SCOPED_TRACE(to_string(dtype));
    const tercet::random::DrawOptions o{sample(), dtype};
    const auto check = [&](const Draw& draw, const std::function<double(double)>& cdf) {
      expect_continuous(drawn(draw, 100 * epsilon(dtype)), cdf);
    };
    check([&](Generator& g) { return g.random(o); }, [](double x) { return x; });
    check([&](Generator& g) { return g.normal(1, 2, o); },
          [](double x) { return std::erfc((1 - x) / std::sqrt(8)) / 2; });
    check([&](Generator& g) { return g.exponential(2, o); },
          [](double x) { return 1 - std::exp(-x / 2); });
    check([&](Generator& g) { return g.gamma(0.5, 1, o); },
          [](double x) { return std::erf(std::sqrt(x)); });
    check([&](Generator& g) { return g.gamma(2, 1, o); },
          [](double x) { return 1 - (1 + x) * std::exp(-x); });
    check([&](Generator& g) { return g.gamma(1e8, 1, o); },
          [](double x) { return std::erfc((1e8 - x) / std::sqrt(2e8)) / 2; });
    check([&](Generator& g) { return g.beta(0.25, 2, o); },
          [](double x) { return std::pow(x, 0.25) * (1.25 - 0.25 * x); });
    // Both gamma values underflow here.
    const auto ends = generator().beta(1e-20, 3e-20, o).to_vector<double>();
    expect_counts(ends, [](double k) { return k == 1 ? 0.25 : 0.75; });
  }
}

TEST(Random, Counts) {
  expect_counts(drawn([](Generator& g) { return g.bernoulli(0.3, sample()); }, 0),
                [](double k) { return k == 1 ? 0.3 : 0.7; });
  expect_counts(drawn([](Generator& g) { return g.integers(0, 6, {sample(), uint8, true}); }, 0),
                [](double k) { return k <= 6 ? 1.0 / 7 : 0; });
  for (const double lam : {0.3, 9.9, 10.0, 12345.6}) {
    SCOPED_TRACE(lam);
    expect_counts(drawn([&](Generator& g) { return g.poisson(lam, sample()); }, 0),
                  [&](double k) { return std::exp(k * std::log(lam) - lam - std::lgamma(k + 1)); });
  }
  for (const int n : {3, 25, 50'000}) {
    for (const double p : {1e-4, 0.45, 0.9}) {
      SCOPED_TRACE(n * p);
      expect_counts(
          drawn([&](Generator& g) { return g.binomial(n, p, sample()); }, 0), [&](double k) {
            return std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) +
                            k * std::log(p) + (n - k) * std::log1p(-p));
          });
    }
  }
}

TEST(Random, ParametersBroadcast) {
  const Array n = upload_indices({0, 7, 1000});
  const Array p = upload(Host({2, 1}, {0, 1}), float64);
  EXPECT_EQ(integers(generator().binomial(n, p)), (Sizes{0, 0, 0, 0, 7, 1000}));
  EXPECT_EQ(integers(generator().binomial(n.slice(0, {.step = -1}), 1, Shape{2, 3})),
            (Sizes{1000, 7, 0, 1000, 7, 0}));
  EXPECT_EQ(integers(generator().poisson(0, Shape{2})), (Sizes{0, 0}));
  EXPECT_EQ(generator().poisson(p, Shape{0, 2, 5}).shape(), (Shape{0, 2, 5}));
}

TEST(Random, PermutationsAndChoices) {
  Generator g = generator();
  Sizes order = integers(g.permutation(1000));
  EXPECT_FALSE(std::ranges::is_sorted(order));
  std::ranges::sort(order);
  Sizes all(1000);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(order, all);

  const Array p = upload(Host({4}, {0.5, 0, 0.125, 0.375}), float32);
  const auto picks = g.choice(4, {.shape = sample(), .p = p}).to_vector<double>();
  EXPECT_EQ(std::ranges::count(picks, 1), 0);
  const Host weights = download(p);
  expect_counts(picks, [&](double k) { return weights.values.at(std::lround(k)).real(); });
  Sizes distinct = integers(g.choice(4, {.shape = {3}, .replace = false, .p = p}));
  std::ranges::sort(distinct);
  EXPECT_EQ(distinct, (Sizes{0, 2, 3}));
}

TEST(Random, FewOfManyCostOnlyWhatIsTaken) {
  for (const auto& [n, count] :
       {std::pair<i64, i64>{10'000'000'000, 5}, {i64{1} << 62, 0}, {8008, 1000}}) {
    Generator here = generator();
    Generator host = generator(Device("cpu"));
    reset_peak_memory(device());
    const i64 before = memory_stats(device()).in_use;
    Sizes picks = integers(here.choice(n, {.shape = {count}, .replace = false}));
    EXPECT_LT(memory_stats(device()).peak - before, 1 << 20);
    EXPECT_EQ(picks, integers(host.choice(n, {.shape = {count}, .replace = false})));
    ASSERT_EQ(std::ssize(picks), count);
    if (count == 0) continue;
    EXPECT_FALSE(std::ranges::is_sorted(picks));
    std::ranges::sort(picks);
    EXPECT_EQ(std::ranges::adjacent_find(picks), picks.end());
    EXPECT_TRUE(picks.front() >= 0 && picks.back() < n && picks.back() > n / 4);
  }
}

TEST(Random, IntegersSpanTheirWholeTypes) {
  Generator g = generator();
  constexpr i64 least = std::numeric_limits<i64>::min();
  constexpr std::uint64_t most = std::numeric_limits<std::uint64_t>::max();
  EXPECT_EQ(g.integers(least, least + 1).item<i64>(), least);
  EXPECT_EQ(g.integers(-1, 0).item<i64>(), -1);
  EXPECT_EQ(g.integers(most, most, {.dtype = uint64, .endpoint = true}).item<std::uint64_t>(),
            most);
  EXPECT_NO_THROW(g.integers(least, most / 2 + 1));
  EXPECT_ERROR(ArgumentError, "does not hold", g.integers(least, most / 2 + 2));
  EXPECT_ERROR(ArgumentError, "from -1 to", g.integers(-1, most, {.dtype = uint64}));
  EXPECT_ERROR(ArgumentError, "no integer", g.integers(most, -1));
  EXPECT_ERROR(ArgumentError, "no integer", g.integers(least, least));
}

TEST(Random, RefusesBadArguments) {
  Generator g = generator();
  EXPECT_ERROR(ArgumentError, "scale is -1", g.normal(0, -1));
  EXPECT_ERROR(ArgumentError, "high - low", g.uniform(1, 0));
  EXPECT_ERROR(ArgumentError, "shape is 0", g.gamma(0));
  EXPECT_ERROR(ArgumentError, "lam is", g.poisson(upload(Host({2}, {1, not_a_number}), float64)));
  EXPECT_ERROR(ArgumentError, "p is 1.5", g.binomial(3, 1.5));
  EXPECT_ERROR(ArgumentError, "an integer", g.binomial(2.5, 0.5));
  EXPECT_ERROR(ArgumentError, "broadcast", g.poisson(ones({3}, on_device()), Shape{2}));
  EXPECT_ERROR(ArgumentError, "no integer", g.integers(3, 3));
  EXPECT_ERROR(ArgumentError, "does not hold", g.integers(0, 129, {.dtype = int8}));
  EXPECT_ERROR(ArgumentError, "float32 or float64", g.random({.dtype = float16}));
  EXPECT_ERROR(ArgumentError, "replacement", g.choice(2, {.shape = {3}, .replace = false}));
  EXPECT_ERROR(ArgumentError, "sums to 2", g.choice(2, {.p = ones({2}, on_device())}));
  EXPECT_EQ(g.position(), position);
}

}  // namespace
}  // namespace tercet::test
