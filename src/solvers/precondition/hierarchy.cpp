#include "solvers/precondition/hierarchy.hpp"

#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_operations.hpp"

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
  const double low = bound / (3 + 0.5 * degree * degree);
  return {fine.own, fine.window().own_part(fine.scale), degree, low, bound, fine.block_size};
}

/// Steps of Jacobi's method on the fine unknowns, and then one on the coarse ones, if any.
Smoother directed_smoother(const Splitting& fine, int degree, const Array* is_coarse) {
  // A row whose diagonal entry is not dominant takes a shorter step.
  const Array scale = fine.window().own_part(fine.scale / maximum(fine.row_sums / 2, 1));
  std::vector<Array> scales(degree, is_coarse != nullptr ? where(*is_coarse, 0, scale) : scale);
  if (is_coarse != nullptr) scales.push_back(where(*is_coarse, scale, 0));
  return {fine.own, scales};
}

}  // namespace

Hierarchy::Hierarchy(const WindowRows& a, solvers::MultigridOptions options,
                     const Hierarchy* earlier, implicit::Origin origin)
    : options_(std::move(options)),
      origin_(std::move(origin)),
      window_(a.columns),
      coarsest_(a),
      sizes_{{window_->total(), window_->count(a.matrix.nnz())}} {
  const std::optional<Array>& near_null = options_.near_null;
  Front front{near_null, *options_.block_size,
              LevelDiagonal(a, near_null && near_null->ndim() == 1 ? near_null : std::nullopt),
              Array(), earlier};
  window_->together([&] {
    front.scale =
        inverse_diagonal(multigrid_name, front.diagonal.values(), window_->extent().first);
  });
  while (coarsest_.columns->shared()) {
    if (!add_level(front)) return;
  }
  const std::size_t shared_levels = levels_.size();
  window_->together([&] {
    while (add_level(front)) {
    }
    if (!last_smoother_) invert_coarsest(front);
  });
  if (window_->shared()) share_sizes(shared_levels);
}

bool Hierarchy::add_level(Front& front) {
  if (coarsest_.columns->total() <= options_.max_coarse) {
    if (!coarsest_.columns->shared()) return false;
    add_gathering(front);
    return true;
  }
  const Splitting fine(multigrid_name, coarsest_, front.scale, front.block_size);
  const bool directed = is_directed(front);
  std::optional<Coarsening> coarsening = coarsen(fine, directed, front.earlier);
  if (coarsening && std::holds_alternative<Gathering>(*coarsening)) {
    add_gathering(front);
    return true;
  }
  const double bound = directed ? 0 : fine.spectral_bound(front.diagonal.values());
  const auto* classical = coarsening ? std::get_if<ClassicalCoarsening>(&*coarsening) : nullptr;
  const Smoother smoother =
      directed ? directed_smoother(fine, options_.degree,
                                   classical != nullptr ? &classical->is_coarse() : nullptr)
               : polynomial_smoother(fine, options_.degree, bound);
  if (!coarsening) {
    last_smoother_ = smoother;
    return false;
  }
  const LevelTransfer transfer = [&] {
    if (classical != nullptr) return classical->transfer(fine);
    if (auto* system = std::get_if<SystemCoarsening>(&*coarsening)) {
      return system->transfer(fine, bound, *front.near_null);
    }
    return std::get<ScalarCoarsening>(*coarsening).transfer(fine, bound, front.near_null);
  }();
  front.near_null = transfer.near_null;
  const FullBlocks blocks{front.block_size, front.near_null ? front.near_null->shape()[1] : 1};
  levels_.push_back(
      {*coarsening, transfer.prolongator, transfer.restrictor, blocks, smoother, !directed});
  set_coarsest(transfer.coarse);
  front.directed = directed;
  front.block_size = blocks.width;
  front.diagonal.coarsen(transfer);
  front.scale = front.diagonal.inverse_or_zero();
  return true;
}

void Hierarchy::add_gathering(Front& front) {
  const SparseMatrix& a = coarsest_.matrix;
  const std::shared_ptr<const Window> fewer = coarsest_.columns->gathered();
  const LevelMap identity = LevelMap::of(
      {sparse::eye_array(a.rows(), fewer->size(), 0, {Format::csr, a.dtype(), a.device()}), fewer});
  levels_.push_back({.coarsening = Gathering{},
                     .prolongator = identity,
                     .restrictor = identity.adjoint(),
                     .blocks = {},
                     .smoother = Smoother(coarsest_, {}),
                     .before = false,
                     .after = false});
  set_coarsest(fewer->summed_at_owners(fewer->placed(fewer->with_all_rows(coarsest_.numbered()))));
  if (front.near_null) front.near_null = fewer->at_owners(*front.near_null);
  front.diagonal.move_to(*fewer);
  front.scale = fewer->at_owners(front.scale);
}

void Hierarchy::set_coarsest(const WindowRows& a) {
  coarsest_ = a.columns->extent().ranks > 1 ? a : WindowRows(a.matrix);
  sizes_.push_back({coarsest_.columns->total(), coarsest_.columns->count(a.matrix.nnz())});
}

void Hierarchy::share_sizes(std::size_t first) {
  sizes_.resize(first + 1 + window_->count(static_cast<i64>(levels_.size() - first)));
  for (Size& size : std::span(sizes_).subspan(first)) {
    size = {window_->count(size.rows), window_->count(size.entries)};
  }
}

