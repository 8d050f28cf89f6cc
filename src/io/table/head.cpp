#include "io/table/head.hpp"

#include <algorithm>

namespace tercet::detail::table {

namespace {

/// Whether the cells from `first` on are 0, 1, 2 and so on, as pandas names columns without names.
bool counts_columns(const Row& row, i64 first) {
  for (i64 j = first; j < std::ssize(row); ++j) {
    if (row[j].text != std::to_string(j - first)) return false;
  }
  return std::ssize(row) > first;
}

bool resembles_row(const Row& row, const Layout& layout) {
  if (std::ssize(row) == layout.width()) {
    const auto is_fraction = [](const Cell& cell) {
      return !cell.is_integer() && cell.is_number();
    };
    if (std::ranges::any_of(row, is_fraction) || (layout.delimiter != ' ' && row[0].is_number()))
      return true;
  }
  // Numbers, and then a comment.
  const auto note = std::ranges::find_if_not(row, &Cell::is_number);
  if (note != row.begin() && note != row.end() && note->is_filled() && is_void(note->text))
    return true;
  const auto values = std::ranges::count_if(row, resembles_value, &Cell::text);
  return values > 0 && 2 * values >= row.filled();
}

void check_titles(const Head& head, const Layout& layout) {
  bool under_corner = false;
  for (const i64 i : head.titles) {
    const Row row(head.lines[i], layout.delimiter);
    const bool fits = row.width == layout.width();
    const bool only_label = under_corner && fits && row.size() == 1;
    const bool has_attributes = layout.attributes && head.lines[i].find('{') != npos;
    under_corner = under_corner || (fits && row.size() > 1 && !row[0].is_filled());
    if (!(only_label || has_attributes || resembles_row(row, layout)) ||
        head.numbers_columns(i, layout.delimiter)) {
      continue;
    }
    head.fail_at(i, fmt::format("{} is neither a header nor a row of {} numbers (correct it, or "
                                "pass --skip-rows {})",
                                excerpt(head.lines[i]), layout.cols, layout.model_line - 1));
  }
}

/// An empty column at either side is no margin if it has a name. One name alone may be a title.
void check_named_columns(const Head& head, const Layout& layout) {
  const Row names = head.names(layout.delimiter);
  if (names.filled() < 2) return;
  const Row& row = head.rows[0];
  const bool label_has_no_name =
      layout.labels == 1 && names[0].is_filled() && names.width + 1 == row.width;
  const i64 shift = label_has_no_name ? 1 : 0;
  for (i64 j = layout.labels; j < std::min(std::ssize(names) + shift, row.width); ++j) {
    if (!names[j - shift].is_filled() || (j < std::ssize(row) && row[j].is_filled())) continue;
    head.fail_at(layout.lines_before,
                 fmt::format("column {} is empty, though the header names it {} (write 0 or nan, "
                             "or remove the column)",
                             j + 1, excerpt(names[j - shift].text)));
  }
}

void check_void_lines(const Head& head, const Layout& layout) {
  const bool has_header = head.names(layout.delimiter).filled() >= std::min<i64>(layout.cols, 2);
  const i64 top = head.titles.empty() ? 0 : head.titles.back();
  for (i64 i = 0; i < layout.lines_before; ++i) {
    if (!is_void(head.lines[i])) continue;
    if (i >= top && (has_header || layout.frame) && is_empty_row(head.lines[i], layout))
      head.fail_at(i, empty_row_cause);
    try {
      require_no_row(head.lines[i], layout);
    } catch (const BadLine& bad) {
      head.fail_at(i, bad.what());
    }
  }
}

/// Two columns may be one of numbers such as "4,5", if the header has one name or a second cell
/// starts with a needless zero.
bool may_have_decimal_commas(const Head& head, const Layout& layout) {
  const auto may_be_one_number = [](const Row& row) {
    return row.width <= 2 && !row[0].quoted && std::ranges::all_of(row, &Cell::is_integer) &&
           (row.size() == 1 || !row[1].text.starts_with('-'));
  };
  const auto has_needless_zero = [](const Row& row) {
    return row.size() == 2 && row[1].text.size() > 1 && row[1].text[0] == '0';
  };
  return layout.delimiter == ',' && layout.width() == 2 &&
         std::ranges::all_of(head.rows, may_be_one_number) &&
         (head.names(',').width == 1 || std::ranges::any_of(head.rows, has_needless_zero));
}

/// Numbers may name the columns: pandas' 0, 1, 2 above a column without an integer, or numbers in
/// quotes above some without.
bool may_start_with_names(const Head& head, const Layout& layout) {
  if (!head.titles.empty() || head.rows.size() < 2) return false;
  const auto is_text = [](const Cell& cell) {
    return !cell.is_filled() || cell.is_marked_as_text();
  };
  if (std::ranges::all_of(head.rows[0], is_text) && !head.rows[1].back().quoted) return true;
  if (!counts_columns(head.rows[0], layout.labels + layout.margin)) return false;
  std::vector<bool> has_integer(layout.cols);
  for (i64 c = layout.cols; c < std::ssize(head.cells); ++c) {
    if (is_integer_text(head.cells[c])) has_integer[c % layout.cols] = true;
  }
  return std::ranges::count(has_integer, false) > 0;
}

}  // namespace

Row Head::names(char delimiter) const {
  return titles.empty() ? Row() : Row(lines[titles.back()], delimiter);
}

bool Head::numbers_columns(i64 index, char delimiter) const {
  if (Cells(lines[index], delimiter).next() != "") return false;
  const auto next = std::find_if_not(lines.begin() + index + 1, lines.end(), is_void);
  return counts_columns(Row(lines[index], delimiter), 1) && next != lines.end() &&
         Cells(*next, delimiter).next() != "";
}

bool resembles_frame(const Head& head, const Layout& layout) {
  if (head.rows[0].width != layout.cols || head.titles.size() > 1) return false;
  const Row names = head.names(layout.delimiter);
  if (!head.titles.empty() && std::ssize(names) != layout.cols) return false;
  return (!names.empty() && names[0].quoted) || std::ranges::none_of(head.cells, is_integer_text);
}

void require_nothing_dropped(const Head& head, const Layout& layout) {
  check_titles(head, layout);
  check_named_columns(head, layout);
  check_void_lines(head, layout);
}

void require_nothing_added(const Head& head, const Layout& layout, const io::LoadOptions& options) {
  const i64 first = layout.lines_before;
  if (!options.decimal && !options.delimiter && may_have_decimal_commas(head, layout)) {
    head.fail_at(first, fmt::format("{} may be one number or two (pass --decimal , for one, or "
                                    "--decimal . for two)",
                                    excerpt(head.lines[first])));
  }
  if (!options.skip_rows && may_start_with_names(head, layout)) {
    head.fail_at(first, fmt::format("{} may name the columns or be the first row (pass --skip-rows "
                                    "{} for a header, or --skip-rows 0 for a row)",
                                    excerpt(head.lines[first]), layout.model_line));
  }
}

}  // namespace tercet::detail::table
