#include "backend/cuda/host_copies.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "core/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail::cuda {

namespace {

// A count or a status comes back through pinned memory, which spares the driver's own staging.
constexpr i64 landing_bytes = i64{256} << 10;
// A huge page, so that no two threads fault on the same one.
constexpr i64 stage_bytes = i64{2} << 20;
// A shorter piece costs more in calls of the driver than another thread gains.
constexpr i64 least_piece = i64{512} << 10;
constexpr i64 least_staged = 4 * least_piece;
// More threads than this gain nothing on the bus.
constexpr i64 most_lanes = 16;

constexpr i64 page_bytes = 4096;
constexpr unsigned event_disable_timing = 2;
constexpr int memory_type = 2;

}  // namespace

/// Hands out the parts of a copy, which end on multiples of their length in the host's memory.
class HostCopies::Pieces {
 public:
  struct Piece {
    i64 offset = 0;
    i64 bytes = 0;
  };

  Pieces(std::span<const std::byte> host, i64 length)
      : total_(std::ssize(host)),
        length_(length),
        next_(-static_cast<i64>(reinterpret_cast<u64>(host.data()) % length)) {}

  /// It has no bytes once all are taken.
  Piece take() {
    const i64 start = next_.fetch_add(length_);
    const i64 offset = larger<i64>(start, 0);
    return {offset, larger<i64>(lesser(start + length_, total_) - offset, 0)};
  }

 private:
  i64 total_;
  i64 length_;
  std::atomic<i64> next_;
};

HostCopies::HostCopies(Handle context, std::span<const std::byte> lasting)
    : context_(context), lasting_(lasting) {
  cu_.check(call_in(context_, cu_.allocate_pinned, &landing_, landing_bytes), "opening the GPU");
}

void HostCopies::wait_for(Handle stream) const {
  cu_.check(call_in(context_, cu_.synchronize_stream, stream), "waiting for a stream");
}

bool HostCopies::is_reachable(std::span<const std::byte> host) {
  const Entered entered(context_);
  const auto address = reinterpret_cast<u64>(host.data());
  if (const auto first = reinterpret_cast<u64>(lasting_.data());
      address - first < lasting_.size()) {
    // If the system refuses, these copies are staged like any others.
    std::call_once(lasting_pinned_, [&] { cu_.pin(first, lasting_.size(), 0); });
  }
  int attribute = memory_type;
  unsigned type = 0;
  void* answer = &type;
  return cu_.pointer_attributes(1, &attribute, &answer, address) == 0 && type != 0;
}

std::vector<HostCopies::Lane> HostCopies::take_lanes(i64 count) {
  const Entered entered(context_);
  const std::scoped_lock lock(lanes_mutex_);
  while (std::ssize(idle_lanes_) < count && lanes_made_ < most_lanes) {
    void* memory = nullptr;
    const Result result = cu_.allocate_pinned(&memory, 2 * stage_bytes);
    if (result == out_of_memory) break;
    cu_.check(result, "pinning memory for a copy");
    Lane lane{{{memory}, {static_cast<char*>(memory) + stage_bytes}}};
    for (Stage& stage : lane) {
      cu_.check(cu_.create_event(&stage.used, event_disable_timing), "creating an event");
    }
    idle_lanes_.push_back(lane);
    ++lanes_made_;
  }
  const auto first = idle_lanes_.end() - lesser<i64>(count, std::ssize(idle_lanes_));
  std::vector<Lane> taken(first, idle_lanes_.end());
  idle_lanes_.erase(first, idle_lanes_.end());
  return taken;
}

template <class Work>
bool HostCopies::in_lanes(Handle stream, std::span<const std::byte> host, const Work& work) {
  const i64 bytes = std::ssize(host);
  if (bytes < least_staged) return false;
  if (is_reachable(host)) return false;
  const i64 threads = lesser<i64>(parallel_width(), most_lanes);
  const i64 length = std::clamp<i64>(std::bit_floor(static_cast<u64>(bytes / (2 * threads))),
                                     least_piece, stage_bytes);
  // The threads would only spin through the work that is queued.
  wait_for(stream);
  const std::vector<Lane> lanes = take_lanes(lesser(threads, bytes / length));
  if (lanes.empty()) return false;
  const auto give_back = [&] {
    const std::scoped_lock lock(lanes_mutex_);
    idle_lanes_.insert(idle_lanes_.end(), lanes.begin(), lanes.end());
  };
  Pieces pieces(host, length);
  try {
    const Uninterrupted whole;
    parallel_for(std::ssize(lanes), [&](i64 i) {
      const Entered entered(context_);
      work(lanes[i], pieces);
    });
    wait_for(stream);
  } catch (...) {
    call_in(context_, cu_.synchronize_stream, stream);
    give_back();
    throw;
  }
  give_back();
  return true;
}

void HostCopies::upload(Handle stream, u64 to, std::span<const std::byte> from) {
  constexpr std::string_view doing = "copying to the GPU";
  const bool staged = in_lanes(stream, from, [&](const Lane& lane, Pieces& pieces) {
    for (int turn = 0;; ++turn) {
      const auto [offset, bytes] = pieces.take();
      if (bytes == 0) return;
      const Stage& stage = lane[turn % 2];
      if (turn >= 2) cu_.check(cu_.synchronize_event(stage.used), doing);
      std::memcpy(stage.memory, &from[offset], bytes);
      cu_.check(cu_.upload(to + offset, stage.memory, bytes, stream), doing);
      cu_.check(cu_.record(stage.used, stream), doing);
    }
  });
  if (staged) return;
  cu_.check(call_in(context_, cu_.upload, to, from.data(), from.size(), stream), doing);
  wait_for(stream);
}

void HostCopies::download(Handle stream, u64 from, std::span<std::byte> to) {
  constexpr std::string_view doing = "copying from the GPU";
  const bool staged = in_lanes(stream, to, [&](const Lane& lane, Pieces& pieces) {
    const auto request = [&](const Stage& stage) {
      const Pieces::Piece piece = pieces.take();
      if (piece.bytes == 0) return piece;
      cu_.check(cu_.download(stage.memory, from + piece.offset, piece.bytes, stream), doing);
      cu_.check(cu_.record(stage.used, stream), doing);
      return piece;
    };
    Pieces::Piece piece = request(lane[0]);
    for (int turn = 0; piece.bytes > 0; ++turn) {
      const Stage& stage = lane[turn % 2];
      // A fresh destination takes its page faults here, while the piece is on its way.
      for (i64 at = 0; at < piece.bytes; at += page_bytes) to[piece.offset + at] = {};
      cu_.check(cu_.synchronize_event(stage.used), doing);
      const Pieces::Piece next = request(lane[1 - turn % 2]);
      std::memcpy(&to[piece.offset], stage.memory, piece.bytes);
      piece = next;
    }
  });
  if (staged) return;
  std::unique_lock lock(landing_mutex_, std::defer_lock);
  const bool lands = std::ssize(to) <= landing_bytes && lock.try_lock();
  cu_.check(call_in(context_, cu_.download, lands ? landing_ : to.data(), from, to.size(), stream),
            doing);
  wait_for(stream);
  if (lands) std::memcpy(to.data(), landing_, to.size());
}

}  // namespace tercet::detail::cuda
