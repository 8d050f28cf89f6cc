// Sparse triangular solves. The analysis sorts the rows into levels, of which each reads only the
// levels before it, and groups those into stages.

#include "sparse/triangular.hpp"

#include "array/checks.hpp"
#include "backend/interface/sparse_vendor.hpp"
#include "backend/interface/structure.hpp"
#include "core/fail.hpp"
#include "linalg/factorization.hpp"
#include "linalg/solve/inner_solves.hpp"
#include "sparse/formats/entries.hpp"
#include "sparse/value_maps.hpp"
#include "sparse/vendor.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sorting.hpp"
#include "tercet/sparse_operations.hpp"
#include "tercet/sparse_products.hpp"

namespace tercet::detail {

namespace {

constexpr const char* name = "spsolve_triangular";

// One group of threads gets through a level of this many rows in less time than a launch takes.
constexpr i64 narrow_level = 128;
// What that group takes in one launch: enough to hide it, and far short of any watchdog.
constexpr i64 most_stage_levels = 256;
constexpr i64 most_stage_rows = 4096;

std::vector<Stage> group_levels(const std::vector<i64>& starts) {
  std::vector<Stage> stages;
  bool open = false;
  for (i64 level = 0; level + 1 < std::ssize(starts); ++level) {
    const i64 rows = starts[level + 1] - starts[level];
    const bool narrow = rows <= narrow_level;
    if (!open || !narrow) stages.push_back({.first_level = level, .first_row = starts[level]});
    Stage& stage = stages.back();
    ++stage.levels;
    stage.rows += rows;
    open = narrow && stage.levels < most_stage_levels && stage.rows < most_stage_rows;
  }
  return stages;
}

/// Waits.
void require_no_pivot(const Array& flags, std::string_view problem) {
  if (!any(flags).item<bool>()) return;
  const i64 row = first_true(flags);
  Failure{0, row + 1, "the matrix"}.raise(
      name, fmt::format("is singular: the diagonal entry of row {} {}", row, problem));
}

/// Waits. NaN or infinity in the right-hand side may spread, and nothing else may bring them.
void require_finite_solution(const Array& x, const Array& sides) {
  if (all(isfinite(x)).item<bool>() || !all(isfinite(sides)).item<bool>()) return;
  throw LinAlgError(
      fmt::format("{}: the solution overflows {}, or the matrix holds NaN or infinity", name,
                  x.dtype()),
      0, -1);
}

}  // namespace

void require_read_triangle(std::string_view operation, const SparseMatrix& a, bool lower,
                           i64 unread, std::string_view remedy) {
  if (unread == 0 || count_nonzero(a.data()).item<i64>() > unread + a.rows()) return;
  const auto holds_values = [&](bool below) {
    return any((below ? sparse::tril(a, -1) : sparse::triu(a, 1)).data()).item<bool>();
  };
  if (holds_values(lower) || !holds_values(!lower)) return;
  fail(
      "{}: reads the {} triangle, but the matrix has entries off its diagonal only in the {} one; "
      "{}",
      operation, lower ? "lower" : "upper", lower ? "upper" : "lower", remedy);
}

TriangleAnalysis::TriangleAnalysis(const SparseMatrix& a, const solvers::TriangleOptions& given)
    : options(given), pattern(Internals::pattern(a.asformat(Format::csr))) {
  TriangleLevels& own = *this;
  own = *pattern->levels(options.lower, options.unit_diagonal).get([&] {
    find_levels(a);
    return std::make_shared<const TriangleLevels>(own);
  });
}

void TriangleAnalysis::find_levels(const SparseMatrix& a) {
  const i64 n = a.rows();
  const Array rows = count_up(backend_of(a.data()), a.index_dtype(), n);
  const Positions on_diagonal{.rows = span_of(rows), .indices = span_of(rows)};
  diagonal = search(pattern->positions(), on_diagonal, backend_of(rows));
  const Array absent = greater_equal(-1, diagonal);
  if (!options.unit_diagonal) require_no_pivot(absent, "is not stored");

  const Array places = search(pattern->positions(), on_diagonal, backend_of(rows), false);
  const auto below = sum(places - all_but_last(pattern->offsets())).item<i64>();
  const i64 above = a.nnz() - below - n + (options.unit_diagonal ? sum(absent).item<i64>() : 0);
  entries = options.lower ? below : above;
  unread = options.lower ? above : below;
  levels = lesser<i64>(n, 1);
  if (a.nnz() > 0) sort_by_level(a);
}

void TriangleAnalysis::sort_by_level(const SparseMatrix& a) {
  Backend& on = backend_of(diagonal);
  const i64 n = a.rows();
  const Array row_levels = allocate(on, a.index_dtype(), {n});
  const Array workspace = allocate(on, a.index_dtype(), {2, n});
  const Array progress = allocate_filled(on, a.index_dtype(), {4}, 0);
  const auto transposed = [&] {
    const Pattern& columns =
        a.format() == Format::csc ? *Internals::pattern(a) : *pattern->transposed().pattern;
    return Positions{.offsets = span_of(columns.offsets()), .indices = span_of(columns.indices())};
  };
  for (i64 done = 0; done < n;) {
    on.run(LevelSearch{triangle({}), transposed, span_of(row_levels), span_of(workspace),
                       span_of(progress), done == 0});
    const std::vector<i64> counts = progress.to_vector<i64>();
    done = counts[0];
    levels = counts[1];
  }
  order = sort_order(row_levels, levels);
  starts = compress_rows(gather(row_levels, order), levels);
  stages = group_levels(starts.to_vector<i64>());
}

/// An analysis, with what the derivatives of its solves add to it.
struct AnalyzedTriangle : TriangleAnalysis {
  explicit AnalyzedTriangle(TriangleAnalysis analysis) : TriangleAnalysis(std::move(analysis)) {}

