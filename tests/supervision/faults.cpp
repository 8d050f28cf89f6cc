// Workers that are killed, stopped, misled or left behind.

#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "fixtures.hpp"
#include "tercet/interop/memory.hpp"
#include "worker/channel.hpp"

namespace tercet::test {
namespace {

using Faults = Isolated;
using detail::Channel;

i64 entries_in(const std::string& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

/// This process's end of its one worker's channel, or null.
Channel* own_channel() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("tercet-channel") == std::string::npos) continue;
    return reinterpret_cast<Channel*>(std::stoull(line, nullptr, 16));
  }
  return nullptr;
}

/// Stops the worker, and waits until every thread of it has.
void stop_worker(const Supervisor& gpu) {
  const int pid = gpu.worker_pid().value_or(0);
  ASSERT_GT(pid, 0);
  ASSERT_EQ(kill(pid, SIGSTOP), 0);
  siginfo_t change{};
  ASSERT_EQ(waitid(P_PID, pid, &change, WSTOPPED), 0);
}

std::string last_cause(const Supervisor& gpu) {
  gpu.worker_pid();
  const auto causes = gpu.stats().restart_causes;
  return causes.empty() ? "no restart" : causes.back();
}

#define EXPECT_CAUSE(gpu, text) \
  EXPECT_NE(last_cause(gpu).find(text), std::string::npos) << last_cause(gpu)

TEST_F(Faults, ALossMakesArraysStaleAndResidentsComeBack) {
  const Supervisor gpu(device());
  const auto dense = gpu.resident(floats("cpu", 3, 2));
  const auto matrix = gpu.resident(sparse::from_dense(ones({2, 2}, {float32, "cpu"})));
  const Array old = floats(gpu.device(), 1);
  const Stream stream(gpu.device());
  const Graph graph(gpu.device(), [&] { old += old; });
  EXPECT_ERROR(Unsupported, "address", interop::share(old));
  EXPECT_ERROR(ArgumentError, "to_device", old + floats(device(), 1));

  kill_worker(gpu);
  EXPECT_ERROR(StaleBuffer, "generation 0", old + old);
  EXPECT_ERROR(StaleBuffer, "generation 0", graph.replay());
  EXPECT_ERROR(StaleBuffer, "generation 0",
               gpu.submit([&](const Device&) { return old + old; }, {.retries = 1}).get());
  EXPECT_CAUSE(gpu, "signal 9");
  EXPECT_GT(gpu.stats().memory.in_use, 0);
  const auto product = [&](const Device&) { return last_of(matmul(matrix.get(), dense.get())); };
  EXPECT_EQ(gpu.submit(product).get(), 6);
  const auto scope = options({.stream = stream});
  EXPECT_EQ(doubling(2)(gpu.device()), 4);
}

TEST_F(Faults, OnlyJobsThatHadStartedSpendARetry) {
  Gate gate;
  const Supervisor gpu(device(), {.streams = 2});
  const auto interrupted = [&](const Device& on) {
    const Array x = floats(on, 1);
    gate.pass();
    return last_of(x + x);
  };
  const auto once = gpu.submit(interrupted);
  const auto twice = gpu.submit(interrupted, {.retries = 1});
  ASSERT_TRUE(gate.reached_by(2));
  const auto waiting = gpu.submit(doubling(4));
  kill_worker(gpu);
  gate.open();
  EXPECT_ERROR(DeviceLost, "signal 9", once.get(patience));
  EXPECT_EQ(twice.get(patience), 2);
  EXPECT_EQ(waiting.get(patience), 8);
  EXPECT_EQ(gpu.stats().retries, 1);
}

TEST_F(Faults, SpentRestartsFailJobsUntilReset) {
  const Supervisor gpu(device(), {.max_restarts = 1});
  const auto held = gpu.resident(floats("cpu", 3));
  kill_worker(gpu);
  kill_worker(gpu);
  EXPECT_ERROR(DeviceLost, "reset()", gpu.submit(doubling(1), {.retries = 5}).get(patience));
  EXPECT_ERROR(DeviceLost, "reset()", held.get());
  EXPECT_FALSE(gpu.stats().healthy);
  EXPECT_FALSE(gpu.worker_pid());
  gpu.reset();
  EXPECT_EQ(last_of(held.get()), 3);
  kill_worker(gpu);
  EXPECT_EQ(gpu.submit(doubling(1)).get(patience), 2);
}

