#include "backend/webgpu/shader_interface.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <map>

#include "backend/webgpu/shader_text.hpp"

namespace tercet::detail::webgpu {

namespace {

using Words = std::span<const std::string_view>;
using Kind = ProgramParameter::Kind;

/// The length of the comment that starts the text, or 0. Block comments nest.
std::size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  std::size_t at = 0;
  for (int depth = 0; at < text.size() && (depth > 0 || (at == 0 && text.starts_with("/*")));) {
    const int change = text.substr(at, 2) == "/*" ? 1 : text.substr(at, 2) == "*/" ? -1 : 0;
    depth += change;
    at += change != 0 ? 2 : 1;
  }
  return at;
}

/// Words and single signs, which point into the text.
std::vector<std::string_view> tokens_of(std::string_view text) {
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c > 127; };
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    std::size_t length = comment_length(text);
    if (length == 0) {
      length = std::max<std::size_t>(std::ranges::find_if_not(text, in_word) - text.begin(), 1);
      if (std::isspace(static_cast<unsigned char>(text[0])) == 0) {
        tokens.push_back(text.substr(0, length));
      }
    }
    text.remove_prefix(length);
  }
  return tokens;
}

/// The tokens after the first `word`.
Words following(Words tokens, std::string_view word) {
  const auto found = std::ranges::find(tokens, word);
  return found == tokens.end() ? Words() : Words(found + 1, tokens.end());
}

Words until(Words tokens, std::string_view word) {
  return {tokens.begin(), std::ranges::find(tokens, word)};
}

bool has(Words tokens, std::string_view word) {
  return std::ranges::find(tokens, word) != tokens.end();
}

/// The tokens after the parentheses that start them, if any do.
Words past_parentheses(Words tokens) {
  int depth = 0;
  while (!tokens.empty() && (depth > 0 || tokens[0] == "(")) {
    depth += tokens[0] == "(" ? 1 : tokens[0] == ")" ? -1 : 0;
    tokens = tokens.subspan(1);
    if (depth == 0) break;
  }
  return tokens;
}

class Module {
 public:
  explicit Module(std::string_view source) : tokens_(tokens_of(source)) {
    auto start = tokens_.begin();
    int depth = 0;
    for (auto at = start; at != tokens_.end(); ++at) {
      depth += *at == "{" ? 1 : *at == "}" ? -1 : 0;
      if (depth != 0 || (*at != ";" && *at != "}")) continue;
      declare(Words(start, at));
      start = at + 1;
    }
  }

  bool has_loops() const {
    return has(tokens_, "for") || has(tokens_, "while") || has(tokens_, "loop");
  }

  /// By binding number.
  const std::multimap<int, Words>& bindings() const { return bindings_; }

  /// The token that holds a binding's number.
  static std::string_view number_of(Words declaration) { return argument(declaration, "binding"); }

  void add_parameters(Words declaration, std::vector<ProgramParameter>& parameters) const {
    const Words space = until(following(declaration, "var"), ":");
    const std::string type = spelled(following(declaration, ":"));
    if (has(space, "uniform")) return add_scalars(type, parameters);
    const std::string_view opening = "array<";
    const std::optional<DType> dtype = dtype_of(
        type.starts_with(opening) ? type.substr(opening.size(), type.size() - opening.size() - 1)
                                  : "");
    if (!has(space, "storage") || !dtype) {
      fail(
          "binding {} is {}, not a storage array<T> of f32, f64, i32, u32, their atomics, or vec2 "
          "for complex numbers",
          number_of(declaration), type);
    }
    parameters.push_back(
        {has(space, "read_write") ? Kind::output : Kind::input, dtype, itemsize(*dtype)});
  }

  static std::optional<int> number(Words declaration, std::string_view attribute) {
    std::string_view text = argument(declaration, attribute);
    if (text.ends_with('u') || text.ends_with('i')) text.remove_suffix(1);
    int value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
  }

 private:
  /// The single token in an attribute's parentheses, or nothing.
  static std::string_view argument(Words declaration, std::string_view attribute) {
    const Words inside = until(following(following(declaration, attribute), "("), ")");
    return inside.size() == 1 ? inside[0] : std::string_view();
  }

  void declare(Words declaration) {
    if (declaration.size() < 3) return;
    if (declaration[0] == "alias") {
      aliases_[declaration[1]] = following(declaration, "=");
    } else if (declaration[0] == "struct") {
      structs_[declaration[1]] = following(declaration, "{");
    } else if (!has(declaration, "fn") && has(until(declaration, "var"), "binding")) {
      bindings_.emplace(number(declaration, "binding").value_or(-1), declaration);
    }
  }

