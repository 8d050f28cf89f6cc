#include "tercet/runtime/supervisor.hpp"

#include "core/interrupt.hpp"
#include "supervision/dispatcher.hpp"
#include "supervision/resident.hpp"

namespace tercet::runtime {

using detail::Dispatcher;

Supervisor::Supervisor(std::string_view device, const SupervisorOptions& options) {
  // The dispatcher's threads share it; this pointer counts the users alone, and closes it.
  auto shared = std::make_shared<Dispatcher>(device, options);
  dispatcher_.reset(shared.get(), [shared](Dispatcher*) mutable {
    const detail::Uninterrupted destroying;
    std::exchange(shared, nullptr)->close(Closing::finish);
  });
  shared->start();
}

void Supervisor::enqueue(detail::Submission submission) const {
  const auto job = std::make_shared<detail::Job>(std::move(submission));
  const auto answer = dispatcher_->offer(job, job->patience());
  if (answer != Dispatcher::Admission::taken) dispatcher_->fail_to_take(answer);
}

Resident<Array> Supervisor::resident(const Array& values) const {
  return detail::make_resident(values, {&dispatcher_, 1});
}

Resident<SparseMatrix> Supervisor::resident(const SparseMatrix& values) const {
  return detail::make_resident(values, {&dispatcher_, 1});
}

const Device& Supervisor::device() const { return dispatcher_->device(); }

std::optional<int> Supervisor::worker_pid() const { return dispatcher_->restarter().worker_pid(); }

Stats Supervisor::stats() const { return dispatcher_->stats(); }

void Supervisor::on_restart(std::function<void(const Restart&)> callback) const {
  dispatcher_->on_restart(std::move(callback));
}

void Supervisor::reset() const { dispatcher_->restarter().reset(); }

void Supervisor::drain() const { dispatcher_->drain(); }

void Supervisor::shutdown(bool cancel_waiting) const { dispatcher_->shutdown(cancel_waiting); }

void Supervisor::close(Closing closing) const { dispatcher_->close(closing); }

}  // namespace tercet::runtime
