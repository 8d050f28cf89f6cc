#pragma once

// Rows of numbers without a banner: a dense matrix as CSV or TSV, or the edges of a graph.

#include <complex>

#include "io/numbers.hpp"
#include "io/output.hpp"
#include "tercet/io.hpp"

namespace tercet::detail::table {

/// The cells of one line, without their quotes and the blanks around them.
class Cells {
 public:
  /// A space stands for any run of blanks.
  Cells(std::string_view line, char delimiter) : rest_(line), delimiter_(delimiter) {}

  std::optional<std::string_view> next();

 private:
  std::string_view rest_;
  char delimiter_;
  bool ended_ = false;
};

/// Whether a line is a comment, or has only blanks and separators.
bool is_void(std::string_view line);
/// Whether a cell ends as an imaginary number does.
bool is_complex_cell(std::string_view cell);
/// Reads "1+2j", "(1-2i)" or "2j".
std::complex<double> parse_complex(std::string_view cell, Decimal decimal);
/// Whether a cell is an integer that is not `value` to the last digit.
bool loses_digits(std::string_view cell, double value);

struct Layout {
  /// Titles and headers.
  i64 lines_before = 0;
  char delimiter = ' ';
  Decimal decimal = Decimal::unknown;
  /// Each row starts with this many cells that are not read, and then this many empty ones.
  i64 labels = 0;
  i64 margin = 0;
  i64 cols = 0;
  /// The line that `cols` was counted on.
  i64 model_line = 0;
  /// float64, unless integers need more digits.
  DType dtype = DType::float64;
  bool edges = false;
};

/// Looks at the first lines. Throws FormatError if they hold no table, or could mean two things.
Layout find_layout(TextReader& text, const io::LoadOptions& options);

io::Contents read(TextReader& text, const io::LoadOptions& options);
/// Writes a matrix, or a vector as one column.
void write(Output& output, const Array& x, char delimiter);

}  // namespace tercet::detail::table
