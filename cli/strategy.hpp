#pragma once

// How `tercet solve` goes about a sparse system.

#include <string>
#include <vector>

#include "arguments.hpp"
#include "tercet/sparse.hpp"

namespace tercet::cli {

/// The names are those of the command line.
struct Attempt {
  std::string method;
  std::string preconditioner = "none";

  bool direct() const { return method == "lu" || method == "cholesky" || method == "qr"; }
  bool least_squares() const { return method == "qr" || method == "lsqr" || method == "lsmr"; }
  /// Such as "cg with ic0".
  std::string label() const;
};

struct Strategy {
  /// What was seen in the matrix.
  std::string reason;
  /// Each is tried only if those before it fail.
  std::vector<Attempt> attempts;
};

/// Whether an option was given that only an iteration can honour.
bool asks_for_iteration(const Arguments& arguments);
/// Throws the ArgumentError for such an option beside a direct method.
[[noreturn]] void refuse_iteration_options(const std::string& method);

/// Throws ArgumentError if the options do not go with each other or with the matrix.
Strategy choose_strategy(const Arguments& arguments, const SparseMatrix& a);

}  // namespace tercet::cli
