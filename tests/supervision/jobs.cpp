// Futures, the queue and pools, while nothing fails.

#include <set>

#include "fixtures.hpp"

namespace tercet::test {
namespace {

/// Whether the supervisor is isolated.
class Jobs : public testing::TestWithParam<bool> {
 protected:
  static Supervisor open(SupervisorOptions options = {}) {
    options.isolated = GetParam();
    return Supervisor(device(), options);
  }
};

INSTANTIATE_TEST_SUITE_P(, Jobs, testing::ValuesIn([] {
                           const char* name = std::getenv("TERCET_TEST_DEVICE");
                           const bool has_worker = name != nullptr && name != std::string("cpu");
                           return has_worker ? std::vector{false, true} : std::vector{false};
                         }()),
                         [](const auto& given) { return given.param ? "Isolated" : "InProcess"; });

TEST_P(Jobs, GiveValuesAndErrors) {
  const Supervisor gpu = open();
  EXPECT_EQ(gpu.device() != device(), GetParam());
  EXPECT_EQ(gpu.worker_pid().has_value(), GetParam());
  EXPECT_EQ(gpu.submit(doubling(2)).get(), 4);
  auto moves_only = [p = std::make_unique<int>(7)](const Device&) mutable { return std::move(p); };
  EXPECT_EQ(*gpu.submit(std::move(moves_only)).get(), 7);
  const auto misuse = [](const Device& on) { return floats(on, 1, 2) + floats(on, 1, 3); };
  EXPECT_ERROR(ArgumentError, "[3]", gpu.submit(misuse, {.retries = 3}).get());
  const auto too_much = [](const Device& on) { return empty({i64{1} << 40}, {float32, on}); };
  EXPECT_ERROR(OutOfMemory, "4.00 TiB", gpu.submit(too_much).get());
  EXPECT_EQ(last_of(gpu.submit([](const Device& on) { return floats(on, 3); }).get()), 3);

  const Stats stats = gpu.stats();
  EXPECT_EQ(std::tuple(stats.succeeded, stats.failed, stats.retries, stats.restarts),
            std::tuple(3, 2, 0, 0));
  EXPECT_GT(stats.latency_p50.count(), 0);
  EXPECT_LE(stats.latency_p50, stats.latency_p99);
  EXPECT_GT(stats.memory.peak, 0);
}

TEST_P(Jobs, CarryMoreThanOnePieceOfData) {
  std::vector<float> values(3'000'001);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
  const auto there_and_back = [&](const Device& on) {
    return asarray(values, {std::ssize(values)}, {float32, on}).to_vector<float>();
  };
  EXPECT_TRUE(open().submit(there_and_back).get() == values);
}

TEST_P(Jobs, OverlapOnTheirOwnStreamsUnderTheCallersOptions) {
  Gate gate;
  const Supervisor gpu = open({.streams = 3});
  const auto scope = options({.threads = 5});
  std::vector<Future<std::uintptr_t>> streams;
  streams.reserve(3);
  for (int i = 0; i < 3; ++i) {
    streams.push_back(gpu.submit([&](const Device& on) {
      gate.pass();
      EXPECT_EQ(current_options().threads, 5);
      return Stream::current(on).handle();
    }));
  }
  EXPECT_TRUE(gate.reached_by(3));
  gate.open();
  const std::set handles{streams[0].get(), streams[1].get(), streams[2].get()};
  EXPECT_EQ(handles.size(), device().kind() == DeviceKind::cuda && !GetParam() ? 3 : 1);
}

TEST_P(Jobs, WaitInABoundedQueueAndCanBeCancelledThere) {
  Gate gate;
  const Supervisor gpu = open({.queue = 2, .streams = 1});
  const auto running = gpu.submit(gate.job());
  ASSERT_TRUE(gate.reached_by(1));
  const auto unwanted = gpu.submit([](const Device&) { ADD_FAILURE() << "it ran"; });
  const auto wanted = gpu.submit(doubling(1));
  EXPECT_EQ(gpu.stats().queue_depth, 2);
  EXPECT_ERROR(QueueFull, "2 jobs", gpu.submit(doubling(1)));
  EXPECT_ERROR(QueueFull, "2 jobs",
               gpu.submit(doubling(1), {.block = true, .block_limit = Seconds(0.01)}));
  EXPECT_FALSE(wanted.wait(Seconds(0.01)));
  EXPECT_ERROR(Timeout, "goes on", wanted.get(Seconds(0.01)));

  auto blocked = std::async([&] { return gpu.submit(doubling(3), {.block = true}); });
  EXPECT_FALSE(running.cancel());
  EXPECT_TRUE(unwanted.cancel());
  const auto admitted = blocked.get();
  gate.open();
  EXPECT_ERROR(Cancelled, "cancelled", unwanted.get());
  EXPECT_EQ(wanted.get() + admitted.get(), 8);
  EXPECT_EQ(gpu.stats().cancelled, 1);
}

Future<float> doubled_twice(Supervisor gpu, float value) {
  const float once = co_await gpu.submit(doubling(value));
  if (once < 0) co_await gpu.submit([](const Device&) { throw std::range_error("negative"); });
  co_return co_await gpu.submit(doubling(once));
}

TEST_P(Jobs, ContinueInCallbacksAndCoroutines) {
  const Supervisor gpu = open();
  const auto plus_one = [](const Future<float>& before) { return before.get() + 1; };
  const auto chained = gpu.submit(doubling(2)).then(plus_one).then(plus_one);
  EXPECT_EQ(chained.get(), 6);
  EXPECT_EQ(chained.then(plus_one).get(), 7);
  EXPECT_EQ(doubled_twice(gpu, 3).get(), 12);
  EXPECT_THROW(doubled_twice(gpu, -1).then(plus_one).get(), std::range_error);
}

TEST_P(Jobs, TimeOutWithoutHoldingUpTheRest) {
  Gate gate;
  const Supervisor gpu = open({.streams = 1});
  const auto stuck = gpu.submit(gate.job(), {.retries = 2, .timeout = Seconds(0.05)});
  const auto next = gpu.submit(doubling(2));
  EXPECT_ERROR(Timeout, "timeout of 0.05 s", stuck.get(patience));
  EXPECT_EQ(next.get(patience), 4);
  EXPECT_EQ(gpu.stats().timeouts, 1);
  EXPECT_EQ(gpu.generation(), GetParam() ? 1 : 0);
  gate.open();
}

/// Computes on the CPU until it is stopped.
void endless(const Device& /*device*/) {
  const Array x = ones({8}, {.device = "cpu"});
  while (true) x *= 1;
}

TEST_P(Jobs, StopPastTheirTimeout) {
  const Supervisor gpu = open();
  EXPECT_ERROR(Timeout, "timeout", gpu.submit(endless, {.timeout = Seconds(0.05)}).get(patience));
  gpu.close();
}

TEST_P(Jobs, AreDrainedOrAbandoned) {
  const Supervisor gpu = open({.streams = 1});
  const auto first = gpu.submit(doubling(1));
  const auto second = gpu.submit(doubling(2));
  gpu.drain();
  EXPECT_TRUE(first.done() && second.done());
  const auto running = gpu.submit(endless);
  gpu.close(Closing::abandon);
  EXPECT_THROW(running.get(patience), Error);
}

TEST_P(Jobs, FinishOrAreCancelledOnClosing) {
  for (const Closing closing : {Closing::finish, Closing::cancel}) {
    Gate gate;
    const Supervisor gpu = open({.streams = 1});
    gpu.submit(gate.job());
    ASSERT_TRUE(gate.reached_by(1));
    const auto waiting = gpu.submit(doubling(2));
    auto closed = std::async([&] { gpu.close(closing); });
    if (closing == Closing::cancel) waiting.wait(patience);
    gate.open();
    closed.get();
    EXPECT_TRUE(waiting.done());
    EXPECT_EQ(waiting.cancelled(), closing == Closing::cancel);
    EXPECT_ERROR(ArgumentError, "closed", gpu.submit(doubling(1)));
  }
}

TEST_P(Jobs, ReadResidentSnapshots) {
  const Supervisor gpu = open();
  const Array source = floats("cpu", 1);
  const auto held = gpu.resident(source);
  source.fill(9);
  const Array before = held.get();
  held.update(floats("cpu", 2, 7));
  EXPECT_EQ(gpu.submit([&](const Device&) { return last_of(held.get()); }).get(), 2);
  EXPECT_EQ(last_of(before), 1);
  EXPECT_ERROR(ArgumentError, "read-only", held.get().fill(0));
  held.release();
  EXPECT_ERROR(ArgumentError, "released", held.get());
}

TEST_P(Jobs, GoToTheLeastLoadedMemberOfAPool) {
  Gate gate;
  const Pool pool({open({.streams = 1}), open({.streams = 1}), open({.streams = 1})});
  const auto held = pool.resident(floats("cpu", 5));
  pool.members()[0].submit(gate.job());
  pool.members()[2].submit(gate.job());
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(pool.submit([&](const Device& on) { return last_of(held.get(on)); }).get(patience),
              5);
  }
  EXPECT_EQ(pool.members()[1].stats().succeeded, 5);
  gate.open();
}

TEST_P(Jobs, GoToTheMemberThatTheyPreferWhileItHasRoom) {
  Gate gate;
  const Pool pool({open({.streams = 1}), open({.queue = 2, .streams = 1})});
  for (int i = 0; i < 3; ++i) pool.submit(gate.job(), {.prefer = 1});
  ASSERT_TRUE(gate.reached_by(1));
  EXPECT_EQ(pool.members()[1].stats().queue_depth, 2);
  EXPECT_EQ(pool.submit(doubling(1), {.prefer = 1}).get(patience), 2);
  EXPECT_EQ(pool.members()[0].stats().succeeded, 1);
  EXPECT_ERROR(ArgumentError, "2 members", pool.submit(doubling(1), {.prefer = 2}));
  gate.open();
}

TEST(Supervisors, RefuseBadOptions) {
  EXPECT_ERROR(ArgumentError, "abacus", Supervisor("abacus"));
  EXPECT_ERROR(Unsupported, ":99", Supervisor("webgpu:99"));
  EXPECT_ERROR(ArgumentError, "queue", Supervisor("cpu", {.queue = 0}));
  EXPECT_ERROR(ArgumentError, "streams", Supervisor("cpu", {.streams = 0}));
  EXPECT_ERROR(ArgumentError, "window", Supervisor("cpu", {.window = Seconds(not_a_number)}));
  EXPECT_ERROR(ArgumentError, "retries", Supervisor("cpu").submit(doubling(1), {.retries = -1}));
  EXPECT_ERROR(ArgumentError, "at least one", Pool({}));
}

}  // namespace
}  // namespace tercet::test
