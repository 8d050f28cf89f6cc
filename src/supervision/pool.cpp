#include "tercet/runtime/pool.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "supervision/dispatcher.hpp"
#include "supervision/resident.hpp"

namespace tercet::detail {

/// Chooses among a pool's members. It does not keep them open.
class Router : public std::enable_shared_from_this<Router> {
 public:
  explicit Router(std::vector<std::shared_ptr<Dispatcher>> members)
      : members_(std::move(members)) {}

  const std::vector<std::shared_ptr<Dispatcher>>& members() const { return members_; }

  void submit(const std::shared_ptr<Job>& job) {
    const std::optional<int> prefer = job->options.prefer;
    if (prefer && (*prefer < 0 || *prefer >= std::ssize(members_))) {
      fail("submit: prefer is {}, and the pool has {} members", *prefer, members_.size());
    }
    job->reroute = [self = shared_from_this()](const auto& moved) { return self->move(moved); };
    const Clock::time_point deadline = after(Clock::now(), job->patience());
    while (true) {
      const std::vector<Candidate> order = ranked(prefer ? members_[*prefer].get() : nullptr);
      Dispatcher* full = nullptr;
      for (const Candidate& candidate : order) {
        // A member that is down takes a job only to fail it, so it must not stand in for a full
        // one.
        if (full != nullptr && candidate.health == Health::down) break;
        const Admission answer = candidate.member->offer(job, Seconds(0));
        if (answer == Admission::taken) return;
        if (answer == Admission::full && full == nullptr) full = candidate.member;
      }
      if (full == nullptr) order[0].member->fail_to_take(Admission::closed);
      const Seconds left = deadline - Clock::now();
      if (left.count() <= 0) full->fail_to_take(Admission::full);
      if (full->offer(job, std::min(left, look_around)) == Admission::taken) return;
    }
  }

 private:
  using Admission = Dispatcher::Admission;
  using Health = Restarter::Health;

  // How long a job waits for room at one member before it tries the others again.
  static constexpr Seconds look_around{0.005};

  struct Candidate {
    Health health;
    double load;
    Dispatcher* member;
  };

  /// The healthiest first, then the preferred one, then the least loaded; equals take turns.
  std::vector<Candidate> ranked(const Dispatcher* preferred = nullptr) {
    std::vector<Candidate> order;
    order.reserve(members_.size());
    const std::size_t first = turn_++;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      Dispatcher& member = *members_[(first + i) % members_.size()];
      order.push_back({member.restarter().health(), member.load(), &member});
    }
    std::ranges::stable_sort(order, {}, [&](const Candidate& c) {
      return std::tuple(c.health, c.member != preferred, c.load);
    });
    return order;
  }

  bool move(const std::shared_ptr<Job>& job) {
    return std::ranges::any_of(ranked(), [&](const Candidate& candidate) {
      return candidate.health != Health::down &&
             candidate.member->offer(job, Seconds(0), /*moved=*/true) == Admission::taken;
    });
  }

  std::vector<std::shared_ptr<Dispatcher>> members_;
  std::atomic<std::size_t> turn_{0};
};

}  // namespace tercet::detail

namespace tercet::runtime {

Pool::Pool(std::vector<Supervisor> members) : members_(std::move(members)) {
  if (members_.empty()) detail::fail("a pool needs at least one supervisor");
  std::vector<std::shared_ptr<detail::Dispatcher>> dispatchers;
  dispatchers.reserve(members_.size());
  for (const Supervisor& member : members_)
    dispatchers.push_back(member.dispatcher_->shared_from_this());
  router_ = std::make_shared<detail::Router>(std::move(dispatchers));
}

void Pool::enqueue(detail::Submission submission) const {
  router_->submit(std::make_shared<detail::Job>(std::move(submission)));
}

Resident<Array> Pool::resident(const Array& values) const {
  return detail::make_resident(values, router_->members());
}

Resident<SparseMatrix> Pool::resident(const SparseMatrix& values) const {
  return detail::make_resident(values, router_->members());
}

void Pool::close(Closing closing) const {
  for (const Supervisor& member : members_) member.close(closing);
}

}  // namespace tercet::runtime
