#include "runtime/pinned.hpp"

#include <algorithm>
#include <charconv>
#include <list>

#include "core/fail.hpp"
#include "platform/fork.hpp"
#include "platform/pages.hpp"
#include "platform/system.hpp"
#include "runtime/faults.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail {

namespace {

// The system cannot swap pinned pages, so most of its memory must stay free of them.
constexpr i64 host_bytes_per_pinned = 4;
constexpr i64 page_bytes = 4096;

std::atomic<DirectMemory*> pinning_gpu{nullptr};
std::atomic<int> pinning_fork_depth{0};

/// What the address of a block of the pinned pool points to.
struct Pages {
  void* first;
  i64 bytes;
  std::shared_ptr<void> pin{};

  void pin_by(DirectMemory& gpu) {
    if (!pin) pin = gpu.pin(first, bytes);
  }
};

Pages& pages_of(const Block& block) { return *reinterpret_cast<Pages*>(block.address); }

i64 pinned_limit() {
  const std::optional<std::string> text = environment("TERCET_PINNED_LIMIT");
  if (!text) return usable_memory() / host_bytes_per_pinned;
  i64 bytes = -1;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, bytes).ptr != end || bytes < 0) {
    fail("TERCET_PINNED_LIMIT must be a count of bytes, not '{}'", *text);
  }
  return bytes;
}

/// Also true if its device was lost, since it then touches the memory no more.
bool has_ended(const QueuedCopy& copy) {
  try {
    return copy.end->done();
  } catch (const Error&) {
    return true;
  }
}

void await_end(const QueuedCopy& copy) {
  try {
    copy.end->synchronize();
  } catch (const DeviceLost&) {
    return;
  } catch (const Unsupported&) {
    return;  // this is a forked child
  }
}

class PinnedPool final : MemorySource {
 public:
  static PinnedPool& instance() {
    static auto* pool = new PinnedPool(pinned_limit());  // an array may outlive static objects
    return *pool;
  }

  Block take(i64 bytes) {
    if (bytes > limit_) fail_full(bytes);
    collect(/*wait=*/false);
    for (bool waited = false;; waited = true) {
      try {
        return pool_.take(round_up(larger<i64>(bytes, 1), page_bytes), 0, nullptr);
      } catch (const OutOfMemory&) {
        if (waited && settings().memory_limit) throw;
        if (waited) fail_full(bytes);
      }
      collect(/*wait=*/true);
    }
  }

  /// The block is used again once those copies have ended.
  void give_back(Block&& block, std::vector<QueuedCopy> copies) {
    if (copies.empty()) return pool_.give_back(std::move(block));
    const std::scoped_lock lock(brief_mutex());
    draining_.push_back({std::move(block), std::move(copies)});
  }

  MemoryPool& settled() {
    collect(/*wait=*/false);
    return pool_;
  }

 private:
  struct Draining {
    Block block;
    std::vector<QueuedCopy> copies;
  };

  explicit PinnedPool(i64 limit)
      : limit_(limit), pool_(*this, never_lost_, "pinned memory", {limit, limit}) {
    hold_across_fork(pool_.mutex());
  }

  void collect(bool wait) {
    std::list<Draining> taken;
    const auto move = [](std::list<Draining>& from, std::list<Draining>& to) {
      const std::scoped_lock lock(brief_mutex());
      to.splice(to.begin(), from);
    };
    move(draining_, taken);
    try {
      for (auto at = taken.begin(); at != taken.end();) {
        if (wait) std::ranges::for_each(at->copies, await_end);
        const bool ended = std::ranges::all_of(at->copies, has_ended);
        if (ended) pool_.give_back(std::move(at->block));
        at = ended ? taken.erase(at) : std::next(at);
      }
    } catch (...) {
      move(taken, draining_);
      throw;
    }
    move(taken, draining_);
  }

  [[noreturn]] void fail_full(i64 bytes) {
    const auto text = [](i64 count) { return format_bytes(static_cast<double>(count)); };
    fail<OutOfMemory>(
        "cannot allocate {} of pinned memory: {} is in use and the limit is {}; "
        "TERCET_PINNED_LIMIT sets it",
        text(bytes), text(pool_.stats().in_use), text(limit_));
  }

