#include "execution/graph_dot.hpp"

#include "core/fail.hpp"

namespace tercet::detail {

namespace {

/// For use between quotes. A kernel's name is the user's, and Graphviz reads both backslashes and
/// HTML's entities in a label.
std::string escaped(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    if (c == '"' || c == '\\') plain += '\\';
    plain += static_cast<u8>(c) < ' ' ? ' ' : c;
    if (c == '&') plain += "amp;";
  }
  return plain;
}

class DotWriter {
 public:
  void add(const std::vector<Recording::Step>& steps, const std::string& indent) {
    for (const Recording::Step& step : steps) {
      if (step.inner) {
        text_ +=
            fmt::format("{0}subgraph cluster_{1} {{\n{0}  label=\"graph\";\n", indent, clusters_++);
        add(*step.inner, indent + "  ");
        text_ += indent + "}\n";
        continue;
      }
      text_ += fmt::format("{}n{} [label=\"{}{}{}\"];\n", indent, nodes_++, escaped(step.operation),
                           step.kernel.empty() ? "" : "\\n", escaped(step.kernel));
    }
  }

  std::string finish() && {
    for (i64 i = 1; i < nodes_; ++i) text_ += fmt::format("  n{} -> n{};\n", i - 1, i);
    return std::move(text_);
  }

 private:
  std::string text_;
  i64 nodes_ = 0;
  i64 clusters_ = 0;
};

}  // namespace

std::string dot_of(const std::string& device, const std::vector<Recording::Step>& steps) {
  DotWriter writer;
  writer.add(steps, "  ");
  return fmt::format("digraph tercet {{\n  label=\"{}\";\n  node [shape=box];\n{}}}\n",
                     escaped(device), std::move(writer).finish());
}

}  // namespace tercet::detail
