#include "runtime/loans.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "platform/system.hpp"

namespace tercet::detail {

namespace {

// Each look is a system call for each block that waits.
constexpr std::chrono::milliseconds collection_period{2};

struct Lent {
  std::weak_ptr<Buffer> buffer;
  std::shared_ptr<Runtime> device;
  /// Set once the buffer is gone.
  std::optional<Block> block{};
};

struct Loans {
  const int fork_depth = detail::fork_depth();
  /// A loss takes it under the connection's lock, so its holders call no device.
  std::mutex mutex;
  Ledger ledger;
  std::map<u64, Lent> lent;
  std::atomic<i64> waiting{0};
  Clock::time_point next_collection;
};

std::atomic<Loans*> latest{nullptr};  // never destroyed: the drivers may be gone by then

/// Null until this process has lent something. A forked child leaves its parent's loans alone.
Loans* own_loans() {
  Loans* loans = latest;
  return loans != nullptr && loans->fork_depth == fork_depth() ? loans : nullptr;
}

Loans& opened_loans() {
  Loans* before = latest;
  if (own_loans() == nullptr) {
    auto fresh = std::make_unique<Loans>();
    if (latest.compare_exchange_strong(before, fresh.get())) return *fresh.release();
  }
  return *latest;
}

}  // namespace

bool Loan::is_possible(const Buffer& buffer) { return !buffer.foreign_ && buffer.block_.bytes > 0; }

LedgerEntry Loan::begin(Buffer& buffer) {
  Loans& loans = opened_loans();
  const std::scoped_lock lock(loans.mutex);
  if (!buffer.owner_) {
    const LedgerEntry entry = loans.ledger.open();
    loans.lent.emplace(entry.number, Lent{buffer.weak_from_this(), buffer.runtime()});
    buffer.owner_ = std::make_shared<Loan>(entry);
    if (buffer.generation() != buffer.runtime()->generation()) loans.ledger.revoke(entry.number);
  }
  return static_cast<Loan*>(buffer.owner_.get())->entry_;
}

bool Loan::is_own(const LedgerEntry& entry) {
  const Loans* loans = own_loans();
  return loans != nullptr && loans->ledger.has(entry);
}

std::shared_ptr<Buffer> Loan::find(const LedgerEntry& entry) {
  Loans& loans = opened_loans();
  const std::scoped_lock lock(loans.mutex);
  const auto found = loans.lent.find(entry.number);
  return found != loans.lent.end() ? found->second.buffer.lock() : nullptr;
}

void Loan::hand_back(Block&& block) noexcept {
  if (!is_own(entry_)) return;
  Loans& loans = *latest;
  std::unique_lock lock(loans.mutex);
  handed_back_ = true;
  const auto lent = loans.lent.find(entry_.number);
  if (!loans.ledger.try_close(entry_.number)) {
    lent->second.block = std::move(block);
    ++loans.waiting;
    return;
  }
  const auto closed = loans.lent.extract(lent);
  lock.unlock();
  closed.mapped().device->pool().give_back(std::move(block));
}

Loan::~Loan() {
  if (handed_back_ || !is_own(entry_)) return;
  // The block went with its device. The buffer still holds that, so nothing is destroyed here.
  Loans& loans = *latest;
  const std::scoped_lock lock(loans.mutex);
  loans.ledger.revoke(entry_.number);
  loans.lent.erase(entry_.number);
}

void collect_loans(bool promptly) {
  Loans* loans = own_loans();
  if (loans == nullptr || loans->waiting == 0) return;
  std::vector<Lent> closed;
  std::unique_lock lock(loans->mutex);
  if (!promptly && Clock::now() < loans->next_collection) return;
  for (auto at = loans->lent.begin(); at != loans->lent.end();) {
    Lent& lent = at->second;
    if (lent.block && (lent.block->generation != lent.device->generation() ||
                       loans->ledger.try_close(at->first))) {
      closed.push_back(std::move(lent));
      at = loans->lent.erase(at);
      --loans->waiting;
    } else {
      ++at;
    }
  }
  loans->next_collection = Clock::now() + collection_period;
  lock.unlock();
  for (Lent& lent : closed) {
    if (lent.block) lent.device->pool().give_back(std::move(*lent.block));
  }
}

void revoke_loans(const Connection& lost) noexcept {
  Loans* loans = own_loans();
  if (loans == nullptr) return;
  const std::scoped_lock lock(loans->mutex);
  for (const auto& [number, lent] : loans->lent) {
    if (&lent.device->connection() == &lost) loans->ledger.revoke(number);
  }
}

}  // namespace tercet::detail
