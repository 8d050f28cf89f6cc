#include "backend/webgpu/shader_text.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <span>
#include <vector>

#include "backend/interface/embedded.hpp"
#include "backend/webgpu/translation.hpp"
#include "core/fail.hpp"

namespace tercet::detail::webgpu {

namespace {

using Lines = std::span<const std::string_view>;

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

/// The position of the #else or #end that closes the block which starts at `lines[0]`.
std::size_t block_end(Lines lines, bool stops_at_else) {
  int depth = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].starts_with("#if") || lines[i].starts_with("#for")) ++depth;
    if (lines[i] == "#end") --depth;
    if (depth == 0 || (depth == 1 && stops_at_else && lines[i] == "#else")) return i;
  }
  fail<Error>("a kernel's '{}' has no #end", lines[0]);
}

class Expander {
 public:
  Expander(std::string_view kernel, Definitions definitions)
      : kernel_(kernel), definitions_(std::move(definitions)) {}

  void expand_file(std::string_view name) {
    std::vector<std::string_view> lines;
    bool wanted = true;
    for (const std::string_view line : split(embedded_file(name, ".wgsl").text, '\n')) {
      if (line.starts_with("#kernel ")) {
        wanted = std::ranges::count(split(line, ' '), kernel_) > 0;
      } else if (wanted) {
        lines.push_back(line);
      }
    }
    expand(lines);
  }

  std::string take_text() { return std::move(text_); }

 private:
  void expand(Lines lines) {
    for (; !lines.empty(); lines = lines.subspan(1)) {
      if (!lines[0].starts_with('#')) {
        substitute(lines[0]);
        continue;
      }
      const std::vector<std::string_view> words = split(lines[0], ' ');
      if (words[0] == "#include") {
        expand_file(words[1]);
        continue;
      }
      if (words[0] == "#translate") {
        text_ += translate(embedded_file(words[1], ".hpp").text, holds("DOUBLE"));
        continue;
      }
      const std::size_t middle = block_end(lines, true);
      const std::size_t end = block_end(lines, false);
      if (words[0] == "#for") {
        repeat(words[1], words[2], lines.subspan(1, end - 1));
      } else if (std::all_of(words.begin() + 1, words.end(),
                             [&](auto word) { return holds(word); })) {
        expand(lines.subspan(1, middle - 1));
      } else if (middle < end) {
        expand(lines.subspan(middle + 1, end - middle - 1));
      }
      lines = lines.subspan(end);
    }
  }

  bool holds(std::string_view word) const {
    if (word.starts_with('!')) return !holds(word.substr(1));
    const auto found = definitions_.find(word);
    return found != definitions_.end() && found->second != "0";
  }

  const std::string& value_of(std::string_view name) const {
    const auto found = definitions_.find(name);
    if (found == definitions_.end())
      fail<Error>("kernel {} uses ${}, which is not defined", kernel_, name);
    return found->second;
  }

  void repeat(std::string_view name, std::string_view count, Lines body) {
    const int times = std::stoi(count[0] <= '9' ? std::string(count) : value_of(count));
    for (int i = 0; i < times; ++i) {
      definitions_[std::string(name)] = std::to_string(i);
      expand(body);
    }
  }

  void substitute(std::string_view line) {
    line = line.substr(0, line.find("//"));
    for (std::size_t mark = line.find('$'); mark != std::string_view::npos; mark = line.find('$')) {
      std::string_view name = line.substr(mark + 1);
      name = name.substr(0, name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_"));
      if (name.ends_with('_')) name.remove_suffix(1);
      text_.append(line.substr(0, mark)).append(value_of(name));
      line.remove_prefix(mark + 1 + name.size());
    }
    text_.append(line).push_back('\n');
  }

  std::string_view kernel_;
  Definitions definitions_;
  std::string text_;
};

}  // namespace

std::string expand_shader(std::string_view file, std::string_view kernel, Definitions definitions) {
  Expander expander(kernel, std::move(definitions));
  for (const std::string_view name :
       {std::string_view("device"), std::string_view("number"), file}) {
    expander.expand_file(name);
  }
  return expander.take_text();
}

std::string expand_file(std::string_view file, Definitions definitions) {
  Expander expander({}, std::move(definitions));
  expander.expand_file(file);
  return expander.take_text();
}

std::string with_suffix(std::string_view text, std::string_view suffix) {
  const auto first_word = [](std::string_view rest) {
    const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    return std::string_view(rest.begin(), std::ranges::find_if_not(rest, in_word));
  };
  std::set<std::string_view> declared;
  for (const std::string_view line : split(text, '\n')) {
    for (const std::string_view keyword : {"fn ", "const ", "alias ", "struct "}) {
      if (line.starts_with(keyword)) declared.insert(first_word(line.substr(keyword.size())));
    }
  }
  std::string result;
  while (!text.empty()) {
    const std::string_view token =
        text.substr(0, std::max<std::size_t>(first_word(text).size(), 1));
    const bool member = result.ends_with('.');
    result += token;
    if (!member && declared.contains(token)) result += suffix;
    text.remove_prefix(token.size());
  }
  return result;
}

}  // namespace tercet::detail::webgpu
