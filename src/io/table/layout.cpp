// The first line that is all numbers, under some separator and after any labels, is the model for
// every row.

#include <algorithm>
#include <functional>

#include "core/interrupt.hpp"
#include "io/table/head.hpp"

namespace tercet::detail::table {

namespace {

// Room for a long preamble of comments.
constexpr i64 sampled_lines = 10000;
// The spelling of numbers is told from this many cells, or from this many rows if they are long.
constexpr i64 sampled_cells = 2000;
constexpr i64 sampled_rows = 3;

/// Also in a spelling such as "2.0" or "2e+00".
bool is_whole(std::string_view cell) {
  try {
    to_number<i64>(cell, "");
    return true;
  } catch (const BadLine&) {
    return false;
  }
}

bool is_named_as_edges(const std::string& name) {
  const std::string ending = ending_of(name);
  return ending == ".edges" || ending == ".edgelist" || ending == ".el";
}

/// Where the numbers start, if only they and empty cells before them follow the labels.
std::optional<i64> first_number(const Row& row, i64 labels) {
  const auto first = std::find_if(row.begin() + std::min(labels, std::ssize(row)), row.end(),
                                  std::mem_fn(&Cell::is_filled));
  if (first == row.end() || !std::all_of(first, row.end(), std::mem_fn(&Cell::is_number)))
    return std::nullopt;
  return first - row.begin();
}

bool has_filled_neighbours(const Row& row) {
  const auto both = [](const Cell& a, const Cell& b) { return a.is_filled() && b.is_filled(); };
  return std::ranges::adjacent_find(row, both) != row.end();
}

class Survey {
 public:
  Survey(TextReader& text, const io::LoadOptions& options)
      : head_{text, text.look(sampled_lines)},
        options_(options),
        delimiter_(options.delimiter),
        named_edges_(options.kind == io::TextKind::edges || options.one_based ||
                     is_named_as_edges(text.name())) {}

  Layout run() {
    for (i64 i = 0; i < std::ssize(head_.lines); ++i) {
      poll_interrupt();
      if (takes_separator_line(head_.lines[i])) continue;
      if (!is_void(head_.lines[i]) && takes_model(i)) return settle();
      if (!is_void(head_.lines[i])) head_.titles.push_back(i);
      headed_edges_ = headed_edges_ || names_edges(head_.lines[i]);
    }
    refuse();
  }

 private:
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

  /// The first rows from this line on. None is without cells.
  std::vector<Row> sample(i64 index, char delimiter, bool attributes) const {
    std::vector<Row> rows;
    for (i64 cells = 0; index < std::ssize(head_.lines); ++index) {
      std::string_view line = head_.lines[index];
      if (is_void(line)) continue;
      if (attributes) take_attributes(line);
      Row row(line, delimiter);
      cells += std::ssize(row);
      if (!row.empty()) rows.push_back(std::move(row));
      if (cells >= sampled_cells && std::ssize(rows) >= sampled_rows) break;
    }
    return rows;
  }

  /// Two tabs in a row enclose an empty cell, unless they only widen every gap.
  bool has_empty_cell_between_tabs(i64 index) const {
    const std::string_view line = trimmed(head_.lines[index]);
    if (line.find("\t\t") == npos || line.find(' ') != npos) return false;
    return ending_of(head_.text.name()) == ".tsv" || has_filled_neighbours(head_.names('\t')) ||
           std::ranges::any_of(sample(index, '\t', /*attributes=*/false), has_filled_neighbours);
  }

  i64 count_labels(const Row& row, i64 index, char delimiter) {
    labels_in_doubt_ = 0;
    if (options_.skip_columns > 0) return *options_.skip_columns;
    const Row names = head_.names(delimiter);
    const i64 count = suggested_labels(names, row);
    if (count == 0 || !first_number(row, count)) return 0;
    const Verdict verdict =
        judge_labels(names, sample(index, delimiter, /*attributes=*/false), count, delimiter);
    if (verdict == Verdict::unsure && !options_.skip_columns) labels_in_doubt_ = count;
    return verdict == Verdict::labels ? count : 0;
  }

  bool takes_model(i64 index) {
    std::string_view line = head_.lines[index];
    const bool attributes = options_.kind != io::TextKind::table && !take_attributes(line).empty();
    for (const char delimiter : candidates(line)) {
      const Row row(line, delimiter);
      if (row.empty() || head_.numbers_columns(index, delimiter)) return false;
      const i64 labels = count_labels(row, index, delimiter);
      const std::optional<i64> first = first_number(row, labels);
      if (!first || (attributes && std::ssize(row) - *first != 2)) continue;
      if (delimiter == ' ' && !delimiter_ && has_empty_cell_between_tabs(index)) {
        head_.fail_at(index,
                      "a cell between two tabs is empty (write 0 or nan, or pass --delimiter space "
                      "if the tabs only align)");
      }
      layout_ = {.lines_before = index,
                 .delimiter = delimiter,
                 .labels = labels,
                 .margin = *first - labels,
                 .cols = std::ssize(row) - *first,
                 .model_line = head_.line_number(index),
                 .attributes = attributes};
      return true;
    }
    return false;
  }

