#include <random>

#include "core/fail.hpp"
#include "elementwise/rules.hpp"
#include "nn/operands.hpp"
#include "random/draws.hpp"
#include "runtime/settings.hpp"
#include "tercet/nn.hpp"

namespace tercet {

using namespace detail;

void detail::require_probability(std::string_view operation, double p) {
  if (!(p >= 0 && p <= 1)) fail("{}: the probability {} does not lie in [0, 1]", operation, p);
}

random::Generator detail::fresh_generator(const Device& device) {
  std::random_device entropy;
  const u64 high = entropy();
  return random::Generator(high << 32 | entropy(), {device});
}

Array detail::draw_kept(random::Generator& rng, const Shape& shape, double p) {
  // `bernoulli` works in float64, and takes several times as long.
  return greater_equal(rng.random({shape, DType::float32}), p);
}

namespace {

double scale_for(double p) { return p < 1 ? 1 / (1 - p) : 0; }

Array run_drop(const OpContext& call, const Array& x, const Array& kept, double p) {
  const double scale = scale_for(p);
  const DType wide = wide_dtype(call.dtype());
  if (call.on().kind() == DeviceKind::cpu && x.size() > 0) {
    const Array out = allocate(call.on(), wide, x.shape());
    call.on().run(
        Drop{Packed(x, wide).span(), Packed(kept, DType::bool_).span(), scale, span_of(out)});
    return out.astype(call.dtype());
  }
  return in_one_pass(
      x, [&] { return (x.astype(wide) * kept.astype(wide) * scale).astype(call.dtype()); });
}

/// It is linear and diagonal, so this is both rules. As a primitive it keeps only the bools.
ops::Values drop_again(const ops::Invocation& call, const ops::Values& given) {
  return {drop(*array_at(given, 0), *array_at(call.operands, 1), option_of<double>(call))};
}

constexpr Derivative drop_derivative{drop_again, drop_again, {.operands = 0b10, .results = 0}};
const Primitive drop_op("drop", {.dtypes = takes::real_floats, .promoted = {0, 0}, .fusible = true},
                        like_first, run_drop, nullptr, drop_derivative);

/// Gives the values, and then the bools if they are asked for.
void draw_drop_shape(OpContext& call, const Array& x, random::Generator* /*rng*/, double /*p*/,
                     bool with_bools) {
  call.gives(x.shape());
  if (with_bools) call.gives(x.shape(), DType::bool_);
}

/// Both ways give the same bits.
std::vector<Array> run_draw_drop(const OpContext& call, const Array& x, random::Generator* rng,
                                 double p, bool with_bools) {
  Backend& on = call.on();
  if (on.kind() != DeviceKind::cuda || rng->algorithm() != random::Algorithm::philox ||
      settings().provider == Provider::vendor || x.size() == 0) {
    const Array kept = draw_kept(*rng, x.shape(), p).to_device(x.device());
    const Array out = drop(x, kept, p);
    return with_bools ? std::vector{out, kept} : std::vector{out};
  }
  std::vector<Array> results{call.allocate()};
  if (with_bools) results.push_back(call.allocate(1));
  Array values = contiguous(x.astype(call.dtype()));
  const Span given = span_of(values);
  if ((given.buffer->address() + given.offset * itemsize(given.dtype)) % 16 != 0) {
    values = values.copy();
  }
  const PhiloxStream stream{rng->seed(), random::Draws::skip(*rng)};
  random::run_seeded(on, stream.seed, [&](const Span& seed) {
    on.run(DrawAndDrop{stream, seed, span_of(values), p, scale_for(p), span_of(results[0]),
                       with_bools ? span_of(results[1]) : Span{}});
  });
  return results;
}

ops::Values drop_alike(const ops::Invocation& call, const ops::Values& given) {
  if (array_at(given, 0) == nullptr) return {};
  return {drop(*array_at(given, 0), *array_at(call.results, 1), option_of<double>(call))};
}

constexpr Derivative draw_drop_derivative{drop_alike, drop_alike, {.operands = 0, .results = 0b10}};
const Primitive draw_drop_op("draw_and_drop", {.dtypes = takes::real_floats, .promoted = {0, 0}},
                             draw_drop_shape, run_draw_drop, nullptr, draw_drop_derivative);

const Composite dropout_op("nn.dropout", {.dtypes = takes::real_floats}, [](Samples& s) {
  random::Generator rng(1, {s.device()});
  nn::dropout(s.matrix(), {.rng = &rng});
});

}  // namespace

Array detail::drop(const Array& x, const Array& kept, double p) {
  return apply(drop_op, x, kept, p);
}

Array nn::dropout(const Array& x, const DropoutOptions& options) {
  return apply(dropout_op, {x}, [&] {
    require_probability("dropout", options.p);
    if (!options.training || options.p == 0) return x;
    std::optional<random::Generator> fresh;
    random::Generator& rng =
        options.rng != nullptr ? *options.rng : fresh.emplace(fresh_generator(x.device()));
    // The rules need the bools.
    return apply(draw_drop_op, x, &rng, options.p, observed())[0];
  });
}

}  // namespace tercet
