#pragma once

// The directions that GCROT keeps from one cycle to the next (de Sturler, 1999; Hicken and Zingg,
// 2010). With room for none, nothing here does anything.

#include <vector>

#include "solvers/krylov/hessenberg.hpp"
#include "solvers/krylov/system.hpp"

namespace tercet::detail::krylov {

/// Directions U, whose images C = A U are orthonormal.
class Recycled {
 public:
  /// Takes two vectors and a reserved scalar for each of `room`, and uses the two from `spare` on.
  Recycled(System& system, i64 room, const Vector& spare);

  i64 count() const { return count_; }
  bool is_full() const { return count_ == room_; }

  /// The first cycle starts with these.
  void recall(std::vector<Array> directions) { recalled_ = std::move(directions); }
  /// Replaces `to` with the newest `most`, unless no cycle has run.
  void give(std::vector<solvers::KeptDirection>& to, i64 most) const;

  /// Moves x within U so that the residual is orthogonal to C, and gives its norm.
  double begin_cycle();
  /// Takes C's part out of `w`, and writes the multiples.
  void deflate(const Vector& w, const Value& multiples) const;

  /// Notes those multiples for some more steps, if the cycle is to end with `drop_least_used`.
  void note_leanings(const std::vector<Number>& multiples);
  /// Drops the combination of the directions that did least for that cycle. `norms` are those of
  /// its steps' operands.
  void drop_least_used(const Hessenberg& h, const std::vector<double>& norms);

  /// Adds the first spare vector, in place of the oldest if there is no room, and moves x along it.
  void add_and_advance();

 private:
  /// Gives the slot, unless the vector adds nothing to the others.
  std::optional<i64> add();

  System& system_;
  Engine& on_;
  i64 room_;
  Vector spare_;
  Vector images_;
  Vector directions_;
  Value multiples_;
  i64 count_ = 0;
  /// Once it is full, the slots are a ring that starts here.
  i64 oldest_ = 0;
  bool started_ = false;
  std::vector<Array> recalled_;
  /// [steps, count]
  std::vector<Number> leanings_;
};

}  // namespace tercet::detail::krylov
