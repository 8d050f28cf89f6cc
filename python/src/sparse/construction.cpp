// New sparse matrices: from other matrices, from index arrays, from diagonals and at random.

#include "sparse/shared.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::python {

namespace {

using Source = Object<"tercet.typing.MatrixLike | tuple[typing.Any, ...]">;
using Seed = Object<"int | numpy.random.Generator | None">;
using MaybeDType = std::optional<DType>;
using MaybeDevice = const std::optional<Device>&;
using MaybeFormat = std::optional<Format>;
using MaybeShape = const std::optional<Shape>&;

template <class... Parts>
[[noreturn]] void fail(const char* text, const Parts&... parts) {
  throw ArgumentError(nb::str(text).format(parts...).c_str());
}

/// The device of the first of `objects` that has one, else the default.
Device first_device(nb::handle objects) {
  for (const nb::handle object : objects) {
    if (has_device(object)) return to_device(device_of(object));
  }
  return to_device(nb::none());
}

/// From SciPy's `(rows, cols)`, `(data, (row, col))` or the arrays of the format.
SparseMatrix from_tuple(Format format, nb::tuple parts, std::optional<Shape> shape,
                        sparse::Options options) {
  const bool pair = parts.size() == 2;
  if (pair && is_number(parts[0]) && is_number(parts[1])) {
    format = Format::coo;
    shape = to_shape(parts, "shape");
    options.dtype = options.dtype.value_or(DType::float64);
    parts = nb::make_tuple(nb::list(), nb::list(), nb::list());
  } else if (pair && format == Format::blocked_ell) {
    parts = nb::make_tuple(parts[0], parts[1], nb::list());
  } else if (pair && nb::hasattr(parts[1], "__len__") && nb::len(nb::handle(parts[1])) == 2) {
    format = Format::coo;
    const nb::tuple positions = to_pair(parts[1], "(row, col)");
    parts = nb::make_tuple(parts[0], positions[0], positions[1]);
  } else if (parts.size() != 3 || format == Format::coo || format == Format::blocked_ell) {
    const char* forms = "(data, (row, col)) or (data, indices, indptr)";
    if (format == Format::coo) forms = "(data, (row, col))";
    if (format == Format::blocked_ell) forms = "(data, indices)";
    refuse(std::string(to_string(format)) + "_array: a tuple",
           std::string("(rows, cols) or ") + forms, parts);
  }
  const std::array arrays{borrow_array(parts[0], options.dtype), borrow_array(parts[1]),
                          borrow_array(parts[2])};
  if (!options.device && arrays[0].device().kind() == DeviceKind::cpu) {
    options.device = first_device(parts);
  }
  return from_arrays(format, arrays, shape, options);
}

template <Format To>
SparseMatrix construct_blocked(const Source& source, MaybeShape shape, MaybeDType dtype, bool copy,
                               const std::optional<Blocksize>& blocksize, MaybeDevice device,
                               MaybeDType index_dtype) {
  const sparse::Options options{dtype, device, index_dtype};
  const bool listed = nb::isinstance<nb::tuple>(source);
  const SparseMatrix given =
      listed ? from_tuple(To, nb::tuple(source), shape, options)
             : to_matrix(cast_source(source, dtype), is_blocked(To) ? MaybeFormat() : To, options);
  const bool shared = get_if<SparseMatrix>(source) != nullptr;
  SparseMatrix a = without_gil([&] {
    SparseMatrix converted = given.asformat(To, {blocksize});
    if (converted.nnz() == 0) converted.sum_duplicates();
    return copy && shared ? converted.copy() : converted;
  });
  if (listed && given.format() == To && given.blocksize() != a.blocksize()) {
    fail("{}_array: block size is {}, but data has blocks of {}", to_python(To),
         to_tuple(a.blocksize()), to_tuple(given.blocksize()));
  }
  if (shape && *shape != a.shape()) {
    fail("{}_array: shape is {}, but the input has {}", to_python(To), to_tuple(*shape),
         to_tuple(a.shape()));
  }
  return a;
}

template <Format To>
SparseMatrix construct(const Source& source, MaybeShape shape, MaybeDType dtype, bool copy,
                       MaybeDevice device, MaybeDType index_dtype) {
  return construct_blocked<To>(source, shape, dtype, copy, {}, device, index_dtype);
}

SparseMatrix from_dense(const Array& x, Format format, double drop_below, MaybeDType index_dtype,
                        GivenBuffers out, const std::optional<Blocksize>& blocksize) {
  const sparse::FromDenseOptions options{format, drop_below, index_dtype,
                                         to_buffers(out.object, format), blocksize};
  return without_gil([&] { return sparse::from_dense(x, options); });
}

SparseMatrix diags_array(
    const Object<"tercet.typing.ArrayLike | collections.abc.Sequence[tercet.typing.ArrayLike]">&
        diagonals,
    const Object<"int | collections.abc.Sequence[int]">& offsets, MaybeShape shape,
    MaybeFormat format, MaybeDType dtype, MaybeDevice device) {
  const bool single = is_number(offsets);
  std::vector<std::int64_t> steps;
  try {
    for (const nb::handle k : single ? nb::make_tuple(offsets) : nb::tuple(offsets)) {
      steps.push_back(to_integer(k, "an offset"));
    }
  } catch (const std::exception&) {
    fail("diags_array: offsets must be integers, not {!r}", offsets);
  }
  const bool alone = is_number(diagonals) || (single && borrow_array(diagonals).ndim() == 1);
  const nb::tuple listed = alone ? nb::make_tuple(diagonals) : nb::tuple(diagonals);
  std::vector<Array> parts;
  for (const nb::handle diagonal : listed) parts.push_back(borrow_array(diagonal, dtype));
  const sparse::CreateOptions options{format.value_or(Format::csr), dtype,
                                      device ? *device : first_device(listed)};
  return without_gil([&] {
    return shape ? sparse::diags_array(parts, steps, *shape, options)
                 : sparse::diags_array(parts, steps, options);
  });
}

SparseMatrix eye_array(std::int64_t m, std::optional<std::int64_t> n, std::int64_t k,
                       MaybeDType dtype, MaybeFormat format, const Device& device) {
  return sparse::eye_array(m, n.value_or(m), k, {format.value_or(Format::csr), dtype, device});
}

std::uint64_t draw_seed(nb::handle rng) try {
  const nb::object generator = from_python("numpy.random", "default_rng")(rng);
  return to_integer(generator.attr("integers")(std::uint64_t{1} << 63), "rng");
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_ValueError)) throw;
  refuse("rng", "a seed or a Generator", rng);
}

