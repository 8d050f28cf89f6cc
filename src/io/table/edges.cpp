// What the writers of edge lists put around the nodes: SNAP's counts and NetworkX's attributes.

#include <algorithm>
#include <cctype>

#include "io/table/table.hpp"

namespace tercet::detail::table {

namespace {

/// In lower case, each followed by one space.
std::string words_of(std::string_view line) {
  std::string words;
  for (const char c : lowercase(line) + ' ') {
    const bool in_word = std::isalnum(static_cast<u8>(c)) != 0 || c == '_';
    if (in_word || !(words.empty() || words.ends_with(' '))) words += in_word ? c : ' ';
  }
  return words;
}

/// Removes and gives what comes before the first `end` outside of quotes and brackets.
std::string_view take_until(char end, std::string_view& text) {
  char quote = 0;
  int depth = 0;
  std::size_t at = 0;
  for (; at < text.size() && (text[at] != end || quote != 0 || depth > 0); ++at) {
    const char c = text[at];
    if (quote != 0) {
      if (c == '\\') ++at;
      if (c == quote) quote = 0;
    } else if (c == '\'' || c == '"') {
      quote = c;
    } else {
      depth += int{c == '(' || c == '[' || c == '{'} - int{c == ')' || c == ']' || c == '}'};
    }
  }
  const std::string_view taken = text.substr(0, at);
  text.remove_prefix(std::min(at + 1, text.size()));
  return trimmed(taken);
}

/// "2.5" of "np.float64(2.5)".
std::string_view without_type(std::string_view value) {
  const std::size_t open = value.find('(');
  if (!value.starts_with("np.") || open == npos || !value.ends_with(')')) return value;
  return value.substr(open + 1, value.size() - open - 2);
}

}  // namespace

bool names_edges(std::string_view line) {
  constexpr std::string_view starts[] = {
      "fromnodeid tonodeid ", "srcnid dstnid ", "source target ", "src dst ",  "from to ",
      "node1 node2 ",         "node_1 node_2 ", "id1 id2 ",       "id_1 id_2 "};
  const std::string words = words_of(line);
  // A header "nodes,edges" is that of a table of sizes.
  const bool counts = words.starts_with("nodes ") && words.find(" edges ", 6) != npos;
  return counts || std::ranges::any_of(
                       starts, [&](std::string_view start) { return words.starts_with(start); });
}

std::optional<GraphSize> declared_size(std::string_view line) {
  const std::string words = words_of(line);
  Cursor cursor(words);
  const auto count_of = [&](std::string_view name) -> std::optional<i64> {
    if (cursor.word() != name) return std::nullopt;
    const std::string_view digits = cursor.word();
    if (!is_integer_text(digits) || digits.size() > 16) return std::nullopt;
    return to_number<i64>(digits, name);
  };
  const std::optional<i64> nodes = count_of("nodes");
  const std::optional<i64> edges = count_of("edges");
  // More digits would be the rest of a count such as 1,234.
  if (!nodes || !edges || is_integer_text(cursor.word())) return std::nullopt;
  return GraphSize{.nodes = *nodes, .edges = *edges};
}

std::string_view take_attributes(std::string_view& line) {
  const std::size_t open = trimmed(line).ends_with('}') ? line.find('{') : npos;
  if (open == npos) return {};
  const std::string_view attributes = trimmed(line.substr(open));
  line = line.substr(0, open);
  return attributes;
}

std::string_view weight_among(std::string_view attributes) {
  if (attributes.empty()) return "1";
  std::string_view rival;
  for (std::string_view rest = attributes.substr(1, attributes.size() - 2); !rest.empty();) {
    std::string_view item = take_until(',', rest);
    const std::string_view name = take_until(':', item);
    const std::string_view value = without_type(trimmed(item));
    if (name == "'weight'" || name == "\"weight\"") return value;
    if (!value.starts_with('\'') && is_number(value)) rival = name;
  }
  if (rival.empty()) return "1";
  fail<BadLine>(
      "the edge has a number named {} but no 'weight' (rename it, or write the list with "
      "data=[name] or data=False)",
      printable(rival.substr(0, 40)));
}

}  // namespace tercet::detail::table
