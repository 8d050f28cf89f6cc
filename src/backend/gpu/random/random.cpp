#include "backend/interface/random.hpp"
#include <algorithm>
#include <cstddef>
#include "backend/gpu/launcher.hpp"

namespace tercet::detail {

// random.wgsl reads the plan by its words.
static_assert(offsetof(DrawPlan, low) == 24 && offsetof(DrawPlan, loops) == 48);

// The attempts of this many counts in a row differ little among a warp's lanes.
constexpr i64 most_held_counts = 16;

void Draw::on_gpu(Gpu& on) const {
  // In the orders of `Distribution` and of `Engine`.
  constexpr std::string_view names[] = {"RAW_BITS", "UNIFORM",   "NORMAL",   "EXPONENTIAL",
                                        "LAPLACE",  "LOGNORMAL", "INTEGERS", "BERNOULLI",
                                        "STUDENT",  "GAMMA",     "LOGGAMMA", "BETA",
                                        "FISHER",   "POISSON",   "BINOMIAL"};
  constexpr std::string_view engines[] = {"PHILOX", "THREEFRY", "PCG", "XOSHIRO"};
  const auto number = static_cast<int>(distribution);
  const MapGroup like =
      distribution > Distribution::bernoulli ? MapGroup::special : MapGroup::transcendental;
  const DrawPlan whole = plan();
  const int run = substream_units(distribution, engine);
  // The plan has the strides of the parameters.
  Launcher launcher(on, "random/random", "draw", out.dtype);
  launcher.parameter("DISTRIBUTION", number)
      .parameter("ENGINE", static_cast<int>(engine))
      .define(names[number])
      .define(engines[static_cast<int>(engine)])
      .define("BLOCKS", distribution < Distribution::integers)
      .define("UNIT", unit_size(distribution, itemsize(out.dtype)))
      .define("RUN", run)
      .data("plan", "DrawPlan", whole)
      .read("seed", seed)
      .read("a", Span{a.buffer, a.offset, a.dtype})
      .read("b", Span{b.buffer, b.offset, b.dtype})
      .write("out", out)
      .value("units", units())
      .thread_work(run * function_steps(like, out.dtype));
  if (is_floating(out.dtype)) launcher.real("scale", scale).real("shift", shift);
  const bool holds_counts = on.traits().warps && distribution >= Distribution::poisson;
  const i64 held = holds_counts
                       ? std::clamp<i64>(units() / (2 * on.traits().busy_groups() * group_threads),
                                         1, most_held_counts)
                       : 1;
  launcher.value("held", held).run_threads(ceil_div(units(), run * held));
}

void DrawAndDrop::on_gpu(Gpu& on) const {
  // A thread has 32 bytes in flight.
  const i64 runs = 8 / itemsize(x.dtype);
  Launcher(on, "random/drop", "draw_and_drop", x.dtype)
      .parameter("RUNS", runs)
      .data("stream", "PhiloxStream", stream)
      .read("seed", seed)
      .read("x", x)
      .write("out", out)
      .write("kept", kept)
      .real("p", p)
      .real("scale", scale)
      .run_threads(ceil_div(x.size, 4 * runs));
}

void PickBySums::on_gpu(Gpu& on) const {
  Launcher(on, "random/weights", "pick_by_sums", DType::int64)
      .read("sums", sums)
      .read("words", words)
      .write("out", out)
      .value("length", length)
      .value("count", out.size / (sums.size / length))
      .thread_work(function_steps(MapGroup::special, DType::float32))
      .run_threads(out.size);
}

void SpreadPoints::on_gpu(Gpu& on) const {
  // In the order of `Design`.
  constexpr std::string_view names[] = {"SOBOL", "HALTON", "LATIN"};
  const PointsPlan sizes = plan();
  Launcher(on, "random/points", "spread_points", out.dtype)
      .parameter("DESIGN", static_cast<int>(design))
      .define(names[static_cast<int>(design)])
      .define("ROUNDS", shuffle_rounds)
      .data("plan", "PointsPlan", sizes)
      .read("table", table)
      .write("out", out)
      .value("dimensions", dimensions)
      .thread_work(function_steps(MapGroup::special, out.dtype))
      .run_threads(out.size);
}

}  // namespace tercet::detail