  u64 reserve(i64 bytes, u64 /*generation*/) override {
    void* first = reserve_host_pages(bytes);
    return first != nullptr ? reinterpret_cast<u64>(new Pages{first, bytes}) : 0;
  }

  void release(const Block& block) noexcept override {
    const std::unique_ptr<Pages> pages(&pages_of(block));
    pages->pin.reset();
    release_host_pages(pages->first, pages->bytes);
  }

  i64 limit_;
  Connection never_lost_{"pinned memory"};
  MemoryPool pool_;
  /// Under `brief_mutex`.
  std::list<Draining> draining_;
};

}  // namespace

std::shared_ptr<Buffer> PinnedMemory::allocate(Runtime& host, i64 bytes) {
  auto memory = std::make_shared<PinnedMemory>(PinnedPool::instance().take(bytes));
  Pages& pages = pages_of(memory->block_);
  DirectMemory* gpu = pinning_gpu;
  // In-process CUDA does not come back from a loss, nor work in a forked child.
  if (gpu != nullptr && pinning_fork_depth == fork_depth() &&
      dynamic_cast<Runtime&>(*gpu).generation() == 0) {
    pages.pin_by(*gpu);
  }
  return std::make_shared<Buffer>(host.shared_from_this(), std::move(memory),
                                  reinterpret_cast<u64>(pages.first), bytes, false);
}

PinnedMemory::~PinnedMemory() {
  PinnedPool::instance().give_back(std::move(block_), std::move(copies_));
}

void PinnedMemory::add_copy(Runtime& gpu, Access access, i64 offset, i64 bytes,
                            FunctionRef<void(void*)> queue) {
  const LongLock lock(mutex_);
  Pages& pages = pages_of(block_);
  pages.pin_by(*DirectMemory::of(gpu));
  const std::shared_ptr<Queue>& stream = gpu.current_queue();
  // Copies end roughly in order, so this keeps the list short at one query each.
  while (!copies_.empty() &&
         (copies_[0].access == Access::read ? has_ended(copies_[0]) : copies_[0].end->done())) {
    copies_.erase(copies_.begin());
  }
  for (const QueuedCopy& earlier : copies_) {
    const bool meets = earlier.offset < offset + bytes && offset < earlier.offset + earlier.bytes;
    if (meets && (earlier.access == Access::write || access == Access::write)) {
      stream->wait(*earlier.end);
    }
  }
  queue(static_cast<char*>(pages.first) + offset);
  copies_.push_back({gpu.shared_from_this(), stream->record(), access, offset, bytes});
  has_copies_ = true;
}

void PinnedMemory::compute(Buffer& /*buffer*/) {
  if (!has_copies_) return;
  std::vector<QueuedCopy> copies;
  {
    const LongLock lock(mutex_);
    copies = copies_;
  }
  // A download that was lost stays in the list, so that no later use reads what it left.
  for (const QueuedCopy& copy : copies) {
    copy.access == Access::write ? copy.end->synchronize() : await_end(copy);
  }
  {
    const LongLock lock(mutex_);
    std::erase_if(copies_, [&](const QueuedCopy& copy) {
      return std::ranges::count(copies, copy.end, &QueuedCopy::end) > 0;
    });
    has_copies_ = !copies_.empty();
  }
  for (const QueuedCopy& copy : copies) {
    if (copy.access == Access::write) raise_faults(*copy.device);
  }
}

std::shared_ptr<void> PinnedMemory::lend(std::shared_ptr<Buffer> buffer) {
  ++views_;
  return {this, [held = std::move(buffer)](PinnedMemory* memory) { --memory->views_; }};
}

void pin_with(DirectMemory& gpu) {
  pinning_fork_depth = fork_depth();
  pinning_gpu = &gpu;
}

MemoryStats pinned_stats() { return PinnedPool::instance().settled().stats(); }

void empty_pinned_cache() { PinnedPool::instance().settled().empty_cache(); }

}  // namespace tercet::detail
