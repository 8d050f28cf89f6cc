// Multigrid as an operation: its options, its finest level, and the operator.

#include <cmath>

#include "array/checks.hpp"
#include "core/fail.hpp"
#include "solvers/precondition/aggregates.hpp"
#include "solvers/precondition/hierarchy.hpp"
#include "tercet/creation.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sorting.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet {

namespace detail {

namespace {

using solvers::MultigridMethod;
using solvers::MultigridOptions;

constexpr const char* name = multigrid_name;

// The `skewness` from which `auto_` takes the method for convection. It doubles with each level.
constexpr double least_convection = 0.02;

/// A row of zeros, such as a graph's isolated node has, gets the largest entry of the diagonal. It
/// couples to nothing, so any value that keeps the cycle definite would do.
SparseMatrix with_empty_rows_filled(const WindowRows& rows, const Array& diagonal) {
  const SparseMatrix& a = rows.matrix;
  const Window& window = *rows.columns;
  const Array own = a.rows() > 0 ? diagonal[argmax(abs(diagonal)).item<i64>()] : sum(diagonal);
  const Array holds = equal(abs(own), window.maxima(abs(diagonal))).astype(own.dtype());
  const Array largest = window.summed(own * holds / window.summed(holds));
  if (a.rows() == 0) return a;
  const Array empty = equal(sparse::max(sparse::abs(a), {.axis = Axes{1}}), 0);
  return a + sparse::diags_array({empty * (largest + equal(largest, 0))}, {window.extent().before},
                                 a.shape());
}

/// The matrix of the finest level, with full blocks and values of its own.
WindowRows finest_matrix(std::string_view operation, const WindowRows& a, i64 block_size) {
  const Window& window = *a.columns;
  WindowRows rows(working_rows(a.matrix), a.columns);
  SparseMatrix& own = rows.matrix;
  window.together(
      [&] { require_finite_entries(operation, own, not_finite_row, window.extent().first); });
  const Array diagonal = rows.diagonal();
  if (window.count(all(diagonal).item<bool>() ? 0 : 1) > 0) {
    own = with_empty_rows_filled(rows, diagonal);
  }
  if (block_size > 1 && own.rows() % block_size == 0) own = with_full_blocks(own, block_size);
  // The rows in a shared window are a copy already.
  if (!window.shared()) own = detached(own, a.matrix);
  return rows;
}

i64 block_size_of(const MultigridOptions& options, const SparseMatrix& a) {
  const bool several = options.near_null && options.near_null->ndim() == 2;
  const bool square = a.blocksize()[0] == a.blocksize()[1];
  const i64 size = options.block_size.value_or(several && square ? a.blocksize()[0] : 1);
  if (size < 1 || a.rows() % size != 0) {
    fail("{}: block_size must be at least 1 and divide the {} rows, not {}", name, a.rows(), size);
  }
  return size;
}

void require_near_null(const Array& given, const SparseMatrix& a) {
  require_same_device(name, a.data(), given);
  require_castable(name, given.dtype(), a.dtype());
  const Shape& shape = given.shape();
  if (given.ndim() < 1 || given.ndim() > 2 || shape[0] != a.rows() ||
      (given.ndim() == 2 && shape[1] == 0)) {
    fail("{}: near_null must be one vector of shape [{}], or the columns of [{}, k], not {}", name,
         a.rows(), a.rows(), shape);
  }
}

/// One vector as [n] and those of a system as [n, k], each with 1 as its largest size.
Array checked_near_null(const Array& given, const WindowRows& rows, i64 block_size) {
  const SparseMatrix& a = rows.matrix;
  const Window& window = *rows.columns;
  window.together([&] { require_near_null(given, a); });
  const i64 count = given.ndim() == 2 ? given.shape()[1] : 1;
  Array vectors = reshape(given.astype(a.dtype()), {a.rows(), count});
  if (window.total() > 0) {
    const Array largest = window.maxima(abs(vectors));
    if (!all(isfinite(largest) * greater(largest, 0)).item<bool>()) {
      fail("{}: near_null must be finite, and not all zeros in any vector", name);
    }
    vectors = vectors / largest;
  }
  return contiguous(count == 1 && block_size == 1 ? vectors.select(1, 0) : vectors);
}

/// Interpolating from two edges away would fill the levels of a network. One is told from a mesh by
/// its hubs, or by how many more nodes lie within three edges than within two.
bool is_mesh(const WindowRows& a) {
  constexpr i64 sampled_rows = 64;
  constexpr double most_growth = 3.75;
  const Window& window = *a.columns;
  const Pattern& pattern = *Internals::pattern(a.matrix);
  const bool has_hub = pattern.rows() > 0 && pattern.longest_row() > longest_ordinary_row(pattern);
  if (window.count(has_hub ? 1 : 0) > 0) return false;
  const auto widened = [&](const WindowRows& rows) {
    const WindowRows reach = rows.columns->with_ghost_rows(a);
    return WindowRows(KeptProduct()(rows.matrix, reach.matrix), reach.columns);
  };
  const Slice sample{.step = window.total() / sampled_rows | 1};
  const WindowRows near = widened({sparse::select(a.matrix, sample), a.columns});
  const auto further = static_cast<double>(window.count(widened(near).matrix.nnz()));
  return further <= most_growth * static_cast<double>(window.count(near.matrix.nnz()));
}

/// Checked, and with nothing left to choose.
MultigridOptions completed(MultigridOptions options, const WindowRows& rows, i64 block_size) {
  const SparseMatrix& a = rows.matrix;
  const Window& window = *rows.columns;
  require_degree(name, options.degree);
  if (!(options.strength >= 0 && options.strength <= 1)) {
    fail("{}: strength must be from 0 to 1, not {}", name, options.strength);
  }
  if (options.max_coarse < 1 || options.max_levels < 1) {
    fail("{}: max_coarse and max_levels must be at least 1, not {} and {}", name,
         options.max_coarse, options.max_levels);
  }
  options.block_size = block_size;
  if (options.near_null) {
    options.near_null = checked_near_null(*options.near_null, rows, block_size);
  } else if (block_size > 1 && window.total() > 0) {
    const Array constants = eye(block_size, block_size, {a.dtype(), a.device()});
    options.near_null = tile(constants, {a.rows() / block_size, 1});
  }
  if (options.method == MultigridMethod::auto_) {
    const bool flows = !options.near_null && window.total() > options.max_coarse &&
                       skewness(rows) > least_convection && is_mesh(rows);
    options.method = flows ? MultigridMethod::convection : MultigridMethod::aggregation;
  }
  if (options.near_null && options.method != MultigridMethod::aggregation) {
    fail("{}: only the method 'aggregation' takes near_null or block_size", name);
  }
  return options;
}

}  // namespace

std::shared_ptr<const Hierarchy> set_up_hierarchy(const WindowRows& a, i64 block_size,
                                                  const MultigridOptions& options) {
  const WindowRows rows = finest_matrix(name, a, block_size);
  implicit::Origin origin(a.matrix.data());
  if (options.near_null) origin.add(*options.near_null);
  return std::make_shared<Hierarchy>(rows, completed(options, rows, block_size), nullptr, origin);
}

std::shared_ptr<const Hierarchy> refresh_hierarchy(const char* operation, const WindowRows& a,
                                                   const Hierarchy& earlier) {
  const WindowRows& first = earlier.matrix(0);
  const WindowRows rows = finest_matrix(operation, a, *earlier.options().block_size);
  a.columns->together([&] {
    require_alike(operation, first.matrix.data(), rows.matrix.data());
    if (a.columns->shared() != earlier.window().shared() ||
        !same_positions(*Internals::pattern(first.numbered()),
                        *Internals::pattern(rows.numbered()))) {
      fail("{}: the matrix has another pattern than the first; make a new multigrid", operation);
    }
  });
  implicit::Origin origin(a.matrix.data());
  origin.add(earlier.origin());
  return std::make_shared<Hierarchy>(
      WindowRows(first.matrix.with_values(rows.matrix.data()), a.columns), earlier.options(),
      &earlier, origin);
}

namespace {

solvers::Product cycling(std::shared_ptr<const Hierarchy> hierarchy) {
  return [hierarchy = std::move(hierarchy)](const Array& b, const Array& x) {
    hierarchy->window().run([&] { hierarchy->cycle(0, b, x, true); });
  };
}

solvers::LinearOperator operator_of(const std::shared_ptr<const Hierarchy>& hierarchy) {
  const auto make_adjoint = [=] {
    std::shared_ptr<const Hierarchy> adjoint;
    hierarchy->window().run([&] { adjoint = std::make_shared<Hierarchy>(hierarchy->adjoint()); });
    return cycling(adjoint);
  };
  return operator_like(hierarchy->matrix(0).matrix,
                       {.origin = hierarchy->origin(),
                        .apply = cycling(hierarchy),
                        .make_adjoint = make_adjoint,
                        .sum_over_ranks = hierarchy->window().rank_sum()});
}

std::shared_ptr<const Hierarchy> set_up(const OpContext& /*call*/, const SparseMatrix& a,
                                        const MultigridOptions& options) {
  return set_up_hierarchy(a, block_size_of(options, a), options);
}

std::shared_ptr<const Hierarchy> refresh(const OpContext& call, const SparseMatrix& a,
                                         const Hierarchy& earlier) {
  return refresh_hierarchy(call.name(), a, earlier);
}

/// The samples of both operations.
void sample_multigrid(Samples& s) {
  solvers::multigrid(s.sparse_positive_definite(), {.max_coarse = 2})
      .refreshed(s.sparse_positive_definite());
}

const Primitive multigrid_op("sparse.linalg.multigrid", preconditioner_facts, preconditioner_shape,
                             set_up, sample_multigrid);
const Primitive refresh_op("sparse.linalg.Multigrid.refreshed",
                           {.label = "Multigrid.refreshed",
                            .dtypes = takes::full_floats,
                            .vendor = Vendor::missing,
                            .waits = true,
                            .no_derivative = preconditioner_facts.no_derivative},
                           preconditioner_shape, refresh, sample_multigrid);

}  // namespace

}  // namespace detail

namespace solvers {

using namespace detail;

Multigrid::Multigrid(const SparseMatrix& a, const MultigridOptions& options)
    : Multigrid(detail::apply(multigrid_op, a, options)) {}

Multigrid::Multigrid(std::shared_ptr<const Hierarchy> hierarchy)
    : LinearOperator(operator_of(hierarchy)), hierarchy_(std::move(hierarchy)) {}

Multigrid Multigrid::refreshed(const SparseMatrix& a) const {
  return Multigrid(detail::apply(refresh_op, a, *hierarchy_));
}

std::vector<MultigridLevel> Multigrid::levels() const {
  hierarchy_->origin().require_constant("a level of multigrid", only_preconditions);
  return hierarchy_->describe();
}

double Multigrid::operator_complexity() const { return hierarchy_->operator_complexity(); }

MultigridMethod Multigrid::method() const { return hierarchy_->options().method; }

}  // namespace solvers
}  // namespace tercet
