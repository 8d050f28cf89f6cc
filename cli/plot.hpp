#pragma once

#include <string>
#include <vector>

namespace tercet::cli {

/// A relative residual at the start and after each iteration.
struct History {
  /// Plain words, with nothing that XML would need escaped.
  std::string label;
  std::vector<double> residuals;
};

/// The SVG file that --plot names.
class Plot {
 public:
  /// An empty `file` writes nothing. Throws now for a name that could not be written.
  explicit Plot(std::string file);

  bool wanted() const { return !file_.empty(); }
  /// Draws the histories on a logarithmic scale, with a line at `goal`. The file is replaced by a
  /// rename.
  void write(const std::vector<History>& histories, double goal) const;

 private:
  std::string file_;
};

}  // namespace tercet::cli
