#include <algorithm>
#include <limits>

#include "io/host_vector.hpp"
#include "io/matrix_market/matrix_market.hpp"
#include "io/text/numbers.hpp"
#include "io/text/pieces.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::detail::matrix_market {

namespace {

/// The first lines with an entry below the diagonal and above it; 0 for none.
struct Triangles {
  i64 lower = 0;
  i64 upper = 0;

  void note(bool below, i64 line) {
    i64& first = below ? lower : upper;
    if (first == 0) first = line;
  }
};

/// The numbers of its lines count from its start.
template <class T>
struct Piece : Lines {
  std::vector<i64> rows;
  std::vector<i64> cols;
  std::vector<T> values;
  /// As the file lists them, without their mirror images.
  i64 entries = 0;
  Triangles triangles;
  /// Where its values go among all; nowhere if the file has too many.
  std::optional<i64> start;

  void clear() {
    start.reset();
    entries = 0;
    rows.clear();
    cols.clear();
    values.clear();
    triangles = {};
  }
};

template <class T>
class LineParser {
 public:
  LineParser(const Header& header, const io::LoadOptions& options, KeptRows kept)
      : header_(header),
        kept_(kept),
        base_(options.zero_based ? 0 : 1),
        decimal_(decimal_of(options.decimal)) {}

  TERCET_INLINE void operator()(Cursor& line, Piece<T>& piece) const {
    if (!line.has_content(comment)) return;
    ++piece.entries;
    if (header_.layout == Layout::array) {
      piece.values.push_back(read_value(line));
      return check_entry(piece.values.back(), /*diagonal=*/false, header_.symmetry);
    }
    const i64 row = read_index(line, "row index", header_.rows);
    const i64 col = read_index(line, "column index", header_.cols);
    const T value = read_value(line);
    add(piece, row, col, value);
    if (header_.symmetry == Symmetry::general) return;
    check_entry(value, row == col, header_.symmetry);
    if (row == col) return;
    piece.triangles.note(row > col, piece.lines);
    add(piece, col, row, mirrored(value, header_.symmetry));
  }

 private:
  TERCET_INLINE void add(Piece<T>& piece, i64 row, i64 col, T value) const {
    if (!kept_.has(row)) return;
    piece.values.push_back(value);
    piece.rows.push_back(row - kept_.first);
    piece.cols.push_back(col);
  }

  TERCET_INLINE i64 read_index(Cursor& line, std::string_view what, i64 size) const {
    const auto index = read_number<i64>(line, what);
    if (index >= base_ && index - base_ < size) return index - base_;
    refuse_index(index, what, size);
  }

  [[noreturn]] void refuse_index(i64 index, std::string_view what, i64 size) const {
    if (index == 0 && base_ == 1) {
      fail<BadLine>("{} 0; Matrix Market indices start at 1 (pass --zero-based to read it anyway)",
                    what);
    }
    fail<BadLine>("{} {} is outside the {} x {} matrix{}", what, index, header_.rows, header_.cols,
                  base_ == 0 && index == size ? " (drop --zero-based if indices start at 1)" : "");
  }

  /// Reads the rest of the line.
  TERCET_INLINE T read_value(Cursor& line) const {
    T value{1};
    if constexpr (is_complex(dtype_of<T>)) {
      value.real(read_number<double>(line, "real part", decimal_));
      value.imag(read_number<double>(line, "imaginary part", decimal_));
    } else if (header_.field != Field::pattern) {
      value = read_number<T>(line, "value", decimal_);
    }
    if (line.has_word()) {
      fail<BadLine>("unexpected {} after the entry (a line holds one entry, and the field is {})",
                    excerpt(line.word()), name_of(header_.field));
    }
    return value;
  }

  Header header_;
  KeptRows kept_;
  i64 base_;
  Decimal decimal_;
};

/// Reads the lines after the header.
template <class T>
class BodyReader {
 public:
  BodyReader(TextReader& text, const Header& header, const io::LoadOptions& options, KeptRows kept)
      : text_(text),
        header_(header),
        kept_(kept),
        parser_(header, options, kept),
        size_line_(text.line_number()) {}

