#pragma once

// Numbers in text, whatever the locale.

#include <algorithm>
#include <charconv>
#include <string_view>
#include <type_traits>

#include "io/text.hpp"

namespace tercet::detail {

/// What is known of a file's decimal mark. Once it is certain, the other mark may group thousands.
enum class Decimal : u8 { unknown, point, comma, likely_comma };

constexpr Decimal decimal_of(std::optional<char> mark) {
  return !mark ? Decimal::unknown : *mark == ',' ? Decimal::comma : Decimal::point;
}

/// Reads a whole word as a double, i64 or u64, in C's or Fortran's spelling. An integer may be
/// written as a real number that is whole. Throws BadLine, naming the word as `what`, also if it
/// could be either of two numbers.
template <class T>
T parse_number(std::string_view word, std::string_view what, Decimal decimal = Decimal::unknown);

/// As `parse_number`, and quick for the plainest spelling.
template <class T>
T to_number(std::string_view word, std::string_view what, Decimal decimal = Decimal::unknown) {
  T value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error == std::errc() && end == word.data() + word.size() && decimal < Decimal::comma)
    return value;
  return parse_number<T>(word, what, decimal);
}

/// Reads the next word of the line, as `parse_number` does.
template <class T>
T read_number(Cursor& cursor, std::string_view what, Decimal decimal = Decimal::unknown) {
  cursor.has_word();
  const std::string_view text = cursor.rest();
  if constexpr (std::is_integral_v<T>) {
    // Up to 18 digits cannot overflow.
    const char* at = text.data();
    const char* last = at + std::min<std::size_t>(text.size(), 18);
    T value = 0;
    for (; at != last && *at >= '0' && *at <= '9'; ++at) value = 10 * value + (*at - '0');
    if (at != text.data() && cursor.finish_word(at)) return value;
  } else if (decimal < Decimal::comma) {
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && cursor.finish_word(end)) return value;
  }
  return to_number<T>(cursor.word(), what, decimal);
}

/// Room for any double or 64-bit integer, as in "-2.2250738585072014e-308", and a separator.
inline constexpr i64 number_bytes = 25;

/// Writes the shortest text that reads back as `value`, then `separator`, and returns the end.
template <class T>
char* write_number(char* text, T value, char separator) {
  text = std::to_chars(text, text + number_bytes - 1, value).ptr;
  *text = separator;
  return text + 1;
}

}  // namespace tercet::detail
