#pragma once

// What the driver remembers of its submissions, so that a loop which repeats them costs less.

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/webgpu/native/library.hpp"

namespace tercet::detail::webgpu {

/// The content of one submission.
struct Batch {
  struct Dispatch {
    WGPUComputePipeline pipeline;
    WGPUBindGroup bindings;
    /// Its place in the buffer of arguments.
    u32 arguments;
    std::array<u32, 3> groups;
    /// See `Command`.
    bool can_idle;

    bool operator==(const Dispatch&) const = default;
  };
  /// Bytes to copy for the host, after the dispatches.
  struct ReadBack {
    WGPUBuffer buffer = nullptr;
    i64 offset = 0;
    i64 bytes = 0;

    bool operator==(const ReadBack&) const = default;
  };

  std::vector<Dispatch> dispatches;
  ReadBack read;

  bool operator==(const Batch&) const = default;

  /// Whether zeros for its arguments leave it without effect, and quick to run.
  bool can_idle() const;
};

/// Foresees the next submission from the latest ones.
class BatchHistory {
 public:
  void add(Batch batch);
  /// Null unless the last few batches were foreseen rightly.
  const Batch* likely_next() const;
  void clear() { *this = {}; }

 private:
  /// What followed the latest batch the last time that it came, if it has come before.
  const Batch* guess() const;

  std::deque<Batch> batches_;
  int right_guesses_ = 0;
};

/// Gives the arguments of each dispatch a place in one uniform buffer. A write to that is staged
/// and copied, so arguments that are there already keep their place.
class ArgumentPlaces {
 public:
  static constexpr i64 buffer_bytes = i64{1} << 20;

  /// Nothing if they are new and the buffer is full.
  std::optional<u32> place(std::span<const u32> arguments);
  /// The bytes that the buffer lacks, which belong at `unsent_offset`.
  std::span<const char> unsent() const { return unsent_; }
  i64 unsent_offset() const { return sent_; }
  void mark_sent();
  /// Frees every place. The dispatches that have one must have been submitted.
  void clear();

 private:
  std::unordered_map<std::string, u32> places_;
  std::string key_;
  std::string unsent_;
  i64 sent_ = 0;
};

}  // namespace tercet::detail::webgpu