TEST_F(Faults, CallbacksHearOfEachRestartBeforeTheJobsGoOn) {
  const Supervisor gpu(device(), {.streams = 1});
  const auto held = gpu.resident(floats("cpu", 3));
  std::atomic<std::uint64_t> prepared{gpu.generation()};
  std::vector<std::string> causes;
  gpu.on_restart([&](const Restart& restart) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    EXPECT_EQ(last_of(held.get(restart.device)), 3);
    causes.push_back(restart.cause);
    prepared = restart.generation;
  });
  const auto is_prepared = [&](const Device& on) { return on.generation() == prepared; };
  for (int i = 0; i < 2; ++i) {
    kill_worker(gpu);
    EXPECT_TRUE(gpu.submit(is_prepared).get(patience));
  }
  EXPECT_EQ(causes, gpu.stats().restart_causes);

  std::promise<float> own;
  gpu.on_restart([](const Restart&) { throw std::runtime_error("staged"); });
  gpu.on_restart([&](const Restart&) { own.set_value(gpu.submit(doubling(2)).get(patience)); });
  kill_worker(gpu);
  EXPECT_EQ(own.get_future().get(), 4);
  gpu.close();
}

TEST_F(Faults, RestartsOutsideTheWindowAreForgotten) {
  const Supervisor gpu(device(), {.max_restarts = 1, .window = Seconds(1e-4)});
  for (int i = 0; i < 3; ++i) kill_worker(gpu);
  EXPECT_EQ(gpu.submit(doubling(1)).get(patience), 2);
  EXPECT_EQ(gpu.stats().restarts, 3);
}

TEST_F(Faults, AStoppedWorkerIsReplacedByTheHeartbeatOrATimeout) {
  const Supervisor watched(device(), {.unresponsive = Seconds(1)});
  stop_worker(watched);
  EXPECT_EQ(watched.submit(doubling(1), {.retries = 1}).get(patience), 2);
  EXPECT_CAUSE(watched, "no sign of life");

  const Supervisor timed(device(), {.unresponsive = 2 * patience});
  stop_worker(timed);
  EXPECT_ERROR(Timeout, "replaced", timed.submit(doubling(1), {.timeout = Seconds(0.1)}).get());
  EXPECT_EQ(timed.submit(doubling(1)).get(patience), 2);
}

TEST_F(Faults, APoolMovesJobsAwayFromAMemberThatIsDown) {
  Gate gate;
  const Pool pool({Supervisor(device(), {.max_restarts = 0, .streams = 1}),
                   Supervisor(device(), {.max_restarts = 0, .streams = 1})});
  const auto held = pool.resident(floats("cpu", 5));
  const auto read = [&](const Device& on) {
    const Array x = held.get(on);
    gate.pass();
    return last_of(x);
  };
  std::vector<Future<float>> results;
  results.reserve(6);
  for (int i = 0; i < 6; ++i) results.push_back(pool.submit(read, {.retries = 1}));
  ASSERT_TRUE(gate.reached_by(2));
  kill_worker(pool.members()[0]);
  gate.open();
  for (const auto& result : results) EXPECT_EQ(result.get(patience), 5);
  EXPECT_EQ(pool.members()[1].stats().succeeded, 6);
  kill_worker(pool.members()[1]);
  EXPECT_ERROR(DeviceLost, "is down", pool.submit(read).get(patience));
}

TEST_F(Faults, AKernelThatWritesOutOfBoundsCostsOneJob) {
  if (on_webgpu()) GTEST_SKIP() << "WebGPU clamps every index";
  const Supervisor gpu(device());
  const Kernel store(gpu.device(), "__global__ void store(float* x, long long i) { x[i] = 7; }",
                     "store");
  const auto store_at = [&](i64 i) {
    return [&, i](const Device& on) {
      const Array x = floats(on, 0);
      store.launch({{1}, Shape{32}}, {x, i});
      return x;
    };
  };
  EXPECT_ERROR(DeviceLost, "was lost", gpu.submit(store_at(i64{1} << 45)).get(patience));
  EXPECT_EQ(last_of(gpu.submit(store_at(3)).get(patience)), 7);
  EXPECT_EQ(gpu.generation(), 1);
}

