// A front is stacked from pieces: the rows of the matrix that begin at its pivots, and the rows
// that its children pass on. If those are many, pieces with like columns are first reduced in
// fronts of their own. That makes a tree of small factorizations of a very tall front, and spares
// the zeros of rows that each meet few of its columns.

#include "solvers/direct/qr/plan.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/interrupt.hpp"
#include "core/none.hpp"

namespace tercet::detail::direct {

namespace {

// Pieces are reduced once they have this many rows for each of their columns. With fewer, copying
// what is left costs more than the rows that go.
constexpr i64 reduced_ratio = 2;
// Nor are fewer rows than this worth a front.
constexpr i64 least_reduced_rows = 256;
// Pieces with so few columns are alike in any order.
constexpr i64 most_unsorted_cols = 32;
// About what planning spends on a row, in nanoseconds.
constexpr double row_cost = 30;

/// A row of the matrix, or all the rows that a front passes on.
struct Piece {
  /// The places of its first and last columns.
  i32 first;
  i32 last;
  /// A front, or the complement of a row.
  i32 source;

  bool is_row() const { return source < 0; }
};

class Planner {
 public:
  Planner(const RowPattern& a, const FrontTree& fronts, const QrPlanOptions& options)
      : a_(a),
        shape_(fronts),
        spare_rows_(options.spare_rows),
        places_(inverse_order(fronts.cols)),
        dependent_(a.cols),
        marks_(a.cols, none),
        locals_(a.cols) {
    for (const i32 column : options.dependent) dependent_[column] = true;
    tree_.rows = a.rows;
    tree_.cols = a.cols;
    tree_.panel_width = options.panel_width;
    tree_.fronts.reserve(fronts.fronts());
    tree_.entries.reserve(a.nnz());
    // These leave room for the fronts without pivots, so that the lists seldom move.
    const auto lines = [&](i64 own) { return 2 * (own + std::ssize(fronts.borders)); };
    for (Nodes* list : {&tree_.slots, &tree_.leads, &tree_.parent_rows})
      list->reserve(lines(a.rows));
    for (Nodes* list : {&tree_.columns, &tree_.parent_cols}) list->reserve(lines(a.cols));
    sort_rows();
  }

  QrTree plan() && {
    Nodes numbers(shape_.fronts());
    std::vector<Piece> pieces;
    Nodes columns;
    for (i32 f = 0; f < shape_.fronts(); ++f) {
      pieces.assign(rows_.begin() + row_starts_[shape_.first[f]],
                    rows_.begin() + row_starts_[shape_.first[f + 1]]);
      Nodes spent;  // the children that pass on no rows
      for (const i32 child : shape_.children_of(f)) {
        if (tree_.fronts[numbers[child]].passed_rows() > 0) {
          pieces.push_back(piece_of(numbers[child]));
        } else {
          spent.push_back(numbers[child]);
        }
      }
      lacks_columns_ = lacks_columns_ || !spent.empty();
      while (reduce(pieces, shape_.height(f))) {
      }
      list_columns(f, pieces, columns);
      numbers[f] = add_front(pieces, spent, columns, shape_.width(f));
    }
    return std::move(tree_);
  }

 private:
  /// Sorts the rows that have entries by the places of their first.
  void sort_rows() {
    std::vector<Piece> rows;
    rows.reserve(a_.rows);
    row_starts_.assign(a_.cols + 2, 0);
    for (i32 i = 0; i < a_.rows; ++i) {
      Piece row{a_.cols, none, ~i};
      for (const i32 column : a_.row(i)) {
        row.first = lesser(row.first, places_[column]);
        row.last = larger(row.last, places_[column]);
      }
      if (row.last == none) continue;
      rows.push_back(row);
      ++row_starts_[row.first + 2];
    }
    std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
    rows_.resize(rows.size());
    for (const Piece& row : rows) rows_[row_starts_[row.first + 1]++] = row;
  }

  std::span<const i32> columns_of(const Piece& piece) const {
    if (piece.is_row()) return a_.row(~piece.source);
    const QrFront& front = tree_.fronts[piece.source];
    return tree_.columns_of(front).subspan(front.pivots, front.border);
  }
  i32 rows_of(const Piece& piece) const {
    return piece.is_row() ? 1 : tree_.fronts[piece.source].passed_rows();
  }
  Piece piece_of(i32 front) const {
    const std::span<const i32> border = columns_of({0, 0, front});
    return {places_[border.front()], places_[border.back()], front};
  }

