// Operators that approximate the inverse of a sparse matrix, for the `M` of a Krylov method.

#include "solvers/preconditioners.hpp"

#include "solvers/split.hpp"

namespace tercet::python {

using namespace solvers;

template <>
inline const Words<MultigridMethod> words<MultigridMethod> = {
    {"auto", MultigridMethod::auto_},
    {"aggregation", MultigridMethod::aggregation},
    {"classical", MultigridMethod::classical},
    {"convection", MultigridMethod::convection}};

template <>
inline const Words<Cycle> words<Cycle> = {{"auto", Cycle::auto_}, {"V", Cycle::v}, {"W", Cycle::w}};

namespace {

using Matrix = const SparseMatrix&;

using WholeOrSplit = Unconverted<"tercet.typing.MatrixLike | tercet.dist.Matrix">;

/// Calls `make` on either kind of matrix.
Multigrid with_matrix(const WholeOrSplit& given, const auto& make) {
  if (const auto* a = get_if<dist::Matrix>(given.object))
    return without_gil([&] { return make(*a); });
  const SparseMatrix a = convert<SparseMatrix>(given);
  return without_gil([&] { return make(a); });
}

template <auto Factor>
IncompleteFactors zero_fill(Matrix a, double shift) {
  return Factor(a, {shift});
}

IncompleteFactors call_spilu(Matrix a, std::optional<double> drop_tol,
                             std::optional<double> fill_factor,
                             const Object<"str | None">& drop_rule, const PermcSpec& permc_spec,
                             std::optional<double> diag_pivot_thresh, const nb::object& /*relax*/,
                             const nb::object& /*panel_size*/,
                             const Object<"dict[str, object] | None">& options) {
  const nb::object given = to_flag(drop_rule) ? nb::str(drop_rule) : nb::str("basic,area");
  const nb::set rules(given.attr("lower")().attr("replace")(",", " ").attr("split")());
  if (to_flag(options) || rules.not_equal(nb::set(nb::make_tuple("basic", "area")))) {
    throw Unsupported("spilu: takes none of SuperLU's options, and no drop_rule but 'basic,area'");
  }
  const SpiluOptions usual;
  const SpiluOptions asked{
      drop_tol.value_or(usual.drop_tol), fill_factor.value_or(usual.fill_factor),
      diag_pivot_thresh.value_or(usual.diag_pivot_thresh), to_ordering(permc_spec)};
  return without_gil([&] { return spilu(a, asked); });
}

}  // namespace

void bind_preconditioners(nb::handle m) {
  using F = IncompleteFactors;
  Class<F>(m, "_IncompleteFactors", "The compiled half of `IncompleteFactors`.")
      .def("L(self)", &F::L)
      .def("U(self)", &F::U)
      .def("perm_r(self)", &F::perm_r)
      .def("perm_c(self)", &F::perm_c)
      .def("nnz(self)", &F::nnz)
      .def("solve(self, rhs, trans)", &F::solve);
  def_result<MultigridLevel, &MultigridLevel::matrix, &MultigridLevel::prolongator>(
      m, "MultigridLevel(matrix, prolongator)",
      "A level's matrix A, and the P with which the next one's is Pᴴ A P. The last has none.");
  Class<Multigrid>(m, "_Multigrid", "The compiled half of `Multigrid`.")
      .def("levels(self)", &Multigrid::levels)
      .def("operator_complexity(self)", &Multigrid::operator_complexity)
      .def("method(self)", &Multigrid::method)
      .def("refreshed(self, A)", [](const Multigrid& self, const WholeOrSplit& given) {
        return with_matrix(given, [&](const auto& a) { return self.refreshed(a); });
      });

  def(m, "jacobi(A)", jacobi, "The inverse of the diagonal, which must hold no zero.");
  def(m, "block_jacobi(A, block_size)", block_jacobi,
      "The inverses of the diagonal blocks of `block_size` rows. The last may be smaller.");
  def(
      m, "chebyshev(A, degree=4, *, bounds=None)",
      [](Matrix a, int degree, std::optional<std::pair<double, double>> bounds) {
        return chebyshev(a, {degree, bounds});
      },
      R"(`degree` steps of Chebyshev's iteration from zero, on Jacobi's splitting.

`bounds` is the interval of eigenvalues of D⁻¹ A to aim at, where D is the diagonal. None may
lie above it. By default its end is estimated.)");
  def(m, "ilu0(A, *, shift=0)", zero_fill<ilu0>,
      "LU without pivoting or fill, of A with its diagonal multiplied by `1 + shift`.");
  def(
      m, "iluk(A, k=1, *, shift=0)",
      [](Matrix a, std::int64_t level, double shift) { return iluk(a, level, {shift}); },
      R"(As `ilu0`, with the fill up to level `k`.

An entry of A or of the diagonal has level 0, and the fill from two entries has the sum of their
levels plus 1.)");
  def(m, "ic0(A, *, shift=0)", zero_fill<ic0>,
      R"(Cholesky without fill, of A's lower triangle with its diagonal multiplied by `1 + shift`.

Raises LinAlgError for a pivot that is not positive, which a larger shift can avoid.)");
  def(m,
      "spilu(A, drop_tol=None, fill_factor=None, drop_rule=None, permc_spec=None, "
      "diag_pivot_thresh=None, relax=None, panel_size=None, options=None)",
      call_spilu, R"(Threshold LU with row pivoting, of a square matrix.

It is applied on A's device, but factored on the CPU, as the option `fallback` allows.

Args:
    drop_tol: Drops an entry below this share of its column's largest. Defaults to 1e-4.
    fill_factor: The most entries of the factors for each of A's. Defaults to 10.
    drop_rule: Only SciPy's default, "basic,area".
    permc_spec: The order of the columns, as for `splu`. The default is AMD for a symmetric
        pattern with no zero on the diagonal, else COLAMD.
    diag_pivot_thresh: The diagonal entry is the pivot while it is at least this share of the
        largest candidate. Defaults to 0.1.
    relax, panel_size: SuperLU's tuning of supernodes, which has no effect here.
    options: SuperLU's own; there must be none.)");
  def(
      m,
      "multigrid(A, near_null=None, *, block_size=None, method='auto', strength=0.15, degree=2, "
      "cycle='auto', max_coarse=500, max_levels=20)",
      [](const WholeOrSplit& given, const std::optional<Split<Dense>>& near_null,
         MaybeCount block_size, MultigridMethod method, double strength, int degree, Cycle cycle,
         std::int64_t max_coarse, int max_levels) {
        const MultigridOptions options{near_null,  strength,   degree,     cycle,
                                       max_coarse, max_levels, block_size, method};
        return with_matrix(given, [&](const auto& a) { return multigrid(a, options); });
      },
      R"(Algebraic multigrid, set up on A's device.

Args:
    A: Hermitian and definite, or from convection and diffusion. Its diagonal may be zero only
        in a row of zeros, such as a graph's isolated node has. A `dist.Matrix` gets one
        hierarchy over all ranks, and `near_null` then has this rank's rows.
    near_null: Vectors that A nearly annihilates, as (n,) or (n, k), such as the rigid motions
        of an elastic body. Defaults to a constant for each unknown of a node.
    block_size: The unknowns of each node, which are consecutive. Defaults to 1, or with
        several vectors to the side of A's blocks.
    method: "aggregation" is smoothed aggregation, and alone takes the two above. "classical"
        keeps some of the unknowns, and "convection" also restricts along the flow. "auto"
        takes "convection" for a matrix that is far from Hermitian, and else "aggregation".
    strength: Two unknowns may share an aggregate if their coupling is at least this share of
        their strongest ones.
    degree: Chebyshev steps before and after each coarse correction.
    cycle: "auto" visits a level twice, as "W" does, where that is cheap.
    max_coarse: A level with at most this many rows is the last, and is inverted.
    max_levels: A last level that is larger than `max_coarse` is only smoothed.)");
}

}  // namespace tercet::python