  /// Stands for the pattern, in CSR.
  SparseMatrix form() const { return Internals::sparse(Format::csr, pattern, pattern->indices()); }

  /// That of the transposed matrix. Waits the first time.
  const std::shared_ptr<const AnalyzedTriangle>& transposed() const {
    return transposed_.get([&] {
      const std::shared_ptr<const Pattern>& turned = pattern->transposed().pattern;
      return std::make_shared<const AnalyzedTriangle>(
          TriangleAnalysis(Internals::sparse(Format::csr, turned, turned->indices()),
                           {!options.lower, options.unit_diagonal}));
    });
  }

  /// The matrix of these values on the pattern, with zeros at the entries that a solve leaves out.
  SparseMatrix read_part(const Array& values) const {
    const Array& flags = is_read_.get([&] {
      const Array above = pattern->indices() - pattern->entry_rows();
      return greater_equal(options.lower ? -above : above, options.unit_diagonal ? 1 : 0);
    });
    return on_pattern(form(), where(flags, values, 0));
  }

 private:
  Lazy<std::shared_ptr<const AnalyzedTriangle>> transposed_;
  Lazy<Array> is_read_;
};

using SharedTriangle = std::shared_ptr<const AnalyzedTriangle>;

inline void list_arrays(Operands& /*list*/, const TriangleAnalysis& /*analysis*/) {}
inline void list_arrays(Operands& list, const solvers::SubstitutionOptions& x) { list.add(x.out); }

}  // namespace tercet::detail

