// `tercet.random`, with the methods of NumPy's generator.

#include "tercet/random.hpp"
#include "array/operands.hpp"
#include "binding/class.hpp"
#include "modules.hpp"

namespace tercet::python {

using namespace random;

template <>
inline const Words<CovarianceFactor> words<CovarianceFactor> = {
    {"cholesky", CovarianceFactor::cholesky}, {"eigh", CovarianceFactor::eigh}};
template <>
inline const Words<Algorithm> words<Algorithm> = {{"philox", Algorithm::philox},
                                                  {"threefry", Algorithm::threefry},
                                                  {"pcg64", Algorithm::pcg64},
                                                  {"xoshiro256", Algorithm::xoshiro256}};

namespace {

using Real = OnHost<Operand>;
using Values = const OnHost<Array>&;
using Size = const std::optional<Shape>&;
using Seed = const Unconverted<"int | None">&;
using Integer = const Unconverted<"int">&;

std::uint64_t to_word(const Argument& given) {
  std::uint64_t word = 0;
  if (!nb::isinstance(given.object, from_python("numbers", "Integral")) ||
      !nb::try_cast(nb::int_(given.object), word)) {
    throw ArgumentError(std::string(given.name) + " must be an integer in [0, 2**64), not " +
                        nb::repr(given.object).c_str());
  }
  return word;
}

Generator make_generator(const Argument& seed, const GeneratorOptions& options) {
  const Argument chosen = seed.object.is_none()
                              ? seed.with(seed.call.keep(from_python("secrets", "randbits")(64)))
                              : seed;
  return Generator(to_word(chosen), options);
}

/// The keywords that make it again, which leave the default algorithm unsaid.
nb::dict keywords_of(const Generator& self) {
  nb::dict keywords;
  keywords["device"] = to_python(self.device());
  keywords["position"] = self.position();
  if (self.algorithm() != Algorithm::philox) keywords["algorithm"] = to_python(self.algorithm());
  return keywords;
}

nb::tuple pickled(const Generator& self) {
  const nb::object make =
      from_python("functools", "partial")(nb::type<Generator>(), **keywords_of(self));
  return nb::make_tuple(make, nb::make_tuple(self.seed()));
}

nb::str spelled(const Generator& self) {
  const nb::str algorithm = self.algorithm() == Algorithm::philox
                                ? nb::str("")
                                : nb::str(", algorithm='{}'").format(to_python(self.algorithm()));
  return nb::str("Generator({}, device='{}', position={}{})")
      .format(self.seed(), self.device(), self.position(), algorithm);
}

using Source = const Unconverted<"int | tercet.random.Generator | numpy.random.Generator | None">&;

template <auto Make>
Array points(std::int64_t n, std::int64_t dimensions, bool scramble, Source rng,
             const std::optional<Device>& device, DType dtype) {
  std::optional<Generator> seeded;
  Generator* generator = nullptr;
  if (nb::isinstance<Generator>(rng.object)) {
    generator = nb::inst_ptr<Generator>(rng.object);
  } else if (nb::isinstance(rng.object, from_python("numpy.random", "Generator"))) {
    const nb::object seed = rng.object.attr("integers")(std::uint64_t{1} << 63);
    generator = &seeded.emplace(to_word(rng.with(seed)), GeneratorOptions{device});
  } else if (!rng.object.is_none()) {
    generator = &seeded.emplace(to_word(rng), GeneratorOptions{device});
  }
  return without_gil([&] { return Make(n, dimensions, {scramble, generator, device, dtype}); });
}

Array integers(Generator& self, Integer low, const Unconverted<"int | None">& high, Size size,
               DType dtype, bool endpoint) {
  const bool from_zero = high.object.is_none();
  const Scalar first = from_zero ? Scalar(0) : convert<Scalar>(low);
  const nb::handle end = from_zero ? low.object : high.object;
  // 2**64 is no Scalar, so the range ends with the number before it.
  constexpr auto largest = std::numeric_limits<std::uint64_t>::max();
  const bool whole =
      !endpoint && PyLong_Check(end.ptr()) && end.equal(nb::int_(largest) + nb::int_(1));
  const Scalar last = whole ? Scalar(largest) : convert<Scalar>(high.with(end));
  return without_gil([&] {
    return self.integers(first, last, {size.value_or(Shape()), dtype, endpoint || whole});
  });
}

/// Calls `draw` on an array of candidates, or on their count if `given` has no dimensions.
Array draw_from(const Argument& given, const auto& draw) {
  // A number stays off the host's arrays, which a GPU's graph would refuse.
  if (!is_number(given.object)) {
    const Array candidates = convert<OnHost<Array>>(given);
    if (candidates.ndim() > 0) return without_gil([&] { return draw(candidates); });
  }
  const std::int64_t count = convert<std::int64_t>(given);
  return without_gil([&] { return draw(count); });
}

using Candidates = const Unconverted<"tercet.typing.ArrayLike">&;

Array permutation(Generator& self, Candidates x, int axis) {
  return draw_from(x, [&]<class T>(const T& from) {
    if constexpr (std::is_same_v<T, Array>) {
      return self.permutation(from, axis);
    } else {
      return self.permutation(from);
    }
  });
}

Array choice(Generator& self, Candidates a, Size size, bool replace,
             const std::optional<OnHost<Array>>& p, int axis) {
  return draw_from(a, [&](const auto& from) {
    return self.choice(from, {size.value_or(Shape()), replace, p, axis});
  });
}

template <auto Method, class... Parameters>
Array reals(Generator& self, Parameters... parameters, Size size, DType dtype) {
  return (self.*Method)(parameters..., {size, dtype});
}

template <auto Method, class... Parameters>
Array counts(Generator& self, Parameters... parameters, Size size) {
  return (self.*Method)(parameters..., size);
}

}  // namespace

void bind_random(nb::handle m) {
  using G = Generator;
  Class<G>(m, "Generator",
           R"(Makes arrays on `device`. Without a seed, it takes one from the operating system.

Parameters broadcast to `size`, which defaults to their own shape. One outside its range raises
ArgumentError. A copy or a pickle repeats the original's draws.)")
      .init("(self, seed=None, *, device=None, position=0, algorithm='philox')",
            [](Seed seed, const Device& device, Integer position, Algorithm algorithm) {
              return make_generator(seed, {device, to_word(position), algorithm});
            })
      .property("algorithm", &G::algorithm, "What makes its random bits.")
      .property("seed", &G::seed, "The seed that it was made with.")
      .property("position", &G::position,
                "The number of the next draw. With the seed, it is the whole state.")
      .property("device", &G::device)
      .def("__repr__(self)", spelled)
      .def("__reduce__(self)", pickled)
      .def(
          "bits(self, size=None)",
          [](G& self, Size size) { return self.bits(size.value_or(Shape())); },
          "The algorithm's own uint32 words.")
      .def("random(self, size=None, dtype=tercet.float64)", &reals<&G::random>,
           "Uniform in [0, 1).")
      .def("uniform(self, low=0.0, high=1.0, size=None, *, dtype=tercet.float64)",
           &reals<&G::uniform, Real, Real>, "`low + (high - low) * random()`.")
      .def("integers(self, low, high=None, size=None, dtype=tercet.int64, endpoint=False)",
           integers,
           "Uniform in [low, high), or in [0, low) without `high`. `endpoint` includes the end.")
      .def(
          "standard_normal(self, size=None, dtype=tercet.float64)",
          [](G& self, Size size, DType dtype) { return self.normal(0.0, 1.0, {size, dtype}); },
          "Normal, with mean 0 and standard deviation 1.")
      .def("normal(self, loc=0.0, scale=1.0, size=None, *, dtype=tercet.float64)",
           &reals<&G::normal, Real, Real>,
           "Normal, with mean `loc` and standard deviation `scale`.")
      .def("exponential(self, scale=1.0, size=None, *, dtype=tercet.float64)",
           &reals<&G::exponential, Real>, "Exponential, with mean `scale`.")
      .def("gamma(self, shape, scale=1.0, size=None, *, dtype=tercet.float64)",
           &reals<&G::gamma, Real, Real>, "Gamma, with mean `shape * scale`.")
      .def("beta(self, a, b, size=None, *, dtype=tercet.float64)", &reals<&G::beta, Real, Real>,
           "Beta, with mean `a / (a + b)`.")
      .def("laplace(self, loc=0.0, scale=1.0, size=None, *, dtype=tercet.float64)",
           &reals<&G::laplace, Real, Real>, "Laplace's double exponential, about `loc`.")
      .def("lognormal(self, mean=0.0, sigma=1.0, size=None, *, dtype=tercet.float64)",
           &reals<&G::lognormal, Real, Real>, "`exp(normal(mean, sigma))`.")
      .def("chisquare(self, df, size=None, *, dtype=tercet.float64)", &reals<&G::chisquare, Real>,
           "Chi-square, with `df` degrees of freedom.")
      .def("standard_t(self, df, size=None, *, dtype=tercet.float64)", &reals<&G::standard_t, Real>,
           "Student's t, with `df` degrees of freedom.")
      .def("f(self, dfnum, dfden, size=None, *, dtype=tercet.float64)", &reals<&G::f, Real, Real>,
           "Fisher's F: a ratio of two chi-squares, each over its degrees of freedom.")
      .def("dirichlet(self, alpha, size=None, *, dtype=tercet.float64)",
           &reals<&G::dirichlet, Values>,
           "Vectors that sum to 1, with the concentrations along the last axis of `alpha`.")
      .def("multinomial(self, n, pvals, size=None)", &counts<&G::multinomial, Real, Values>,
           "The count of each outcome in `n` trials. The last has the probability that is left.")
      .def(
          "wishart(self, df, scale, size=None)",
          [](G& self, double df, Values scale, Size size) {
            return self.wishart(df, scale, size.value_or(Shape()));
          },
          "Positive definite matrices with mean `df * scale`. Reads the lower triangle of `scale`.")
      .def("bernoulli(self, p=0.5, size=None)", &counts<&G::bernoulli, Real>,
           "Bools that are true with probability `p`.")
      .def("binomial(self, n, p, size=None)", &counts<&G::binomial, Real, Real>,
           "The successes in `n` trials of probability `p`.")
      .def("poisson(self, lam=1.0, size=None)", &counts<&G::poisson, Real>,
           "Poisson counts, with mean `lam`.")
      .def(
          "multivariate_normal(self, mean, cov, size=None, *, method='cholesky')",
          [](G& self, Values mean, Values cov, Size size, CovarianceFactor method) {
            return self.multivariate_normal(mean, cov, {size.value_or(Shape()), method});
          },
          R"(Normal vectors. Reads the lower triangle of `cov`; a singular one needs "eigh".)")
      .def("permutation(self, x, axis=0)", permutation,
           "The slices of `x` along `axis`, or the numbers below the integer `x`, in random order.")
      .def("choice(self, a, size=None, replace=True, p=None, axis=0)", choice,
           R"(Slices of `a` along `axis`, or numbers below the integer `a`, with probabilities `p`.

For a batch `p` [..., n], each row has its own draws, of shape `p.shape[:-1] + size`.)");
  def(
      m, "default_rng(seed=None, *, device=None, algorithm='philox')",
      [](Seed seed, const Device& device, Algorithm algorithm) {
        return make_generator(seed, {device, 0, algorithm});
      },
      "A new `Generator`.");
  const std::string rest =
      "(n, dimensions, scramble=True, rng=None, device=None, *, dtype=tercet.float64)";
  def(m, "sobol" + rest, points<sobol>,
      "`n` points of Sobol's sequence in the unit cube, best balanced if `n` is a power of 2.");
  def(m, "halton" + rest, points<halton>, "`n` points of Halton's sequence in the unit cube.");
  def(m, "latin_hypercube" + rest, points<latin_hypercube>,
      "`n` points in the unit cube, with one in each of `n` equal cells of each dimension.");
}

}  // namespace tercet::python
