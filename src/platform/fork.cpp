#include "platform/fork.hpp"

#include <algorithm>
#include <memory>
#include <thread>
#include <vector>

#include "platform/system.hpp"

namespace tercet::detail {

namespace {

struct Claim {
  std::mutex* mutex;
  std::thread::id thread;

  bool operator==(const Claim&) const = default;
};

struct Locks {
  /// Guards the two lists too.
  std::mutex brief;
  std::vector<std::mutex*> held_across;
  /// What each `LongLock` holds or waits for.
  std::vector<Claim> claims;
};

Locks& locks() {
  static auto* all = new Locks;  // outlives the static objects that may call the library
  return *all;
}

void lock_all() {
  locks().brief.lock();
  for (std::mutex* mutex : locks().held_across) mutex->lock();
}

void unlock_all() {
  for (std::mutex* mutex : locks().held_across) mutex->unlock();
  locks().brief.unlock();
}

void begin_child() {
  std::erase_if(locks().claims, [](const Claim& claim) {
    if (claim.thread == std::this_thread::get_id()) return false;
    std::construct_at(claim.mutex);
    return true;
  });
  unlock_all();
}

// At load time, since a fork that has begun leaves out the handlers that are added later.
[[maybe_unused]] const bool handled = [] {
  around_forks(lock_all, unlock_all, begin_child);
  return true;
}();

}  // namespace

void hold_across_fork(std::mutex& mutex) {
  const std::scoped_lock lock(brief_mutex());
  locks().held_across.push_back(&mutex);
}

std::mutex& brief_mutex() { return locks().brief; }

std::string refusal_after_fork(const std::string& what) {
  return what +
         " does not work in a forked child once the parent has used it; spawn the process instead";
}

LongLock::LongLock(std::mutex& mutex) : mutex_(mutex) {
  {
    const std::scoped_lock lock(brief_mutex());
    locks().claims.push_back({&mutex_, std::this_thread::get_id()});
  }
  mutex_.lock();
}

LongLock::~LongLock() {
  mutex_.unlock();
  const std::scoped_lock lock(brief_mutex());
  locks().claims.erase(
      std::ranges::find(locks().claims, Claim{&mutex_, std::this_thread::get_id()}));
}

}  // namespace tercet::detail
