// The classes SparseMatrix and Compressed24: their attributes, conversions and protocols.

#include "binding/habits.hpp"
#include "sparse/shared.hpp"
#include "tercet/closeness.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sparse_2_4.hpp"
#include "tercet/spy.hpp"

namespace tercet::python {

namespace {

using Matrix = const SparseMatrix&;
using sparse::Compressed24;

constexpr const char* protocols = "tercet.sparse._protocols";

/// A getter that computes nothing. It keeps the GIL, and so needs no copy of the handle.
template <class T, auto Getter>
auto stored(Instance<T> self) {
  return (self.value->*Getter)();
}

/// SciPy's matrix would take the dtype of new `data`, so no value may be cut to fit.
template <class T>
void assign_data(const T& self, Unconverted<"tercet.typing.ArrayLike"> values) {
  if (!is_floating(self.dtype())) {
    const Array given = borrow_array(values.object);
    const auto fits = [&] {
      return all(equal(given.astype(self.dtype()), given)).template item<bool>();
    };
    if (given.dtype() != self.dtype() && !without_gil(fits)) {
      throw ArgumentError("data: the matrix is " + std::string(to_string(self.dtype())) +
                          ", which cannot hold these " + std::string(to_string(given.dtype())) +
                          " values; make a new one with with_values");
    }
  }
  to_python(self.data())[nb::ellipsis()] = values.object;
}

template <class T>
ArrayObject toarray(const T& self, std::optional<Order> order, const AnyOutput& out) {
  if (order && !out.is_none()) throw ArgumentError("toarray: give order or out, not both");
  const ToArrayOptions options{to_target(out, self.device()), order.value_or(Order::c)};
  return finish(without_gil([&] { return self.toarray(options); }), out);
}

template <class T>
bool truth(const T& self) {
  if (self.shape() == Shape{1, 1}) return any(self.toarray()).template item<bool>();
  throw ArgumentError("a sparse matrix of shape (" + std::to_string(self.rows()) + ", " +
                      std::to_string(self.cols()) + ") has no truth value; test nnz, or `is None`");
}

/// What the two classes share. Python's and NumPy's own protocols would give answers that have
/// nothing to do with the values.
template <class T>
void def_shared_members(Class<T>& matrix, const char* data_doc) {
  const auto as_numpy = [](nb::handle self, nb::object dtype, std::optional<bool> /*copy*/) {
    return from_python(protocols, "as_numpy")(self, dtype);
  };
  matrix.property("shape", stored<T, &T::shape>)
      .property("dtype", stored<T, &T::dtype>)
      .property("device", stored<T, &T::device>)
      .property("data", stored<T, &T::data>, data_doc)
      .def("_assign_data(self, values)", assign_data<T>)
      .def("toarray(self, order=None, out=None)", toarray<T>,
           "The dense matrix, in order 'C' or 'F', or written to `out`, of any strides.")
      .def("__bool__(self)", truth<T>)
      .def("__array__(self, dtype=None, copy=None)", as_numpy)
      .def("__reduce__(self)",
           [](nb::handle self) { return from_python(protocols, "recipe")(self); });
  const nb::handle type = matrix.type();
  type.attr("data") = type.attr("data").attr("setter")(type.attr("_assign_data"));
  type.attr("__hash__") = nb::none();
  def_matmul_operators(type);
}

void sum_duplicates(Instance<SparseMatrix> self) {
  if (!self->has_canonical_format()) update(self, [](SparseMatrix& a) { a.sum_duplicates(); });
}

/// With `copy`, a result that may share the values of `self` gets its own.
SparseMatrix unshared(Matrix result, Matrix self, bool copy) {
  return copy && result.format() == self.format() ? result.copy() : result;
}

SparseMatrix asformat(Matrix self, std::optional<Format> format, bool copy,
                      std::optional<Blocksize> blocksize, std::optional<DType> index_dtype,
                      GivenBuffers out) {
  const auto buffers = to_buffers(out.object, format.value_or(self.format()));
  return without_gil([&] {
    return unshared(in_format(self, format, {blocksize, index_dtype, buffers}), self,
                    copy && !buffers);
  });
}

/// As in SciPy, a conversion that changes nothing gives the object itself.
using Converted = std::variant<SparseMatrix, Instance<SparseMatrix>>;

template <Format To>
Converted to_format(Instance<SparseMatrix> self, bool copy) {
  if (self->format() == To && !copy) return self;
  return without_gil([&, a = *self] { return unshared(a.asformat(To), a, copy); });
}

Converted tobsr(Instance<SparseMatrix> self, std::optional<Blocksize> blocksize, bool copy) {
  if (self->format() == Format::bsr && !blocksize && !copy) return self;
  return without_gil(
      [&, a = *self] { return unshared(a.asformat(Format::bsr, {blocksize}), a, copy); });
}

Converted astype(Instance<SparseMatrix> self, DType dtype, bool copy) {
  if (dtype == self->dtype() && !copy) return self;
  const SparseMatrix a =
      is_complex(self->dtype()) ? nb::cast<SparseMatrix>(cast_source(self.object, dtype)) : *self;
  return without_gil([&] { return dtype == a.dtype() ? a.copy() : a.astype(dtype); });
}

/// `type(a)(b)`. SciPy's tuples of index arrays are refused, since they need a format.
SparseMatrix construct_like(Unconverted<"tercet.typing.MatrixLike"> source,
                            std::optional<DType> dtype, bool copy) {
  if (nb::isinstance<nb::tuple>(source.object)) {
    source.refuse("a matrix; for index arrays or a shape, call csr_array or its like");
  }
  const SparseMatrix a = to_matrix(source.object, {}, {dtype});
  return copy ? computed<SparseMatrix, &SparseMatrix::copy>(a) : a;
}

SparseMatrix transpose(Matrix self, const std::optional<Axes>& axes, bool copy) {
  if (axes && *axes != Axes{1, 0}) {
    throw ArgumentError("transpose: the axes of a sparse matrix can only be (1, 0), not " +
                        to_string(*axes));
  }
  return copy ? self.T().copy() : self.T();
}

/// An AttributeError too, for `hasattr`.
[[noreturn]] void refuse_attribute(const char* message) {
  PyErr_SetString(from_python("tercet._errors", "BadAttribute").ptr(), message);
  throw nb::python_error();
}

bool has_sorted_indices(Matrix self) {
  if (self.format() == Format::coo)
    refuse_attribute("a COO matrix has has_canonical_format, not has_sorted_indices");
  return true;
}

template <auto Getter>
Array index_array(Matrix self) try {
  return computed<SparseMatrix, Getter>(self);
} catch (const ArgumentError& error) {
  refuse_attribute(error.what());
}

std::tuple<Array, Array> coords(Matrix self) {
  return {index_array<&SparseMatrix::row>(self), index_array<&SparseMatrix::col>(self)};
}

/// Programs assign to an index array to change its dtype, as other libraries ask them to.
template <auto Getter>
void assign_indices(Instance<SparseMatrix> self, const Array& given) {
  const Array own = index_array<Getter>(SparseMatrix(*self));
  if (!is_integer(given.dtype()) || !without_gil([&] { return array_equal(own, given); })) {
    refuse_attribute(
        "an index array can be given another dtype, but no other values; make a new matrix, as "
        "with csr_array((data, indices, indptr))");
  }
  const DType dtype = itemsize(given.dtype()) == 8 ? DType::int64 : DType::int32;
  update(self, [&](SparseMatrix& a) {
    if (dtype == a.index_dtype()) return;
    const SparseMatrix converted =
        a.has_canonical_format()
            ? a.asformat(a.format(), {.index_dtype = dtype})
            : sparse::coo_array(a.data(), a.row(), a.col(), a.shape(), {.index_dtype = dtype});
    a = converted.with_values(a.data());
  });
}

void assign_coords(Instance<SparseMatrix> self, const std::pair<Array, Array>& given) {
  assign_indices<&SparseMatrix::row>(self, given.first);
  assign_indices<&SparseMatrix::col>(self, given.second);
}

std::string picture(Matrix self) {
  std::string title(to_string(self.format()));
  for (char& letter : title) letter = static_cast<char>(std::toupper(letter));
  title.append(", ").append(to_string(self.dtype())).append(", ").append(self.device().name());
  return io::Spy(self, {128, title}).svg();
}

void def_attributes(Class<SparseMatrix>& matrix) {
  using M = SparseMatrix;
  const auto describe = [](nb::handle self) {
    return nb::str(
               "SparseMatrix(format='{0.format}', shape={0.shape}, nnz={0.nnz}, "
               "dtype={0.dtype}, device='{0.device}')")
        .format(self);
  };
  matrix.property("format", stored<M, &M::format>)
      .property("ndim", [](Matrix self) { return self.shape().size(); })
      .property("nnz", stored<M, &M::nnz>, "Stored entries, stored zeros among them.")
      .property("blocksize", stored<M, &M::blocksize>)
      .property("index_dtype", stored<M, &M::index_dtype>)
      .property("has_canonical_format", stored<M, &M::has_canonical_format>,
                "False while the matrix shows its triplets as they were given.")
      .property("indices", index_array<&M::indices>,
                "Each entry's column (CSR) or row (CSC), or each block's column. Read-only.")
      .property("indptr", index_array<&M::indptr>,
                "Where each row (CSR), column (CSC) or row of blocks (BSR) starts. Read-only.")
      .property("row", index_array<&M::row>, "Each entry's row. Read-only.")
      .property("col", index_array<&M::col>, "Each entry's column. Read-only.")
      .property("T", computed<M, &M::T>,
                "The transpose. CSR gives CSC and CSC gives CSR, sharing everything.")
      .property("mT", computed<M, &M::T>, "The same as `T`.")
      .property("coords", coords, "`(row, col)`.")
      .property("size", stored<M, &M::nnz>, "As in SciPy, the same as `nnz`.")
      .property("has_sorted_indices", has_sorted_indices,
                "True. COO, which has no `indices`, lacks it.")
      .def("transpose(self, axes=None, copy=False)", transpose,
           "The same as `T`; with `copy`, it shares no values.")
      .def("_take_hint(self, value)", [](Matrix /*self*/, bool /*value*/) {})
      .def("_assign_indices(self, values)", assign_indices<&M::indices>, nullptr, keep_gil())
      .def("_assign_indptr(self, values)", assign_indices<&M::indptr>, nullptr, keep_gil())
      .def("_assign_row(self, values)", assign_indices<&M::row>, nullptr, keep_gil())
      .def("_assign_col(self, values)", assign_indices<&M::col>, nullptr, keep_gil())
      .def("_assign_coords(self, values)", assign_coords, nullptr, keep_gil())
      .def("__repr__(self)", describe)
      .def("_repr_svg_(self)", picture, "The picture that a notebook shows.");
  // SciPy's programs set these to spare or to force a check, and Tercet always knows the answer.
  const nb::handle type = matrix.type();
  for (const char* flag : {"has_canonical_format", "has_sorted_indices"}) {
    type.attr(flag) = type.attr(flag).attr("setter")(type.attr("_take_hint"));
  }
  for (const char* name : {"indices", "indptr", "row", "col", "coords"}) {
    const std::string setter = std::string("_assign_") + name;
    type.attr(name) = type.attr(name).attr("setter")(type.attr(setter.c_str()));
  }
}

void def_conversions(Class<SparseMatrix>& matrix) {
  const auto to_device = [](Matrix self, Unconverted<"tercet.typing.DeviceLike"> device) {
    if (device.object.is_none()) device.refuse("a Device or its name");
    return without_gil(
        [&, to = convert<Device>(device)] { return sparse::asarray(self, {.device = to}); });
  };
  const auto copy = [](Matrix self, const nb::tuple& /*memo*/) {
    return computed<SparseMatrix, &SparseMatrix::copy>(self);
  };
  matrix.init("(self, arg1, *, dtype=None, copy=False)", construct_like, "As `sparse.asarray`.")
      .def("with_values(self, values)", &SparseMatrix::with_values,
           "The same pattern with other values. Contiguous values are shared.")
      .def("asformat(self, format, copy=False, *, blocksize=None, index_dtype=None, out=None)",
           asformat,
           "The matrix in a format; a change of it copies the values. The other arguments are "
           "those of `sparse.from_dense`.")
      .def("tocsr(self, copy=False)", to_format<Format::csr>, nullptr, keep_gil())
      .def("tocsc(self, copy=False)", to_format<Format::csc>, nullptr, keep_gil())
      .def("tocoo(self, copy=False)", to_format<Format::coo>, nullptr, keep_gil())
      .def("tobsr(self, blocksize=None, copy=False)", tobsr,
           "The matrix in blocks, which default to its own or else to (1, 1).", keep_gil())
      .def("sum_duplicates(self)", sum_duplicates,
           "Sorts the triplets of `coo_array` and sums their duplicates, in place. Read `data` "
           "again afterwards.",
           keep_gil())
      .def("sort_indices(self)", sum_duplicates,
           "As `sum_duplicates`, since all other indices are always sorted.", keep_gil())
      .def(
          "sorted_indices(self)",
          [](SparseMatrix self) {
            self.sum_duplicates();
            return self.copy();
          },
          "A canonical copy.")
      .def(
          "check_format(self, full_check=True)", [](Matrix /*self*/, bool /*full_check*/) {},
          "Does nothing, since every constructor has checked the indices.")
      .def("astype(self, dtype, *, copy=True)", astype,
           "The matrix in another dtype. Duplicates are summed first.", keep_gil())
      .def("copy(self)", &SparseMatrix::copy, "The same pattern with a copy of the values.")
      .def("__copy__(self, *args)", copy)
      .def("__deepcopy__(self, *args)", copy)
      .def("to_device(self, device)", to_device,
           "The matrix on another device. Waits for the transfer.")
      .def(
          "to_scipy(self)",
          [](nb::handle self) { return from_python("tercet.sparse._scipy", "to_scipy")(self); },
          "A copy as a SciPy sparse array, of the same format or for Blocked-ELL in BSR. Waits.")
      .def(
          "to_torch(self)",
          [](nb::handle self) {
            return from_python("tercet.sparse._frameworks", "to_torch")(self);
          },
          "A copy as a sparse tensor of PyTorch's, of the same format or for Blocked-ELL in BSR.")
      .def(
          "to_jax(self)",
          [](nb::handle self) { return from_python("tercet.sparse._frameworks", "to_jax")(self); },
          "A copy as JAX's BCSR if it is CSR, and else as BCOO.");
}

void bind_compressed_2_4(nb::handle m) {
  using Given = Unconverted<"tercet.typing.ArrayLike">;
  const auto construct = [](Given data, Given metadata, std::optional<DType> dtype,
                            const std::optional<Device>& device) {
    const Array values = convert_array(data.object, {dtype, device});
    const Array positions = to_array(metadata.object, to_python(values));
    return without_gil([&] { return Compressed24(values, positions); });
  };
  const auto multiply = [](const Compressed24& self, const Array& b, std::optional<Output> out,
                           Scalar alpha, Scalar beta) {
    return result_or(out,
                     matmul(self, b, {out ? std::optional(**out) : std::nullopt, alpha, beta}));
  };
  const auto describe = [](nb::handle self) {
    return nb::str("Compressed24(shape={0.shape}, dtype={0.dtype}, device='{0.device}')")
        .format(self);
  };
  const auto compare = [](nb::handle /*self*/, nb::handle other)->Object<"bool"> {
    return from_python(protocols, "compare")(other);
  };
  Class<Compressed24> matrix(
      m, "Compressed24", "Half the values of a 2:4 matrix, and two bits for the position of each.");
  def_shared_members(matrix, "The values, [rows, cols / 2]. Assigning to them writes in place.");
  // Makes NumPy's operators defer to ours, instead of fetching the operand from its device.
  matrix.type().attr("__array_ufunc__") = nb::none();
  matrix.def("__eq__(self, other)", compare)
      .def("__ne__(self, other)", compare)
      .init("(self, data, metadata, *, dtype=None, device=None)", construct,
            "A copy of arrays such as the attributes of these names.")
      .property("metadata", &Compressed24::metadata,
                "uint16: from the lowest bits up, each value's position among its four. Read-only.")
      .def("tocsr(self)", &Compressed24::tocsr, "The matrix as CSR, with a copy of the values.")
      .def("matmul(self, b, *, out=None, alpha=1, beta=0)", multiply,
           "`alpha self @ b + beta out`, for a dense `b`.")
      .def("__repr__(self)", describe);

  def(m, "prune_2_4(x, /)", sparse::prune_2_4,
      R"(A copy of a matrix with zeros in place of the two smallest in magnitude of each four.

NaN counts as the largest, and a tie keeps the earlier. The columns must be a multiple of 4.)");
  def(
      m, "compress_2_4(x, /, *, prune=False)",
      [](const Array& x, bool prune) { return sparse::compress_2_4(x, {prune}); },
      R"(A 2:4 matrix in the form that `@` multiplies, on CUDA's sparse tensor cores for half types.

With `prune`, keeps what `prune_2_4` keeps. Without it, waits and raises ArgumentError if some
four have more than two nonzeros.)");
}

}  // namespace

void bind_matrices(nb::handle top, nb::handle m) {
  Class<SparseMatrix> matrix(
      top, "SparseMatrix", "An immutable, shared pattern and an array of values.", {hints_slot()});
  def_shared_members(matrix, "The values. Assigning to them writes in place.");
  def_numpy_ufuncs(matrix.type());
  matrix.def("todense(self, order=None, out=None)", toarray<SparseMatrix>,
             "The same as `toarray`.");
  def_attributes(matrix);
  def_conversions(matrix);
  bind_compressed_2_4(m);
}

}  // namespace tercet::python
