#include <algorithm>
#include <array>
#include <cmath>

#include "io/table.hpp"

namespace tercet::detail::table {

namespace {

constexpr auto npos = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string_view without_parentheses(std::string_view cell) {
  return cell.starts_with('(') && cell.ends_with(')') ? cell.substr(1, cell.size() - 2) : cell;
}

}  // namespace

std::optional<std::string_view> Cells::next() {
  const auto separates = [&](char c) { return delimiter_ == ' ' ? is_blank(c) : c == delimiter_; };
  while (!rest_.empty() && is_blank(rest_[0]) && (delimiter_ == ' ' || rest_[0] != delimiter_)) {
    rest_.remove_prefix(1);
  }
  if (ended_ || (rest_.empty() && delimiter_ == ' ')) return std::nullopt;
  const std::size_t close = rest_.starts_with('"') ? rest_.find('"', 1) : npos;
  std::size_t end = close == npos ? 0 : close;
  while (end < rest_.size() && !separates(rest_[end])) ++end;
  std::string_view cell = trimmed(rest_.substr(0, end));
  if (close != npos && cell.size() == close + 1) cell = trimmed(cell.substr(1, close - 1));
  ended_ = end == rest_.size();
  rest_.remove_prefix(ended_ ? end : end + 1);
  return cell;
}

bool is_void(std::string_view line) {
  line = trimmed(line);
  if (line.starts_with("\"#")) line.remove_prefix(1);
  if (!line.starts_with('#'))
    return line.starts_with('%') || line.find_first_not_of(",;| \t") == npos;
  // A spreadsheet's failed cell starts a row, not a comment.
  constexpr std::string_view failures[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                           "#NUM!", "#NAME?",  "#NULL!"};
  return std::ranges::none_of(failures,
                              [&](std::string_view word) { return line.starts_with(word); });
}

bool is_complex_cell(std::string_view cell) {
  cell = without_parentheses(cell);
  return cell.size() > 1 && (cell.back() == 'j' || cell.back() == 'i');
}

std::complex<double> parse_complex(std::string_view cell, Decimal decimal) {
  std::string text(without_parentheses(cell));
  text.pop_back();
  std::erase(text, ' ');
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

}  // namespace tercet::detail::table
