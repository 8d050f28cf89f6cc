#include "solvers/precondition/hierarchy.hpp"

#include "solvers/precondition/level_diagonal.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"

namespace tercet::detail {

using solvers::MultigridMethod;

namespace {

// A level that keeps more than this share of the nodes is not worth its cost.
constexpr double most_coarse_share = 0.75;
// `Cycle::auto_` visits a level twice if the one above has this many entries for each of its own.
constexpr i64 least_shrinkage = 4;
// Up to this many rows a dense inverse takes one short kernel, and beyond it sparse factors cost
// less.
constexpr i64 most_inverted = 512;
// Above this `skewness` the eigenvalues leave the ellipse in which Chebyshev's steps damp them.
constexpr double most_diffusive = 0.15;

/// It damps the spectrum from a share of its bound upwards, which falls with the degree.
Smoother polynomial_smoother(const Splitting& fine, int degree, double bound) {
  return {fine.a, fine.scale, degree, bound / (3 + 0.5 * degree * degree), bound, fine.block_size};
}

/// Steps of Jacobi's method on the fine unknowns, and then one on the coarse ones, if any.
Smoother directed_smoother(const Splitting& fine, int degree, const Array* is_coarse) {
  // A row whose diagonal entry is not dominant takes a shorter step.
  const Array scale = fine.scale / maximum(fine.row_sums / 2, 1);
  std::vector<Array> scales(degree, is_coarse != nullptr ? where(*is_coarse, 0, scale) : scale);
  if (is_coarse != nullptr) scales.push_back(where(*is_coarse, scale, 0));
  return {fine.a, scales};
}

}  // namespace

Hierarchy::Hierarchy(const SparseMatrix& a, solvers::MultigridOptions options,
                     const Hierarchy* earlier, implicit::Origin origin)
    : options_(std::move(options)), origin_(std::move(origin)), coarsest_(a) {
  std::optional<Array> near_null = options_.near_null;
  i64 block_size = *options_.block_size;
  LevelDiagonal diagonal(a, near_null && near_null->ndim() == 1 ? near_null : std::nullopt);
  Array scale = inverse_diagonal(multigrid_name, diagonal.values());
  while (coarsest_.rows() > options_.max_coarse) {
    const Splitting fine(multigrid_name, coarsest_, scale, block_size);
    const bool directed = is_directed(fine.a, earlier);
    const double bound = directed ? 0 : fine.spectral_bound(diagonal.values());
    std::optional<Coarsening> coarsening = coarsen(fine, directed, earlier);
    const auto* classical = coarsening ? std::get_if<ClassicalCoarsening>(&*coarsening) : nullptr;
    const Smoother smoother =
        directed ? directed_smoother(fine, options_.degree,
                                     classical != nullptr ? &classical->is_coarse() : nullptr)
                 : polynomial_smoother(fine, options_.degree, bound);
    if (!coarsening) {
      last_smoother_ = smoother;
      return;
    }
    const LevelTransfer transfer = [&] {
      if (classical != nullptr) return classical->transfer(fine);
      if (auto* system = std::get_if<SystemCoarsening>(&*coarsening)) {
        return system->transfer(fine, bound, *near_null);
      }
      return std::get<ScalarCoarsening>(*coarsening).transfer(fine, bound, near_null);
    }();
    near_null = transfer.near_null;
    const FullBlocks blocks{block_size, near_null ? near_null->shape()[1] : 1};
    levels_.push_back(
        {*coarsening, transfer.prolongator, transfer.restrictor, blocks, smoother, !directed});
    block_size = blocks.width;
    coarsest_ = transfer.coarse;
    diagonal.coarsen(transfer);
    scale = diagonal.inverse_or_zero();
  }
  if (coarsest_.rows() <= most_inverted) {
    inverse_ = diagonal.inverse_of(coarsest_);
    return;
  }
  factors_.emplace(multigrid_name, coarsest_, diagonal.regularization(),
                   diagonal.needs_anchors() ? std::optional(diagonal.noise()) : std::nullopt,
                   earlier != nullptr && earlier->factors_ ? &*earlier->factors_ : nullptr);
}

bool Hierarchy::is_directed(const SparseMatrix& a, const Hierarchy* earlier) const {
  if (options_.method != MultigridMethod::convection) return false;
  if (earlier != nullptr && levels_.size() < earlier->levels_.size()) {
    return std::get<ClassicalCoarsening>(earlier->levels_[levels_.size()].coarsening).directed();
  }
  return (!levels_.empty() && !levels_.back().before) || skewness(a) > most_diffusive;
}

std::optional<Hierarchy::Coarsening> Hierarchy::coarsen(const Splitting& fine, bool directed,
                                                        const Hierarchy* earlier) const {
  const bool classical = options_.method != MultigridMethod::aggregation;
  if (earlier != nullptr) {
    if (levels_.size() == earlier->levels_.size()) return std::nullopt;
    const Level& level = earlier->levels_[levels_.size()];
    if (!classical) return level.coarsening;
    return std::get<ClassicalCoarsening>(level.coarsening).refreshed(fine, options_.strength);
  }
  if (std::ssize(levels_) + 1 == options_.max_levels) return std::nullopt;
  Coarsening coarsening = [&]() -> Coarsening {
    if (classical) return ClassicalCoarsening(fine, options_.strength, directed);
    const bool system = options_.near_null && options_.near_null->ndim() == 2;
    if (system)
      return SystemCoarsening(fine, options_.strength,
                              lesser(fine.block_size, *options_.block_size));
    return ScalarCoarsening(fine, options_.strength);
  }();
  const double share = std::visit([](const auto& way) { return way.share(); }, coarsening);
  if (share == 0 || share > most_coarse_share) return std::nullopt;
  return coarsening;
}

std::vector<solvers::MultigridLevel> Hierarchy::describe() const {
  std::vector<solvers::MultigridLevel> all;
  all.reserve(levels_.size() + 1);
  for (const Level& level : levels_) all.push_back({level.smoother.matrix(), level.prolongator});
  all.push_back({coarsest_, {}});
  return all;
}

Hierarchy Hierarchy::adjoint() const {
  Hierarchy result = *this;
  for (Level& level : result.levels_) {
    level.smoother = level.smoother.adjoint();
    if (level.before) continue;  // the restrictor is the prolongator's adjoint
    std::swap(level.before, level.after);
    level.restrictor =
        adjoint_rows(std::exchange(level.prolongator, adjoint_rows(level.restrictor)));
  }
  if (last_smoother_) result.last_smoother_ = last_smoother_->adjoint();
  if (inverse_) result.inverse_ = conjugated(inverse_->mT().copy());
  if (factors_) result.factors_ = factors_->adjoint();
  return result;
}

bool Hierarchy::visits_twice(std::size_t depth) const {
  if (depth == levels_.size() || options_.cycle == solvers::Cycle::v) return false;
  return options_.cycle == solvers::Cycle::w ||
         least_shrinkage * matrix(depth).nnz() <= matrix(depth - 1).nnz();
}

void Hierarchy::cycle(std::size_t depth, const Array& b, const Array& x, bool from_zero) const {
  if (depth == levels_.size()) {
    if (last_smoother_) return last_smoother_->solve(b, x);
    if (factors_) return factors_->solve(b, x);
    matmul(*inverse_, b, {.out = x});
    return;
  }
  const Level& level = levels_[depth];
  const auto [fine, coarse] = level.blocks;
  Backend& on = backend_of(b);
  Array current = x;
  Array spare = allocate(on, b.dtype(), b.shape());
  if (level.before) level.smoother.smooth(b, current, spare, from_zero);
  const bool is_zero = from_zero && !level.before;

  if (!is_zero) {
    relax_into(spare, {.a = rows_of(level.smoother.matrix()),
                       .group = fine,
                       .x = span_of(current),
                       .b = span_of(b)});
  }
  const Array coarse_b = allocate(on, b.dtype(), {level.restrictor.rows()});
  const Array coarse_x = allocate(on, b.dtype(), coarse_b.shape());
  relax_into(coarse_b, {.a = rows_of(level.restrictor),
                        .group = coarse,
                        .x = span_of(is_zero ? b : spare),
                        .gain = -1});
  cycle(depth + 1, coarse_b, coarse_x, true);
  if (visits_twice(depth + 1)) cycle(depth + 1, coarse_b, coarse_x, false);
  relax_into(current, {.a = rows_of(level.prolongator),
                       .group = fine,
                       .x = span_of(coarse_x),
                       .gain = -1,
                       .y = is_zero ? Span{} : span_of(current)});

  if (level.after) level.smoother.smooth(b, current, spare, false);
  // An odd count of steps ends in the other array.
  if (!overlaps(current, x)) copy_into(current, x);
}

}  // namespace tercet::detail