SparseMatrix random_array(
    const Shape& shape, double density, MaybeFormat format, MaybeDType dtype, const Seed& rng,
    const Object<"collections.abc.Callable[..., tercet.typing.ArrayLike] | None">& data_sampler,
    const Device& device, MaybeDType index_dtype, const Seed& random_state) {
  if (!rng.is_none() && !random_state.is_none())
    fail("random_array: give rng or random_state, not both");
  SparseMatrix a = without_gil([&, seed = draw_seed(rng.is_none() ? random_state : rng)] {
    return sparse::random_array(shape, density, seed, {Format::coo, dtype, device, index_dtype});
  });
  if (!data_sampler.is_none()) {
    const Array values =
        convert_array(data_sampler(nb::arg("size") = a.nnz()), {a.dtype(), device});
    a = without_gil([&] { return a.with_values(values); });
  }
  return without_gil([&] { return in_format(a, format); });
}

}  // namespace

nb::object cast_source(nb::handle source, std::optional<DType> dtype) {
  if (!dtype || is_complex(*dtype) || *dtype == DType::bool_) return nb::borrow(source);
  return from_python("tercet.sparse._protocols", "without_imaginary")(source);
}

SparseMatrix from_arrays(Format format, const std::array<Array, 3>& arrays,
                         const std::optional<Shape>& shape, const sparse::Options& options) {
  const auto build = [&](const auto&... rest) {
    const auto& [data, first, second] = arrays;
    switch (format) {
      case Format::csr: return sparse::csr_array(data, first, second, rest...);
      case Format::csc: return sparse::csc_array(data, first, second, rest...);
      case Format::coo: return sparse::coo_array(data, first, second, rest...);
      case Format::bsr: return sparse::bsr_array(data, first, second, rest...);
      default: return sparse::blocked_ell_array(data, first, rest...);
    }
  };
  return without_gil([&] { return shape ? build(*shape, options) : build(options); });
}

