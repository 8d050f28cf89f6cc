// Some rows of one of SciPy's matrices. Its parts come in an order that does not suit that, and an
// archive is read from the front, so each step opens the file again and stops when it has its part.

#include <algorithm>

#include "io/host_vector.hpp"
#include "io/numpy/npy.hpp"
#include "io/numpy/npz.hpp"
#include "io/text/text.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::detail::npz {

namespace {

using std::filesystem::path;

class PartReader {
 public:
  PartReader(const path& file, const RowChoice& choice) : file_(file), choice_(choice) {}

  std::optional<SparseMatrix> read() {
    io::NamedArrays found;
    const auto keep = [&](const std::string& name, Input& content) {
      add_member(found, name, content, /*of_scipy=*/true);
    };
    if (!visit({"format", "shape"}, keep)) return std::nullopt;
    std::ranges::sort(found, {}, &io::NamedArrays::value_type::first);
    const Array& shape = found[1].second;
    if (shape.shape() != Shape{2} || !is_integer(shape.dtype())) return std::nullopt;
    const auto letters = found[0].second.to_vector<char>();
    const std::string format(letters.begin(), letters.end());
    rows_ = shape[0].item<i64>();
    cols_ = shape[1].item<i64>();
    if (rows_ < 0 || cols_ < 0) return std::nullopt;
    kept_ = choice_(rows_);
    if (format == "csr" || format == "bsr") return read_by_rows(format);
    if (format == "csc" || format == "coo") return read_scattered(format == "csc");
    return std::nullopt;
  }

 private:
  /// Visits those parts. False if the file lacks one.
  bool visit(std::vector<std::string> missing, MemberVisitor take) const {
    Input input(file_);
    const auto each = [&](const std::string& name, Input& content) {
      const auto is_it = [&](const std::string& part) { return part + ".npy" == name; };
      if (std::erase_if(missing, is_it) > 0) take(name, content);
    };
    each_member(input, each, [&] { return missing.empty(); });
    return missing.empty();
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail<FormatError>("{}: not a valid sparse matrix: {}", file_.string(), cause);
  }

  /// Calls `take(position, index)` on each element of a vector of integers, and gives their count.
  i64 scan(const std::string& name, Input& content, FunctionRef<void(i64, i64)> take) const {
    const npy::Header header = npy::read_header(content, false);
    if (header.shape.size() != 1 || !is_integer(header.dtype)) {
      refuse(fmt::format("{} is not a vector of integers", name));
    }
    npy::read_blocks(content, header, [&](i64 first, const Array& block) {
      for (const i64 index : block.to_vector<i64>()) take(first++, index);
    });
    return header.shape[0];
  }

  /// As `scan`, for an `indptr` of so many lines. Gives the count of entries.
  i64 scan_offsets(Input& content, i64 lines, FunctionRef<void(i64, i64)> take) const {
    i64 last = 0;
    const i64 count = scan("indptr", content, [&](i64 line, i64 offset) {
      if (offset < last || (line == 0 && offset != 0)) refuse("indptr must rise from 0");
      take(line, last = offset);
    });
    if (count != lines + 1) refuse(fmt::format("indptr has {} elements, not {}", count, lines + 1));
    return last;
  }

  void require_length(const std::string& name, i64 length, i64 least) const {
    if (length < least)
      refuse(fmt::format("{} has {} elements for {} entries", name, length, least));
  }

  SparseMatrix build(std::string_view format, i64 rows, io::NamedArrays parts) const {
    parts.emplace_back("format", asarray(format.data(), std::ssize(format), DType::uint8,
                                         {std::ssize(format)}, {.device = host()}));
    parts.emplace_back("shape", asarray({rows, cols_}, {2}, {.device = host()}));
    return *sparse_of(parts, file_.string());
  }

