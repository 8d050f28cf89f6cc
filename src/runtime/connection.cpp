#include "runtime/connection.hpp"

#include <utility>

#include "core/fail.hpp"
#include "platform/system.hpp"
#include "runtime/loans.hpp"

namespace tercet::detail {

namespace {

thread_local Attempt* this_attempt = nullptr;

}  // namespace

Connection::Connection(std::string device)
    : device_(std::move(device)), fork_depth_(fork_depth()) {}

void Connection::require_own_process() const {
  if (fork_depth_ != fork_depth()) throw Unsupported(refusal_after_fork(device_));
}

void Connection::fail_lost(const std::string& outlook) const {
  fail<DeviceLost>("{} was lost, and its arrays with it: {}{}{}", device_, cause_,
                   outlook.empty() ? "" : "; ", outlook);
}

void Connection::require(u64 generation) const {
  require_own_process();
  if (generation == generation_) return;
  const std::scoped_lock lock(mutex_);
  fail_lost(refusal_);
}

std::shared_ptr<Session> Connection::current() {
  Attempt* attempt =
      this_attempt != nullptr && &this_attempt->connection_ == this ? this_attempt : nullptr;
  require_own_process();
  std::unique_lock lock(mutex_);
  if (attempt != nullptr && attempt->generation_.value_or(generation_) != generation_) {
    fail_lost(refusal_);
  }
  if (!session_ && open_) {
    try {
      session_ = open_();
    } catch (const Error& error) {
      if (generation_ > 0) throw;
      fail<Unsupported>("{} is not available: {}", device_, error.what());
    }
    // A device that refuses to go on after a loss is opened only once.
    if (!refusal_.empty()) open_ = nullptr;
  }
  changed_.wait(lock, [&] { return session_ || !refusal_.empty(); });
  if (!session_) fail_lost(refusal_);
  if (attempt != nullptr) attempt->generation_ = session_->generation();
  return session_;
}

std::shared_ptr<Session> Connection::find(u64 generation) const {
  if (fork_depth_ != fork_depth()) return nullptr;
  const std::scoped_lock lock(mutex_);
  return generation == generation_ ? session_ : nullptr;
}

void Connection::lose(u64 generation, const std::string& cause) {
  std::shared_ptr<Session> ended;  // destroyed after the lock is released
  const std::scoped_lock lock(mutex_);
  if (generation != generation_ || !session_) return;
  ended = std::exchange(session_, nullptr);
  cause_ = cause;
  ++generation_;
  revoke_loans(*this);
  if (listener_) listener_();
}

std::string Connection::cause() const {
  const std::scoped_lock lock(mutex_);
  return cause_;
}

void Connection::begin(std::shared_ptr<Session> session) {
  const std::scoped_lock lock(mutex_);
  session_ = std::move(session);
  changed_.notify_all();
}

void Connection::renew_with(Open open) {
  const std::scoped_lock lock(mutex_);
  open_ = std::move(open);
}

void Connection::refuse(std::string reason) {
  const std::scoped_lock lock(mutex_);
  refusal_ = std::move(reason);
  changed_.notify_all();
}

void Connection::on_loss(std::function<void()> listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
}

void Session::lose(const std::string& cause) const {
  connection_.lose(generation_, cause);
  require_alive();
  throw DeviceLost(cause);  // the session had not begun
}

Attempt::Attempt(const Connection& connection, std::optional<u64> generation)
    : connection_(connection),
      first_generation_(generation.value_or(connection.generation())),
      generation_(generation),
      outer_(std::exchange(this_attempt, this)) {}

Attempt::~Attempt() { this_attempt = outer_; }

bool Attempt::outlived(const Connection& connection, u64 generation) {
  return this_attempt != nullptr && &this_attempt->connection_ == &connection &&
         this_attempt->first_generation_ <= generation;
}

}  // namespace tercet::detail
