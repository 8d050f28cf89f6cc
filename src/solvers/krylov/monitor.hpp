#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "solvers/krylov/problem.hpp"

namespace tercet::detail::krylov {

/// The host's side of an iteration: when to look at the device, the history, and the hooks. Norms
/// are those of the scaled problem, and the caller's when they leave.
class Monitor {
 public:
  Monitor(Engine& engine, const Problem& problem, const solvers::Hooks& hooks, i64 limit);

  /// The power of two by which b is scaled, and the first residual.
  void start(int exponent, double norm);
  /// The value at which the estimates will end the present run.
  void aim(double goal);

  i64 iterations() const { return std::ssize(estimates_) - 1; }
  double estimate() const { return estimates_.back(); }
  /// Counts an iteration.
  void note(double estimate);
  /// How many iterations to queue before the next look, at most `most`.
  i64 batch(i64 most = log_length / 2) const;
  /// Whether the limit is reached or an interruption asked for.
  std::optional<Status> must_end();

  /// Ends an iteration of a method that logs its estimates, and tells whether to queue another.
  /// When a batch is complete it waits, and unless the run is over asks `check` for a reason to end
  /// it. Batches hold at most `most` iterations.
  bool proceeds(FunctionRef<Array()> iterate, FunctionRef<std::optional<Status>()> check, i64 most);
  /// Why `proceeds` said no.
  Status end() const { return end_; }

  void call_back(FunctionRef<Array()> iterate) const;
  /// With SciPy's `info`.
  solvers::SolveResult result(const Array& x, Status status, double norm) const;

 private:
  Engine& engine_;
  const LinearOperator& ranks_;
  const solvers::Hooks& hooks_;
  i64 limit_;
  /// Whether any rank has a callback. All must then wait alike, so that their sums pair up.
  bool waits_;
  int exponent_ = 0;
  double goal_ = 0;
  std::vector<double> estimates_;
  i64 queued_ = 0;
  i64 next_question_ = 0;
  Status end_ = Status::converged;
};

}  // namespace tercet::detail::krylov