  std::optional<SparseMatrix> read_by_rows(const std::string& format) const {
    i64 height = 1;
    const auto measure = [&](const std::string& /*name*/, Input& content) {
      const Shape shape = npy::read_header(content, false).shape;
      height = shape.size() == 3 ? shape[1] : 0;
    };
    if (format == "bsr" && !visit({"data"}, measure)) return std::nullopt;
    if (height == 0 || rows_ % height != 0) refuse("its blocks do not fit its shape");
    const i64 first = kept_.first / height;
    const KeptRows lines{first, ceil_div(kept_.end(), height) - first};

    std::vector<i64> offsets;
    i64 total = 0;
    const auto take_offsets = [&](const std::string& /*name*/, Input& content) {
      total = scan_offsets(content, rows_ / height, [&](i64 line, i64 offset) {
        if (line >= lines.first && line <= lines.end()) offsets.push_back(offset);
      });
    };
    if (!visit({"indptr"}, take_offsets)) return std::nullopt;

    const KeptRows entries{offsets.front(), offsets.back() - offsets.front()};
    io::NamedArrays parts{{"indptr", borrowed(offsets) - entries.first}};
    const auto take_entries = [&](const std::string& name, Input& content) {
      const std::string part = name == "data.npy" ? "data" : "indices";
      parts.emplace_back(part, npy::read_rows(content, [&](i64 length) {
                           require_length(part, length, total);
                           return entries;
                         }));
    };
    if (!visit({"indices", "data"}, take_entries)) return std::nullopt;
    SparseMatrix a = build(format, lines.count * height, parts);
    if (height == 1) return a;
    const KeptRows within{kept_.first - first * height, kept_.count};
    return std::get<SparseMatrix>(keep_rows(a, [&](i64 /*rows*/) { return within; }));
  }

  std::optional<SparseMatrix> read_scattered(bool by_columns) const {
    // SciPy may keep spare room after the entries of a compressed format.
    std::optional<i64> total;
    const auto count_entries = [&](const std::string& /*name*/, Input& content) {
      total = scan_offsets(content, cols_, [](i64 /*line*/, i64 /*offset*/) {});
    };
    if (by_columns && !visit({"indptr"}, count_entries)) return std::nullopt;

    std::vector<i64> positions;
    std::vector<i64> rows;
    const auto take_rows = [&](const std::string& name, Input& content) {
      const i64 length = scan(name, content, [&](i64 position, i64 row) {
        if (total && position >= *total) return;
        if (row < 0 || row >= rows_)
          refuse(fmt::format("row index {} is outside [0, {})", row, rows_));
        if (!kept_.has(row)) return;
        positions.push_back(position);
        rows.push_back(row - kept_.first);
      });
      require_length(name, length, total.value_or(0));
      total = total.value_or(length);
    };
    if (!visit({by_columns ? "indices" : "row"}, take_rows)) return std::nullopt;

    io::NamedArrays parts{{"row", borrowed(rows)}};
    std::vector<i64> cols;
    const auto take_rest = [&](const std::string& name, Input& content) {
      if (name == "indptr.npy") {
        scan_offsets(content, cols_, [&](i64 line, i64 offset) {
          while (cols.size() < positions.size() && positions[cols.size()] < offset) {
            cols.push_back(line - 1);
          }
        });
        parts.emplace_back("col", borrowed(cols));
        return;
      }
      const npy::Header header = npy::read_header(content, false);
      const Shape& shape = header.shape;
      if (shape.size() != 1 || (by_columns ? shape[0] < *total : shape[0] != *total)) {
        refuse(fmt::format("{} has shape {} for {} entries", name, shape, *total));
      }
      parts.emplace_back(name == "data.npy" ? "data" : "col", take_at(content, header, positions));
    };
    if (!visit({by_columns ? "indptr" : "col", "data"}, take_rest)) return std::nullopt;
    return build("coo", kept_.count, parts);
  }

  /// The elements of a vector at ascending positions.
  static Array take_at(Input& content, const npy::Header& header,
                       const std::vector<i64>& positions) {
    Array taken = empty({std::ssize(positions)}, {header.dtype, host()});
    const i64 item = itemsize(header.dtype);
    char* to = host_data<char>(taken);
    auto next = positions.begin();
    npy::read_blocks(content, header, [&](i64 first, const Array& block) {
      const char* from = host_data<char>(block);
      for (; next != positions.end() && *next < first + block.size(); ++next) {
        to = std::copy_n(from + (*next - first) * item, item, to);
      }
    });
    return taken;
  }

  const path& file_;
  const RowChoice& choice_;
  i64 rows_ = 0;
  i64 cols_ = 0;
  KeptRows kept_;
};

}  // namespace

std::optional<SparseMatrix> read_rows(const path& file, const RowChoice& choice) {
  return PartReader(file, choice).read();
}

}  // namespace tercet::detail::npz