TEST_F(Faults, AKernelThatSpinsPastItsTimeoutIsEnded) {
  if (on_webgpu()) GTEST_SKIP() << "WGSL has no clock to bound a loop by";
  const Supervisor gpu(device());
  const Kernel spin(gpu.device(), R"(
__global__ void spin(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {}
})",
                    "spin");
  constexpr i64 about_three_seconds = 5'000'000'000;
  const auto job = [&](const Device&) { spin.launch({{1}, Shape{32}}, {about_three_seconds}); };
  EXPECT_ERROR(Timeout, "replaced", gpu.submit(job, {.timeout = Seconds(0.3)}).get(Seconds(2)));
  EXPECT_EQ(gpu.submit(doubling(1)).get(patience), 2);
  EXPECT_CAUSE(gpu, "timeout");
}

TEST_F(Faults, AMalformedRequestEndsTheWorkerWithAReason) {
  const Supervisor gpu(device(), {.max_restarts = 9});
  const std::pair<detail::Request, const char*> requests[] = {
      {{.command = 999}, "no command 999"},
      {{.command = 0, .slot = 32}, "cannot have slot 32"},
      {{.command = 0, .slot = 0, .bytes = 1U << 30}, "claims"},
      {{.command = 0, .slot = 0, .bytes = 8}, "8 bytes too many"},
      {{.command = 1, .slot = 0, .bytes = 4}, "ends too early"}};
  for (const auto& [request, flaw] : requests) {
    gpu.worker_pid();
    const auto before = gpu.generation();
    Channel& channel = *own_channel();
    std::memcpy(&channel.ring.at(channel.written.value), &request, sizeof request);
    channel.written.value += sizeof request;
    ASSERT_TRUE(eventually([&] { return gpu.generation() > before; }));
    EXPECT_CAUSE(gpu, flaw);
  }
  EXPECT_EQ(gpu.submit(doubling(1)).get(patience), 2);
}

TEST_F(Faults, AMalformedAnswerIsALoss) {
  const Supervisor gpu(device(), {.max_restarts = 9});
  const std::tuple<int, std::uint32_t, const char*> answers[] = {
      {0, 1U << 20, "claims"}, {0, 8, "too early"}, {0, 24, "too many"}, {77, 16, "verdict"}};
  for (const auto& [verdict, bytes, flaw] : answers) {
    stop_worker(gpu);
    Channel& channel = *own_channel();
    const std::uint32_t before = channel.written.value;
    const auto asks = gpu.submit([](const Device& on) { empty({1}, {float32, on}); });
    ASSERT_TRUE(eventually([&] { return channel.written.value != before; }));
    detail::Slot& slot = channel.slots[0];
    slot.answer = {static_cast<std::byte>(verdict)};
    slot.answer_bytes = bytes;
    slot.state.value = detail::Slot::answered;
    EXPECT_ERROR(DeviceLost, flaw, asks.get(patience));
  }
  EXPECT_EQ(gpu.submit(doubling(1)).get(patience), 2);
}

TEST_F(Faults, ClosingLeavesNothingBehind) {
  doubling(1)(device());  // whatever this process loads once
  Supervisor(device()).submit(doubling(1)).get();
  const auto holdings = [] {
    return std::pair(entries_in("/proc/self/fd"), entries_in("/proc/self/task"));
  };
  const auto before = holdings();
  const Supervisor gpu(device());
  kill_worker(gpu);
  const Array outlives = floats(gpu.device(), 1);
  const std::string worker = "/proc/" + std::to_string(gpu.worker_pid().value_or(0));
  for (const std::string& process : {worker, std::string("/proc/self")}) {
    for (const auto& entry : std::filesystem::directory_iterator(process + "/fd")) {
      std::error_code gone;
      const std::string target = std::filesystem::read_symlink(entry, gone);
      EXPECT_EQ(target.find("tercet-channel"), std::string::npos) << "others could open it";
    }
  }
  gpu.close();
  EXPECT_FALSE(std::filesystem::exists(worker));
  EXPECT_EQ(own_channel(), nullptr);
  EXPECT_TRUE(eventually([&] { return holdings() <= before; }));
  EXPECT_ERROR(StaleBuffer, "generation 1", last_of(outlives));
  EXPECT_ERROR(DeviceLost, "closed", floats(gpu.device(), 1));
}

}  // namespace
}  // namespace tercet::test