  [[noreturn]] void refuse() const {
    if (head_.titles.empty())
      head_.fail_at(0, head_.lines.empty() ? "the file is empty"
                                           : "the file has only comments and blank lines");
    for (const i64 i : head_.titles) {
      const Row row(head_.lines[i], candidates(head_.lines[i])[0]);
      const auto bad = std::ranges::find_if_not(row, &Cell::is_number);
      if (bad == row.end() || std::ranges::none_of(row, &Cell::is_number)) continue;
      const auto column = bad - row.begin() + 1;
      if (!bad->is_filled()) {
        if (head_.numbers_columns(i, candidates(head_.lines[i])[0])) continue;
        head_.fail_at(i, fmt::format("column {} is empty (write 0 or nan)", column));
      }
      head_.fail_at(
          i, fmt::format(
                 "column {} holds {}, which is not a number (see --skip-columns and --delimiter)",
                 column, excerpt(bad->text)));
    }
    head_.fail_at(
        head_.titles[0],
        fmt::format("no format that Tercet reads: it starts with {}, and has no row of numbers",
                    excerpt(head_.lines[head_.titles[0]])));
  }

  Layout settle() {
    head_.rows = sample(layout_.lines_before, layout_.delimiter, layout_.attributes);
    for (const Row& row : head_.rows) {
      for (i64 j = layout_.labels + layout_.margin; j < layout_.width(); ++j)
        head_.cells.push_back(j < std::ssize(row) ? row[j].text : "");
    }
    choose_decimal();
    choose_dtype();
    layout_.frame = resembles_frame(head_, layout_);
    require_nothing_dropped(head_, layout_);
    check_adjacency_list();
    layout_.edges = holds_edges();
    if (layout_.edges) {
      find_declared_size();
    } else {
      require_nothing_added(head_, layout_, options_);
      check_labels();
    }
    return layout_;
  }

  /// Its rows may happen to be of one length. NetworkX dates it on the second line.
  void check_adjacency_list() const {
    if (options_.kind != io::TextKind::auto_ || layout_.lines_before != 3 ||
        !head_.lines[1].starts_with("# GMT ")) {
      return;
    }
    head_.fail_at(1,
                  "this is the header of NetworkX's adjacency lists, which are not read (save the "
                  "graph with write_edgelist)");
  }

  void check_labels() const {
    if (labels_in_doubt_ == 0) return;
    head_.fail_at(layout_.lines_before,
                  fmt::format("column 1 has no name, and {} may be a row's label or data (pass "
                              "--skip-columns {} for labels, or --skip-columns 0 for data)",
                              excerpt(head_.rows[0][0].text), labels_in_doubt_));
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
    if (std::ranges::any_of(head_.cells, tells)) layout_.decimal = Decimal::likely_comma;
  }

  void choose_dtype() {
    if (options_.dtype) {
      if (is_integer(*options_.dtype))
        layout_.dtype = *options_.dtype == DType::uint64 ? DType::uint64 : DType::int64;
      return;
    }
    bool lost = false;
    bool past_signed = false;
    for (const std::string_view cell : head_.cells) {
      if (!is_integer_text(cell) || cell.size() > 20) return;
      const auto value = to_number<double>(cell, "value");
      lost = lost || loses_digits(cell, value);
      past_signed =
          past_signed || (value >= 0x1p63 && (cell.size() == 20 || cell > "9223372036854775807"));
    }
    if (lost) layout_.dtype = past_signed ? DType::uint64 : DType::int64;
  }

  bool holds_edges() const {
    if (options_.kind == io::TextKind::table) return false;
    const auto has_nodes = [&](const Row& row, auto is_node) {
      const i64 first = layout_.labels + layout_.margin;
      return std::ssize(row) > first + 1 && is_node(row[first].text) &&
             is_node(row[first + 1].text);
    };
    const bool fits = layout_.cols == 2 || layout_.cols == 3;
    // Words such as "from" and "to" may also head real numbers.
    if (named_edges_ || layout_.attributes ||
        (headed_edges_ && std::ranges::any_of(head_.rows, [&](const Row& row) {
           return has_nodes(row, is_whole);
         }))) {
      if (fits) return true;
      head_.fail_at(
          layout_.lines_before,
          fmt::format("an edge is two nodes and perhaps a weight, not {} numbers (pass --kind "
                      "table to read them as a matrix)",
                      layout_.cols));
    }
    const auto is_node = [](std::string_view cell) {
      return is_integer_text(cell) && cell[0] != '-';
    };
    if (!fits ||
        !std::ranges::all_of(head_.rows, [&](const Row& row) { return has_nodes(row, is_node); }))
      return false;
    const std::string ending = ending_of(head_.text.name());
    if (ending == ".csv" || ending == ".tsv" || layout_.delimiter == ',' ||
        layout_.delimiter == ';')
      return false;
    head_.fail_at(
        layout_.lines_before,
        fmt::format("rows like {} may be the edges of a graph or a matrix of {} columns (pass "
                    "--kind edges or --kind table)",
                    excerpt(head_.lines[layout_.lines_before]), layout_.cols));
  }

  void find_declared_size() {
    for (i64 i = 0; i < layout_.lines_before && !layout_.declared; ++i) {
      layout_.declared = declared_size(head_.lines[i]);
      if (layout_.declared) layout_.declared->line = head_.line_number(i);
    }
  }

  Head head_;
  const io::LoadOptions& options_;
  std::optional<char> delimiter_;
  /// Whether the options or the file's name, and whether a line above the rows, speak of edges.
  bool named_edges_;
  bool headed_edges_ = false;
  i64 labels_in_doubt_ = 0;
  Layout layout_;
};

}  // namespace

Layout find_layout(TextReader& text, const io::LoadOptions& options) {
  return Survey(text, options).run();
}

}  // namespace tercet::detail::table
