// The generator, and the distributions of numbers.

#include <compare>
#include <string>

#include "core/fail.hpp"
#include "random/draws.hpp"
#include "tercet/math.hpp"

namespace tercet::random {

using namespace detail;

namespace {

/// An int64 or a uint64, in the order of their values.
struct Bound {
  bool natural;
  u64 bits;

  Bound(bool from_zero, u64 word) : natural(from_zero), bits(word) {}
  explicit Bound(const Scalar& x)
      : Bound(x.dtype() != DType::int64 || static_cast<i64>(x.bits()) >= 0, x.bits()) {}

  auto operator<=>(const Bound&) const = default;
  Bound previous() const { return {natural && bits > 0, bits - 1}; }
  std::string text() const {
    return natural ? std::to_string(bits) : std::to_string(static_cast<i64>(bits));
  }
};

Range freedoms(DType dtype) { return {2 * shapes(dtype).low, 2 * shapes(dtype).high}; }

std::vector<u64> outputs(u64 (*next)(EngineState&), EngineState state, std::size_t count) {
  std::vector<u64> words(count);
  for (u64& word : words) word = next(state);
  return words;
}

DrawOptions four(const Samples& s) { return {Shape{4}, s.dtype()}; }

const Composite random_op("random.Generator.random", drawing_floats(),
                          [](Samples& s) { generator_for(s).random(four(s)); });
const Composite uniform_op("random.Generator.uniform", drawing_floats(),
                           [](Samples& s) { generator_for(s).uniform(s.vector(), 9, four(s)); });
const Composite normal_op("random.Generator.normal", drawing_floats(),
                          [](Samples& s) { generator_for(s).normal(s.vector(), 2, four(s)); });
const Composite exponential_op("random.Generator.exponential", drawing_floats(),
                               [](Samples& s) { generator_for(s).exponential(2, four(s)); });
const Composite gamma_op("random.Generator.gamma", drawing_floats("random_gamma"),
                         [](Samples& s) { generator_for(s).gamma(s.vector(), 2, four(s)); });
const Composite beta_op("random.Generator.beta", drawing_floats("random_beta"),
                        [](Samples& s) { generator_for(s).beta(s.vector(), 2, four(s)); });
const Composite laplace_op("random.Generator.laplace", drawing_floats(),
                           [](Samples& s) { generator_for(s).laplace(s.vector(), 2, four(s)); });
const Composite lognormal_op("random.Generator.lognormal", drawing_floats(), [](Samples& s) {
  generator_for(s).lognormal(0.5, s.vector(), four(s));
});
const Composite chisquare_op("random.Generator.chisquare", drawing_floats(),
                             [](Samples& s) { generator_for(s).chisquare(3, four(s)); });
const Composite standard_t_op("random.Generator.standard_t", drawing_floats(),
                              [](Samples& s) { generator_for(s).standard_t(3, four(s)); });
const Composite f_op("random.Generator.f", drawing_floats(),
                     [](Samples& s) { generator_for(s).f(3, 5, four(s)); });
const Composite bernoulli_op("random.Generator.bernoulli", drawing_counts("p must be real"),
                             [](Samples& s) {
                               generator_for(s).bernoulli(s.mask({4}).astype(s.dtype()));
                             });
const Composite binomial_op("random.Generator.binomial", drawing_counts("p must be real"),
                            [](Samples& s) {
                              generator_for(s).binomial(3, s.mask({4}).astype(s.dtype()));
                            });
const Composite poisson_op("random.Generator.poisson", drawing_counts("lam must be real"),
                           [](Samples& s) { generator_for(s).poisson(s.vector()); });
const Composite bits_op("random.Generator.bits", [](Samples& s) { generator_for(s).bits({4}); });
const Composite integers_op("random.Generator.integers",
                            {.dtypes = {.accepted = ~dtypes::floats,
                                        .refusal = "gives integers or bools, not {}"}},
                            [](Samples& s) { generator_for(s).integers(0, 2, {{8}, s.dtype()}); });

}  // namespace

std::array<u32, 4> philox(const std::array<u32, 4>& counter, const std::array<u32, 2>& key) {
  const Words block =
      detail::philox({counter[0], counter[1], counter[2], counter[3]}, u64{key[1]} << 32 | key[0]);
  return {block.x, block.y, block.z, block.w};
}

std::array<u32, 4> threefry(const std::array<u32, 4>& counter, const std::array<u32, 4>& key) {
  const Words block = detail::threefry({counter[0], counter[1], counter[2], counter[3]},
                                       {key[0], key[1], key[2], key[3]});
  return {block.x, block.y, block.z, block.w};
}

std::vector<u64> pcg64(const std::array<u64, 4>& seed, std::size_t count) {
  return outputs([](EngineState& s) { return next_pcg(s); },
                 seeded_pcg({seed[0], seed[1], seed[2], seed[3]}), count);
}

std::vector<u64> xoshiro256(const std::array<u64, 4>& state, std::size_t count) {
  return outputs([](EngineState& s) { return next_xoshiro(s); },
                 {state[0], state[1], state[2], state[3]}, count);
}

Generator::Generator(u64 seed, const GeneratorOptions& options)
    : device_(options.device ? *options.device : Device()),
      seed_(seed),
      position_(options.position),
      algorithm_(options.algorithm) {}

Generator::Generator(const Generator& other)
    : Generator(other.seed_, {other.device_, other.position(), other.algorithm_}) {}

Generator& Generator::operator=(const Generator& other) {
  if (this == &other) return *this;
  device_ = other.device_;
  seed_ = other.seed_;
  position_ = other.position();
  algorithm_ = other.algorithm_;
  return *this;
}

Array Generator::bits(const Shape& shape) {
  return apply(bits_op, {}, [&] {
    return make_draw(*this, {.distribution = Distribution::bits}, shape, DType::uint32);
  });
}

Array Generator::random(const DrawOptions& options) {
  return apply(random_op, {options.dtype, device_},
               [&] { return Request("random", *this, options).draw(Distribution::uniform); });
}

Array Generator::uniform(Operand low, Operand high, const DrawOptions& options) {
  return apply(uniform_op, {options.dtype, low, high, device_}, [&] {
    Request request("uniform", *this, options);
    const Parameter from = request.take("low", low, finite(options.dtype));
    const Parameter to = request.take("high", high, finite(options.dtype));
    const Parameter gap = from.array || to.array ? Parameter{0, to.operand() - from.operand()}
                                                 : Parameter{to.number - from.number};
    const Parameter width = request.take("high - low", gap.operand(), scales(options.dtype));
    return request.draw(Distribution::uniform, {}, {width, from});
  });
}

Array Generator::integers(Scalar low, Scalar high, const IntegerOptions& options) {
  return apply(integers_op, {options.dtype, device_}, [&] {
    const DType dtype = options.dtype;
    if (is_floating(low.dtype()) || is_floating(high.dtype())) {
      fail("integers: low and high must be integers");
    }
    const Bound first(low);
    const Bound end(high);
    if (options.endpoint ? end < first : end <= first) {
      fail("integers: there is no integer in [{}, {}{}", first.text(), end.text(),
           options.endpoint ? ']' : ')');
    }
    const Bound last = options.endpoint ? end : end.previous();
    const bool has_sign = is_signed_integer(dtype);
    const u64 most =
        dtype == DType::bool_ ? 1 : ~u64{0} >> (64 - 8 * itemsize(dtype) + i64{has_sign});
    if (first < Bound(!has_sign, has_sign ? ~most : 0) || last > Bound(true, most)) {
      fail("integers: {} does not hold all from {} to {}", dtype, first.text(), last.text());
    }
    const Draw draw{
        .distribution = Distribution::integers, .low = first.bits, .span = last.bits - first.bits};
    return make_draw(*this, draw, options.shape, itemsize(dtype) == 8 ? DType::int64 : DType::int32)
        .astype(dtype);
  });
}

Array Generator::normal(Operand loc, Operand scale, const DrawOptions& options) {
  return apply(normal_op, {options.dtype, loc, scale, device_}, [&] {
    Request request("normal", *this, options);
    const Parameter offset = request.take("loc", loc, finite(options.dtype));
    const Parameter factor = request.take("scale", scale, scales(options.dtype));
    return request.draw(Distribution::normal, {}, {factor, offset});
  });
}

Array Generator::exponential(Operand scale, const DrawOptions& options) {
  return apply(exponential_op, {options.dtype, scale, device_}, [&] {
    Request request("exponential", *this, options);
    const Parameter factor = request.take("scale", scale, scales(options.dtype));
    return request.draw(Distribution::exponential, {}, {factor});
  });
}

Array Generator::gamma(Operand k, Operand scale, const DrawOptions& options) {
  return apply(gamma_op, {options.dtype, k, scale, device_}, [&] {
    Request request("gamma", *this, options);
    const Parameter order = request.take("shape", k, shapes(options.dtype));
    const Parameter factor = request.take("scale", scale, scales(options.dtype));
    return request.draw(Distribution::gamma, {order}, {factor});
  });
}

Array Generator::beta(Operand a, Operand b, const DrawOptions& options) {
  return apply(beta_op, {options.dtype, a, b, device_}, [&] {
    Request request("beta", *this, options);
    const Parameter first = request.take("a", a, shapes(options.dtype));
    return request.draw(Distribution::beta, {first, request.take("b", b, shapes(options.dtype))});
  });
}

Array Generator::laplace(Operand loc, Operand scale, const DrawOptions& options) {
  return apply(laplace_op, {options.dtype, loc, scale, device_}, [&] {
    Request request("laplace", *this, options);
    const Parameter offset = request.take("loc", loc, finite(options.dtype));
    const Parameter factor = request.take("scale", scale, scales(options.dtype));
    return request.draw(Distribution::laplace, {}, {factor, offset});
  });
}

Array Generator::lognormal(Operand mean, Operand sigma, const DrawOptions& options) {
  return apply(lognormal_op, {options.dtype, mean, sigma, device_}, [&] {
    Request request("lognormal", *this, options);
    const Parameter offset = request.take("mean", mean, finite(options.dtype));
    const Parameter factor = request.take("sigma", sigma, scales(options.dtype));
    if (offset.array || factor.array) {
      return exp(request.draw(Distribution::normal, {}, {factor, offset}));
    }
    return request.draw(Distribution::lognormal, {}, {factor, offset});
  });
}

Array Generator::chisquare(Operand df, const DrawOptions& options) {
  return apply(chisquare_op, {options.dtype, df, device_}, [&] {
    Request request("chisquare", *this, options);
    const Parameter order = request.take("df", df, freedoms(options.dtype)).halved();
    return request.draw(Distribution::gamma, {order}, {.scale = {2}});
  });
}

Array Generator::standard_t(Operand df, const DrawOptions& options) {
  return apply(standard_t_op, {options.dtype, df, device_}, [&] {
    Request request("standard_t", *this, options);
    return request.draw(Distribution::student_t, {request.take("df", df, freedoms(options.dtype))});
  });
}

Array Generator::f(Operand dfnum, Operand dfden, const DrawOptions& options) {
  return apply(f_op, {options.dtype, dfnum, dfden, device_}, [&] {
    Request request("f", *this, options);
    const Parameter top = request.take("dfnum", dfnum, freedoms(options.dtype));
    const Parameter bottom = request.take("dfden", dfden, freedoms(options.dtype));
    return request.draw(Distribution::fisher, {top.halved(), bottom.halved()});
  });
}

Array Generator::bernoulli(Operand p, const std::optional<Shape>& shape) {
  return apply(bernoulli_op, {p}, [&] {
    Request request("bernoulli", *this, {shape, counting_dtype(device_)});
    return request.draw(Distribution::bernoulli, {request.take("p", p, probabilities)})
        .astype(DType::bool_);
  });
}

Array Generator::binomial(Operand n, Operand p, const std::optional<Shape>& shape) {
  return apply(binomial_op, {p, n}, [&] {
    const DrawOptions options{shape, counting_dtype(device_)};
    Request request("binomial", *this, options);
    const Parameter trials = request.take_trials(n);
    return request.draw(Distribution::binomial, {trials, request.take("p", p, probabilities)})
        .astype(DType::int64);
  });
}

Array Generator::poisson(Operand lam, const std::optional<Shape>& shape) {
  return apply(poisson_op, {lam}, [&] {
    const DrawOptions options{shape, counting_dtype(device_)};
    Request request("poisson", *this, options);
    return request.draw(Distribution::poisson, {request.take("lam", lam, counts(options.dtype))})
        .astype(DType::int64);
  });
}

}  // namespace tercet::random
