// Text is taken a block at a time and cut into pieces of whole lines. Threads parse the pieces,
// which are then joined in order, so neither the result nor the first error depends on the threads.

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/host_vector.hpp"
#include "io/matrix_market.hpp"
#include "io/numbers.hpp"
#include "runtime/thread_pool.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail::matrix_market {

namespace {

// About a millisecond of parsing, and 64 tasks to a block.
constexpr i64 piece_bytes = TextReader::block_bytes / 64;

/// The entry across the diagonal from `value`.
template <class T>
T mirrored(T value, Symmetry symmetry) {
  if constexpr (is_complex(dtype_of<T>)) {
    if (symmetry == Symmetry::hermitian) return std::conj(value);
  }
  return symmetry == Symmetry::skew_symmetric ? -value : value;
}

/// The first lines with an entry below the diagonal and above it; 0 for none.
struct Triangles {
  i64 lower = 0;
  i64 upper = 0;

  void note(bool below, i64 line) {
    i64& first = below ? lower : upper;
    if (first == 0) first = line;
  }
};

/// What some lines hold. Their numbers count from the piece's start.
template <class T>
struct Piece {
  std::vector<i64> rows;
  std::vector<i64> cols;
  std::vector<T> values;
  /// All the lines; or, with an error, those up to and including the bad one.
  i64 lines = 0;
  i64 entries = 0;
  Triangles triangles;
  std::optional<std::string> error;
};

template <class T>
class PieceParser {
 public:
  PieceParser(const Header& header, bool zero_based) : header_(header), base_(zero_based ? 0 : 1) {}

  Piece<T> parse(std::string_view text) const {
    Piece<T> piece;
    try {
      for (Cursor line(text); !line.done(); line.next_line()) {
        ++piece.lines;
        if (!line.has_content(comment)) continue;
        ++piece.entries;
        if (header_.layout == Layout::coordinate) {
          add_entry(line, piece);
        } else {
          piece.values.push_back(read_value(line));
        }
      }
    } catch (const BadLine& bad) {
      piece.error = bad.what();
    }
    return piece;
  }

 private:
  void add_entry(Cursor& line, Piece<T>& piece) const {
    const i64 row = read_index(line, "row index", header_.rows);
    const i64 col = read_index(line, "column index", header_.cols);
    const T value = read_value(line);
    const auto add = [&](i64 i, i64 j, T x) {
      piece.rows.push_back(i);
      piece.cols.push_back(j);
      piece.values.push_back(x);
    };
    add(row, col, value);
    if (header_.symmetry == Symmetry::general) return;
    if (row == col) return check_diagonal(value);
    piece.triangles.note(row > col, piece.lines);
    add(col, row, mirrored(value, header_.symmetry));
  }

  i64 read_index(Cursor& line, std::string_view what, i64 size) const {
    const auto index = read_number<i64>(line, what);
    if (index >= base_ && index - base_ < size) return index - base_;
    if (index == 0 && base_ == 1) {
      fail<BadLine>("{} 0; Matrix Market indices start at 1 (pass --zero-based to read it anyway)",
                    what);
    }
    fail<BadLine>("{} {} is outside the {} x {} matrix{}", what, index, header_.rows, header_.cols,
                  base_ == 0 && index == size ? " (drop --zero-based if indices start at 1)" : "");
  }

  /// Reads the rest of the line.
  T read_value(Cursor& line) const {
    T value{1};
    if constexpr (is_complex(dtype_of<T>)) {
      value.real(read_number<double>(line, "real part"));
      value.imag(read_number<double>(line, "imaginary part"));
    } else if (header_.field != Field::pattern) {
      value = read_number<T>(line, "value");
    }
    if (line.has_word()) {
      fail<BadLine>("unexpected {} after the entry (a line holds one entry, and the field is {})",
                    excerpt(line.word()), name_of(header_.field));
    }
    if constexpr (same_type<T, i64>) {
      if (header_.symmetry == Symmetry::skew_symmetric && value == std::numeric_limits<T>::min()) {
        fail<BadLine>("the negative of {} is out of range for int64", value);
      }
    }
    return value;
  }

  void check_diagonal(T value) const {
    if (header_.symmetry == Symmetry::skew_symmetric && value != T{0}) {
      fail<BadLine>("a skew-symmetric matrix has zeros on its diagonal (is it general?)");
    }
    if (header_.symmetry == Symmetry::hermitian && std::imag(value) != 0) {
      fail<BadLine>("a hermitian matrix has a real diagonal (is it symmetric or general?)");
    }
  }

  Header header_;
  i64 base_;
};

/// Reads the lines after the header.
template <class T>
class BodyReader {
 public:
  BodyReader(TextReader& text, const Header& header, bool zero_based)
      : text_(text), header_(header), parser_(header, zero_based), size_line_(text.line_number()) {}

  io::Contents read() {
    if (header_.layout == Layout::coordinate) return read_coordinate();
    return read_array();
  }

