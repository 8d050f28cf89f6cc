#pragma once

#include <functional>
#include <vector>
#include "runtime/recording.hpp"

namespace tercet::detail {

/// The graph of a device whose jobs are done when they return.
class CallList final : public Recording {
 public:
  using Recording::Recording;

  void add(std::function<void()> call) {
    calls_.push_back(std::move(call));
    note({});
  }
  i64 size() const override { return std::ssize(calls_); }

 private:
  void run(Queue& /*queue*/) override {
    for (const auto& call : calls_) call();
  }

  void append(const Recording& inner) override {
    const auto& more = static_cast<const CallList&>(inner).calls_;
    calls_.insert(calls_.end(), more.begin(), more.end());
  }

  std::vector<std::function<void()>> calls_;
};

}  // namespace tercet::detail
