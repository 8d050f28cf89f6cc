#include "platform/ledger.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>

#include "core/fail.hpp"

namespace tercet::detail {

namespace {

/// The two bytes of an entry: the lender locks the first, and borrowers share the second.
enum class Side : u8 { lender, borrower };

flock lock_on(u64 number, Side side, int type) {
  flock range{};
  range.l_type = static_cast<short>(type);
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(2 * number + static_cast<u64>(side));
  range.l_len = 1;
  return range;
}

bool set_lock(const Descriptor& file, u64 number, Side side, int type) {
  flock range = lock_on(number, side, type);
  return fcntl(file.number(), F_OFD_SETLK, &range) == 0;
}

[[noreturn]] void fail_ledger(int code = errno) {
  fail<Unsupported>("cannot share memory with another process: {}",
                    std::system_category().message(code));
}

std::string file_name(u64 ledger) { return fmt::format("tercet-ledger-{:016x}", ledger); }

bool leads_to(const std::string& link, u64 ledger) {
  std::error_code error;
  const std::string target = std::filesystem::read_symlink(link, error);
  if (error == std::errc::permission_denied) fail_ledger(error.value());
  return target.starts_with("/memfd:" + file_name(ledger));
}

u64 random_name() {
  std::random_device source;
  return u64{source()} << 32 | source();
}

}  // namespace

Ledger::Ledger()
    : name_(random_name()), file_(memfd_create(file_name(name_).c_str(), MFD_CLOEXEC)) {
  if (!file_.is_open()) fail_ledger();
}

LedgerEntry Ledger::open() {
  if (!set_lock(file_, next_, Side::lender, F_WRLCK)) fail_ledger();
  return {getpid(), file_.number(), name_, next_++};
}

bool Ledger::try_close(u64 number) noexcept {
  if (!set_lock(file_, number, Side::borrower, F_WRLCK)) return false;
  revoke(number);
  set_lock(file_, number, Side::borrower, F_UNLCK);
  return true;
}

void Ledger::revoke(u64 number) noexcept { set_lock(file_, number, Side::lender, F_UNLCK); }

std::optional<Borrowing> Borrowing::begin(const LedgerEntry& entry) {
  const std::string link = fmt::format("/proc/{}/fd/{}", entry.process, entry.descriptor);
  if (!leads_to(link, entry.ledger)) return std::nullopt;
  Descriptor file(::open(link.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file.is_open() && errno != ENOENT) fail_ledger();
  // The process may have ended since the first look.
  if (!leads_to(fmt::format("/proc/self/fd/{}", file.number()), entry.ledger)) return std::nullopt;
  if (!set_lock(file, entry.number, Side::borrower, F_RDLCK)) return std::nullopt;
  Borrowing held(std::move(file), entry.number);
  if (!held.stands()) return std::nullopt;
  return held;
}

bool Borrowing::stands() const {
  flock range = lock_on(number_, Side::lender, F_RDLCK);
  return fcntl(file_.number(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace tercet::detail
