#pragma once

// A block that another process may have mapped must not be used again while it does. So a lent
// block goes back to its pool only when its buffer is gone and its entry in the ledger can close.

#include <memory>

#include "platform/ledger.hpp"
#include "runtime/runtime.hpp"

namespace tercet::detail {

/// The owner of a lent buffer's block.
class Loan {
 public:
  /// Whether the buffer has a block of its pool.
  static bool is_possible(const Buffer& buffer);
  /// Lends it, unless it is lent already.
  static LedgerEntry begin(Buffer& buffer);
  /// Whether the entry is this process's.
  static bool is_own(const LedgerEntry& entry);
  /// The buffer of such an entry, or null if that is gone.
  static std::shared_ptr<Buffer> find(const LedgerEntry& entry);

  explicit Loan(const LedgerEntry& entry) : entry_(entry) {}
  /// For the buffer's destructor.
  void hand_back(Block&& block) noexcept;
  ~Loan();
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

 private:
  LedgerEntry entry_;
  bool handed_back_ = false;
};

/// Gives the pools the blocks whose last borrower has left. Unless `promptly`, it looks only if it
/// has not done so for a while.
void collect_loans(bool promptly);
/// Tells the borrowers that the device was lost.
void revoke_loans(const Connection& lost) noexcept;

}  // namespace tercet::detail