void bind_matrix_construction(nb::handle m) {
  def(m, "issparse(x)", [](nb::handle x) { return get_if<SparseMatrix>(x) != nullptr; },
      "Whether `x` is a sparse matrix of Tercet's.",
      {.overloads = {"(x: object) -> typing.TypeGuard[tercet.SparseMatrix]"}});
  def(
      m, "asarray(obj, /, format=None, *, dtype=None, device=None, index_dtype=None)",
      [](const Object<"tercet.typing.MatrixLike">& obj, MaybeFormat format, MaybeDType dtype,
         MaybeDevice device,
         MaybeDType index_dtype) { return to_matrix(obj, format, {dtype, device, index_dtype}); },
      R"(A sparse matrix from one of SciPy's, PyTorch's, JAX's or Tercet's, or from a dense one.

Another library's is copied; it is then sorted and its duplicates are summed, unless it is COO
and stays so. Tercet's shares its values unless the format, dtype or device changes. `format`
defaults to that of `obj` if Tercet has it, else to "csr".)");
  def(m,
      "from_dense(x, /, *, format='csr', drop_below=0, index_dtype=None, out=None, blocksize=None)",
      from_dense,
      R"(The entries of a matrix, of any strides, that are not equal to zero. Waits for their count.

Args:
    drop_below: Also drops entries whose absolute value is below this. NaN is always kept.
    index_dtype: int32 or int64. Defaults to that of `out`, else to int32 if that suffices.
    out: Vectors to fill from the start: `(data, indices, indptr)`, or `(data, row, col)` for
        COO, or `(data, indices)` for Blocked-ELL. If they are too short, the ArgumentError
        gives the nnz needed. The result shares `data`.
    blocksize: For a blocked format, the rows and columns of a block. Defaults to (1, 1).)");

  const std::string first = "_array(arg1, shape=None, dtype=None, copy=False, ";
  const std::string last = "*, device=None, index_dtype=None)";
  def(m, "csr" + first + last, construct<Format::csr>, R"(A matrix stored by rows.

`arg1` is a dense or sparse matrix, `(rows, cols)` for an empty one, `(data, (row, col))` or
`(data, indices, indptr)`. Index arrays and their values are copied, checked and sorted, and
duplicates are summed. `copy` keeps the values of a Tercet matrix from being shared.)");
  def(m, "csc" + first + last, construct<Format::csc>,
      "A matrix stored by columns. Takes what `csr_array` does.");
  def(m, "coo" + first + last, construct<Format::coo>,
      R"(A matrix stored as triplets. Takes what `csr_array` does, but for the form with `indptr`.

`data`, `row`, `col` and `nnz` show the triplets as they were given until `sum_duplicates()`,
and every operation sees their sums. The positions are sorted once, so new `data` and `tocsr()`
is a quick re-assembly.)");
  def(m, "bsr" + first + "blocksize=None, " + last, construct_blocked<Format::bsr>,
      R"(A matrix stored by rows of dense blocks.

Takes what `csr_array` does. In `(data, indices, indptr)`, `data` is [blocks, height, width]
and the indices count blocks. `blocksize` defaults to that of the input, which is (1, 1) if it
has no blocks.)");
  def(m, "blocked_ell" + first + "blocksize=None, " + last, construct_blocked<Format::blocked_ell>,
      R"(A matrix of square blocks, with the same count of slots in each row of blocks.

`arg1` is a dense or sparse matrix, `(rows, cols)` for an empty one, or `(data, indices)`. With
blocks of side b, `data` is [rows, slots * b] and `indices` is [rows / b, slots], where -1 marks
an unused slot. `blocksize` is as for `bsr_array`.)");

  def(m,
      "diags_array(diagonals, /, *, offsets=0, shape=None, format=None, dtype=None, device=None)",
      diags_array,
      R"(A matrix with the given diagonals; a positive offset is above the main one.

One offset takes one diagonal. A single number fills its diagonal, and values past the end of
one are left out. Zeros are stored like other values. `shape` defaults to the square that the
first diagonal fills, `format` to "csr", and `dtype` to that of the values.)");
  def(m, "eye_array(m, n=None, *, k=0, dtype=tercet.float64, format=None, device=None)", eye_array,
      "An m x n matrix with ones on diagonal `k`. `format` defaults to \"csr\".");
  def(m,
      "random_array(shape, *, density=0.01, format='coo', dtype=None, rng=None, "
      "data_sampler=None, device=None, index_dtype=None, random_state=None)",
      random_array,
      R"(A matrix with entries at `density` of its positions, each as likely as any other.

Values are uniform in [0, 1), or over an integer dtype, unless `data_sampler(size=nnz)` gives
them. One seed for `rng` gives the same matrix on every device, though not SciPy's. Waits.)");
}

}  // namespace tercet::python
