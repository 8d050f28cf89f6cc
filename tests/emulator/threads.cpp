// A fiber runs until it has to wait for others, which brings out a missing barrier. Every other
// block starts its threads in reverse, so that no kernel can lean on their order.

#include "threads.hpp"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <deque>
#include <new>
#include <utility>
#include <vector>

namespace emulator {

namespace {

constexpr std::size_t stack_bytes = std::size_t{64} << 10;

std::size_t round_up(std::size_t x, std::size_t step) { return (x + step - 1) / step * step; }

struct Fiber;

/// The threads of a warp or a block, as they wait for each other.
struct Meeting {
  unsigned live = 0;
  std::vector<Fiber*> waiting{};
  int count = 0;
  int last_count = 0;
  // A lane can be one meeting ahead of another, so two sets of values alternate.
  std::array<std::array<unsigned, 32>, 2> values{};
  unsigned round = 0;
};

struct Fiber {
  Thread thread{};
  Meeting* warp = nullptr;
  Meeting* block = nullptr;
  jmp_buf context{};
  GuardedMemory stack{stack_bytes};
  bool started = false;
};

class Scheduler {
 public:
  static Scheduler& instance() {
    static auto* scheduler = new Scheduler;
    return *scheduler;
  }

  bool run(Entry entry, const void* argument, const Shape& shape) {
    entry_ = entry;
    argument_ = argument;
    const unsigned at_once = shape.together ? shape.blocks : shape.cluster;
    const unsigned warps = shape.threads / 32;
    while (fibers_.size() < std::size_t{at_once} * shape.threads) fibers_.emplace_back();
    std::deque<GuardedMemory> shared;
    for (unsigned b = 0; b < at_once; ++b) shared.emplace_back(shape.shared_bytes);
    shared_ = &shared;
    cluster_ = {};
    std::vector<Meeting> meetings(std::size_t{at_once} * (warps + 1));

    for (unsigned first = 0; first < shape.blocks; first += at_once) {
      for (unsigned b = 0; b < at_once; ++b) {
        shared[b].poison();
        Meeting* block = &meetings[std::size_t{b} * (warps + 1)];
        const bool reversed = ++blocks_run_ % 2 == 0;
        for (unsigned i = 0; i < shape.threads; ++i) {
          const unsigned t = reversed ? shape.threads - 1 - i : i;
          Fiber& fiber = fibers_[b * shape.threads + t];
          fiber.thread = {{t}, {first + b}, {shape.threads}, shared[b].data()};
          fiber.block = block;
          fiber.warp = block + 1 + t / 32;
          ++fiber.block->live;
          ++fiber.warp->live;
          ready_.push_back(&fiber);
        }
      }
      cluster_.live = at_once * shape.threads;
      run_ready();
      if (cluster_.live == 0) continue;
      fibers_.clear();
      return false;
    }
    return true;
  }

 private:
  [[gnu::noinline]] void run_ready() {
    if (_setjmp(home_) == 0) resume_next();
  }

  [[noreturn]] void resume_next() {
    if (ready_.empty()) _longjmp(home_, 1);
    current_ = ready_.front();
    ready_.pop_front();
    host_.current = &current_->thread;
    if (std::exchange(current_->started, true)) _longjmp(current_->context, 1);
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = {current_->stack.data(), 0, stack_bytes};
    makecontext(&start, [] { instance().serve(); }, 0);
    setcontext(&start);
    __builtin_unreachable();
  }

  [[gnu::noinline]] void suspend() {
    if (_setjmp(current_->context) == 0) resume_next();
  }

  /// A fiber lasts from launch to launch, since starting one takes system calls.
  [[noreturn]] void serve() {
    while (true) {
      entry_(&host_, argument_);
      for (Meeting* meeting : {current_->warp, current_->block, &cluster_}) {
        --meeting->live;
        release_if_complete(*meeting);
      }
      suspend();
    }
  }

  /// A warp that can go on does so before the others, to get as far ahead of them as it may.
  void release_if_complete(Meeting& meeting) {
    if (meeting.waiting.empty() || meeting.waiting.size() < meeting.live) return;
    ready_.insert(ready_.begin(), meeting.waiting.begin(), meeting.waiting.end());
    meeting.waiting.clear();
    meeting.last_count = std::exchange(meeting.count, 0);
    ++meeting.round;
  }

  void meet(Meeting& meeting) {
    meeting.waiting.push_back(current_);
    release_if_complete(meeting);
    suspend();
  }

  static const unsigned* exchange(unsigned value) {
    Scheduler& self = instance();
    Meeting& warp = *self.current_->warp;
    auto& values = warp.values[warp.round % 2];
    if (warp.waiting.empty()) values.fill(0);
    values[self.current_->thread.thread.x % 32] = value;
    self.meet(warp);
    return values.data();
  }

  static int barrier(bool value) {
    Meeting& block = *instance().current_->block;
    block.count += int{value};
    instance().meet(block);
    return block.last_count;
  }

  static void yield() {
    instance().ready_.push_back(instance().current_);
    instance().suspend();
  }

  static void cluster_barrier() { instance().meet(instance().cluster_); }
  static char* cluster_memory(unsigned rank) { return instance().shared_->at(rank).data(); }

  Host host_{nullptr, exchange, barrier, yield, cluster_barrier, cluster_memory};
  Entry entry_ = nullptr;
  const void* argument_ = nullptr;
  std::deque<Fiber> fibers_;
  std::deque<Fiber*> ready_;
  Fiber* current_ = nullptr;
  // Of the blocks that are running.
  Meeting cluster_;
  const std::deque<GuardedMemory>* shared_ = nullptr;
  unsigned blocks_run_ = 0;
  jmp_buf home_{};
};

}  // namespace

GuardedMemory::GuardedMemory(std::size_t bytes) : bytes_(round_up(bytes, 16)) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t usable = round_up(bytes_, page);
  mapped_bytes_ = usable + 2 * page;
  mapping_ = static_cast<char*>(
      mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  mprotect(mapping_ + page, usable, PROT_READ | PROT_WRITE);
  data_ = mapping_ + page + usable - bytes_;
}

GuardedMemory::~GuardedMemory() { munmap(mapping_, mapped_bytes_); }

void GuardedMemory::poison() const { std::memset(data_, 0xff, bytes_); }

bool run_kernel(Entry entry, const void* argument, const Shape& shape) {
  return Scheduler::instance().run(entry, argument, shape);
}

}  // namespace emulator
