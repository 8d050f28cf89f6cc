#pragma once

// Numbers in text, whatever the locale.

#include <charconv>
#include <string_view>

#include "io/text.hpp"

namespace tercet::detail {

/// Reads a whole word as a double, i64 or u64, in C's or Fortran's spelling. An integer may be
/// written as a real number that is whole. Throws BadLine, naming the word as `what`.
template <class T>
T parse_number(std::string_view word, std::string_view what);

/// Reads the next word of the line, as `parse_number` does.
template <class T>
T read_number(Cursor& cursor, std::string_view what) {
  cursor.has_word();
  const std::string_view text = cursor.rest();
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && cursor.finish_word(end)) return value;
  return parse_number<T>(cursor.word(), what);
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
