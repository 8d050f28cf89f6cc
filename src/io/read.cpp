#include "io/read.hpp"

#include <algorithm>
#include <exception>
#include <filesystem>

#include "io/harwell_boeing/harwell_boeing.hpp"
#include "io/matrix_market/matrix_market.hpp"
#include "io/numpy/npy.hpp"
#include "io/numpy/npz.hpp"
#include "io/octave/octave.hpp"
#include "io/table/table.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/reduction.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

namespace {

using namespace std::string_view_literals;
using std::filesystem::path;

// A message lists no more members.
constexpr i64 most_listed = 12;
// Binary data all but surely has a zero byte within these.
constexpr i64 lines_to_tell_text = 8;

void refuse_known_strangers(Input& input) {
  constexpr std::pair<std::string_view, std::string_view> strangers[] = {
      {"BZh", "compressed by bzip2 (pipe it through bzcat)"},
      {"\xfd"
       "7zXZ",
       "compressed by xz (pipe it through xzcat)"},
      {"\x28\xb5\x2f\xfd", "compressed by zstd (pipe it through zstdcat)"},
      {"\x89HDF", "HDF5 (save the matrix as .npy or .npz)"},
      {"MATLAB 5.0 MAT", "a MATLAB file (take the Matrix Market form, or convert it with SciPy)"},
      {"MATLAB 7.3 MAT", "a MATLAB file (take the Matrix Market form, or convert it with h5py)"},
      {"\xd0\xcf\x11\xe0", "a workbook (save the sheet as CSV)"},
      {"\xff\xfe\0\0"sv, "UTF-32 (save it as UTF-8)"},
      {"\0\0\xfe\xff"sv, "UTF-32 (save it as UTF-8)"}};
  for (const auto& [magic, what] : strangers) {
    if (input.starts_with(magic))
      fail<FormatError>("{}: not read, since it is {}", input.name(), what);
  }
  // The protocol's number is followed by an operation, which is never zero.
  if (const std::string_view head = input.peek(3);
      head.size() == 3 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5 && head[2] != 0) {
    fail<FormatError>("{}: not read, since it is a pickle (save a numeric array with numpy.save)",
                      input.name());
  }
  if (is_archive(input)) {
    fail<FormatError>("{}: an archive within an archive is not read (unpack the outer one)",
                      input.name());
  }
}

/// Any but Matrix Market.
io::Contents read_other_text(Input& input, TextReader& text, const io::LoadOptions& options) {
  if (const auto before = harwell_boeing::find_counts(text)) {
    text.skip_lines(*before);
    return harwell_boeing::read(text, options.format);
  }
  const bool asks_for_rows = options.kind == io::TextKind::edges || options.skip_columns > 0;
  if (const auto before = asks_for_rows ? std::nullopt : octave::find_variable(text)) {
    text.skip_lines(*before);
    return octave::read(text, options.format);
  }
  const std::vector<std::string_view> first = text.look(lines_to_tell_text);
  if (std::ranges::any_of(first, [](auto line) { return line.find('\0') != line.npos; })) {
    fail<FormatError>(
        "{}: unknown format: it starts with {}, and is neither text in UTF-8 nor "
        "a binary format that Tercet reads (save it as .npy, .npz or .mtx)",
        input.name(), excerpt(first[0]));
  }
  if (options.kind == io::TextKind::auto_ && ending_of(input.name()) == ".mtx" && !first.empty()) {
    text.fail_at(text.line_number() + 1,
                 fmt::format("no Matrix Market banner: it starts with {} (add a line like '{}', or "
                             "pass --kind table or --kind edges)",
                             excerpt(first[0]), matrix_market::example_banner));
  }
  return table::read(text, options);
}

io::Contents read_text(Input& input, const io::LoadOptions& options, const RowChoice& choice) {
  TextReader text(input);
  text.skip_lines(options.skip_rows.value_or(0));
  if (const auto before = matrix_market::find_banner(text)) {
    text.skip_lines(*before);
    return matrix_market::read(text, options, choice);
  }
  return keep_rows(read_other_text(input, text, options), choice);
}

/// Text that was read as real numbers has lost the last digits of any large integer.
void require_exact_integers(const io::Contents& contents, const std::string& name) {
  const auto* sparse = std::get_if<SparseMatrix>(&contents);
  const Array& values = sparse != nullptr ? sparse->data() : std::get<Array>(contents);
  if (values.dtype() != DType::float64 || !any(greater_equal(abs(values), 0x1p53)).item<bool>())
    return;
  fail(
      "{}: it holds real numbers from 2^53 up, which are not exact as integers (declare them "
      "integers in the file, or ask for float64)",
      name);
}

io::Contents read_single(Input& input, const io::LoadOptions& options, const RowChoice& choice) {
  if (input.starts_with(npy::magic))
    return choice ? npy::read_rows(input, choice) : npy::read(input);
  refuse_known_strangers(input);
  io::Contents contents = read_text(input, options, choice);
  if (options.dtype && is_integer(*options.dtype)) require_exact_integers(contents, input.name());
  return contents;
}

/// Finds the matrix in an archive: the member that was asked for, SciPy's parts, the one named
/// after its folder as in the SuiteSparse collection, or the only one.
class Chooser {
 public:
  Chooser(const std::string& archive, const io::LoadOptions& options, const RowChoice& choice)
      : archive_(archive), options_(options), choice_(choice) {}