 private:
  SparseMatrix read_coordinate() {
    const i64 most = header_.entries * (header_.symmetry == Symmetry::general ? 1 : 2);
    const bool narrow = std::max(header_.rows, header_.cols) <= std::numeric_limits<i32>::max();
    const DType index = narrow ? DType::int32 : DType::int64;
    HostVector rows(index, most, plausible());
    HostVector cols(index, most, plausible());
    HostVector values(dtype_of<T>, most, plausible());
    read_pieces([&](Piece<T>& piece) {
      rows.append(piece.rows);
      cols.append(piece.cols);
      values.append(piece.values);
    });

    const auto build = [&](const Array& data) {
      return sparse::coo_array(data, rows.values(), cols.values(), {header_.rows, header_.cols});
    };
    SparseMatrix a = build(values.values());
    if (is_integer(a.dtype()) && a.nnz() < values.size()) {
      // A sum that wrapped is off by a multiple of 2^64.
      const Array error = a.data() - build(values.values().astype(DType::float64)).data();
      if (max(abs(error)).item<double>() > 0x1p63) {
        text_.fail_at(size_line_, fmt::format("repeated entries add up to more than {} holds",
                                              to_string(a.dtype())));
      }
    }
    return a;
  }

  Array read_array() {
    HostVector values(dtype_of<T>, header_.entries, plausible());
    read_pieces([&](Piece<T>& piece) { values.append(piece.values); });
    if (header_.symmetry != Symmetry::general) return unfold(values.values());
    return reshape(values.values(), {header_.cols, header_.rows}).T();
  }

  /// The whole matrix, from its lower triangle by columns.
  Array unfold(const Array& triangle) const {
    const i64 n = header_.rows;
    const Array matrix = zeros({n, n}, {dtype_of<T>, host()});
    T* full = host_data<T>(matrix);
    const T* next = host_data<T>(triangle);
    for (i64 j = 0; j < n; ++j) {
      if (header_.symmetry == Symmetry::hermitian && std::imag(*next) != 0) {
        text_.fail_at(size_line_, fmt::format("diagonal entry {} of the hermitian matrix is not "
                                              "real (is it symmetric?)",
                                              j + 1));
      }
      if (header_.symmetry != Symmetry::skew_symmetric) full[j * n + j] = *next++;
      for (i64 i = j + 1; i < n; ++i, ++next) {
        full[i * n + j] = *next;
        full[j * n + i] = mirrored(*next, header_.symmetry);
      }
    }
    return matrix;
  }

  /// Whether the file is known to have room for its entries, at two bytes a number.
  bool plausible() const {
    const i64 indices = header_.layout == Layout::coordinate ? 2 : 0;
    const i64 parts = header_.field == Field::pattern ? 0 : header_.field == Field::complex ? 2 : 1;
    const std::optional<i64> bytes = text_.bytes_left();
    return bytes && header_.entries <= (*bytes + 1) / (2 * (indices + parts));
  }

  /// Hands the pieces to `keep` in order. Entries that cannot match the header are only counted.
  void read_pieces(FunctionRef<void(Piece<T>&)> keep) {
    const bool hopeless = text_.bytes_left() && !plausible();
    i64 entries = 0;
    for (std::string_view block = text_.block(); !block.empty(); block = text_.block()) {
      const std::vector<std::string_view> texts = split_at_lines(block, piece_bytes);
      std::vector<Piece<T>> pieces(texts.size());
      parallel_for(std::ssize(texts), [&](i64 i) { pieces[i] = parser_.parse(texts[i]); });
      for (Piece<T>& piece : pieces) {
        check_triangles(piece.triangles);
        text_.count_lines(piece.lines);
        if (piece.error) text_.fail_at(text_.line_number(), *piece.error);
        entries += piece.entries;
        if (!hopeless && entries <= header_.entries) keep(piece);
      }
    }
    if (entries != header_.entries || hopeless) {
      text_.fail_at(
          size_line_,
          fmt::format("the size line declares {} {}, but the file holds {} ({})", header_.entries,
                      header_.entries == 1 ? "entry" : "entries", entries,
                      entries < header_.entries ? "is it cut short?"
                                                : "correct the size line or the banner"));
    }
  }

  void check_triangles(const Triangles& piece) {
    if (piece.lower > 0) triangles_.note(/*below=*/true, text_.line_number() + piece.lower);
    if (piece.upper > 0) triangles_.note(/*below=*/false, text_.line_number() + piece.upper);
    if (triangles_.lower == 0 || triangles_.upper == 0) return;
    text_.fail_at(std::max(triangles_.lower, triangles_.upper),
                  fmt::format("a {} file stores one triangle, but line {} is below the diagonal "
                              "and line {} above it (if both are listed, declare it general)",
                              name_of(header_.symmetry), triangles_.lower, triangles_.upper));
  }

  TextReader& text_;
  Header header_;
  PieceParser<T> parser_;
  i64 size_line_;
  Triangles triangles_;
};

}  // namespace

io::Contents read(Input& input, bool zero_based) {
  TextReader text(input);
  const Header header = read_header(text);
  return dispatch_field(header.field,
                        [&]<class T>() { return BodyReader<T>(text, header, zero_based).read(); });
}

}  // namespace tercet::detail::matrix_market
