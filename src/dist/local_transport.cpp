#include "dist/local_transport.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <string_view>
#include <tuple>

#include "core/fail.hpp"
#include "dist/join.hpp"

namespace tercet::detail {

using dist::Reduction;

/// What a rank brings to a collective.
struct LocalTransport::Share {
  /// The call, its size and its option, on which the ranks must agree.
  std::tuple<std::string_view, i64, int> call;
  void* from = nullptr;
  void* to = nullptr;
};

/// What the ranks of one group share.
struct LocalTransport::Circle {
  struct Member {
    int seat;
    Device device;
    /// By sender.
    std::map<int, std::deque<Letter>> letters{};
    /// The step in which it has failed, while it waits for the others to fail too.
    std::optional<i64> failed_in{};
    bool released = false;
  };

  Circle(std::shared_ptr<LocalWorld> of_world, std::vector<Member> all)
      : world(std::move(of_world)), members(std::move(all)), shares(members.size()) {}

  void wake_all() const {
    for (const Member& member : members) world->wake(member.seat);
  }

  std::shared_ptr<LocalWorld> world;
  std::vector<Member> members;
  /// Null for a rank that has not come to the present collective.
  std::vector<const Share*> shares;
  int arrived = 0;
  i64 meetings = 0;
  i64 common_failures = 0;
};

namespace {

// Enough to let a rank be some calls ahead of its neighbour.
constexpr std::size_t most_letters = 16;

std::byte* at(void* data, i64 offset) { return static_cast<std::byte*>(data) + offset; }

void copy_bytes(void* to, const void* from, i64 bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

}  // namespace

LocalTransport::LocalTransport(std::shared_ptr<Circle> circle, int rank)
    : circle_(std::move(circle)), rank_(rank) {}

LocalTransport::~LocalTransport() {
  const auto lock = circle_->world->lock();
  circle_->members[rank_].released = true;
  circle_->wake_all();
}

std::vector<std::shared_ptr<LocalTransport>> LocalTransport::of(
    const std::shared_ptr<LocalWorld>& world, const std::vector<Device>& devices) {
  const auto size = static_cast<int>(devices.size());
  std::vector<Circle::Member> members;
  members.reserve(size);
  for (int seat = 0; seat < size; ++seat) members.push_back({seat, devices[seat]});
  const auto circle = std::make_shared<Circle>(world, std::move(members));
  std::vector<std::shared_ptr<LocalTransport>> transports;
  transports.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    transports.push_back(std::make_shared<LocalTransport>(circle, rank));
  }
  return transports;
}

int LocalTransport::size() const { return static_cast<int>(circle_->members.size()); }

const Device& LocalTransport::device_of(int rank) const { return circle_->members[rank].device; }

void LocalTransport::wait(LocalWorld::Lock& lock, FunctionRef<std::optional<int>()> missing) {
  LocalWorld& world = *circle_->world;
  const int seat = circle_->members[rank_].seat;
  world.wait(lock, seat, [&]() -> std::optional<int> {
    const std::optional<int> rank = missing();
    if (!rank) return std::nullopt;
    const Circle::Member& other = circle_->members[*rank];
    if (other.released) {
      world.end(fmt::format("rank {} waits for rank {}, whose communicator has been released", seat,
                            other.seat));
    }
    return other.seat;
  });
}

void LocalTransport::meet(const Share& own,
                          FunctionRef<void(const std::vector<const Share*>&)> work) {
  Circle& circle = *circle_;
  auto lock = circle.world->lock();
  // Once the world has ended, the shares of the ranks that have thrown are never read.
  circle.world->enter(circle.members[rank_].seat);
  circle.shares[rank_] = &own;
  if (++circle.arrived < size()) {
    return wait(lock, [&, meeting = circle.meetings]() -> std::optional<int> {
      if (circle.meetings != meeting) return std::nullopt;
      return static_cast<int>(std::ranges::find(circle.shares, nullptr) - circle.shares.begin()) %
             size();
    });
  }
  if (std::ranges::any_of(circle.shares, [&](const Share* s) { return s->call != own.call; })) {
    circle.world->end_and_throw("the ranks' calls do not pair up; all must make the same calls");
  }
  try {
    work(circle.shares);
  } catch (const std::exception& error) {
    circle.world->end(error.what());
    throw;
  }
  std::ranges::fill(circle.shares, nullptr);
  circle.arrived = 0;
  ++circle.meetings;
  circle.wake_all();
}

void LocalTransport::all_reduce(void* data, int count, DType dtype, Reduction op) {
  const i64 bytes = count * i64{itemsize(dtype)};
  meet({{"all_reduce", bytes, static_cast<int>(op)}, data}, [&](const auto& all) {
    for (int r = 1; r < size(); ++r) join(all[0]->from, all[r]->from, count, dtype, op);
    for (int r = 1; r < size(); ++r) copy_bytes(all[r]->from, all[0]->from, bytes);
  });
}

void LocalTransport::reduce_scatter(void* from, void* to, int count, DType dtype, Reduction op) {
  const i64 bytes = count * i64{itemsize(dtype)};
  meet({{"reduce_scatter", bytes, static_cast<int>(op)}, from, to}, [&](const auto& all) {
    for (int r = 0; r < size(); ++r) {
      copy_bytes(all[r]->to, at(all[0]->from, r * bytes), bytes);
      for (int s = 1; s < size(); ++s) {
        join(all[r]->to, at(all[s]->from, r * bytes), count, dtype, op);
      }
    }
  });
}

void LocalTransport::broadcast(void* data, int bytes, int root) {
  meet({{"broadcast", bytes, root}, data}, [&](const auto& all) {
    for (int r = 0; r < size(); ++r) {
      if (r != root) copy_bytes(all[r]->from, all[root]->from, bytes);
    }
  });
}

void LocalTransport::all_gather(void* from, void* to, int bytes) {
  meet({{"all_gather", bytes, 0}, from, to}, [&](const auto& all) {
    for (i64 s = 0; s < size(); ++s) copy_bytes(at(all[0]->to, s * bytes), all[s]->from, bytes);
    for (int r = 1; r < size(); ++r) copy_bytes(all[r]->to, all[0]->to, size() * i64{bytes});
  });
}

void LocalTransport::all_to_all(void* from, void* to, int bytes) {
  meet({{"all_to_all", bytes, 0}, from, to}, [&](const auto& all) {
    for (i64 r = 0; r < size(); ++r) {
      for (i64 s = 0; s < size(); ++s) {
        copy_bytes(at(all[r]->to, s * bytes), at(all[s]->from, r * bytes), bytes);
      }
    }
  });
}

std::shared_ptr<dist::Transport> LocalTransport::split(int color, int key) {
  using Place = std::pair<std::shared_ptr<Circle>, int>;
  std::pair<int, int> wish{color, key};
  Place place;
  meet({{"split", 0, 0}, &wish, &place}, [&](const auto& all) {
    std::map<int, std::multimap<int, int>> ranks_by_color;
    for (int r = 0; r < size(); ++r) {
      const auto [its_color, its_key] = *static_cast<const std::pair<int, int>*>(all[r]->from);
      if (its_color >= 0) ranks_by_color[its_color].emplace(its_key, r);
    }
    for (const auto& [its_color, ranks] : ranks_by_color) {
      std::vector<Circle::Member> members;
      for (const auto& [its_key, r] : ranks) {
        members.push_back({circle_->members[r].seat, device_of(r)});
      }
      const auto part = std::make_shared<Circle>(circle_->world, std::move(members));
      int next = 0;
      for (const auto& [its_key, r] : ranks) *static_cast<Place*>(all[r]->to) = {part, next++};
    }
  });
  return place.first ? std::make_shared<LocalTransport>(place.first, place.second) : nullptr;
}

void LocalTransport::post(int to, Letter letter) {
  Circle& circle = *circle_;
  auto lock = circle.world->lock();
  circle.world->enter(circle.members[rank_].seat);
  circle.members[to].letters[rank_].push_back(std::move(letter));
  circle.world->wake(circle.members[to].seat);
}

void LocalTransport::let_catch_up(int to) {
  auto lock = circle_->world->lock();
  const std::deque<Letter>& letters = circle_->members[to].letters[rank_];
  wait(lock, [&] { return letters.size() < most_letters ? std::nullopt : std::optional(to); });
}

LocalTransport::Letter LocalTransport::take(int from) {
  Circle& circle = *circle_;
  auto lock = circle.world->lock();
  circle.world->enter(circle.members[rank_].seat);
  std::deque<Letter>& letters = circle.members[rank_].letters[from];
  wait(lock, [&] { return letters.empty() ? std::optional(from) : std::nullopt; });
  if (letters.size() == most_letters) circle.world->wake(circle.members[from].seat);
  Letter letter = std::move(letters.front());
  letters.pop_front();
  return letter;
}

void LocalTransport::fail_unpaired(int from) {
  const auto lock = circle_->world->lock();
  circle_->world->end_and_throw(fmt::format(
      "rank {} sent a message of another size; every rank must make the same calls", from));
}

Array LocalTransport::take_array(int from, i64 bytes) {
  const Letter letter = take(from);
  const Array* x = std::get_if<Array>(&letter);
  if (x == nullptr || x->size() * itemsize(x->dtype()) != bytes) fail_unpaired(from);
  return *x;
}

void LocalTransport::start(std::span<const dist::Message> sends,
                           std::span<const dist::Message> receives) {
  expected_.assign(receives.begin(), receives.end());
  for (const dist::Message& m : sends) {
    post(m.peer, std::vector<std::byte>(at(m.data, 0), at(m.data, m.bytes)));
  }
}

void LocalTransport::finish() {
  for (const dist::Message& m : std::exchange(expected_, {})) {
    const Letter letter = take(m.peer);
    const auto* bytes = std::get_if<std::vector<std::byte>>(&letter);
    if (bytes == nullptr || std::ssize(*bytes) != m.bytes) fail_unpaired(m.peer);
    copy_bytes(m.data, bytes->data(), m.bytes);
  }
}

bool LocalTransport::all_arrive(std::int64_t step, double seconds) {
  Circle& circle = *circle_;
  LocalWorld& world = *circle.world;
  auto lock = world.lock();
  Circle::Member& own = circle.members[rank_];
  own.failed_in = step;
  if (std::ranges::all_of(circle.members, [&](const auto& m) { return m.failed_in == step; })) {
    for (Circle::Member& member : circle.members) member.failed_in.reset();
    ++circle.common_failures;
    circle.wake_all();
    return true;
  }
  // A rank that waits for this one will not fail by itself.
  const auto is_hopeless = [&](const Circle::Member& other) {
    return other.released || world.waits_for(other.seat, own.seat);
  };
  const Clock::time_point deadline = after(Clock::now(), Seconds(seconds));
  for (const i64 seen = circle.common_failures; circle.common_failures == seen;) {
    if (world.has_ended() || Clock::now() >= deadline ||
        std::ranges::any_of(circle.members, is_hopeless)) {
      own.failed_in.reset();
      return false;
    }
    world.doze(lock, own.seat, deadline);
  }
  return true;
}

void LocalTransport::abort(const std::string& message) {
  const auto lock = circle_->world->lock();
  circle_->world->end(message);
}

}  // namespace tercet::detail