  void visit(const std::string& name, Input& content) {
    const path file(name);
    // What macOS adds.
    if (file.filename().string().starts_with("._") || file.filename() == ".DS_Store") return;
    if (name == "[Content_Types].xml" || name == "mimetype") {
      fail<FormatError>("{}: not read, since it is a workbook (save the sheet as CSV)", archive_);
    }
    if (++count_ <= most_listed)
      listed_ += fmt::format("{}{}", count_ == 1 ? "" : ", ", excerpt(name));
    if (options_.member ? is_asked_for(file)
                        : file.stem() == file.parent_path().filename() && holds_matrix(name)) {
      if (chosen_) refuse("more than one that would do");
      chosen_ = read_single(content, options_, choice_);
    } else if (!options_.member && npz::is_sparse_part(name)) {
      npz::add_member(parts_, name, content, /*of_scipy=*/true);
    } else if (!options_.member && count_ == 1) {
      read_first(content);
    }
  }

  io::Contents result() const {
    if (chosen_) return *chosen_;
    if (options_.member) refuse(fmt::format("no {}", excerpt(*options_.member)));
    if (const auto a = npz::sparse_of(parts_, archive_)) return keep_rows(*a, choice_);
    if (count_ == 0) fail<FormatError>("{}: the archive is empty", archive_);
    if (count_ > 1) refuse("several members");
    if (failure_) std::rethrow_exception(failure_);
    return first_ ? *first_ : keep_rows(parts_[0].second, choice_);
  }

 private:
  bool is_asked_for(path file) const {
    const int spellings = lowercase(file.extension().string()) == ".gz" ? 3 : 2;
    for (int endings = 0; endings < spellings; ++endings, file.replace_extension()) {
      if (file == *options_.member || file.filename() == *options_.member) return true;
    }
    return false;
  }

  static bool holds_matrix(const std::string& name) {
    return ending_of(name) == ".mtx" || ending_of(name) == ".rb";
  }

  /// It may prove to be the only one, and cannot be read again.
  void read_first(Input& content) {
    try {
      first_ = read_single(content, options_, choice_);
    } catch (const FormatError&) {
      failure_ = std::current_exception();
    }
  }

  [[noreturn]] void refuse(std::string_view what) const {
    fail<FormatError>("{}: the archive holds {} (pass --member with one of {}{})", archive_, what,
                      listed_, count_ > most_listed ? ", ..." : "");
  }

  const std::string& archive_;
  const io::LoadOptions& options_;
  const RowChoice& choice_;
  i64 count_ = 0;
  std::string listed_;
  io::NamedArrays parts_;
  std::optional<io::Contents> chosen_;
  std::optional<io::Contents> first_;
  std::exception_ptr failure_;
};

io::Contents read_any(Input& input, const io::LoadOptions& options, const RowChoice& choice) {
  if (!is_archive(input)) return read_single(input, options, choice);
  Chooser chooser(input.name(), options, choice);
  each_member(input,
              [&](const std::string& name, Input& content) { chooser.visit(name, content); });
  return chooser.result();
}

}  // namespace

io::Contents keep_rows(const io::Contents& whole, const RowChoice& choice) {
  if (!choice) return whole;
  if (const auto* a = std::get_if<SparseMatrix>(&whole)) {
    return sparse::select(*a, choice(a->rows()).slice());
  }
  const auto& x = std::get<Array>(whole);
  if (x.ndim() == 0) fail<FormatError>("the file holds one number, which has no rows");
  return x.slice(0, choice(x.shape()[0]).slice()).copy();
}

io::Contents read_contents(Input& input, const io::LoadOptions& options, const RowChoice& choice) {
  io::Contents contents = read_any(input, options, choice);
  input.drain();
  return contents;
}

io::NamedArrays read_arrays(Input& input) {
  if (!is_zip(input))
    fail<FormatError>("{}: this is not a .npz file (read it with load)", input.name());
  io::NamedArrays arrays;
  each_member(input, [&](const std::string& name, Input& content) {
    npz::add_member(arrays, name, content, /*of_scipy=*/false);
  });
  input.drain();
  return arrays;
}

}  // namespace tercet::detail
