// LU, Cholesky, QR and LDL.

#include "binding/class.hpp"
#include "linalg/scipy_arguments.hpp"
#include "modules.hpp"
#include "tercet/factors.hpp"

namespace tercet::python {

using namespace linalg;

template <>
inline const Words<QrMode> words<QrMode> = {{"reduced", QrMode::reduced},
                                            {"complete", QrMode::complete},
                                            {"r", QrMode::r},
                                            {"economic", QrMode::reduced},
                                            {"full", QrMode::complete}};
template <>
inline const Words<Side> words<Side> = {{"left", Side::left}, {"right", Side::right}};

namespace {

template <class Factors>
void def_solve(Class<Factors>& factors) {
  factors.def(
      "solve(self, b, *, check=True)",
      [](const Factors& self, const Array& b, bool check) { return self.solve(b, {check}); },
      "x with A x = b. Waits, and raises as `linalg.solve` does.");
}

nb::tuple as_pair(const LuFactors& f) { return nb::make_tuple(Array(f.lu), Array(f.pivots)); }

void bind_lu(nb::handle m) {
  using Self = const LuFactors&;
  def_solve(
      Class<LuFactors>(m, "LuFactors", "P A = L U. Unpacks as `(lu, pivots)`.")
          .placed_by([](Self f) { return f.lu.device(); })
          .property("lu", &LuFactors::lu,
                    "U on and above the diagonal, and L, without its 1s, below.")
          .property("pivots", &LuFactors::pivots,
                    "Step i exchanged rows i and `pivots[i]`, from 0.")
          .property("swaps", &LuFactors::swaps, "How many steps exchanged two different rows.")
          .property("info", &LuFactors::info,
                    "0; or k if pivot k, counted from 1, is zero; or -k if it is not finite.")
          .property(
              "singular", [](Self f) { return without_gil([&] { return f.singular(); }); },
              "Whether a pivot is zero, for each matrix.")
          .def("permute(self, b)", &LuFactors::permute, "P b.")
          .def("__len__(self)", [](Self) { return 2; })
          .def(
              "__iter__(self)", [](Self f)->Object<"collections.abc.Iterator[tercet.Array]"> {
                return nb::iter(as_pair(f));
              })
          .def("__getitem__(self, index, /)",
               [](Self f, const Object<"int">& index) -> ArrayObject {
                 return as_pair(f).attr("__getitem__")(index);
               })
          .def("__repr__(self)", [](Self f) {
            return nb::str("LuFactors(lu={!r}, pivots={!r}, swaps={!r}, info={!r})")
                .format(Array(f.lu), Array(f.pivots), Array(f.swaps), Array(f.info));
          }));
  def(
      m, "lu_factor(a, overwrite_a=False, check_finite=False, *, check=False)",
      [](const Array& a, Overwrite, bool check_finite, bool check) {
        check_if(check_finite, "lu_factor", a);
        return lu_factor(a, {check});
      },
      R"(Factors each matrix of `a` [..., m, n] with partial pivoting.

Finishes on a singular matrix and says so in `info`. With `check`, waits for that and raises
LinAlgError instead.)");
  def_result<PluResult, &PluResult::P, &PluResult::L, &PluResult::U>(m, "PLUResult(P, L, U)");
  def(m, "lu(a, permute_l=False, overwrite_a=False, check_finite=True, p_indices=False)",
      [](const Array& a, bool permute_l, Overwrite, bool check_finite,
         bool p_indices) -> std::variant<PluResult, std::tuple<Array, Array>> {
        check_if(check_finite, "lu", a);
        PluResult found = lu(a, {permute_l, p_indices});
        if (permute_l) return std::tuple(found.L, found.U);
        return found;
      },
      R"(P, L and U with a = P L U, for each matrix of `a` [..., m, n]. Waits only to `check_finite`.

With `permute_l`, gives P L and U. With `p_indices`, P is a vector, and a = L[P] U.)",
      {.overloads = {
           "(a: tercet.typing.ArrayLike, permute_l: typing.Literal[False] = ..., overwrite_a: "
           "bool = ..., check_finite: bool = ..., p_indices: bool = ...) -> PLUResult",
           "(a: tercet.typing.ArrayLike, permute_l: typing.Literal[True], overwrite_a: bool "
           "= ..., check_finite: bool = ..., p_indices: bool = ...) -> tuple[tercet.Array, "
           "tercet.Array]"}});
}

void bind_cholesky(nb::handle m) {
  def_result<CholeskyResult, &CholeskyResult::L, &CholeskyResult::info>(m,
                                                                        "CholeskyResult(L, info)");
  def(
      m, "cholesky(a, lower=None, overwrite_a=False, check_finite=False, *, upper=False)",
      [](const Array& a, std::optional<bool> lower, Overwrite, bool check_finite, bool upper) {
        if (upper && lower.value_or(false))
          throw ArgumentError("cholesky: lower and upper are both set");
        check_if(check_finite, "cholesky", a);
        return cholesky(a, {upper || !lower.value_or(true)});
      },
      R"(L with a = L Lᴴ, from the lower triangle; with `upper`, U with a = Uᴴ U, from the upper.

`lower=False` is the same as `upper`. Waits; raises LinAlgError if a matrix is not positive
definite.)");
  def(
      m, "cho_factor(a, lower=False, overwrite_a=False, check_finite=True)",
      [](const Array& a, bool lower, Overwrite, AlwaysChecked) {
        return std::tuple(cho_factor(a, lower), lower);
      },
      "The pair (factor, lower) that `cho_solve` takes, from that triangle. Raises as `cholesky` "
      "does.");
  def(
      m, "cholesky_ex(a, /, *, upper=False)",
      [](const Array& a, bool upper) { return cholesky_ex(a, {upper}); },
      R"(As `cholesky`, but does not wait or raise.

For a matrix that failed, the factor is NaN and `info` is the pivot, counted from 1.)");
}

using AnyQr = std::variant<QrResult, Array, PivotedQrResult, std::tuple<Array, Array>>;

/// The mode "r" leaves Q out of the result.
AnyQr any_qr(const Array& a, QrMode mode, bool pivoting, Overwrite, Lwork, bool check_finite) {
  check_if(check_finite, "qr", a);
  if (pivoting) {
    const PivotedQrResult found = pivoted_qr(a, {mode});
    return mode == QrMode::r ? AnyQr(std::tuple(found.R, found.P)) : found;
  }
  const QrResult found = qr(a, {mode});
  return mode == QrMode::r ? AnyQr(found.R) : found;
}

std::variant<QrResult, Array> any_tall_qr(const Array& a, QrMode mode,
                                          std::optional<std::int64_t> leaf_rows) {
  QrResult found = tall_qr(a, {mode, leaf_rows});
  if (mode == QrMode::r) return found.R;
  return found;
}

std::string qr_overload(const std::string& mode, const char* pivoting, const char* result) {
  return "(a: tercet.typing.ArrayLike, mode: " + mode + ", *, pivoting: " + pivoting +
         ", overwrite_a: bool = ..., lwork: int | None = ..., check_finite: bool = ...) -> " +
         result;
}

void bind_qr(nb::handle m) {
  const std::string with_q = "typing.Literal['reduced', 'complete', 'economic', 'full'] = ...";
  const std::string without_q = "typing.Literal['r']";
  def_result<QrResult, &QrResult::Q, &QrResult::R>(m, "QRResult(Q, R)");
  def_result<PivotedQrResult, &PivotedQrResult::Q, &PivotedQrResult::R, &PivotedQrResult::P>(
      m, "PivotedQRResult(Q, R, P)");
  def(m,
      "qr(a, mode='reduced', *, pivoting=False, overwrite_a=False, lwork=None, check_finite=False)",
      any_qr,
      R"(Factors each matrix of `a` [..., m, n] as Q R by Householder reflections. Does not wait.

Q has min(m, n) columns if "reduced" or "economic", and m if "complete" or "full"; "r" gives R
alone. With `pivoting`, the results end with P: a[:, P] = Q R, and the diagonal of R falls in
magnitude.)",
      {.overloads = {
           qr_overload(with_q, "typing.Literal[False] = ...", "QRResult"),
           qr_overload(without_q, "typing.Literal[False] = ...", "tercet.Array"),
           qr_overload(with_q, "typing.Literal[True]", "PivotedQRResult"),
           qr_overload(without_q, "typing.Literal[True]", "tuple[tercet.Array, tercet.Array]")}});
  def(m, "tall_qr(a, mode='reduced', *, leaf_rows=None)", any_tall_qr,
      "As `qr`, by a tree whose leaves are blocks of `leaf_rows` rows, at least 2 n.",
      {.overloads = {"(a: tercet.typing.ArrayLike, mode: typing.Literal['reduced', 'complete'] = "
                     "..., *, leaf_rows: int | None = ...) -> QRResult",
                     "(a: tercet.typing.ArrayLike, mode: typing.Literal['r'], *, leaf_rows: int | "
                     "None = ...) -> tercet.Array"}});

