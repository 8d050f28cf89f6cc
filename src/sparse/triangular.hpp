#pragma once

#include <string_view>
#include <vector>

#include "sparse/formats/pattern.hpp"
#include "tercet/sparse_linalg.hpp"

namespace tercet::detail {

/// The rows of one triangle of a square pattern, sorted into levels and stages.
struct TriangleLevels {
  /// The exact search for each row's diagonal entry.
  Array diagonal;
  Array order;
  Array starts;
  std::vector<Stage> stages;
  i64 levels = 0;
  /// Off the diagonal: in that triangle, and in the other.
  i64 entries = 0;
  i64 unread = 0;
};

/// Those levels with their pattern, which keeps them for the next analysis.
struct TriangleAnalysis : TriangleLevels {
  solvers::TriangleOptions options;
  /// By rows.
  std::shared_ptr<const Pattern> pattern;

  /// Waits the first time. Throws LinAlgError if a diagonal entry that is needed is not stored.
  TriangleAnalysis(const SparseMatrix& a, const solvers::TriangleOptions& given);

  SparseTriangle triangle(const Span& values) const {
    return {rows_of(*pattern, values), span_of(diagonal), options.lower, options.unit_diagonal};
  }
  Levels schedule() const { return {span_of(order), span_of(starts), stages, entries}; }

 private:
  void find_levels(const SparseMatrix& a);
  void sort_by_level(const SparseMatrix& a);
};

/// Throws ArgumentError if all of the nonzero values off the diagonal of `a` lie in the triangle
/// that is not read, where at most `unread` entries are stored. Waits unless that is 0.
void require_read_triangle(std::string_view operation, const SparseMatrix& a, bool lower,
                           i64 unread, std::string_view remedy);

}  // namespace tercet::detail
