// Reading and writing a SparseMatrix by subscripts.

#include "sparse/shared.hpp"
#include "tercet/indexing.hpp"
#include "tercet/sparse_entries.hpp"

namespace tercet::python {

namespace {

using Matrix = const SparseMatrix&;
using Key = Unconverted<"typing.Any">;
using Indices = std::array<sparse::Index, 2>;

[[noreturn]] void refuse_index(const char* rule, nb::handle given) {
  throw IndexError(std::string(rule) + ", not " + describe(given));
}

sparse::Index to_index(const Argument& given) {
  const nb::handle index = given.object;
  if (nb::isinstance<nb::slice>(index)) return to_slice(index);
  if (nb::isinstance<nb::bool_>(index) ||
      !(is_dense_operand(index) || PyRange_Check(index.ptr()))) {
    refuse_index("an index must be an integer, a slice or an array", index);
  }
  if (nb::isinstance<nb::int_>(index)) return convert<std::int64_t>(given);
  try {
    return convert<Array>(given);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError)) throw;
    refuse_index("an array of indices must hold integers or bools", index);
  }
}

/// The positions of the true values of a dense or sparse matrix of bools.
template <class Mask>
Indices masked(Matrix self, const Mask& mask) {
  if (mask.dtype() != DType::bool_ || mask.shape() != self.shape()) {
    throw IndexError("a mask must hold bools and have the matrix's shape " +
                     to_string(self.shape()) + ", not " + to_string(mask.shape()));
  }
  return without_gil([&]() -> Indices {
    if constexpr (std::is_same_v<Mask, Array>) {
      const std::vector<Array> found = nonzero(mask);
      return {found[0], found[1]};
    } else {
      const sparse::FindResult found = sparse::find(mask);
      return {found.row, found.col};
    }
  });
}

Indices to_indices(Matrix self, const Key& key) {
  const nb::tuple given =
      nb::isinstance<nb::tuple>(key.object) ? nb::tuple(key.object) : nb::make_tuple(key.object);
  std::vector<nb::handle> named;
  for (const nb::handle index : given) {
    if (!index.is(nb::ellipsis())) named.push_back(index);
  }
  if (named.size() > 2 || given.size() > named.size() + 1) {
    refuse_index("a sparse matrix takes two indices", key.object);
  }
  const bool alone = named.size() == 1;
  if (alone && nb::hasattr(named[0], "nnz")) {
    return masked(self, convert<SparseOnly>(key.with(named[0])));
  }
  Indices indices{Slice{}, Slice{}};
  std::size_t axis = alone && !named[0].is(given[0]) ? 1 : 0;
  for (const nb::handle index : named) {
    indices.at(axis) = to_index({index, axis == 0 ? "row" : "column", key.call});
    const Array* x = std::get_if<Array>(&indices.at(axis++));
    if (alone && x != nullptr && x->dtype() == DType::bool_ && x->ndim() == 2) {
      return masked(self, *x);
    }
  }
  return indices;
}

/// SciPy's `a[None, i, :]` and its like, in which None stands for the dimension that an integer
/// drops. Gives nothing for another key.
std::optional<SparseMatrix> read_with_new_axis(Matrix self, const Key& key) {
  if (!nb::isinstance<nb::tuple>(key.object)) return std::nullopt;
  nb::list named;
  bool is_row = false;
  bool has_line = false;
  for (const nb::handle index : key.object) {
    if (index.is_none()) {
      is_row = !has_line;
      continue;
    }
    has_line = has_line || !is_number(index);
    named.append(index);
  }
  if (named.size() + 1 != nb::len(key.object) || named.size() != 2 ||
      is_number(named[0]) == is_number(named[1])) {
    return std::nullopt;
  }
  const nb::tuple rest(named);
  const Indices at = to_indices(self, {key.with(rest)});
  const bool takes_row = is_number(named[0]);
  return without_gil([&]() -> std::optional<SparseMatrix> {
    const auto found = sparse::subscript(self, at[0], at[1]);
    const auto* line = std::get_if<SparseMatrix>(&found);
    if (line == nullptr) return std::nullopt;
    return takes_row == is_row ? *line : line->T();
  });
}

nb::object read(Matrix self, Key key) {
  if (const auto line = read_with_new_axis(self, key)) return to_python(*line);
  const Indices at = to_indices(self, key);
  return to_python(without_gil([&] { return sparse::subscript(self, at[0], at[1]); }));
}

void write(Instance<SparseMatrix> self, Key key, Unconverted<"tercet.typing.MatrixLike"> values) {
  const Indices at = to_indices(SparseMatrix(*self), key);
  const auto assign = [&](const auto& source) {
    update(self, [&](SparseMatrix& a) { sparse::assign(a, at[0], at[1], source); });
  };
  if (is_sparse(values.object)) return assign(convert<SparseMatrix>(values));
  if (PyComplex_Check(values.object.ptr()) && !is_complex(self->dtype()) &&
      self->dtype() != DType::bool_) {
    throw BadType("a matrix of " + std::string(to_string(self->dtype())) +
                  " cannot hold a complex number");
  }
  assign(convert<Operand>(values));
}

void setdiag(Instance<SparseMatrix> self, Operand values, std::int64_t k) {
  update(self, [&](SparseMatrix& a) { sparse::setdiag(a, values, k); });
}

}  // namespace

void bind_matrix_subscripts() {
  Class<SparseMatrix>()
      .def("__getitem__(self, key)", read,
           R"(A copy of some rows and columns; or, as a dense array, the values at pairs of indices.

An integer beside a slice keeps its dimension, and the arrays of `numpy.ix_` select a block.)")
      .def("__setitem__(self, key, values)", write,
           R"(Writes a number, an array or a sparse matrix to the positions that `self[key]` reads.

Stored entries are written in place. A new entry gives this matrix another pattern and values of
its own, which costs a pass over the matrix, so assign many positions in one call.)")
      .def("setdiag(self, values, k=0)", setdiag,
           "Assigns a number to all of diagonal `k`, or a vector to as much as it reaches.",
           keep_gil());
}

}  // namespace tercet::python
