#pragma once

#include <complex>
#include <cstdint>

#include "io/input.hpp"
#include "io/output.hpp"
#include "io/text.hpp"
#include "tercet/io.hpp"

namespace tercet::detail::matrix_market {

inline constexpr char comment = '%';

enum class Layout : std::uint8_t { coordinate, array };
enum class Field : std::uint8_t { real, complex, integer, unsigned_integer, pattern };
enum class Symmetry : std::uint8_t { general, symmetric, skew_symmetric, hermitian };

/// The banner and the size line.
struct Header {
  Layout layout = Layout::coordinate;
  Field field = Field::real;
  Symmetry symmetry = Symmetry::general;
  i64 rows = 0;
  i64 cols = 0;
  /// The lines of data that follow.
  i64 entries = 0;
};

/// The banner's words.
std::string_view name_of(Field field);
std::string_view name_of(Symmetry symmetry);

/// Reads up to and including the size line.
Header read_header(TextReader& text);
std::string format_header(const Header& header);

/// Calls `f.operator()<T>()` with the type that holds a field's values.
template <class F>
decltype(auto) dispatch_field(Field field, F&& f) {
  switch (field) {
    case Field::complex: return f.template operator()<std::complex<double>>();
    case Field::integer: return f.template operator()<i64>();
    case Field::unsigned_integer: return f.template operator()<u64>();
    default: return f.template operator()<double>();
  }
}

/// A dense array or a COO matrix, on the host.
io::Contents read(Input& input, bool zero_based);

/// Writes a matrix, or a vector as one column.
void write(Output& output, const Array& x);
void write(Output& output, const SparseMatrix& a);

}  // namespace tercet::detail::matrix_market
