// The first line that is all numbers, under some separator, is the model for every row. What stands
// above it is a title or a header only if it could not be a row with a slip in it.

#include <algorithm>
#include <cctype>

#include "io/table.hpp"

namespace tercet::detail::table {

namespace {

constexpr auto npos = std::string_view::npos;
// Room for a long preamble of comments; and the cells from which the spelling of numbers is told.
constexpr i64 sampled_lines = 10000;
constexpr i64 sampled_cells = 2000;

using Row = std::vector<std::string_view>;

/// Without the empty cells at its end.
Row split(std::string_view line, char delimiter) {
  Row row;
  Cells cells(line, delimiter);
  while (const auto cell = cells.next()) row.push_back(*cell);
  while (!row.empty() && row.back().empty()) row.pop_back();
  return row;
}

bool reads_as(std::string_view cell, Decimal decimal) {
  try {
    is_complex_cell(cell) ? parse_complex(cell, decimal) : to_number<double>(cell, "", decimal);
    return true;
  } catch (const BadLine&) {
    return false;
  }
}

bool is_number(std::string_view cell) {
  return !cell.empty() && (reads_as(cell, Decimal::point) || reads_as(cell, Decimal::comma));
}

bool is_integer_text(std::string_view cell) {
  return !cell.empty() && cell.find_first_not_of("0123456789") == npos;
}

/// Also in a spelling such as "2.0" or "2e+00".
bool is_whole(std::string_view cell) {
  try {
    to_number<i64>(cell, "");
    return true;
  } catch (const BadLine&) {
    return false;
  }
}

/// A number, perhaps mistyped, or what stands for a missing one.
bool resembles_value(std::string_view cell) {
  constexpr std::string_view missing[] = {"na", "n/a", "null", "none", "-", "?"};
  if (cell.starts_with('#') || std::ranges::count(missing, lowercase(cell)) > 0 || is_number(cell))
    return true;
  const auto letters =
      std::ranges::count_if(cell, [](unsigned char c) { return std::isalpha(c) != 0; });
  return letters < 3 && cell.find_first_of("0123456789") != npos &&
         std::isalpha(static_cast<u8>(cell[0])) == 0;
}

bool resembles_row(const Row& row) {
  const auto values = std::ranges::count_if(row, resembles_value);
  return values > 0 && 2 * values >= std::ssize(row) - std::ranges::count(row, "");
}

/// Whether a header or a comment says that the rows are edges.
bool names_edges(std::string_view line) {
  constexpr std::string_view starts[] = {
      "fromnodeid tonodeid", "source target", "src dst", "from to",
      "node1 node2",         "node_1 node_2", "id1 id2", "id_1 id_2"};
  std::string words;
  for (const char c : lowercase(line)) {
    const bool in_word = std::isalnum(static_cast<u8>(c)) != 0 || c == '_';
    if (in_word || !(words.empty() || words.ends_with(' '))) words += in_word ? c : ' ';
  }
  words += ' ';
  return (words.starts_with("nodes ") && words.find(" edges ") != npos) ||
         std::ranges::any_of(starts, [&](std::string_view start) {
           return words.starts_with(std::string(start) + ' ');
         });
}

class Survey {
 public:
  Survey(TextReader& text, const io::LoadOptions& options)
      : text_(text),
        options_(options),
        lines_(text.look(sampled_lines)),
        delimiter_(options.delimiter) {}

  Layout run() {
    std::vector<i64> above;
    for (i64 i = 0; i < std::ssize(lines_); ++i) {
      if (is_void(lines_[i]) || takes_separator_line(lines_[i])) continue;
      if (takes_model(i, above.empty() ? "" : lines_[above.back()])) {
        check_titles(above);
        sample_cells();
        choose_decimal();
        choose_dtype();
        layout_.edges = holds_edges();
        return layout_;
      }
      above.push_back(i);
    }
    refuse(above);
  }

 private:
  [[noreturn]] void fail_at(i64 index, std::string_view cause) const {
    text_.fail_at(text_.line_number() + index + 1, cause);
  }

  /// Excel's "sep=;".
  bool takes_separator_line(std::string_view line) {
    if (line.size() != 5 || lowercase(line.substr(0, 4)) != "sep=") return false;
    delimiter_ = delimiter_.value_or(line[4]);
    return true;
  }

  std::string candidates(std::string_view line) const {
    if (delimiter_) return {*delimiter_};
    std::string found;
    for (const char c : {'\t', ';', '|', ','}) {
      const bool is_mark = c == options_.decimal && line.find('"') == npos;
      if (line.find(c) != npos && !is_mark) found += c;
    }
    return found + ' ';
  }

  /// The header of a data frame whose columns are numbered: ",0,1,2" above labelled rows.
  bool numbers_columns(const Row& row, i64 index, char delimiter) const {
    for (std::size_t j = 0; j < row.size(); ++j) {
      if (row[j] != (j == 0 ? "" : std::to_string(j - 1))) return false;
    }
    const auto next = std::find_if_not(lines_.begin() + index + 1, lines_.end(), is_void);
    return row.size() > 1 && next != lines_.end() && Cells(*next, delimiter).next() != "";
  }

