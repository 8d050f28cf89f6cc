#pragma once

#include <optional>

#include "runtime/tracer.hpp"

namespace tercet::detail {

/// Opens every public operation. It names the work for traces, and for a capture that has to
/// refuse it. One that is made inside another takes that one's name.
class Call {
 public:
  /// Whether the elementwise work of an operation may join a chain of `run_fused`.
  enum Fusing : bool { alone, fusible };

  /// `name` is a literal.
  explicit Call(const char* name, Fusing fusing = alone);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// The operation that the user called on this thread, or null.
  static const char* outermost();
  /// How many of this thread's open calls are not fusible.
  static int open_alone();

 private:
  std::optional<Traced> traced_;
  Fusing fusing_;
};

}  // namespace tercet::detail