void Hierarchy::invert_coarsest(const Front& front) {
  const SparseMatrix& a = coarsest_.matrix;
  const LevelDiagonal& diagonal = front.diagonal;
  const Hierarchy* earlier = front.earlier;
  if (a.rows() <= most_inverted) {
    inverse_ = diagonal.inverse_of(a);
    return;
  }
  factors_.emplace(multigrid_name, a, diagonal.regularization(),
                   diagonal.needs_anchors() ? std::optional(diagonal.noise()) : std::nullopt,
                   earlier != nullptr && earlier->factors_ ? &*earlier->factors_ : nullptr);
}

bool Hierarchy::is_directed(const Front& front) const {
  if (options_.method != MultigridMethod::convection) return false;
  if (front.earlier != nullptr && levels_.size() < front.earlier->levels_.size()) {
    const Level& level = front.earlier->levels_[levels_.size()];
    return level.before != level.after;
  }
  return front.directed || skewness(coarsest_) > most_diffusive;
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
  i64 count = 1;
  for (std::size_t depth = 0; depth < levels_.size(); ++depth) count += gathers(depth) ? 0 : 1;
  if (count == options_.max_levels) return std::nullopt;

  const auto if_worthwhile = [&](const auto& way) -> std::optional<Coarsening> {
    if (way.share() == 0) return std::nullopt;
    if (way.share() <= most_coarse_share) return way;
    // An aggregate lies within one rank, so fewer ranks may do better.
    if (!classical && fine.window().extent().ranks > 1) return Gathering{};
    return std::nullopt;
  };
  if (classical) return if_worthwhile(ClassicalCoarsening(fine, options_.strength, directed));
  if (options_.near_null && options_.near_null->ndim() == 2) {
    const i64 components = lesser(fine.block_size, *options_.block_size);
    return if_worthwhile(SystemCoarsening(fine, options_.strength, components));
  }
  return if_worthwhile(ScalarCoarsening(fine, options_.strength));
}

bool Hierarchy::gathers(std::size_t depth) const {
  return depth < levels_.size() && std::holds_alternative<Gathering>(levels_[depth].coarsening);
}

std::vector<solvers::MultigridLevel> Hierarchy::describe() const {
  std::vector<solvers::MultigridLevel> all;
  const auto own_rows = [&](const SparseMatrix& a, const Window& columns, std::size_t depth) {
    return a.rows() > 0 ? columns.numbered(a) : without_entries(a, 0, sizes_[depth].rows);
  };
  for (std::size_t depth = 0; depth < sizes_.size(); ++depth) {
    if (gathers(depth)) continue;
    all.push_back({own_rows(matrix(depth).matrix, *matrix(depth).columns, depth), {}});
    if (depth + 1 == sizes_.size()) break;
    const LevelMap p =
        depth < levels_.size() ? levels_[depth].prolongator : LevelMap::of(coarsest_);
    all.back().prolongator = own_rows(p.matrix, *p.columns, depth + 1);
  }
  return all;
}

double Hierarchy::operator_complexity() const {
  i64 entries = 0;
  for (std::size_t depth = 0; depth < sizes_.size(); ++depth) {
    if (!gathers(depth)) entries += sizes_[depth].entries;
  }
  const i64 finest = sizes_[0].entries;
  return finest > 0 ? static_cast<double>(entries) / static_cast<double>(finest) : 1;
}

Hierarchy Hierarchy::adjoint() const {
  Hierarchy result = *this;
  for (Level& level : result.levels_) {
    level.smoother = level.smoother.adjoint();
    if (level.before == level.after) continue;  // the restrictor is the prolongator's adjoint
    std::swap(level.before, level.after);
    level.restrictor = std::exchange(level.prolongator, level.restrictor.adjoint()).adjoint();
  }
  if (last_smoother_) result.last_smoother_ = last_smoother_->adjoint();
  if (inverse_) result.inverse_ = conjugated(inverse_->mT().copy());
  if (factors_) result.factors_ = factors_->adjoint();
  return result;
}

bool Hierarchy::visits_twice(std::size_t depth) const {
  if (depth == levels_.size() || options_.cycle == solvers::Cycle::v) return false;
  if (gathers(depth - 1)) return false;
  return options_.cycle == solvers::Cycle::w ||
         least_shrinkage * sizes_[depth].entries <= sizes_[depth - 1].entries;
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
  const WindowRows& a = level.smoother.matrix();
  const Window& window = *a.columns;
  const auto vector = [&](i64 size) { return allocate(backend_of(b), b.dtype(), {size}); };
  // The iterates have room for their ghosts.
  Array current = window.size() == x.size() ? x : vector(window.size());
  Array spare = vector(window.size());
  if (!from_zero && window.size() != x.size()) copy_into(x, window.own_part(current));
  if (level.before) level.smoother.smooth(b, current, spare, from_zero);
  const bool is_zero = from_zero && !level.before;

  const Array residual = is_zero ? b : window.own_part(spare);
  if (!is_zero) {
    window.fetch(current);
    relax_into(residual,
               {.a = rows_of(a.matrix), .group = fine, .x = span_of(current), .b = span_of(b)});
  }
  const Array coarse_b = level.restrictor.times(residual, coarse);
  const Array coarse_x = vector(coarse_b.size());
  cycle(depth + 1, coarse_b, coarse_x, true);
  if (visits_twice(depth + 1)) cycle(depth + 1, coarse_b, coarse_x, false);
  level.prolongator.add_product(coarse_x, fine, window.own_part(current), is_zero);

  if (level.after) level.smoother.smooth(b, current, spare, false);
  // An odd count of steps ends in the other array.
  if (!overlaps(current, x)) copy_into(window.own_part(current), x);
}

}  // namespace tercet::detail
