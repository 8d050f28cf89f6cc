// A team owns a set, or a split of a large one, which on CUDA it holds in registers.

#include <cmath>

#include "backend/gpu/nn/launches.hpp"

namespace tercet::detail {

namespace {

// A thread holds so many runs if the team can grow, and else up to so many values.
constexpr i64 usual_runs = 4;
constexpr i64 most_values = 32;
constexpr i64 most_runs = 16;

/// How a launch shares out the sets.
class SetTeams {
 public:
  SetTeams(Gpu& on, const NormLayout& layout, DType dtype, std::initializer_list<Span> operands)
      : on_(on),
        layout_(layout),
        dtype_(dtype),
        width_(run_width(on, dtype, {layout.run == 1 ? layout.length : layout.run}, operands)) {
    const i64 runs = layout.set_size() / width_;
    const i64 most = lesser(most_runs, most_values / width_);
    splits_ = runs <= most * group_threads ? 1 : ceil_div(runs, usual_runs * group_threads);
    const i64 share = ceil_div(runs, splits_);
    // A warp needs no barrier.
    lanes_ = power_of_two(ceil_div(share, usual_runs), 1,
                          share <= most * warp_size ? warp_size : group_threads);
    held_ = ceil_div(share, lanes_);
    splits_ = ceil_div(runs, held_ * lanes_);
  }

  i64 splits() const { return splits_; }
  int width() const { return width_; }

  Launcher kernel(std::string_view file, std::string_view name) const {
    const bool single = dtype_ != DType::float64;
    Launcher launcher(on_, file, name, dtype_);
    launcher.value("sets", layout_.sets)
        .value("length", layout_.length)
        .value("set_size", layout_.set_size())
        .value("split_size", held_ * lanes_ * width_)
        .value("splits", splits_)
        .value("channels", layout_.channels)
        .value("run", layout_.run)
        .value("per_set", layout_.channels_per_set())
        .value("centered", layout_.centered)
        // Squares that overflow are summed at this scale.
        .real("down", std::ldexp(1, single ? -80 : -560))
        .real("up", std::ldexp(1, single ? 80 : 560));
    return launcher;
  }

  void run(Launcher kernel, NormStage stage, const Span& weight, const Span& bias = {}) const {
    const Span& parameters = weight.present() ? weight : bias;
    kernel.parameter("PARAMETERS", parameters.present() ? parameters.dtype : dtype_)
        .parameter("STAGE", static_cast<i64>(stage))
        .parameter("WIDTH", width_)
        .parameter("HELD", held_)
        .parameter("STACKED", layout_.outer > 1)
        .parameter("VARIES", layout_.run == 1)
        .define("MEASURES", stage != NormStage::apply)
        .define("APPLIES", stage != NormStage::measure)
        .read("weight", weight)
        .value("lanes", lanes_)
        .value("adjacent", true)
        .run_groups(ceil_div(layout_.sets * lanes_, group_threads) * splits_);
  }

 private:
  Gpu& on_;
  NormLayout layout_;
  DType dtype_;
  int width_;
  int lanes_ = 1;
  i64 held_ = 1;
  i64 splits_ = 1;
};

void sum_parameters(Gpu& on, const NormalizeBack& job, const SetTeams& sets) {
  const NormLayout& layout = job.layout;
  const bool across = layout.run == 1;
  const i64 lines = across ? layout.channels / sets.width() : layout.channels;
  const i64 terms = across ? layout.rows() : layout.rows() * layout.run / sets.width();
  LineTeams teams(on.traits(), lines, terms, across ? lines : 1);
  const SplitSums sums(on, job.parameters, teams.split().splits());
  teams.run(sets.kernel("nn/normalize_back", "sum_parameters")
                .parameter("WIDTH", sets.width())
                .parameter("VARIES", across)
                .read("x", job.x)
                .read("given", job.given)
                .read("statistics", job.statistics)
                .write("shares", sums.shares())
                .value("lines", lines)
                .value("terms", terms)
                .value("split_terms", teams.split_length()));
  sums.join();
}

}  // namespace

void Normalize::on_gpu(Gpu& on) const {
  const bool varies = layout.run == 1;
  const SetTeams teams(on, layout, x.dtype,
                       {x, residual, out, sum, varies ? weight : Span{}, varies ? bias : Span{}});
  const auto kernel = [&](std::string_view name) {
    return teams.kernel("nn/normalize", name).real("root_eps", std::sqrt(eps)).real("eps", eps);
  };
  const auto run = [&](NormStage stage, const Span& measured) {
    const auto applied = [&](const Span& operand) {
      return stage == NormStage::measure ? Span{} : operand;
    };
    Launcher launcher = kernel("normalize");
    launcher.read("x", x)
        .read("residual", residual)
        .read("bias", applied(bias))
        .read("mean", mean)
        .read("variance", variance)
        .write("out", applied(out))
        .write("sum", applied(sum));
    stage == NormStage::apply ? launcher.read("statistics", measured)
                              : launcher.write("statistics", measured);
    teams.run(launcher, stage, applied(weight), applied(bias));
  };
  if (mean.present()) return run(NormStage::apply, {});
  if (teams.splits() == 1) return run(NormStage::whole, statistics);

  Workspace workspace(on);
  const Span shares = workspace.take(statistics.dtype, teams.splits() * statistics.size);
  run(NormStage::measure, shares);
  LineTeams(on.traits(), layout.sets, teams.splits())
      .run(kernel("join_statistics").read("shares", shares).write("statistics", statistics));
  run(NormStage::apply, statistics);
}

void NormalizeBack::on_gpu(Gpu& on) const {
  const SetTeams teams(on, layout, x.dtype,
                       {x, given, gradient, layout.run == 1 ? weight : Span{}});
  // If each set is a channel, its two sums are the gradients of its parameters.
  const bool sums_suffice =
      parameters.present() && layout.sets == layout.channels && layout.channels_per_set() == 1;
  const auto run = [&](NormStage stage, const Span& sums) {
    Launcher launcher = teams.kernel("nn/normalize_back", "normalize_back");
    launcher.read("x", x).read("given", given).read("statistics", statistics);
    launcher.write("gradient", stage == NormStage::measure ? Span{} : gradient);
    stage == NormStage::apply ? launcher.read("sums", sums) : launcher.write("sums", sums);
    teams.run(launcher, stage, weight);
  };
  if (teams.splits() == 1) {
    run(NormStage::whole, sums_suffice ? parameters : Span{});
  } else {
    Workspace workspace(on);
    const Span totals =
        sums_suffice ? parameters : workspace.take(statistics.dtype, 2 * layout.sets);
    const SplitSums sums(on, totals, teams.splits());
    run(NormStage::measure, sums.shares());
    sums.join();
    run(NormStage::apply, totals);
  }
  if (parameters.present() && !sums_suffice) sum_parameters(on, *this, teams);
}

}  // namespace tercet::detail