  bool takes_model(i64 index, std::string_view header) {
    for (const char delimiter : candidates(lines_[index])) {
      const Row row = split(lines_[index], delimiter);
      if (row.empty() || numbers_columns(row, index, delimiter)) return false;
      // An empty corner stands above the labels of the rows.
      const Row names = split(header, delimiter);
      const bool labelled = names.size() >= row.size() && names[0].empty() && !row[0].empty();
      const i64 labels = std::min(std::max<i64>(options_.skip_columns, labelled), std::ssize(row));
      const auto first =
          std::find_if(row.begin() + labels, row.end(), [](auto cell) { return !cell.empty(); });
      if (first == row.end() || !std::all_of(first, row.end(), is_number)) continue;
      layout_ = {.lines_before = index,
                 .delimiter = delimiter,
                 .labels = labels,
                 .margin = first - row.begin() - labels,
                 .cols = row.end() - first,
                 .model_line = text_.line_number() + index + 1};
      return true;
    }
    return false;
  }

  void check_titles(const std::vector<i64>& above) const {
    for (const i64 i : above) {
      const Row row = split(lines_[i], layout_.delimiter);
      const auto note = std::ranges::find_if_not(row, is_number);
      const bool annotated =
          note != row.begin() && note != row.end() && !note->empty() && is_void(*note);
      if (!(annotated || resembles_row(row)) || numbers_columns(row, i, layout_.delimiter))
        continue;
      fail_at(
          i,
          fmt::format(
              "{} is neither a header nor a row of {} numbers (correct it, or pass --skip-rows {})",
              excerpt(lines_[i]), layout_.cols, layout_.model_line - 1));
    }
  }

  [[noreturn]] void refuse(const std::vector<i64>& above) const {
    if (above.empty())
      fail_at(0,
              lines_.empty() ? "the file is empty" : "the file has only comments and blank lines");
    for (const i64 i : above) {
      const Row row = split(lines_[i], candidates(lines_[i])[0]);
      const auto bad = std::ranges::find_if_not(row, is_number);
      if (bad == row.end() || std::ranges::none_of(row, is_number)) continue;
      fail_at(i,
              fmt::format(
                  "column {} holds {}, which is not a number (see --skip-columns and --delimiter)",
                  bad - row.begin() + 1, excerpt(*bad)));
    }
    fail_at(above[0],
            fmt::format("no format that Tercet reads: it starts with {}, and has no row of numbers",
                        excerpt(lines_[above[0]])));
  }

  void sample_cells() {
    for (i64 i = layout_.lines_before; i < std::ssize(lines_) && std::ssize(cells_) < sampled_cells;
         ++i) {
      if (is_void(lines_[i])) continue;
      Row row = split(lines_[i], layout_.delimiter);
      row.resize(layout_.labels + layout_.margin + layout_.cols);
      cells_.insert(cells_.end(), row.end() - layout_.cols, row.end());
    }
  }

  void choose_decimal() {
    layout_.decimal = decimal_of(options_.decimal);
    if (options_.decimal) return;
    // A comma in the only column may as well start a second one.
    if (layout_.labels + layout_.cols == 1 && layout_.delimiter == ' ' && !options_.delimiter) {
      layout_.delimiter = ',';
      return;
    }
    const auto tells = [&](std::string_view cell) {
      return cell.find(',') != npos && reads_as(cell, Decimal::comma) &&
             !reads_as(cell, Decimal::point);
    };
    if (std::ranges::any_of(cells_, tells)) layout_.decimal = Decimal::likely_comma;
  }

  void choose_dtype() {
    if (options_.dtype) {
      if (is_integer(*options_.dtype))
        layout_.dtype = *options_.dtype == DType::uint64 ? DType::uint64 : DType::int64;
      return;
    }
    bool lost = false;
    bool past_signed = false;
    for (const std::string_view cell : cells_) {
      if (!is_integer_text(cell.substr(cell.starts_with('-') ? 1 : 0)) || cell.size() > 20) return;
      const auto value = to_number<double>(cell, "value");
      lost = lost || loses_digits(cell, value);
      past_signed =
          past_signed || (value >= 0x1p63 && (cell.size() == 20 || cell > "9223372036854775807"));
    }
    if (lost) layout_.dtype = past_signed ? DType::uint64 : DType::int64;
  }

  bool holds_edges() const {
    const bool fits = layout_.cols == 2 || layout_.cols == 3;
    if (options_.kind != io::TextKind::auto_ || options_.one_based) {
      if (options_.kind == io::TextKind::table) return false;
      if (fits) return true;
      fail_at(
          layout_.lines_before,
          fmt::format("an edge is two nodes and perhaps a weight, not {} numbers", layout_.cols));
    }
    const std::string ending = ending_of(text_.name());
    const bool named =
        ending == ".edges" || ending == ".edgelist" || ending == ".el" ||
        std::any_of(lines_.begin(), lines_.begin() + layout_.lines_before, names_edges);
    for (std::size_t c = 0; c < cells_.size(); ++c) {
      const bool is_node = named ? is_whole(cells_[c]) : is_integer_text(cells_[c]);
      if (!fits || (c % layout_.cols < 2 && !is_node)) return false;
    }
    if (named) return true;
    if (ending == ".csv" || ending == ".tsv" || layout_.delimiter == ',' ||
        layout_.delimiter == ';')
      return false;
    fail_at(layout_.lines_before,
            fmt::format("rows like {} may be the edges of a graph or a matrix of {} columns (pass "
                        "--kind edges or --kind table)",
                        excerpt(lines_[layout_.lines_before]), layout_.cols));
  }

  const TextReader& text_;
  const io::LoadOptions& options_;
  std::vector<std::string_view> lines_;
  std::optional<char> delimiter_;
  Layout layout_;
  /// Those of the first rows, in order.
  Row cells_;
};

}  // namespace

Layout find_layout(TextReader& text, const io::LoadOptions& options) {
  return Survey(text, options).run();
}

}  // namespace tercet::detail::table
