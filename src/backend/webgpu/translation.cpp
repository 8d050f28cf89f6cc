#include "backend/webgpu/translation.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <utility>
#include <vector>

#include "core/fail.hpp"

namespace tercet::detail::webgpu {

namespace {

/// A word, a number or a sign; or an opening bracket, with all that it encloses.
struct Token {
  std::string_view text;
  std::vector<Token> inside{};
};

using Tokens = std::span<const Token>;

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }
bool in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::size_t token_length(std::string_view text) {
  const bool number = is_digit(text[0]);
  std::size_t length = 0;
  for (; length < text.size(); ++length) {
    const char c = text[length];
    const bool exponent =
        number && (c == '-' || c == '+') && (text[length - 1] == 'e' || text[length - 1] == 'p');
    if (!in_word(c) && !exponent && !(number && c == '.')) break;
  }
  if (length > 0) return length;
  const bool pair = text.size() > 1 && std::string_view("<>=!+-*/&|").find(text[0]) != text.npos &&
                    (text[1] == '=' || text.starts_with("&&") || text.starts_with("||"));
  return pair ? 2 : 1;
}

/// Takes tokens off `text`, up to and with the bracket `closing`, or to the end if that is 0.
std::vector<Token> read_tokens(std::string_view& text, char closing) {
  constexpr std::string_view brackets = "(){}[]";
  constexpr std::array<std::string_view, 2> dropped{"template <class R>", "<R>"};
  std::vector<Token> tokens;
  while (!text.empty()) {
    const auto* skip = std::ranges::find_if(dropped, [&](auto x) { return text.starts_with(x); });
    if (skip != dropped.end()) {
      text.remove_prefix(skip->size());
    } else if (text.starts_with("//") || text.starts_with('#')) {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else if (text[0] == ' ' || text[0] == '\n') {
      text.remove_prefix(1);
    } else {
      Token token{text.substr(0, token_length(text))};
      text.remove_prefix(token.text.size());
      if (token.text[0] == closing) return tokens;
      if (const std::size_t kind = brackets.find(token.text[0]); kind != brackets.npos) {
        if (kind % 2 != 0) fail<Error>("a formula has a stray {}", token.text);
        token.inside = read_tokens(text, brackets[kind + 1]);
      }
      tokens.push_back(std::move(token));
    }
  }
  if (closing != 0) fail<Error>("a formula lacks a {}", closing);
  return tokens;
}

std::size_t position_of(Tokens tokens, std::string_view text) {
  return std::ranges::find(tokens, text, &Token::text) - tokens.begin();
}

/// Takes the tokens before `separator`, and that too.
Tokens take_until(Tokens& tokens, std::string_view separator) {
  const Tokens taken = tokens.first(position_of(tokens, separator));
  tokens = tokens.subspan(std::min(taken.size() + 1, tokens.size()));
  return taken;
}

/// The name of a function in the WGSL files.
std::string_view renamed(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> names{
      {{"lesser", "min"},
       {"larger", "max"},
       {"rint", "round"},
       {"sqrt", "square_root"},
       {"copysign", "math_copysign"},
       {"exp", "real_exp"},
       {"expm1", "real_expm1"},
       {"log", "real_log"},
       {"log1p", "real_log1p"}}};
  const auto* found = std::ranges::find_if(names, [&](const auto& x) { return x.first == name; });
  return found != names.end() ? found->second : name;
}

class Translator {
 public:
  explicit Translator(bool doubles) : doubles_(doubles) {}

  std::string declarations(Tokens tokens) const {
    std::string text;
    while (!tokens.empty()) {
      if (tokens[0].text == "namespace") {
        const std::size_t body = position_of(tokens, "{");
        text += declarations(tokens[body].inside);
        tokens = tokens.subspan(body + 1);
      } else if (tokens[0].text == "struct") {
        const Tokens own = take_until(tokens, ";");
        text += fmt::format("struct {} {{ {}}}\n", own[1].text, typed_names(own[2].inside, ";"));
      } else if (tokens[1].text == "constexpr") {
        const Tokens own = take_until(tokens, ";");
        text += fmt::format("const {}: {} = {};\n", own[3].text, own[2].text,
                            expression(own.subspan(5)));
      } else {
        text +=
            fmt::format("fn {}({}) -> {} {}", tokens[2].text, typed_names(tokens[3].inside, ","),
                        tokens[1].text, block(tokens[4].inside));
        tokens = tokens.subspan(5);
      }
    }
    return text;
  }

 private:
  static std::string typed_names(Tokens tokens, std::string_view separator) {
    std::string text;
    while (!tokens.empty()) {
      const Tokens own = take_until(tokens, separator);
      text += fmt::format("{}: {}, ", own[1].text, own[0].text);
    }
    return text;
  }

  std::string block(Tokens tokens) const {
    std::string text = "{\n";
    while (!tokens.empty()) text += take_statement(tokens);
    return text + "}\n";
  }

  /// What an `if` or a `for` governs, in the braces that WGSL needs.
  std::string take_body(Tokens& tokens) const {
    if (tokens[0].text != "{") return "{ " + take_statement(tokens) + "}\n";
    return block(std::exchange(tokens, tokens.subspan(1))[0].inside);
  }

  std::string take_statement(Tokens& tokens) const {
    const std::string_view keyword = tokens[0].text;
    if (keyword != "if" && keyword != "for") return simple(take_until(tokens, ";")) + ";\n";
    Tokens head = std::exchange(tokens, tokens.subspan(2))[1].inside;
    if (keyword == "for") {
      const std::string start = simple(take_until(head, ";"));
      const std::string condition = expression(take_until(head, ";"));
      return fmt::format("for ({}; {}; {}) {}", start, condition, simple(head), take_body(tokens));
    }
    std::string text = fmt::format("if {} {}", expression(head), take_body(tokens));
    if (tokens.empty() || tokens[0].text != "else") return text;
    tokens = tokens.subspan(1);
    return text + "else " + take_body(tokens);
  }

  /// A statement that holds no other, without its semicolon.
  std::string simple(Tokens tokens) const {
    if (tokens.size() < 2) return expression(tokens);
    if (tokens[0].text == "return") return "return " + expression(tokens.subspan(1));
    if (tokens[0].text == "static") {
      return fmt::format("var {} = array({})", tokens[3].text, expression(tokens.back().inside));
    }
    const bool constant = tokens[0].text == "const";
    if (constant) tokens = tokens.subspan(1);
    if (in_word(tokens[1].text[0])) {
      return fmt::format("{} {}: {} = {}", constant ? "let" : "var", tokens[1].text, tokens[0].text,
                         expression(tokens.subspan(3)));
    }
    const auto assigns = [](const Token& x) { return x.text.ends_with('='); };
    const std::size_t sign = std::ranges::find_if(tokens, assigns) - tokens.begin();
    return expression(tokens.first(sign + 1)) + expression(tokens.subspan(sign + 1));
  }

  /// Or a list of them.
  std::string expression(Tokens tokens) const {
    std::string text;
    while (position_of(tokens, ",") < tokens.size()) {
      text += expression(take_until(tokens, ",")) + ", ";
    }
    if (position_of(tokens, "?") < tokens.size()) {
      const std::string condition = expression(take_until(tokens, "?"));
      const std::string chosen = expression(take_until(tokens, ":"));
      return fmt::format("{}select(({}), ({}), ({}))", text, expression(tokens), chosen, condition);
    }
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      const std::string_view word = tokens[i].text;
      if (word == "polynomial") {
        text += horner(tokens[++i].inside);
      } else if (word == "by_precision") {
        Tokens choices = tokens[++i].inside;
        const Tokens single = take_until(choices, ",");
        text += fmt::format("R({})", expression(doubles_ ? choices : single));
      } else if (word == "(" || word == "{") {
        text += fmt::format("({})", expression(tokens[i].inside));
      } else if (word == "[") {
        text += fmt::format("[{}]", expression(tokens[i].inside));
      } else if (is_digit(word[0]) && word.find_first_of(".ep") != word.npos) {
        text.append(word).append(doubles_ ? "lf" : "f");
      } else {
        text += renamed(word);
      }
      text += ' ';
    }
    return text;
  }

  std::string horner(Tokens arguments) const {
    const std::string x = expression(take_until(arguments, ","));
    std::string text = "(" + expression(take_until(arguments, ","));
    std::size_t depth = 1;
    for (; !arguments.empty(); ++depth) {
      text += fmt::format("+ ({}) * ({}", x, expression(take_until(arguments, ",")));
    }
    return text.append(depth, ')');
  }

  bool doubles_;
};

}  // namespace

std::string translate(std::string_view source, bool doubles) {
  return Translator(doubles).declarations(read_tokens(source, 0));
}

}  // namespace tercet::detail::webgpu