namespace tercet::solvers {

using namespace detail;

namespace {

void check_square(OpContext& /*call*/, const SparseMatrix& a, const TriangleOptions& /*options*/) {
  require_square(name, a.shape());
}

TriangleAnalysis analyze(const OpContext& /*call*/, const SparseMatrix& a,
                         const TriangleOptions& options) {
  const SparseMatrix entries = a.format() == Format::csc ? a : view_as(a, Format::csr);
  TriangleAnalysis analysis(entries, options);
  require_read_triangle(name, entries, options.lower, analysis.unread,
                        options.lower ? "set `lower` to false" : "set `lower` to true");
  return analysis;
}

void substitute_shape(OpContext& call, const SparseMatrix& a, const Array& b,
                      const SharedTriangle& plan, const SubstitutionOptions& options) {
  require_same_device(name, plan->diagonal, a.data());
  require_sides(name, a.shape(), b, a.rows());
  if (options.out) require_output(name, *options.out, b.shape(), call.dtype(), call.on());
  call.gives(b.shape());
}

/// What a solve keeps for its derivatives.
struct Solved {
  SharedTriangle plan;
  bool check;
};

Array substitute(const OpContext& call, const SparseMatrix& a, const Array& b,
                 const SharedTriangle& shared, const SubstitutionOptions& options) {
  if (call.is_observed()) call.save(Solved{shared, options.check});
  const AnalyzedTriangle& plan = *shared;
  const SparseMatrix rows = view_as(a, Format::csr);
  if (!same_positions(*plan.pattern, *Internals::pattern(rows))) {
    fail("{}: the plan was made for another pattern", name);
  }
  const Array values = rows.data().astype(call.dtype());
  const std::optional<Array>& out = options.out;
  if (options.check && !plan.options.unit_diagonal) {
    require_no_pivot(equal(gather(values, plan.diagonal), 0), "is zero");
  }
  std::optional<Array> given;
  if (options.check && !InnerSolves::active()) given = out && overlaps(*out, b) ? b.copy() : b;

  const i64 width = b.ndim() == 2 ? b.shape()[1] : 1;
  const bool vendor = vendor_takes(name, values, {SparseRoutine::solve, a.rows(), rows.nnz()});
  const bool in_place = out && out->is_contiguous() && !overlaps(*out, values);
  const Array x = in_place ? *out : call.allocate();
  x.assign(b);
  if (x.size() > 0 && rows.nnz() > 0) {
    const Array sides = reshape(x, {a.rows(), width});
    const SparseTriangle triangle = plan.triangle(span_of(values));
    if (vendor) {
      vendor_substitute(triangle, sides);
    } else {
      call.on().run(Substitute{triangle, plan.schedule(), matrices_of(sides)});
    }
    if (given) require_finite_solution(x, *given);
  }
  if (out && !in_place) copy_into(x, *out);
  return out.value_or(x);
}

Array analyze_and_substitute(const OpContext& call, const SparseMatrix& a, const Array& b,
                             const TriangleOptions& options) {
  return substitute(call, a, b, std::make_shared<const AnalyzedTriangle>(analyze(call, a, options)),
                    {});
}

ops::Values pull_back(const ops::Invocation& call, const ops::Values& cotangents);
ops::Values push_forward(const ops::Invocation& call, const ops::Values& tangents);

/// The operands start with a and b.
const Derivative solve_derivative{pull_back, push_forward, {.operands = 0b1}};

/// The samples of both solves.
void sample_triangular(Samples& s) {
  const SparseMatrix a = s.sparse();
  TriangularPlan(a, {.lower = false}).solve(a, s.matrix(6, 2));
  spsolve_triangular(a, s.vector(6));
}

const Primitive plan_op("sparse.linalg.TriangularPlan",
                        {.label = name, .waits = true, .no_derivative = reasons::discrete},
                        check_square, analyze, [](Samples& s) { TriangularPlan{s.sparse()}; });
const Primitive substitute_op(
    "sparse.linalg.TriangularPlan.solve",
    {.label = name, .dtypes = takes::full_floats, .vendor = Vendor::sparse, .waits = true},
    substitute_shape, substitute, sample_triangular, solve_derivative);
const Primitive solve_op("sparse.linalg.spsolve_triangular",
                         {.dtypes = takes::full_floats, .vendor = Vendor::sparse, .waits = true},
                         sparse_solve_shape, analyze_and_substitute, sample_triangular,
                         solve_derivative);

// For T x = b, the gradient of b solves Tᴴ y = g, and that of T is -y xᴴ at the entries of T.
ops::Values pull_back(const ops::Invocation& call, const ops::Values& cotangents) {
  if (!wants(call, 0) && !wants(call, 1)) return {};
  const auto& [plan, check] = saved_of<Solved>(call);
  const SparseMatrix& a = *sparse_at(call.operands, 0);
  const SharedTriangle& turned = plan->transposed();
  const Array by_rows = entries_at(a, plan->form());
  const SparseMatrix adjoint_matrix = on_pattern(
      turned->form(), gather_values(conjugated(by_rows), plan->pattern->transposed().order));
  const Array y = apply(substitute_op, adjoint_matrix, *array_at(cotangents, 0), turned,
                        SubstitutionOptions{.check = check});
  if (!wants(call, 0)) return {ops::Value(), y};
  const auto columns = [](const Array& x) { return x.ndim() == 1 ? expand_dims(x, 1) : x; };
  const SparseMatrix outer = sparse::sddmm(columns(y), adjoint(columns(*array_at(call.results, 0))),
                                           plan->form(), {.alpha = -1});
  return {entries_at(plan->read_part(outer.data()), a), y};
}

ops::Values push_forward(const ops::Invocation& call, const ops::Values& tangents) {
  const auto& [plan, check] = saved_of<Solved>(call);
  std::optional<Array> sides;
  if (const Array* db = array_at(tangents, 1)) sides = *db;
  if (const SparseMatrix* da = sparse_at(tangents, 0)) {
    const Array change =
        matmul(plan->read_part(entries_at(*da, plan->form())), *array_at(call.results, 0));
    sides = sides ? *sides - change : -change;
  }
  if (!sides) return {};
  return {apply(substitute_op, *sparse_at(call.operands, 0), *sides, plan,
                SubstitutionOptions{.check = check})};
}

}  // namespace

struct TriangularPlan::Analysis {
  SharedTriangle triangle;
};

TriangularPlan::TriangularPlan(const SparseMatrix& a, const TriangleOptions& options)
    : analysis_(std::make_shared<Analysis>(
          Analysis{std::make_shared<const AnalyzedTriangle>(apply(plan_op, a, options))})) {}

i64 TriangularPlan::levels() const { return analysis_->triangle->levels; }

Array TriangularPlan::solve(const SparseMatrix& a, const Array& b,
                            const SubstitutionOptions& options) const {
  return apply(substitute_op, a, b, analysis_->triangle, options);
}

Array spsolve_triangular(const SparseMatrix& a, const Array& b, const TriangleOptions& options) {
  return apply(solve_op, a, b, options);
}

}  // namespace tercet::solvers
