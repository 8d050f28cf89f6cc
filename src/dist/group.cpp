#include "dist/group.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "backend/vendor/nccl.hpp"
#include "core/fail.hpp"
#include "core/hash.hpp"
#include "dist/host_collectives.hpp"
#include "dist/local_collectives.hpp"
#include "runtime/recording.hpp"
#include "runtime/settings.hpp"
#include "tercet/dist_wire.hpp"

namespace tercet::detail {

using dist::Reduction;

void require_valid(const char* operation, const dist::CommunicatorOptions& options) {
  if (!(options.grace >= 0)) fail("{}: grace is {}, not 0 or more", operation, options.grace);
  for (const auto& [name, seconds] :
       {std::pair("silence", options.silence), std::pair("timeout", options.timeout)}) {
    if (!(seconds > 0)) fail("{}: {} is {}, not more than 0", operation, name, seconds);
  }
}

Group::Group(std::shared_ptr<dist::Transport> transport, const dist::CommunicatorOptions& options,
             const Group* parent)
    : transport_(std::move(transport)),
      root_(parent != nullptr ? parent->root_ : transport_),
      is_local_(dynamic_cast<LocalTransport*>(transport_.get()) != nullptr),
      rank_(transport_->rank()),
      size_(transport_->size()),
      options_{.device = options.device} {
  run("Communicator", [&] {
    require_valid("Communicator", options);
    options_ = options;
    transport_->silence_ = options.silence;
    transport_->timeout_ = options.timeout;
    if (parent == nullptr) start_heartbeat();
    transport_->has_heartbeat_ = root_->pulse_ != nullptr;
    uniform_ = all_have(static_cast<i64>(device().kind()));
    try_nccl(options.nccl);
  });
  uses_nccl_ = device_link_ != nullptr;
  if (!uses_nccl_) {
    device_link_ = is_local_ ? local_collectives(static_cast<LocalTransport&>(*transport_))
                             : host_collectives(on(), *transport_);
  } else if (!is_local_ && size_ > 1) {
    watch_transfers();
  }
}

void Group::start_heartbeat() {
  if (size_ == 1 || transport_->pulse_) return;
  const std::shared_ptr<dist::Pulse> pulse = transport_->pulse();
  if (!all_have(pulse ? 1 : 0) || !pulse) return;
  transport_->pulse_ = pulse;
  pulse->begin(options_.silence);
}

void Group::watch_transfers() {
  watch_.emplace(options_.timeout, [this] {
    const std::string message = fmt::format(
        "rank {} of {} has waited {} s for a transfer by NCCL, so all are ended; if a rank may "
        "take that long, raise `timeout`",
        rank_, size_, options_.timeout);
    // The pulse's calls are made for another thread. Python's transport would need the GIL.
    root_->pulse_ ? root_->pulse_->abort(message) : transport_->abort(message);
  });
}

void Group::await_peers(std::span<const Transfer> sends, std::span<const Transfer> receives) {
  char nothing = 0;
  if (sends.empty() && receives.empty()) return transport_->broadcast(&nothing, 0, 0);
  std::vector<dist::Message> greetings;
  for (const auto parts : {sends, receives}) {
    for (const Transfer& part : parts) greetings.push_back({part.peer, &nothing, 0});
  }
  transport_->start(greetings, greetings);
  transport_->finish();
}

void Group::transfer(FunctionRef<void()> call, std::span<const Transfer> sends,
                     std::span<const Transfer> receives) {
  // Nothing short of ending the process frees a GPU that waits for an absent rank. So threads meet
  // on the host first, where they can throw.
  if (is_local_ && uses_nccl_) await_peers(sends, receives);
  if (!watch_) return call();
  watch_->begin();
  try {
    call();
    watch_->end(device_link_->mark());
  } catch (...) {
    watch_->end(nullptr);
    throw;
  }
}

std::shared_ptr<Group> Group::split(std::optional<i64> color, i64 key) {
  require_same("split", "any color");
  // A rank without a color passes -1, and one with a negative color less than that.
  const std::vector<i64> colors = all_gather(!color ? -1 : *color < 0 ? -2 : *color);
  const std::vector<i64> keys = all_gather(key);
  if (const auto bad = std::ranges::find(colors, -2); bad != colors.end()) {
    fail("split: the color of rank {} is negative; to join no group, pass none",
         bad - colors.begin());
  }
  // MPI takes ints, so the first rank of a color stands for it, and the new rank for the key.
  const auto first = static_cast<int>(std::ranges::find(colors, colors[rank_]) - colors.begin());
  int new_rank = 0;
  for (int other = 0; other < size_; ++other) {
    if (colors[other] == color && std::pair(keys[other], other) < std::pair(key, rank_)) ++new_rank;
  }
  auto part = transport_->split(color ? first : -1, new_rank);
  if (!part) return nullptr;
  dist::CommunicatorOptions options = options_;
  options.nccl = uses_nccl_;
  return std::make_shared<Group>(std::move(part), options, this);
}

void Group::try_nccl(const std::optional<bool>& wanted) {
  require_same("Communicator", !wanted ? "NCCL optional" : *wanted ? "NCCL on" : "NCCL off");
  std::array<i64, 1> all_suit = {nccl::suits(on()) ? 1 : 0};
  all_reduce(all_suit, Reduction::min);
  if (!wanted.value_or(all_suit[0] != 0)) return;

  nccl::Id id;
  std::string obstacle = first_obstacle([&] {
    if (!nccl::suits(on())) fail<Unsupported>("{} is no CUDA device of its own", device().name());
    nccl::load();
    if (rank_ == 0) id = nccl::new_id(on());
  });
  if (obstacle.empty()) {
    broadcast(&id, sizeof id, 0);
    obstacle = first_obstacle([&] { device_link_ = nccl::join(on(), id, rank_, size_); });
  }
  if (obstacle.empty()) return;
  device_link_.reset();
  if (wanted) fail<Unsupported>("Communicator: cannot use NCCL: {}", obstacle);
  if (rank_ == 0 && size_ > 1) {
    warn(fmt::format("arrays go between the GPUs through MPI and host memory: {}", obstacle));
  }
}

std::string Group::first_obstacle(FunctionRef<void()> attempt) {
  std::string reason;
  try {
    attempt();
  } catch (const Unsupported& error) {
    reason = fmt::format("on rank {}, {}", rank_, error.what());
  }
  std::array<i64, 1> first = {reason.empty() ? size_ : rank_};
  all_reduce(first, Reduction::min);
  return first[0] == size_ ? "" : broadcast_text(reason, static_cast<int>(first[0]));
}

std::string Group::broadcast_text(std::string text, int root) {
  auto length = static_cast<int>(text.size());
  broadcast(&length, sizeof length, root);
  text.resize(length);
  broadcast(text.data(), length, root);
  return text;
}

void Group::report_failure(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  if (size_ == 1 || transport_->all_arrive(step_, options_.grace)) return;
  transport_->abort(
      fmt::format("rank {} of {} failed, so all are ended: {}", rank_, size_, message));
}

void Group::require_uncaptured() { refuse_capture("it communicates with other processes"); }

void Group::require_here(std::string_view operation, const Array& x) const {
  if (&backend_of(x) == &on()) return;
  fail("{}: the array is on {} and the communicator on {}; move it with to_device", operation,
       x.device().name(), device().name());
}

bool Group::all_have(i64 number) {
  std::array<i64, 2> bounds = {number, -number};
  all_reduce(bounds, Reduction::max);
  return bounds[0] == -bounds[1];
}

void Group::require_same(std::string_view operation, std::string_view description) {
  const std::string own = fmt::format("{} with {}", operation, description);
  // Without its sign, so that it can be negated.
  if (all_have(static_cast<i64>(hash_of(own) >> 1))) return;
  const std::string first = broadcast_text(own, 0);
  std::array<i64, 1> other = {own == first ? size_ : rank_};
  all_reduce(other, Reduction::min);
  fail("the ranks differ: rank 0 calls {}, and rank {} calls {}", first, other[0],
       broadcast_text(own, static_cast<int>(other[0])));
}

void Group::count_collective(i64 bytes) {
  if (size_ == 1) return;
  ++collectives_;
  bytes_sent_ += bytes;
}

void Group::count_message(int peer, i64 bytes) {
  if (peer == rank_) return;
  ++messages_;
  bytes_sent_ += bytes;
}

void Group::all_reduce(std::span<i64> numbers, Reduction op) {
  count_collective(std::ssize(std::as_bytes(numbers)));
  transport_->all_reduce(numbers.data(), static_cast<int>(numbers.size()), DType::int64, op);
}

void Group::broadcast(void* data, int bytes, int root) {
  count_collective(root == rank_ ? bytes : 0);
  transport_->broadcast(data, bytes, root);
}

std::vector<i64> Group::all_to_all(std::vector<i64> numbers) {
  count_collective(size_ * i64{sizeof(i64)});
  std::vector<i64> received(size_);
  transport_->all_to_all(numbers.data(), received.data(), sizeof(i64));
  return received;
}

std::vector<i64> Group::all_gather(i64 number) {
  count_collective(sizeof number);
  std::vector<i64> numbers(size_);
  transport_->all_gather(&number, numbers.data(), sizeof number);
  return numbers;
}

dist::Partition Group::partition_of(i64 count) {
  std::vector<i64> offsets = all_gather(count);
  offsets.insert(offsets.begin(), 0);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return dist::Partition(std::move(offsets));
}

void Group::exchange(std::span<const dist::Message> sends,
                     std::span<const dist::Message> receives) {
  for (const dist::Message& message : sends) count_message(message.peer, message.bytes);
  transport_->start(sends, receives);
  transport_->finish();
}

void Group::all_reduce(const Array& x, Reduction op) {
  if (x.size() == 0) return;
  count_collective(bytes_of(span_of(x)));
  transfer([&] { device_link_->all_reduce(span_of(x), op); });
}

void Group::reduce(const Array& x, Reduction op, int root) {
  if (x.size() == 0) return;
  count_collective(bytes_of(span_of(x)));
  transfer([&] { device_link_->reduce(span_of(x), op, root); });
}

void Group::reduce_scatter(const Array& from, const Array& to, Reduction op) {
  if (to.size() == 0) return;
  count_collective(bytes_of(span_of(from)));
  transfer([&] { device_link_->reduce_scatter(span_of(from), span_of(to), op); });
}

void Group::broadcast(const Array& x, int root) {
  if (x.size() == 0) return;
  count_collective(root == rank_ ? bytes_of(span_of(x)) : 0);
  transfer([&] { device_link_->broadcast(span_of(x), root); });
}

void Group::all_gather(const Array& from, const Array& to) {
  if (to.size() == 0) return;
  count_collective(bytes_of(span_of(from)));
  transfer([&] { device_link_->all_gather(span_of(from), span_of(to)); });
}

void Group::exchange(const Array& from, std::span<const Transfer> sends, const Array& to,
                     std::span<const Transfer> receives, FunctionRef<void()> meanwhile) {
  const auto without_empty = [](std::span<const Transfer> parts) {
    std::vector<Transfer> kept(parts.begin(), parts.end());
    std::erase_if(kept, [](const Transfer& part) { return part.count == 0; });
    return kept;
  };
  const std::vector<Transfer> outgoing = without_empty(sends);
  const std::vector<Transfer> incoming = without_empty(receives);
  if (outgoing.empty() && incoming.empty()) return meanwhile();
  for (const Transfer& part : outgoing)
    count_message(part.peer, part.count * itemsize(from.dtype()));
  transfer(
      [&] {
        device_link_->exchange({span_of(from), outgoing}, {span_of(to), incoming}, meanwhile);
      },
      outgoing, incoming);
}

std::string describe_rows(const Array& x) {
  Shape shape = x.shape();
  if (x.ndim() > 0) shape.erase(0);
  return fmt::format("{} rows of {}", x.dtype(), shape);
}

}  // namespace tercet::detail
