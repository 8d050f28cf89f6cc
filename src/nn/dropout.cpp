#include <random>

#include "core/fail.hpp"
#include "elementwise/rules.hpp"
#include "nn/operands.hpp"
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

Array run_drop(const OpContext& call, const Array& x, const Array& kept, double p) {
  const double scale = p < 1 ? 1 / (1 - p) : 0;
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
    const Array kept = draw_kept(rng, x.shape(), options.p);
    return drop(x, kept.to_device(x.device()), options.p);
  });
}

}  // namespace tercet
