#pragma once

// Tells the processes of one machine which of them still lend and borrow a thing. An entry is two
// locks on a file without a name, and the system drops the locks of a process however it ends.

#include <optional>

#include "core/number.hpp"
#include "platform/descriptor.hpp"

namespace tercet::detail {

/// Where another process finds an entry.
struct LedgerEntry {
  i32 process = 0;
  i32 descriptor = 0;
  /// Random, since the two numbers above are used again.
  u64 ledger = 0;
  u64 number = 0;
};

/// The lender's side. It is not for a forked child.
class Ledger {
 public:
  /// Throws Unsupported.
  Ledger();

  /// A new entry, which is open to borrowers.
  LedgerEntry open();
  /// Closes the entry, unless it has a borrower.
  bool try_close(u64 number) noexcept;
  /// Closes it in any case, which its borrowers can see.
  void revoke(u64 number) noexcept;
  /// Whether the entry was made here.
  bool has(const LedgerEntry& entry) const { return entry.ledger == name_; }

 private:
  u64 name_;
  Descriptor file_;
  u64 next_ = 0;
};

/// Keeps an entry of another process's ledger from closing.
class Borrowing {
 public:
  /// Nothing if the entry is closed or its process has ended. Throws Unsupported if this process
  /// may not look.
  static std::optional<Borrowing> begin(const LedgerEntry& entry);

  /// False once the entry has been revoked, or its process has ended.
  bool stands() const;

 private:
  Borrowing(Descriptor file, u64 number) : file_(std::move(file)), number_(number) {}

  Descriptor file_;
  u64 number_;
};

}  // namespace tercet::detail
