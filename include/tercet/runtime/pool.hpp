#pragma once

#include <memory>
#include <vector>

#include "tercet/runtime/supervisor.hpp"

namespace tercet::detail {
class Router;
}

namespace tercet::runtime {

/// Sends each job to the healthy member that has the fewest for each of its streams, or to the
/// one that it prefers. A job moves to another to be retried, or when its own has spent its
/// restarts.
class TERCET_API Pool {
 public:
  explicit Pool(std::vector<Supervisor> members);

  /// As `Supervisor::submit`; the job learns its device from its argument.
  template <std::invocable<const Device&> Job>
  auto submit(Job&& job, const JobOptions& options = {}) const {
    return detail::submit_to(std::forward<Job>(job), options,
                             [this](detail::Submission given) { enqueue(std::move(given)); });
  }

  /// One snapshot, with a copy on each member; a job calls `get(device)`.
  Resident<Array> resident(const Array& values) const;
  Resident<SparseMatrix> resident(const SparseMatrix& values) const;

  const std::vector<Supervisor>& members() const { return members_; }
  /// Closes every member.
  void close(Closing closing = Closing::finish) const;

 private:
  void enqueue(detail::Submission submission) const;

  std::vector<Supervisor> members_;
  std::shared_ptr<detail::Router> router_;
};

}  // namespace tercet::runtime
