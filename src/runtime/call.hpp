#pragma once

namespace tercet::detail {

/// Opens every public operation. It names the work for traces, and for a capture that has to
/// refuse it.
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
  bool outermost_;
};

}  // namespace tercet::detail
