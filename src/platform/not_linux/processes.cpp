// Only Linux has workers and shares arrays between processes. Here neither can be begun, so the
// other functions are not reached.

#include "platform/child.hpp"
#include "platform/ledger.hpp"
#include "tercet/error.hpp"

namespace tercet::detail {

namespace {

[[noreturn]] void refuse() { throw Unsupported("sharing an array between processes needs Linux"); }

}  // namespace

// NOLINTBEGIN(readability-convert-member-functions-to-static)
void Child::kill() {}

Ledger::Ledger() : name_(0) { refuse(); }
LedgerEntry Ledger::open() { refuse(); }
bool Ledger::try_close(u64 /*number*/) noexcept { return true; }
void Ledger::revoke(u64 /*number*/) noexcept {}

std::optional<Borrowing> Borrowing::begin(const LedgerEntry& /*entry*/) { refuse(); }
bool Borrowing::stands() const { return false; }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace tercet::detail