  /// Whether this is the first time since `stamp_` changed.
  bool mark(i32 column) { return std::exchange(marks_[column], stamp_) != stamp_; }

  static bool is_tall(i64 rows, i64 cols) {
    return rows >= larger(reduced_ratio * cols, least_reduced_rows);
  }

  /// Replaces runs of the pieces by fronts without pivots, and tells whether it found any.
  bool reduce(std::vector<Piece>& pieces, i32 cols) {
    i64 left = 0;
    for (const Piece& piece : pieces) left += rows_of(piece);
    if (!is_tall(left, cols)) return false;
    if (cols > most_unsorted_cols) {
      std::ranges::stable_sort(
          pieces, {}, [](const Piece& piece) { return std::pair(piece.first, piece.last); });
    }
    std::vector<Piece> fewer;
    Nodes columns;
    auto begin = pieces.begin();
    i64 rows = 0;
    ++stamp_;
    for (auto piece = pieces.begin(); piece != pieces.end(); ++piece) {
      rows += rows_of(*piece);
      for (const i32 column : columns_of(*piece)) {
        if (mark(column)) columns.push_back(column);
      }
      if (!is_tall(rows, std::ssize(columns))) continue;
      if (fewer.empty() && 2 * (left - rows) < rows && 2 * std::ssize(columns) > cols) return false;
      std::ranges::sort(columns, {}, [&](i32 column) { return places_[column]; });
      fewer.push_back(piece_of(add_front({begin, piece + 1}, {}, columns, 0)));
      begin = piece + 1;
      rows = 0;
      columns.clear();
      ++stamp_;
    }
    if (fewer.empty()) return false;
    fewer.insert(fewer.end(), begin, pieces.end());
    pieces = std::move(fewer);
    return true;
  }

  /// The border of the Cholesky factor has too many columns above a front that passes on no rows.
  void list_columns(i32 f, std::span<const Piece> pieces, Nodes& columns) {
    columns.assign(shape_.cols.begin() + shape_.first[f],
                   shape_.cols.begin() + shape_.first[f + 1]);
    ++stamp_;
    for (const Piece& piece : lacks_columns_ ? pieces : pieces.first(0)) {
      for (const i32 column : columns_of(piece)) mark(column);
    }
    for (const i32 place : shape_.border(f)) {
      const i32 column = shape_.cols[place];
      if (!lacks_columns_ || marks_[column] == stamp_) columns.push_back(column);
    }
  }

  /// The column of the matrix at which row `i` of a front begins.
  i32 lead_of(const QrFront& front, i32 i) const {
    return tree_.columns[front.first_col + tree_.leads[front.first_row + i]];
  }

  /// `columns` are in the order of their places, and the first `width` are eliminated here.
  i32 add_front(std::span<const Piece> pieces, std::span<const i32> spent,
                std::span<const i32> columns, i32 width) {
    QrFront front{};
    front.cols = static_cast<i32>(columns.size());
    front.border = front.cols - width;
    front.parent = none;
    front.first_child = static_cast<i32>(tree_.children.size());
    front.first_entry = static_cast<i32>(tree_.entries.size());
    front.first_row = std::ssize(tree_.slots);
    front.first_col = std::ssize(tree_.columns);
    front.first_panel = std::ssize(tree_.panels);

    count_leads(pieces, columns);
    place_columns(front, columns, width);
    place_rows(front, columns);
    for (const Piece& piece : pieces) {
      if (piece.is_row()) {
        take_row(front, piece);
      } else {
        take_child(front, piece.source);
      }
    }
    tree_.children.insert(tree_.children.end(), spent.begin(), spent.end());
    front.children = static_cast<i32>(tree_.children.size()) - front.first_child;
    front.entries = static_cast<i32>(tree_.entries.size()) - front.first_entry;
    for (const i32 child : tree_.children_of(front)) tree_.fronts[child].parent = tree_.size();
    tree_.fronts.push_back(front);
    poll_interrupt(row_cost * (front.rows + front.cols));
    return tree_.size() - 1;
  }

  /// Counts the rows that begin at each column.
  void count_leads(std::span<const Piece> pieces, std::span<const i32> columns) {
    for (const i32 column : columns) locals_[column].next_row = 0;
    for (const Piece& piece : pieces) {
      if (piece.is_row()) {
        ++locals_[shape_.cols[piece.first]].next_row;
        continue;
      }
      const QrFront& child = tree_.fronts[piece.source];
      for (i32 i = child.pivots; i < child.steps; ++i) ++locals_[lead_of(child, i)].next_row;
    }
  }

