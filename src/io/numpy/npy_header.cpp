// After the magic string come a version, a length, and a Python literal such as
// {'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }

#include <algorithm>
#include <bit>
#include <charconv>
#include <set>

#include "core/function_ref.hpp"
#include "io/numpy/npy.hpp"
#include "io/text/text.hpp"

namespace tercet::detail::npy {

namespace {

// A header without fields needs a few hundred bytes.
constexpr i64 longest_header = i64{1} << 20;
// NumPy starts the data at a multiple of this.
constexpr i64 alignment = 64;
constexpr i64 version_bytes = 2;
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

/// NumPy's code for a dtype, without the byte order: "f8".
std::string type_code(DType dtype) {
  char kind = is_signed_integer(dtype) ? 'i' : 'u';
  if (is_floating(dtype)) kind = is_complex(dtype) ? 'c' : 'f';
  return fmt::format("{}{}", dtype == DType::bool_ ? 'b' : kind, itemsize(dtype));
}

class LiteralParser {
 public:
  LiteralParser(std::string_view file, std::string_view text, bool takes_text)
      : file_(file), text_(text), takes_text_(takes_text) {}

  Header parse() {
    std::set<std::string_view> missing = {"descr", "fortran_order", "shape"};
    expect("{");
    sequence("}", [&] {
      const std::string_view key = string();
      if (missing.erase(key) == 0) refuse(fmt::format("has an extra key {}", excerpt(key)));
      expect(":");
      if (key == "descr") parse_dtype();
      if (key == "fortran_order") parse_order();
      if (key == "shape") parse_shape();
    });
    if (!missing.empty()) refuse(fmt::format("lacks '{}'", *missing.begin()));
    skip_spaces();
    if (!text_.empty()) refuse_next("its end");
    if (header_.text && !header_.shape.empty()) refuse("describes an array of strings");
    if (header_.text) header_.shape = {characters_};
    check_size();
    return header_;
  }

 private:
  void parse_dtype() {
    if (accept("[") || accept("(")) {
      refuse("describes a structured array (save each field as an array of its own)");
    }
    const std::string_view descr = string();
    std::string_view code = descr;
    if (code.find_first_of("<>|=") == 0) {
      header_.swapped = code[0] == (native_order == '<' ? '>' : '<');
      code.remove_prefix(1);
    }
    if (code.starts_with('O')) {
      refuse("describes pickled Python objects, which are not read (save a numeric array)");
    }
    if (takes_text_ && code.size() == 2 && (code[0] == 'S' || code[0] == 'U') && code[1] >= '0' &&
        code[1] <= '9') {
      header_.text = true;
      header_.dtype = code[0] == 'S' ? DType::uint8 : DType::uint32;
      characters_ = code[1] - '0';
      return;
    }
    // float16 comes before bfloat16, which NumPy lacks, as it does the 8-bit floats.
    for (int i = 0; !is_float8(static_cast<DType>(i)); ++i) {
      header_.dtype = static_cast<DType>(i);
      if (code == type_code(header_.dtype)) return;
    }
    refuse(fmt::format("has dtype {}, which Tercet lacks (convert it with astype before saving)",
                       excerpt(descr)));
  }

  void parse_order() {
    header_.fortran_order = accept("True");
    if (!header_.fortran_order && !accept("False")) refuse_next("True or False");
  }

  void parse_shape() {
    expect("(");
    sequence(")", [&] {
      i64 size = 0;
      const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), size);
      if (error != std::errc() || size < 0) refuse_next("a size");
      text_.remove_prefix(end - text_.data());
      accept("L");  // Python 2's long integers
      if (header_.shape.size() == max_ndim) {
        refuse(fmt::format("has more than {} dimensions", max_ndim));
      }
      header_.shape.push_back(size);
    });
  }

  void check_size() const {
    i64 bytes = itemsize(header_.dtype);
    for (const i64 size : header_.shape) {
      if (__builtin_mul_overflow(bytes, std::max<i64>(size, 1), &bytes)) {
        refuse(fmt::format("has shape {}, which no file can hold", header_.shape));
      }
    }
  }

  /// Items with commas between them, and perhaps after the last.
  void sequence(std::string_view close, FunctionRef<void()> item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    skip_spaces();
    const bool quoted = text_.starts_with('\'') || text_.starts_with('"');
    const std::size_t close = quoted ? text_.find(text_[0], 1) : std::string_view::npos;
    if (close == std::string_view::npos) refuse_next("a string");
    const std::string_view content = text_.substr(1, close - 1);
    text_.remove_prefix(close + 1);
    return content;
  }

  void skip_spaces() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse_next(excerpt(token));
  }

  [[noreturn]] void refuse_next(std::string_view wanted) const {
    refuse(fmt::format("has {} where {} should be", excerpt(text_), wanted));
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail<FormatError>("{}: the .npy header {}", file_, cause);
  }

  std::string_view file_;
  std::string_view text_;
  bool takes_text_;
  i64 characters_ = 0;
  Header header_;
};

std::string read_bytes(Input& input, i64 count) {
  std::string bytes(count, '\0');
  if (input.read(bytes.data(), count) < count) {
    fail<FormatError>("{}: the file ends inside its .npy header (is it cut short?)", input.name());
  }
  return bytes;
}

}  // namespace

Header read_header(Input& input, bool text) {
  const std::string start = read_bytes(input, std::ssize(magic) + version_bytes);
  if (!start.starts_with(magic)) fail<FormatError>("{}: this is not a .npy file", input.name());
  const auto major = static_cast<u8>(start[magic.size()]);
  const auto minor = static_cast<u8>(start[magic.size() + 1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail<FormatError>("{}: .npy version {}.{} is unknown (1.0, 2.0 and 3.0 are read)", input.name(),
                      major, minor);
  }
  i64 length = 0;
  int shift = 0;
  for (const char byte : read_bytes(input, major == 1 ? 2 : 4)) {
    length |= i64{static_cast<u8>(byte)} << shift;
    shift += 8;
  }
  if (length > longest_header) {
    fail<FormatError>("{}: the .npy header claims {} bytes, and the limit is {}", input.name(),
                      length, longest_header);
  }
  return LiteralParser(input.name(), read_bytes(input, length), text).parse();
}

std::string format_header(const Header& header) {
  std::string sizes;
  for (const i64 size : header.shape) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}",
                                 itemsize(header.dtype) == 1 ? '|' : native_order,
                                 type_code(header.dtype), header.fortran_order ? "True" : "False",
                                 sizes, header.shape.size() == 1 ? "," : "");
  if (header.text)
    text = fmt::format("{{'descr': '|S{}', 'fortran_order': False, 'shape': (), }}", sizes);
  const i64 prefix = std::ssize(magic) + version_bytes + 2;
  const i64 length = round_up(prefix + std::ssize(text) + 1, alignment) - prefix;
  text.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length & 0xff),
                                          static_cast<char>(length >> 8)};
  return std::string(magic) + version_and_length + text + '\n';
}

}  // namespace tercet::detail::npy
