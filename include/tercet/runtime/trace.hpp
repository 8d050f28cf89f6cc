#pragma once

#include <filesystem>
#include <memory>

#include "tercet/export.hpp"

namespace tercet::runtime {

/// Records the calls, kernels, compilations, jobs and restarts of the whole process, from its
/// construction. It slows small kernels down. One trace runs at a time.
class TERCET_API Trace {
 public:
  Trace();
  /// Discards what has not been saved.
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// Stops, waits for the kernels, and writes Chrome's trace JSON, which Perfetto opens. If that
  /// throws FileError, it can be called again.
  void save(const std::filesystem::path& path);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet::runtime