  /// A type without spaces and aliases.
  std::string spelled(Words type) const {
    // Real aliases nest a few deep; those that form a cycle would go on for ever.
    constexpr int most_steps = 256;
    std::string text;
    std::vector<std::string_view> rest(type.rbegin(), type.rend());
    for (int steps = 0; !rest.empty() && steps < most_steps; ++steps) {
      const std::string_view token = rest.back();
      rest.pop_back();
      const auto alias = aliases_.find(token);
      if (alias == aliases_.end()) {
        text += token;
      } else {
        rest.insert(rest.end(), alias->second.rbegin(), alias->second.rend());
      }
    }
    return text;
  }

  static std::optional<DType> dtype_of(std::string_view type) {
    if (type == "f32") return DType::float32;
    if (type == "f64") return DType::float64;
    if (type == "i32" || type == "atomic<i32>") return DType::int32;
    if (type == "u32" || type == "atomic<u32>") return DType::uint32;
    if (type == "vec2f" || type == "vec2<f32>") return DType::complex64;
    if (type == "vec2<f64>") return DType::complex128;
    return std::nullopt;
  }

  void add_scalars(const std::string& type, std::vector<ProgramParameter>& parameters) const {
    const auto add = [&](const std::string& member) {
      const std::optional<DType> dtype = dtype_of(member);
      if (!dtype) fail("the uniform holds {}, not a scalar or a struct of scalars", member);
      parameters.push_back({Kind::scalar, dtype, itemsize(*dtype)});
    };
    const auto found = structs_.find(type);
    if (found == structs_.end()) return add(type);
    if (has(found->second, "@")) fail("the members of the uniform {} have attributes", type);
    for (Words rest = found->second; !rest.empty(); rest = following(rest, ",")) {
      add(spelled(following(until(rest, ","), ":")));
    }
  }

  std::vector<std::string_view> tokens_;
  std::multimap<int, Words> bindings_;
  std::map<std::string_view, Words> aliases_;
  std::map<std::string_view, Words> structs_;
};

}  // namespace

ShaderInterface read_interface(const std::string& source) {
  const Module module(source);
  ShaderInterface found{.parameters = {}, .text = source, .has_loops = module.has_loops()};
  // From the last in the text to the first, so that replacing one does not move the next.
  std::map<std::size_t, std::pair<std::size_t, int>, std::greater<>> renumbered;
  int arrays = 0;
  int uniforms = 0;
  for (const auto& [number, declaration] : module.bindings()) {
    if (number < 0 || Module::number(declaration, "group") != 0) {
      fail("each binding must be in @group(0), and have a plain number");
    }
    if (module.bindings().count(number) > 1) fail("binding {} is declared twice", number);
    const bool uniform = has(until(following(declaration, "var"), ":"), "uniform");
    if (uniform && ++uniforms > 1) fail("there are two uniforms; put the scalars in one struct");
    module.add_parameters(declaration, found.parameters);
    const std::string_view old = Module::number_of(declaration);
    renumbered[old.data() - source.data()] = {old.size(), uniform ? 0 : ++arrays};
  }

  for (const auto& [start, change] : renumbered) {
    found.text.replace(start, change.first, std::to_string(change.second));
  }
  return found;
}

std::string with_loop_check(const std::string& source, std::string_view entry, int binding) {
  const std::vector<std::string_view> tokens = tokens_of(source);
  const std::array<std::string_view, 3> opening = {"fn", entry, "("};
  const Words rest(std::ranges::search(tokens, opening).end(), tokens.end());

  // The body may return anywhere, so it becomes a function with the same parameters.
  std::string parameters;
  std::string arguments;
  for (Words left = until(rest, "{"); !left.empty();) {
    if (left[0] == "@") {
      left = past_parentheses(left.subspan(2));
      continue;
    }
    if (left.size() > 1 && left[1] == ":") arguments.append(left[0]).append(",");
    parameters += left[0];
    left = left.subspan(1);
  }
  const std::size_t body = std::ranges::find(rest, "{")->data() - source.data();
  return fmt::format("{}{{ tercet_body({}); tercet_check_loops(); }} fn tercet_body({} {}\n{}",
                     source.substr(0, body), arguments, parameters, source.substr(body),
                     expand_file("loop_check", {{"REPORT", std::to_string(binding)}}));
}

}  // namespace tercet::detail::webgpu
