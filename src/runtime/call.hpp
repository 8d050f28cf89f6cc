#pragma once

#include <optional>

#include "runtime/tracer.hpp"

namespace tercet::detail {

/// Opens every public operation. It names the work for traces, and for a capture that has to
/// refuse it. One that is made inside another does nothing.
class Call {
 public:
  /// `name` is a literal.
  explicit Call(const char* name);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  /// The operation that the user called on this thread, or null.
  static const char* outermost();

 private:
  std::optional<Traced> traced_;
};

}  // namespace tercet::detail