  io::Contents read(Format format) {
    if (header_.layout == Layout::coordinate) return read_coordinate(format);
    return read_array();
  }

 private:
  bool keeps_all() const { return kept_.count == header_.rows; }

  SparseMatrix read_coordinate(Format format) {
    const i64 most = header_.entries * (header_.symmetry == Symmetry::general ? 1 : 2);
    const bool narrow = std::max(header_.rows, header_.cols) <= std::numeric_limits<i32>::max();
    const DType index = narrow ? DType::int32 : DType::int64;
    const auto vector = [&](DType dtype) {
      if (keeps_all()) return HostVector(dtype, most, plausible());
      const double share = static_cast<double>(kept_.count) / static_cast<double>(header_.rows);
      const auto guess = static_cast<i64>(share * static_cast<double>(most));
      return HostVector::for_share(dtype, most, plausible() ? guess : 0);
    };
    HostVector rows = vector(index);
    HostVector cols = vector(index);
    HostVector values = vector(dtype_of<T>);
    read_pieces(values, &rows, &cols);
    try {
      return assemble({{kept_.count, header_.cols},
                       rows.values(),
                       cols.values(),
                       values.values(),
                       /*owned=*/true},
                      format);
    } catch (const BadLine& bad) {
      text_.fail_at(size_line_, bad.what());
    }
  }

  Array read_array() {
    HostVector values(dtype_of<T>, keeps_all() ? header_.entries : kept_.count * header_.cols,
                      plausible());
    read_pieces(values);
    if (header_.symmetry != Symmetry::general) return unfold(values.values());
    return reshape(values.values(), {header_.cols, kept_.count}).T();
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

  /// Entries that cannot match the header are only counted.
  void read_pieces(HostVector& values, HostVector* rows = nullptr, HostVector* cols = nullptr) {
    const bool hopeless = text_.bytes_left() && !plausible();
    i64 entries = 0;
    const auto make_room = [&](Piece<T>& piece) {
      check_triangles(piece.triangles);
      entries += piece.entries;
      if (hopeless || entries > header_.entries) return;
      if (header_.layout == Layout::array && !keeps_all())
        drop_rows(piece, entries - piece.entries);
      piece.start = values.size();
      for (HostVector* part : {&values, rows, cols}) {
        if (part != nullptr) part->extend(std::ssize(piece.values));
      }
    };
    parse_pieces<Piece<T>>(text_, parser_, make_room, [&](const Piece<T>& piece) {
      if (!piece.start) return;
      values.set(*piece.start, piece.values);
      if (rows != nullptr) rows->set(*piece.start, piece.rows);
      if (cols != nullptr) cols->set(*piece.start, piece.cols);
    });
    if (entries != header_.entries || hopeless) {
      text_.fail_at(
          size_line_,
          fmt::format("the size line declares {} {}, but the file holds {} ({})", header_.entries,
                      header_.entries == 1 ? "entry" : "entries", entries,
                      entries < header_.entries ? "is it cut short?"
                                                : "correct the size line or the banner"));
    }
  }

  /// Of a piece of an array, whose values come by columns from that position on.
  void drop_rows(Piece<T>& piece, i64 position) const {
    std::size_t count = 0;
    for (const T& value : piece.values) {
      if (kept_.has(position++ % header_.rows)) piece.values[count++] = value;
    }
    piece.values.resize(count);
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
  KeptRows kept_;
  LineParser<T> parser_;
  i64 size_line_;
  Triangles triangles_;
};

}  // namespace

io::Contents read(TextReader& text, const io::LoadOptions& options, const RowChoice& choice) {
  const Header header = read_header(text, options.delimiter);
  // The rows of an array's triangle lie all over it.
  const bool folded = header.layout == Layout::array && header.symmetry != Symmetry::general;
  const KeptRows kept = chosen_rows(folded ? RowChoice() : choice, header.rows);
  const io::Contents contents = dispatch_field(header.field, [&]<class T>() {
    return BodyReader<T>(text, header, options, kept).read(options.format);
  });
  return folded ? keep_rows(contents, choice) : contents;
}

}  // namespace tercet::detail::matrix_market
