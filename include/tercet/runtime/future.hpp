#pragma once

#include <chrono>
#include <coroutine>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "tercet/export.hpp"

namespace tercet::detail {

/// What a future knows, but for its value.
class TERCET_API Outcome {
 public:
  Outcome();
  ~Outcome();
  Outcome(const Outcome&) = delete;
  Outcome& operator=(const Outcome&) = delete;

  /// False if it was cancelled. From now on it cannot be.
  bool start();
  bool cancel();
  /// With no error, the value must have been stored.
  void finish(std::exception_ptr error);
  /// Calls it once finished, on the thread that finishes. False, and no call, if that is past.
  bool notify(std::function<void()> listener);

  bool done() const;
  bool cancelled() const;
  bool wait_for(std::chrono::duration<double> limit) const;
  /// Waits, and throws the error if there is one; Timeout if the limit passes first.
  void require(std::chrono::duration<double> limit) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

template <class T>
struct Result : Outcome {
  std::optional<T> value;

  void store(auto&& produce) { value.emplace(produce()); }
};

template <>
struct Result<void> : Outcome {
  void store(auto&& produce) { produce(); }
};

/// Lets a callable that can only be moved into a `std::function`.
template <class Function>
auto shared_copy(Function&& function) {
  return std::make_shared<std::decay_t<Function>>(std::forward<Function>(function));
}

template <class T>
struct Promise;

}  // namespace tercet::detail

namespace tercet::runtime {

/// A length of time. Any `std::chrono::duration` converts to it.
using Seconds = std::chrono::duration<double>;

/// The result of a job, once it is there. Copies share it, and dropping one does not cancel or
/// wait. A coroutine may `co_await` it, and return one.
template <class T>
class Future {
 public:
  using promise_type = detail::Promise<T>;
  /// What `get` gives: a reference to the value, or void.
  using Reference = std::add_lvalue_reference_t<T>;

  explicit Future(std::shared_ptr<detail::Result<T>> result) : result_(std::move(result)) {}

  /// Whether the job has ended, in any way. Does not wait.
  bool done() const { return result_->done(); }
  /// Whether the job was cancelled before it started.
  bool cancelled() const { return result_->cancelled(); }
  /// Stops a job that has not started; it then throws Cancelled. False if it is too late.
  bool cancel() const { return result_->cancel(); }

  /// Whether it is done within the limit.
  bool wait(Seconds limit = Seconds::max()) const { return result_->wait_for(limit); }
  /// Whether it is done by the deadline.
  bool wait_until(std::chrono::steady_clock::time_point deadline) const {
    return wait(deadline - std::chrono::steady_clock::now());
  }
  /// Waits, and gives the value or throws the job's error. Throws Timeout if the limit passes,
  /// and the job goes on.
  Reference get(Seconds limit = Seconds::max()) const& {
    result_->require(limit);
    if constexpr (!std::is_void_v<T>) return *result_->value;
  }
  /// The value of a temporary is copied, or moved if it cannot be.
  T get(Seconds limit = Seconds::max()) && {
    if constexpr (std::is_void_v<T> || std::is_copy_constructible_v<T>) {
      return get(limit);
    } else {
      return std::move(get(limit));
    }
  }

  /// The future of `next(*this)`, which is called once this is done, however it ended: on the
  /// thread that ends it, or here and now. It should not wait for another job.
  template <class Next>
  auto then(Next&& next) const {
    using U = std::decay_t<std::invoke_result_t<std::decay_t<Next>&, Future>>;
    const auto following = std::make_shared<detail::Result<U>>();
    following->start();
    const auto run = [following, self = *this,
                      call = detail::shared_copy(std::forward<Next>(next))] {
      std::exception_ptr error;
      try {
        following->store([&] { return (*call)(Future(self)); });
      } catch (...) {
        error = std::current_exception();
      }
      following->finish(std::move(error));
    };
    if (!result_->notify(run)) run();
    return Future<U>(following);
  }

  // The coroutine goes on where a continuation would run.
  bool await_ready() const { return done(); }
  bool await_suspend(std::coroutine_handle<> waiter) const {
    return Future(*this).result_->notify([waiter] { waiter.resume(); });
  }
  T await_resume() const { return Future(*this).get(); }

 private:
  std::shared_ptr<detail::Result<T>> result_;
};

}  // namespace tercet::runtime

namespace tercet::detail {

template <class T>
struct PromiseBase {
  std::shared_ptr<Result<T>> result = std::make_shared<Result<T>>();
  std::exception_ptr error;

  runtime::Future<T> get_return_object() {
    result->start();
    return runtime::Future<T>(result);
  }
  std::suspend_never initial_suspend() noexcept { return {}; }
  std::suspend_never final_suspend() noexcept {
    result->finish(std::move(error));
    return {};
  }
  void unhandled_exception() { error = std::current_exception(); }
};

template <class T>
struct Promise : PromiseBase<T> {
  void return_value(T value) { this->result->value.emplace(std::move(value)); }
};

template <>
struct Promise<void> : PromiseBase<void> {
  void return_void() {}
};

}  // namespace tercet::detail
