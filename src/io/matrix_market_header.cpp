#include <algorithm>
#include <array>

#include "io/matrix_market.hpp"
#include "io/numbers.hpp"

namespace tercet::detail::matrix_market {

namespace {

// In the order of the enumerations.
constexpr std::array<std::string_view, 2> layout_names = {"coordinate", "array"};
constexpr std::array<std::string_view, 5> field_names = {"real", "complex", "integer",
                                                         "unsigned-integer", "pattern"};
constexpr std::array<std::string_view, 4> symmetry_names = {"general", "symmetric",
                                                            "skew-symmetric", "hermitian"};

// Past any real use, and low enough that no count of bytes made from a size overflows.
constexpr i64 largest_size = i64{1} << 56;

constexpr std::string_view example = "%%MatrixMarket matrix coordinate real general";

template <class Enum, std::size_t N>
Enum choose(const std::string& word, std::string_view what,
            const std::array<std::string_view, N>& names) {
  const auto found = std::ranges::find(names, word);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string choices;
  for (const std::string_view name : names) {
    choices += fmt::format("{}{}",
                           choices.empty()        ? ""
                           : name == names.back() ? " or "
                                                  : ", ",
                           name);
  }
  if (word.empty()) fail<BadLine>("the banner gives no {} (add {})", what, choices);
  fail<BadLine>("unknown {} {} in the banner (use {})", what, excerpt(word), choices);
}

Header parse_banner(Cursor line) {
  const std::string_view text = line.rest().substr(0, line.rest().find_first_of("\r\n"));
  line = Cursor(text.substr(std::min(text.find_first_not_of(comment), text.size())));
  const auto next = [&] { return lowercase(line.word()); };
  if (next() != "matrixmarket") {
    fail<BadLine>("neither Matrix Market nor .npy: it starts with {} (expected a line like '{}')",
                  excerpt(text), example);
  }
  if (const std::string object = next(); object != "matrix") {
    fail<BadLine>("the banner has {} where 'matrix' should be (as in '{}')", excerpt(object),
                  example);
  }
  Header header;
  header.layout = choose<Layout>(next(), "format", layout_names);
  const std::string field = next();
  header.field = field == "double" ? Field::real : choose<Field>(field, "field", field_names);
  header.symmetry = choose<Symmetry>(next(), "symmetry", symmetry_names);
  if (line.has_word())
    fail<BadLine>("unexpected {} at the end of the banner", excerpt(line.word()));

  if (header.layout == Layout::array && header.field == Field::pattern) {
    fail<BadLine>("an array file cannot be a pattern (use coordinate, or a field with values)");
  }
  if (header.field == Field::unsigned_integer && header.symmetry == Symmetry::skew_symmetric) {
    fail<BadLine>("unsigned integers cannot be skew-symmetric (use the field integer)");
  }
  return header;
}

i64 read_size(Cursor& line, std::string_view what) {
  const auto size = read_number<i64>(line, what);
  if (size < 0 || size > largest_size) {
    fail<BadLine>("the {} is {}, and must be from 0 to 2^56", what, size);
  }
  return size;
}

i64 array_entries(const Header& header) {
  if (header.cols > 0 && header.rows > largest_size / header.cols) {
    fail<BadLine>("no file can hold an array of {} x {}", header.rows, header.cols);
  }
  const i64 n = header.rows;
  if (header.symmetry == Symmetry::general) return n * header.cols;
  return n * (header.symmetry == Symmetry::skew_symmetric ? n - 1 : n + 1) / 2;
}

void parse_sizes(Cursor line, Header& header) {
  const bool coordinate = header.layout == Layout::coordinate;
  header.rows = read_size(line, "row count");
  header.cols = read_size(line, "column count");
  header.entries = coordinate ? read_size(line, "entry count") : array_entries(header);
  if (line.has_word()) {
    fail<BadLine>("unexpected {} on the size line (it should hold {})", excerpt(line.word()),
                  coordinate ? "rows, columns and entries" : "an array's rows and columns");
  }
  if (header.symmetry != Symmetry::general && header.rows != header.cols) {
    fail<BadLine>("a {} matrix must be square, not {} x {}", name_of(header.symmetry), header.rows,
                  header.cols);
  }
}

}  // namespace

std::string_view name_of(Field field) { return field_names[static_cast<int>(field)]; }

std::string_view name_of(Symmetry symmetry) { return symmetry_names[static_cast<int>(symmetry)]; }

Header read_header(TextReader& text) {
  try {
    std::optional<Header> header;
    while (std::optional<Cursor> line = text.line()) {
      if (!header) {
        if (line->has_word()) header = parse_banner(*line);
      } else if (line->has_content(comment)) {
        parse_sizes(*line, *header);
        return *header;
      }
    }
    throw BadLine(header ? "the file ends before its size line" : "the file is empty");
  } catch (const BadLine& bad) {
    text.fail_at(std::max<i64>(text.line_number(), 1), bad.what());
  }
}

std::string format_header(const Header& header) {
  return fmt::format("%%MatrixMarket matrix {} {} {}\n{} {}{}\n",
                     layout_names[static_cast<int>(header.layout)], name_of(header.field),
                     name_of(header.symmetry), header.rows, header.cols,
                     header.layout == Layout::coordinate ? fmt::format(" {}", header.entries) : "");
}

}  // namespace tercet::detail::matrix_market
