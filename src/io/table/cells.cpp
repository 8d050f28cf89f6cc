#include <algorithm>
#include <cctype>
#include <cmath>

#include "io/table/table.hpp"

namespace tercet::detail::table {

namespace {

std::string_view without_parentheses(std::string_view cell) {
  return cell.starts_with('(') && cell.ends_with(')') ? cell.substr(1, cell.size() - 2) : cell;
}

/// Of a cell that starts with a quote. Two quotes within it stand for one.
std::size_t closing_quote(std::string_view text) {
  std::size_t at = text.find('"', 1);
  while (at != npos && text.substr(at).starts_with("\"\"")) at = text.find('"', at + 2);
  return at;
}

/// '#' and a word without small letters, as a spreadsheet shows a failed cell in any language.
bool has_shape_of_failure(std::string_view cell) {
  return cell.size() > 1 && cell[0] == '#' && !is_number(cell.substr(1)) &&
         std::ranges::none_of(cell, [](char c) { return is_blank(c) || (c >= 'a' && c <= 'z'); });
}

/// Most, like "#DIV/0!" or "#NAME?", have a mark that a comment in capitals lacks.
bool is_failure(std::string_view cell) {
  constexpr std::string_view unmarked[] = {"#NA", "#NV", "#YOK", "#GETTING_DATA"};
  return has_shape_of_failure(cell) &&
         (cell.find_first_of("/!?", 2) != npos || std::ranges::count(unmarked, cell) > 0);
}

}  // namespace

std::optional<std::string_view> Cells::next() {
  const auto separates = [&](char c) { return delimiter_ == ' ' ? is_blank(c) : c == delimiter_; };
  while (!rest_.empty() && is_blank(rest_[0]) && (delimiter_ == ' ' || rest_[0] != delimiter_)) {
    rest_.remove_prefix(1);
  }
  if (ended_ || (rest_.empty() && delimiter_ == ' ')) return std::nullopt;
  const std::size_t close = rest_.starts_with('"') ? closing_quote(rest_) : npos;
  std::size_t end = close == npos ? 0 : close;
  while (end < rest_.size() && !separates(rest_[end])) ++end;
  std::string_view cell = trimmed(rest_.substr(0, end));
  quoted_ = close != npos && cell.size() == close + 1;
  if (quoted_) cell = trimmed(cell.substr(1, close - 1));
  ended_ = end == rest_.size();
  rest_.remove_prefix(ended_ ? end : end + 1);
  return cell;
}

Row::Row(std::string_view line, char delimiter) {
  Cells cells(line, delimiter);
  while (const auto cell = cells.next()) push_back({*cell, cells.quoted()});
  width = std::ssize(*this);
  while (!empty() && back().text.empty()) pop_back();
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
  if (cell.starts_with('-')) cell.remove_prefix(1);
  return !cell.empty() && std::ranges::all_of(cell, [](char c) { return c >= '0' && c <= '9'; });
}

bool resembles_value(std::string_view cell) {
  constexpr std::string_view words[] = {"na",      "n/a",     "<na>", "null",  "none",
                                        "missing", "nothing", "true", "false", "-",
                                        "--",      ".",       "?"};
  if (cell.starts_with('#') || cell.starts_with("Err:") ||
      std::ranges::count(words, lowercase(cell)) > 0 || is_number(cell)) {
    return true;
  }
  const auto letters =
      std::ranges::count_if(cell, [](unsigned char c) { return std::isalpha(c) != 0; });
  return letters < 3 && cell.find_first_of("0123456789") != npos &&
         std::isalpha(static_cast<u8>(cell[0])) == 0;
}

bool is_complex_cell(std::string_view cell) {
  if (cell.empty() || (cell.back() >= '0' && cell.back() <= '9')) return false;
  cell = without_parentheses(cell);
  return cell.size() > 1 && (cell.back() == 'j' || cell.back() == 'i' || cell.ends_with("im"));
}

std::complex<double> parse_complex(std::string_view cell, Decimal decimal) {
  cell = without_parentheses(cell);
  cell.remove_suffix(cell.ends_with("*im") ? 3 : cell.ends_with("im") ? 2 : 1);
  std::string text(cell);
  std::erase(text, ' ');
  // As "%g+%gj" prints a negative part.
  if (const std::size_t both = text.find("+-", 1); both != npos) text.erase(both, 1);
  std::size_t sign = text.find_last_of("+-");
  while (sign != npos && sign > 0 && std::string_view("eEdD").find(text[sign - 1]) != npos) {
    sign = text.find_last_of("+-", sign - 1);
  }
  if (sign == npos) sign = 0;
  return {sign == 0 ? 0 : parse_number<double>(text.substr(0, sign), "real part", decimal),
          parse_number<double>(text.substr(sign), "imaginary part", decimal)};
}

bool loses_digits(std::string_view cell, double value) {
  if (!(std::abs(value) >= 0x1p53)) return false;
  cell.remove_prefix(std::min(cell.find_first_not_of("+-0"), cell.size()));
  return cell.find_first_not_of("0123456789") == npos &&
         fmt::format("{:.0f}", std::abs(value)) != cell;
}

bool is_void(std::string_view line) {
  line = trimmed(line);
  return line.starts_with('#') || line.starts_with('%') || line.starts_with("\"#") ||
         line.find_first_not_of(",;|\" \t") == npos;
}

bool is_empty_row(std::string_view line, const Layout& layout) {
  const bool has_cells =
      line.find('"') != npos || (layout.delimiter != ' ' && line.find(layout.delimiter) != npos);
  if (!has_cells) return false;
  const Row row(line, layout.delimiter);
  return row.empty() && row.width >= layout.width();
}

void require_no_row(std::string_view line, const Layout& layout) {
  const Row row(line, layout.delimiter);
  if (row.empty() || row[0].text.find_first_of("#%") != 0) return;
  const auto values_from = [&](i64 column) {
    return std::all_of(row.begin() + column, row.end(), [](const Cell& cell) {
      return cell.text.empty() || resembles_value(cell.text);
    });
  };
  const bool full = std::ssize(row) == layout.width() && layout.width() > 1;
  if (layout.labels > 0) {
    if (!full || !values_from(layout.labels)) return;
    fail<BadLine>("{} may be a comment or a row (remove the line, or change its label)",
                  excerpt(line));
  }
  const bool failed = layout.delimiter == ' '
                          ? is_failure(row[0].text) && values_from(1)
                          : is_failure(row[0].text) ||
                                (full && has_shape_of_failure(row[0].text) && values_from(1));
  if (failed) {
    fail<BadLine>("the value {} is not a number (correct the cell, or write nan)",
                  excerpt(row[0].text));
  }
}

}  // namespace tercet::detail::table
