#pragma once

#include <complex>
#include <cstdint>

#include "io/kept_rows.hpp"
#include "io/stream/output.hpp"
#include "io/triplets.hpp"
#include "tercet/io.hpp"

namespace tercet::detail::matrix_market {

inline constexpr char comment = '%';
inline constexpr std::string_view example_banner = "%%MatrixMarket matrix coordinate real general";

enum class Layout : std::uint8_t { coordinate, array };
enum class Field : std::uint8_t { real, complex, integer, unsigned_integer, pattern };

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

/// How many lines come before the banner, if there is one near the start.
std::optional<i64> find_banner(TextReader& text);
/// Reads from the banner up to and including the size line. A separator on that line is a blank
/// from there on.
Header read_header(TextReader& text, std::optional<char> delimiter);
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

/// Reads from the banner on. Every line is checked, whichever rows are kept.
io::Contents read(TextReader& text, const io::LoadOptions& options, const RowChoice& choice);

/// Writes a matrix, or a vector as one column.
void write(Output& output, const Array& x);
void write(Output& output, const SparseMatrix& a);

}  // namespace tercet::detail::matrix_market