  Class<QrFactors>(m, "QrFactors", "A[:, P] = Q R, with Q kept as reflectors.")
      .placed_by([](const QrFactors& f) { return f.R().device(); })
      .property("R", &QrFactors::R, "[..., min(m, n), n]; read-only.")
      .property("P", &QrFactors::P, "The order of the columns, or None without pivoting.")
      .def("Q(self, mode='reduced')", &QrFactors::Q, "Forms Q, 'reduced' or 'complete'.")
      .def(
          "apply(self, c, *, side='left', adjoint=False)",
          [](const QrFactors& f, const Array& c, Side side, bool adjoint) {
            return f.apply(c, {side, adjoint});
          },
          "Q c, or on the 'right' c Q, with the complete Q or its adjoint. Does not form Q.");
  def(
      m, "qr_factor(a, *, pivoting=False)",
      [](const Array& a, bool pivoting) { return qr_factor(a, {pivoting}); },
      "As `qr`, but keeps Q as reflectors, which `apply` multiplies by without forming it.");
}

void bind_ldl(nb::handle m) {
  def_solve(
      Class<LdlFactors>(m, "LdlFactors", "A[P][:, P] = L D Lᴴ, with blocks of order 1 and 2 in D.")
          .placed_by([](const LdlFactors& f) { return f.L().device(); })
          .property("L", &LdlFactors::L, "Unit lower triangular; read-only.")
          .property("P", &LdlFactors::P, "The order of the rows and columns.")
          .property("info", &LdlFactors::info,
                    "0; or k if pivot k, counted from 1, is zero; or -k if it is not finite.")
          .def("D(self)", &LdlFactors::D, "Forms D."));
  def(
      m, "ldl_factor(a, *, hermitian=True)",
      [](const Array& a, bool hermitian) { return ldl_factor(a, {hermitian}); },
      R"(Factors each Hermitian, or else symmetric, matrix from its lower triangle, for `solve`.

It may be indefinite. Finishes on a singular matrix and says so in `info`. Does not wait.)");
  def_result<LdlResult, &LdlResult::lu, &LdlResult::d, &LdlResult::perm>(m,
                                                                         "LdlResult(lu, d, perm)");
  def(
      m, "ldl(A, lower=True, hermitian=True, overwrite_a=False, check_finite=True)",
      [](const Array& a, bool lower, bool hermitian, Overwrite, bool check_finite) {
        return ldl(a, {hermitian}, check_finite, lower);
      },
      R"(SciPy's form of `ldl_factor`: A = lu d luᴴ, and lu[perm] is lower, or else upper, triangular.

Reads that triangle of A. With `check_finite`, waits, and raises LinAlgError if it holds NaN or
infinity. `A` is kept, whatever `overwrite_a` allows.)");
}

}  // namespace

void bind_factorizations(nb::handle m) {
  bind_lu(m);
  bind_cholesky(m);
  bind_qr(m);
  bind_ldl(m);
}

}  // namespace tercet::python
