#pragma once

// Rows of numbers without a banner: a dense matrix as CSV or TSV, or the edges of a graph.

#include <algorithm>
#include <complex>
#include <span>

#include "io/stream/output.hpp"
#include "io/text/numbers.hpp"
#include "tercet/io.hpp"

namespace tercet::detail::table {

inline constexpr auto npos = std::string_view::npos;

/// What a comment such as "# Nodes: 5 Edges: 9" declares.
struct GraphSize {
  i64 nodes = 0;
  i64 edges = 0;
  i64 line = 0;
};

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
  /// Whether it is written as a data frame is, where even the last row may have only empty cells.
  bool frame = false;
  /// float64, unless integers need more digits.
  DType dtype = DType::float64;
  bool edges = false;
  /// Whether edges end in NetworkX's dictionary of attributes.
  bool attributes = false;
  std::optional<GraphSize> declared{};

  i64 width() const { return labels + margin + cols; }
};

// Cells and lines.

/// The cells of one line, without their quotes and the blanks around them.
class Cells {
 public:
  /// A space stands for any run of blanks.
  Cells(std::string_view line, char delimiter) : rest_(line), delimiter_(delimiter) {}

  std::optional<std::string_view> next();
  /// Whether the last cell was in quotes.
  bool quoted() const { return quoted_; }

 private:
  std::string_view rest_;
  char delimiter_;
  bool ended_ = false;
  bool quoted_ = false;
};

bool is_number(std::string_view cell);
bool reads_as(std::string_view cell, Decimal decimal);
/// Digits alone, perhaps after a minus sign.
bool is_integer_text(std::string_view cell);
/// A number, perhaps mistyped, or what stands for a missing one.
bool resembles_value(std::string_view cell);
/// Whether a cell ends as an imaginary number does.
bool is_complex_cell(std::string_view cell);
/// Reads "1+2j", "(1-2i)", "1 + 2im" or "2j".
std::complex<double> parse_complex(std::string_view cell, Decimal decimal);
/// Whether a cell is an integer that is not `value` to the last digit.
bool loses_digits(std::string_view cell, double value);

struct Cell {
  std::string_view text;
  bool quoted = false;

  bool is_filled() const { return !text.empty(); }
  bool is_number() const { return table::is_number(text); }
  bool is_integer() const { return is_integer_text(text); }
  /// By quotes that no comma needs.
  bool is_marked_as_text() const { return quoted && text.find(',') == std::string_view::npos; }
};

/// A line's cells, up to the last that is not empty.
struct Row : std::vector<Cell> {
  Row() = default;
  Row(std::string_view line, char delimiter);

  i64 filled() const { return std::ranges::count_if(*this, &Cell::is_filled); }

  /// With the empty cells at its end.
  i64 width = 0;
};

/// Whether a line starts as a comment does, or has only blanks, quotes and separators.
bool is_void(std::string_view line);
/// Whether a void line has an empty cell for each of the table's.
bool is_empty_row(std::string_view line, const Layout& layout);
/// Throws BadLine for a void line that may be a row whose first cell starts as a comment does.
void require_no_row(std::string_view line, const Layout& layout);

inline constexpr std::string_view empty_row_cause =
    "every cell of the row is empty (write 0 or nan, or remove the line)";

// The labels of rows.

/// How many of a row's first cells the header above it, or their quotes, suggest to be labels.
i64 suggested_labels(const Row& names, const Row& row);

enum class Verdict : u8 { labels, data, unsure };

/// What the first `count` columns of a table's first rows are, if they were suggested.
Verdict judge_labels(const Row& names, std::span<const Row> rows, i64 count, char delimiter);

// Edge lists.

/// Whether a header or a comment says that the rows are edges.
bool names_edges(std::string_view line);
std::optional<GraphSize> declared_size(std::string_view line);
/// Removes a dictionary from the end of the line, and gives it; empty if there is none.
std::string_view take_attributes(std::string_view& line);
/// The text of the weight in "{'weight': 2.5}", and "1" if there is none. Throws BadLine if another
/// attribute could be it.
std::string_view weight_among(std::string_view attributes);

/// Looks at the first lines. Throws FormatError if they hold no table, or could mean two things.
Layout find_layout(TextReader& text, const io::LoadOptions& options);

io::Contents read(TextReader& text, const io::LoadOptions& options);
/// Writes a matrix, or a vector as one column.
void write(Output& output, const Array& x, char delimiter);

}  // namespace tercet::detail::table
