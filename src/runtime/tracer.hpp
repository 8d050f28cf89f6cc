#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/number.hpp"
#include "runtime/clock.hpp"

namespace tercet::detail {

/// Gathers what the whole process does, from `start` to `stop`.
class Tracer {
 public:
  struct Slice {
    /// "call", "kernel", "compile", "job" or "restart".
    std::string_view category;
    std::string name;
    /// A thread or a stream.
    std::string track;
    Clock::time_point start;
    Seconds duration;
  };
  struct Result {
    Clock::time_point start;
    std::vector<Slice> slices;
    /// Those past the limit, and kernels whose device was lost before it told their times.
    i64 dropped = 0;
  };

  /// Throws ArgumentError if one is running.
  static std::shared_ptr<Tracer> start();
  static std::shared_ptr<Tracer> running();
  /// Gathers no more.
  void abandon();
  /// The same, and waits for the kernels.
  Result stop();

  void add(Slice slice);
  /// For a kernel that is still queued: `measure` waits for it, and is called much later.
  void add_later(std::function<Slice()> measure);

 private:
  void measure(const std::vector<std::function<Slice()>>& waiting);

  std::mutex mutex_;
  Result result_{.start = Clock::now(), .slices = {}};
  std::vector<std::function<Slice()>> waiting_;
};

/// Work on the calling thread, shown in the running trace and as an NVTX range.
class Traced {
 public:
  /// Both texts outlive it.
  Traced(std::string_view category, std::string_view name);
  ~Traced();
  Traced(const Traced&) = delete;
  Traced& operator=(const Traced&) = delete;

 private:
  std::shared_ptr<Tracer> tracer_;
  std::string_view category_;
  std::string_view name_;
  Clock::time_point start_;
};

}  // namespace tercet::detail