  void place_columns(QrFront& front, std::span<const i32> columns, i32 width) {
    aside_.clear();
    i32 rows = 0;
    for (const i32 column : columns.first(width)) {
      rows += locals_[column].next_row;
      if (dependent_[column] || (rows == front.pivots && !spare_rows_)) {
        aside_.push_back(column);
      } else {
        tree_.columns.push_back(column);
        ++front.pivots;
      }
    }
    tree_.columns.insert(tree_.columns.end(), columns.begin() + width, columns.end());
    tree_.columns.insert(tree_.columns.end(), aside_.begin(), aside_.end());
    tree_.parent_cols.resize(tree_.columns.size(), none);
    for (i32 j = 0; j < front.cols; ++j) locals_[tree_.columns[front.first_col + j]].col = j;
  }

  /// Lays out the staircase, and the panels along it. A row that begins at a column that is set
  /// aside counts as beginning at the next one.
  void place_rows(QrFront& front, std::span<const i32> columns) {
    const i32 reflected = front.pivots + front.border;
    front.rows = spare_rows_ ? front.pivots : 0;
    tree_.leads.resize(front.first_row + front.rows);
    stairs_.clear();
    for (const i32 column : columns) {
      Local& local = locals_[column];
      const i32 count = std::exchange(local.next_row, front.rows);
      for (i32 i = front.rows; i < front.rows + count; ++i) {
        tree_.leads.push_back(larger(i, static_cast<i32>(stairs_.size())));
      }
      front.rows += count;
      if (local.col < reflected) stairs_.push_back(front.rows);
    }
    tree_.slots.resize(tree_.leads.size(), none);
    tree_.parent_rows.resize(tree_.leads.size(), none);

    front.steps = reflected == 0 ? 0 : lesser(stairs_.back(), reflected);
    for (i32 top = 0; top < front.steps; top += tree_.panel_width) {
      const i32 bottom = lesser(top + tree_.panel_width, front.steps);
      const i32 end = larger(stairs_[bottom - 1], bottom);
      tree_.panels.push_back({tree_.factor_size, end});
      tree_.factor_size += i64{end - top} * (bottom - top);
    }
    front.r_start = tree_.factor_size;
    tree_.factor_size += trapezoid_size(front.pivots, front.cols);
  }

  void take_row(const QrFront& front, const Piece& piece) {
    const i32 i = ~piece.source;
    const i32 row = locals_[shape_.cols[piece.first]].next_row++;
    tree_.slots[front.first_row + row] = i;
    for (i32 p = a_.starts[i]; p < a_.starts[i + 1]; ++p) {
      tree_.entries.push_back({p, row, locals_[a_.indices[p]].col});
    }
  }

  void take_child(const QrFront& front, i32 number) {
    const QrFront& child = tree_.fronts[number];
    tree_.children.push_back(number);
    for (i32 i = child.pivots; i < child.steps; ++i) {
      const i32 row = locals_[lead_of(child, i)].next_row++;
      tree_.slots[front.first_row + row] = tree_.slots[child.first_row + i];
      tree_.parent_rows[child.first_row + i] = row;
    }
    const i64 border = child.first_col + child.pivots;
    for (i64 j = border; j < border + child.border; ++j) {
      tree_.parent_cols[j] = locals_[tree_.columns[j]].col;
    }
  }

  /// A column of the matrix in the front that is being laid out.
  struct Local {
    i32 col = 0;
    /// First the count of the rows that begin there, and then where the next of them goes.
    i32 next_row = 0;
  };

  const RowPattern& a_;
  const FrontTree& shape_;
  bool spare_rows_;
  bool lacks_columns_ = false;
  Nodes places_;
  std::vector<bool> dependent_;
  std::vector<Piece> rows_;
  Nodes row_starts_;
  Nodes marks_;
  i32 stamp_ = 0;
  std::vector<Local> locals_;
  Nodes aside_;
  /// For each column that is reflected, the rows that begin there or before.
  Nodes stairs_;
  QrTree tree_;
};

}  // namespace

QrTree plan_qr(const RowPattern& a, const FrontTree& fronts, const QrPlanOptions& options) {
  return Planner(a, fronts, options).plan();
}

}  // namespace tercet::detail::direct
