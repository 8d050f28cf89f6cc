#pragma once

// Sparse matrices, and what goes with them, as the arguments of bound functions.

#include <optional>
#include <string_view>
#include <variant>

#include "binding/casters.hpp"
#include "tercet/creation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse.hpp"

namespace tercet::python {

template <>
inline const Words<Format> words<Format> = {{"csr", Format::csr},
                                            {"csc", Format::csc},
                                            {"coo", Format::coo},
                                            {"bsr", Format::bsr},
                                            {"blocked_ell", Format::blocked_ell}};
template <>
inline constexpr auto parser<Format> = parse_format;

template <>
inline const Words<Semiring> words<Semiring> = {
    {"plus_times", Semiring::plus_times}, {"min_plus", Semiring::min_plus},
    {"max_times", Semiring::max_times},   {"or_and", Semiring::or_and},
    {"plus_pair", Semiring::plus_pair},   {"max_plus", Semiring::max_plus},
    {"max_min", Semiring::max_min},       {"min_max", Semiring::min_max},
    {"plus_max", Semiring::plus_max}};
template <>
inline constexpr auto parser<Semiring> = parse_semiring;

/// Whether `object` is a sparse matrix of Tercet's or of SciPy's.
bool is_sparse(nb::handle object);

/// `tercet.sparse.asarray`.
SparseMatrix to_matrix(nb::handle object, std::optional<Format> format,
                       const sparse::Options& options);
/// An array or a matrix of Tercet's stays on its device, and anything else goes to that of
/// `beside`, or to the default one.
SparseMatrix to_matrix(nb::handle object, nb::handle beside);
/// The same, but refuses what is dense.
SparseMatrix to_sparse(nb::handle object, std::string_view name, nb::handle beside);

/// Takes a dense or sparse matrix of any library. It gives a copy of the handle, since another
/// thread's `sum_duplicates` may replace the object's while the GIL is released.
template <>
struct Caster<SparseMatrix> : Annotated<"tercet.typing.MatrixLike", "tercet.SparseMatrix"> {
  static SparseMatrix from_python(const Argument& given);
  static nb::object to_python(SparseMatrix a) { return nb::cast(std::move(a)); }
};

/// A matrix that has to be sparse already.
struct SparseOnly : SparseMatrix {};

template <>
struct Caster<SparseOnly> : Annotated<"tercet.typing.SparseLike"> {
  static SparseOnly from_python(const Argument& given) {
    return {to_sparse(given.object, given.name, given.call.placed())};
  }
};

/// An array that goes where a matrix from the host goes. It differs from a plain `Array` for
/// another library's array on a GPU, which would stay there if no argument were Tercet's.
struct Dense : Array {};

template <>
struct Caster<Dense> : Annotated<"tercet.typing.ArrayLike"> {
  static Dense from_python(const Argument& given);
};

/// `out`, where the result is sparse.
struct SparseOutput : Instance<SparseMatrix> {
  SparseMatrix matrix;
};

template <>
struct Caster<SparseOutput> : Annotated<"tercet.SparseMatrix"> {
  static SparseOutput from_python(const Argument& given);
};

/// The rows and columns of a block, from a pair, or from one integer for square blocks.
struct Blocksize : Shape {};

template <>
struct Caster<Blocksize> : Caster<Shape> {
  static Blocksize from_python(const Argument& given) {
    const Shape sizes = convert<Shape>(given);
    return {sizes.size() == 1 ? Shape{sizes[0], sizes[0]} : sizes};
  }
};

/// The `out` of a conversion, whose meaning depends on the format.
using GivenBuffers = Unconverted<"tuple[tercet.Array, ...] | None">;
std::optional<sparse::Buffers> to_buffers(nb::handle out, Format format);

/// `a` in `format`, if one is given.
inline SparseMatrix in_format(const SparseMatrix& a, std::optional<Format> format,
                              const sparse::FormatOptions& options = {}) {
  return a.asformat(format.value_or(a.format()), options);
}

}  // namespace tercet::python
