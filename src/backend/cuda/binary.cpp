#include "backend/cuda/binary.hpp"

#include <charconv>
#include <cstring>
#include <string>

namespace tercet::detail::cuda {

namespace {

using Kind = ProgramParameter::Kind;

constexpr std::string_view elf_magic = "\177ELF";
constexpr std::string_view fat_magic = "\x50\xed\x55\xba";

/// The caller has checked that it lies inside.
template <class T>
u64 field(std::string_view bytes, u64 offset) {
  T value{};
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

bool holds(std::string_view bytes, u64 offset, u64 size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

bool is_whole_elf(std::string_view elf) {
  constexpr u64 header_bytes = 64;
  constexpr u64 section_bytes = 64;
  constexpr u64 progbits = 1;
  constexpr u64 nobits = 8;
  if (elf.size() < header_bytes) return false;
  const u64 sections = field<u64>(elf, 40);
  const u64 count = field<u16>(elf, 60);
  if (!holds(elf, field<u64>(elf, 32), field<u16>(elf, 54) * field<u16>(elf, 56)) ||
      !holds(elf, sections, count * section_bytes)) {
    return false;
  }
  for (u64 at = sections; at < sections + count * section_bytes; at += section_bytes) {
    // Some of NVIDIA's own types of section, such as shared memory, take no room in the file.
    const u64 type = field<u32>(elf, at + 4);
    const bool stored = type >= progbits && type < nobits;
    if (stored && !holds(elf, field<u64>(elf, at + 24), field<u64>(elf, at + 32))) return false;
  }
  return true;
}

/// The words and the punctuation of PTX, without its comments.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  /// Empty at the end.
  std::string_view next() {
    while (true) {
      skip_to(rest_.find_first_not_of(" \t\r\n"));
      if (!rest_.starts_with("//") && !rest_.starts_with("/*")) break;
      const std::string_view end = rest_[1] == '/' ? "\n" : "*/";
      skip_to(rest_.find(end, 2));
      skip_to(end.size());
    }
    constexpr std::string_view marks = "(),[]{};";
    const bool is_mark = !rest_.empty() && marks.find(rest_[0]) != std::string_view::npos;
    const std::string_view token =
        rest_.substr(0, is_mark ? 1 : rest_.find_first_of(" \t\r\n(),[]{};./", 1));
    rest_.remove_prefix(token.size());
    return token;
  }

 private:
  void skip_to(std::size_t place) { rest_.remove_prefix(std::min(place, rest_.size())); }

  std::string_view rest_;
};

/// Reads a type such as ".u32" into the parameter, and leaves it alone for any other word.
void read_type(std::string_view word, ProgramParameter& parameter) {
  int bits = 0;
  const char* end = word.data() + word.size();
  if (word.size() < 3 || word[0] != '.' || std::from_chars(&word[2], end, bits).ptr != end) return;
  parameter.itemsize = bits / 8;
  if (word == ".f32" || word == ".f64") {
    parameter.kind = Kind::scalar;
    parameter.dtype = bits == 32 ? DType::float32 : DType::float64;
  } else {
    parameter.kind = word[1] == 'u' || word[1] == 's' ? Kind::integral : Kind::untyped;
  }
}

std::vector<ProgramParameter> read_list(Tokens& tokens) {
  std::vector<ProgramParameter> parameters;
  for (auto word = tokens.next(); !word.empty() && word != ")"; word = tokens.next()) {
    if (word == ".param") {
      parameters.push_back({.kind = Kind::untyped});
    } else if (parameters.empty()) {
      continue;
    } else if (word == "[") {  // a struct, which is an array of bytes
      const std::string_view count = tokens.next();
      int length = 0;
      std::from_chars(count.data(), count.data() + count.size(), length);
      parameters.back() = {.kind = Kind::untyped, .itemsize = parameters.back().itemsize * length};
    } else if (word == ".ptr") {
      parameters.back() = {.kind = Kind::output};
    } else {
      read_type(word, parameters.back());
    }
  }
  return parameters;
}

}  // namespace

bool is_whole_binary(std::string_view binary) {
  if (binary.starts_with(elf_magic)) return is_whole_elf(binary);
  if (!binary.starts_with(fat_magic)) return true;
  return binary.size() >= 16 && holds(binary, field<u16>(binary, 6), field<u64>(binary, 8));
}

std::optional<std::vector<ProgramParameter>> parameters_in_ptx(std::string_view binary,
                                                               std::string_view name) {
  Tokens tokens(binary);
  if (tokens.next() != ".version") return std::nullopt;
  for (auto word = tokens.next(); !word.empty(); word = tokens.next()) {
    if (word != ".entry" || tokens.next() != name) continue;
    return tokens.next() == "(" ? read_list(tokens) : std::vector<ProgramParameter>();
  }
  return std::nullopt;
}

}  // namespace tercet::detail::cuda
