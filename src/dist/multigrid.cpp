// Multigrid of a distributed matrix: the hierarchy of one device, on windows that span the ranks.

#include "core/fail.hpp"
#include "dist/agreement.hpp"
#include "dist/rank_window.hpp"
#include "solvers/precondition/hierarchy.hpp"

namespace tercet::solvers {

using namespace detail;

namespace {

constexpr const char* name = multigrid_name;

// A rank keeps at least this many times `max_coarse` rows of a coarse level. With fewer, their
// product takes less time than its messages, and the aggregates are cut short.
constexpr i64 least_share = 2;

std::string describe(const MultigridOptions& options) {
  const std::optional<Array>& vectors = options.near_null;
  return fmt::format(
      "near_null {}, block_size {}, method {}, strength {}, degree {}, cycle {}, max_coarse {} and "
      "max_levels {}",
      vectors ? describe_rows(*vectors) : "absent", options.block_size.value_or(1),
      static_cast<int>(options.method), options.strength, options.degree,
      static_cast<int>(options.cycle), options.max_coarse, options.max_levels);
}

WindowRows finest_rows(const char* operation, const dist::Matrix& a,
                       const MultigridOptions& options) {
  const i64 block_size = options.block_size.value_or(1);
  require_one_kind(operation, a.comm());
  require_split_alike(operation, a);
  require_whole_nodes(operation, a.row_partition(), block_size);
  if (a.comm().size() == 1) return a.diagonal_block();
  const i64 last_rows = lesser(options.max_coarse, a.shape()[0]);
  return RankWindow::rows_of(a, block_size, least_share * last_rows);
}

// The diagonal block stands first, for the rules on devices and dtypes.

constexpr auto no_arrays = [](OpContext& /*call*/, const auto&... /*arguments*/) {};

std::shared_ptr<const Hierarchy> set_up(const OpContext& /*call*/, const SparseMatrix& /*block*/,
                                        const MultigridOptions& options, const dist::Matrix* a) {
  DistInternals::group(a->comm()).require_same(name, describe(options));
  return set_up_hierarchy(finest_rows(name, *a, options), options.block_size.value_or(1), options);
}

std::shared_ptr<const Hierarchy> refresh(const OpContext& call, const SparseMatrix& /*block*/,
                                         const Hierarchy& earlier, const dist::Matrix* a) {
  return refresh_hierarchy(call.name(), finest_rows(call.name(), *a, earlier.options()), earlier);
}

constexpr Facts labelled(const char* label) {
  Facts facts = preconditioner_facts;
  facts.label = label;
  return facts;
}

const Primitive multigrid_op("dist.multigrid", labelled(name), no_arrays, set_up);
const Primitive refresh_op("dist.Multigrid.refreshed", labelled("Multigrid.refreshed"), no_arrays,
                           refresh);

}  // namespace

Multigrid::Multigrid(const dist::Matrix& a, const MultigridOptions& options)
    : Multigrid(DistInternals::group(a.comm()).run_operation(multigrid_op, a.diagonal_block(),
                                                             options, &a)) {}

Multigrid Multigrid::refreshed(const dist::Matrix& a) const {
  return Multigrid(DistInternals::group(a.comm()).run_operation(refresh_op, a.diagonal_block(),
                                                                *hierarchy_, &a));
}

}  // namespace tercet::solvers
