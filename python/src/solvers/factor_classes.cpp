// The objects that the sparse factorizations give.

#include "solvers/shared.hpp"

namespace tercet::python {

using namespace solvers;

namespace {

/// The value of an attribute that is computed once for each object.
template <class T>
struct Cached {
  nb::object object;
};

}  // namespace

template <class T>
struct Caster<Cached<T>> {
  static std::string annotation() { return result_annotation<T>(); }
  static nb::object to_python(const Cached<T>& value) { return value.object; }
};

namespace {

/// A class of factors, which keeps the matrices that it gives out in its `__dict__`.
template <class Factors, class Base = SquareFactorization>
class FactorClass : public Class<Factors, Base> {
 public:
  FactorClass(nb::handle m, const char* name, const char* doc)
      : Class<Factors, Base>(m, name, doc, {}, nb::dynamic_attr()) {
    this->def(
        "refactor(self, A)", &Factors::refactor,
        "The factors of another matrix of the same pattern, with the same pivots if they serve.");
  }

  template <class T>
  FactorClass& cached(const char* name, T (Factors::*get)() const, const char* doc) {
    const auto once = [name, get](Instance<Factors> self) {
      const auto known = nb::cast<nb::dict>(self.object.attr("__dict__"));
      bool changes = false;
      if constexpr (requires { (*self).is_captured(); }) changes = (*self).is_captured();
      if (changes || !known.contains(name)) {
        known[name] = to_python(without_gil([&] { return ((*self).*get)(); }));
      }
      return Cached<T>{known[name]};
    };
    this->property(name, once, doc);
    return *this;
  }
};

template <class Factors>
Array call_solve(const Factors& self, const Array& rhs, linalg::Transpose trans, bool refine,
                 std::optional<bool> check) {
  return self.solve(rhs, {trans, refine, check});
}

Object<"typing.Any"> call_logdet(const SparseCholesky& self) try {
  return to_python(without_gil([&] { return self.logdet(); }));
} catch (const Unsupported&) {  // a float would lose the derivative
  return to_python(without_gil([&] { return self.slogdet().logabsdet; }));
}

constexpr const char* solve_signature = "solve(self, rhs, trans='N', *, refine=True, check=None)";

void bind_batch(nb::handle m) {
  Class<FactorBatch>(m, "FactorBatch",
                     "What `refactor_batch` gives: the factors of m matrices of one pattern.")
      .placed_by([](const FactorBatch& self) { return self.device(); })
      .property("shape", &FactorBatch::shape)
      .property("dtype", &FactorBatch::dtype)
      .property("device", &FactorBatch::device)
      .property("info", &FactorBatch::info,
                "For each matrix 0, or the `info` of the LinAlgError that `refactor` would raise.")
      .def(solve_signature, call_solve<FactorBatch>,
           "Solves for `rhs` of shape (m, n) or (m, n, k). A system that fails gets NaN.")
      .def(
          "slogdet(self)", &FactorBatch::slogdet,
          "The sign of each determinant and the logarithm of its size; NaN where `info` is not 0.");
}

void bind_bases(nb::handle m) {
  const auto describe = [](nb::handle self) {
    return nb::str(
               "<{0.shape[0]}x{0.shape[1]} {0.__class__.__name__} of {0.dtype.name}, "
               "{0.nnz} entries>")
        .format(self);
  };
  Class<Factorization>(m, "_Factorization", "What the sparse factors share.")
      .placed_by([](const Factorization& self) { return self.device(); })
      .property("shape", &Factorization::shape)
      .property("dtype", &Factorization::dtype)
      .property("device", &Factorization::device)
      .property("nnz", &Factorization::nnz)
      .property("ordering", &Factorization::ordering, "The fill-reducing ordering that was used.")
      .property(
          "method", [](const Factorization& self) { return std::string(self.method()); },
          "One of 'cholesky', 'ldl', 'lu' and 'qr'.")
      .def("__repr__(self)", describe)
      .def(solve_signature, call_solve<Factorization>,
           R"(x with `A @ x = rhs`, or with `A.T` or `A.H`, for a vector or columns.

The result is on the device of `rhs`. Raises LinAlgError if either is not finite. `refine`
measures the backward error of a square system, and solves again while that lowers it. `check`
raises LinAlgError if x leaves a residual as large as `rhs`, and defaults to the factorization's.)");

  bind_batch(m);
  Class<SquareFactorization, Factorization>(m, "_SquareFactorization",
                                            "What the factors of a square matrix share.")
      .placed_by([](const SquareFactorization& self) { return self.device(); })
      .def("refactor_batch(self, values)", &SquareFactorization::refactor_batch,
           "The factors for each row of `values`, which stands for the matrix's `data`.")
      .def("rcond(self)", &SquareFactorization::rcond,
           "An estimate of 1 over the condition number, with rows and columns scaled to size 1.")
      .def("slogdet(self)", &SquareFactorization::slogdet,
           "The sign of the determinant and the logarithm of its size.")
      .def("inverse_entries(self)", &SquareFactorization::inverse_entries,
           "The entries of the inverse at the positions that the matrix stores.");
}

}  // namespace

void bind_factor_classes(nb::handle m) {
  bind_bases(m);
  def_result<Inertia, &Inertia::positive, &Inertia::negative, &Inertia::zero>(
      m, "Inertia(positive, negative, zero)", "How many eigenvalues have each sign.");
  constexpr const char* perm_doc = "The rows and columns in the order of the factor.";
  constexpr const char* inertia_doc = "The counts of positive, negative and zero eigenvalues.";
  FactorClass<SparseLu>(
      m, "SuperLU",
      "What `splu` gives: entry (i, j) of A is entry `(perm_r[i], perm_c[j])` of `L @ U`.")
      .cached("L", &SparseLu::L, "Lower triangular, with ones on the diagonal.")
      .cached("U", &SparseLu::U, "Upper triangular.")
      .cached("perm_r", &SparseLu::perm_r, "Where each row went.")
      .cached("perm_c", &SparseLu::perm_c, "Where each column went.");
  FactorClass<SparseCholesky>(m, "SparseCholesky",
                              "What `spcholesky` gives: `A[perm][:, perm]` is `L @ L.H`.")
      .cached("L", &SparseCholesky::L, "Lower triangular, with a positive diagonal.")
      .cached("perm", &SparseCholesky::perm, perm_doc)
      .def("logdet(self)", call_logdet,
           "The natural logarithm of the determinant: a float, or an array if A is being "
           "differentiated.")
      .property("inertia", &SparseCholesky::inertia, inertia_doc);
  FactorClass<SparseLdl>(m, "SparseLDL",
                         "What `spldl` gives: `A[perm][:, perm]` is `L @ D @ L.H`, or with `L.T` "
                         "if A is only symmetric.")
      .cached("L", &SparseLdl::L, "Lower triangular, with ones on the diagonal.")
      .cached("D", &SparseLdl::D, "Block diagonal, with blocks of order 1 and 2.")
      .cached("perm", &SparseLdl::perm, perm_doc)
      .property("inertia", &SparseLdl::inertia, inertia_doc);
  FactorClass<SparseQr, Factorization>(
      m, "SparseQR",
      R"(What `spqr` gives: `A[:, perm]` is `Q @ R`; for a wide matrix, `A.H[:, perm]` is.

`solve` gives the least-squares solution of a tall system, and the shortest of a wide one.)")
      .cached("R", &SparseQr::R, "Upper triangular, and square of the lesser size.")
      .cached("perm", &SparseQr::perm, "The columns in the order of the factor.")
      .property("rank", &SparseQr::rank, "The count of columns that do not depend on the others.")
      .def("apply_q(self, x, adjoint=False)", &SparseQr::apply_q,
           "`Q @ x` or `Q.H @ x`, for the square Q whose leading columns go with R.");
}

}  // namespace tercet::python
