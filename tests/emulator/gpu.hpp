#pragma once

// The state that the files of the emulated driver share.

#include <cstdint>
#include <cstdlib>
#include <deque>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <vector>

namespace emulator {

inline constexpr int invalid_value = 1;
inline constexpr int out_of_memory = 2;
inline constexpr int invalid_context = 201;
inline constexpr int capture_unsupported = 900;

inline constexpr std::size_t memory_bytes = std::size_t{2} << 30;

struct Stream {
  std::deque<std::function<void()>> work;
  std::uint64_t queued = 0;

  std::uint64_t finished() const { return queued - work.size(); }
  void push(std::function<void()> command) {
    work.push_back(std::move(command));
    ++queued;
  }
  void run_until(std::uint64_t count) {
    while (finished() < count) {
      const auto command = std::move(work.front());
      work.pop_front();
      command();
    }
  }
};

/// What a stream has been given between `cuStreamBeginCapture` and `cuStreamEndCapture`.
struct Capture {
  std::uint64_t stream = 0;
  void* graph = nullptr;
};

/// EMULATOR_GPUS lists what opening each GPU returns, as in "46 0". Each has its own context and
/// default stream, and they share all else.
inline std::vector<int> read_refusals() {
  const char* listed = std::getenv("EMULATOR_GPUS");
  std::istringstream codes(listed != nullptr ? listed : "0");
  return {std::istream_iterator<int>(codes), {}};
}

struct Gpu {
  std::vector<int> refusals = read_refusals();
  int contexts_asked = 0;
  int kernels_run = 0;
  std::recursive_mutex mutex;
  /// Once set, every call returns it, as after a real fault.
  int fault = 0;
  std::map<std::uint64_t, std::shared_ptr<Stream>> streams{{1, std::make_shared<Stream>()},
                                                           {2, std::make_shared<Stream>()}};
  std::uint64_t next_stream = 16;
  Capture capture;
};

inline Gpu& gpu() {
  static auto* state = new Gpu;
  return *state;
}

/// One more than the index of its GPU.
inline thread_local std::uint64_t current_context = 0;
inline thread_local int capture_mode = 0;

/// Whether a capture forbids this thread to allocate or to wait.
inline bool is_held_back() {
  constexpr int relaxed = 2;
  return gpu().capture.graph != nullptr && capture_mode != relaxed;
}

/// Runs a call that needs a context, and gives its result or the GPU's fault.
inline int guarded(const std::function<int()>& call) {
  const std::scoped_lock lock(gpu().mutex);
  if (current_context == 0) return invalid_context;
  const int result = gpu().fault == 0 ? call() : 0;
  return gpu().fault != 0 ? gpu().fault : result;
}

inline int on_stream(std::uint64_t handle,
                     const std::function<void(const std::shared_ptr<Stream>&)>& call) {
  constexpr int invalid_handle = 400;
  return guarded([&] {
    if (handle == 1 && current_context > 1) {
      handle = current_context << 32;
      gpu().streams.try_emplace(handle, std::make_shared<Stream>());
    }
    const auto found = gpu().streams.find(handle);
    if (found == gpu().streams.end()) return invalid_handle;
    call(found->second);
    return 0;
  });
}

template <class T, class V>
int answer(T* to, V value) {
  *to = static_cast<T>(value);
  return 0;
}

}  // namespace emulator
