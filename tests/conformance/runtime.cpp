// Devices, memory, options, streams, threads and repeatability.

#include <set>

#include <cstdlib>
#include <thread>

#include "support_sparse.hpp"
#include "tercet/interop/memory.hpp"

namespace tercet::test {
namespace {

/// The bits of every operation's result on `a` [..., n, n].
std::vector<std::string> all_results(const Array& a) {
  const Array gram = matmul(a, conj(a).mT());
  const Array one = a.ndim() == 2 ? a : a[0];
  const SparseMatrix s = sparse::from_dense(one, {.drop_below = 0.8});
  const auto [q, r] = linalg::qr(a);
  std::vector<std::string> bits;
  for (const Array& x :
       {gram, sum(a), linalg::norm(a), linalg::lu_factor(a).lu, linalg::solve(a, a), q, r,
        linalg::cholesky_ex(gram).L, linalg::eigh(a).eigenvectors, matmul(s, s).data(),
        matmul(s, one), matmul(one, s), matmul(s, one[0]),
        matmul(reshape(a, {1, -1}), reshape(a, {-1, 1}))}) {
    bits.push_back(bytes_of(x));
  }
  return bits;
}

TEST(Repeatability, BitsDoNotDependOnTheRunThreadsOrAlignment) {
  for (const DType dtype : dtypes()) {
    for (const Shape& shape : cases<Shape>({{3, 17, 17}}, {{150, 150}, {70, 9, 9}, {3, 66, 66}})) {
      const Array a = upload(random(shape, dtype), dtype);
      const auto expected = all_results(a);
      for (const int threads : {1, 3, 8}) {
        const auto scope = options({.threads = threads});
        const Array storage = poisoned({a.size() + threads}, dtype);
        const Array shifted = reshape(storage.slice(0, {.start = threads}), shape);
        shifted.assign(a);
        poison_pool(shape, dtype);
        const auto bits = all_results(shifted);
        for (std::size_t i = 0; i < bits.size(); ++i) {
          EXPECT_TRUE(bits[i] == expected[i])
              << describe(shape, dtype) << ", " << threads << " threads, result " << i;
        }
      }
    }
  }
}

TEST(Devices, AreListedAndNamed) {
  EXPECT_EQ(devices().front().name(), "cpu");
  if (!device().isolated()) {
    EXPECT_TRUE(Device(device().name()) == device());
  }
  EXPECT_ERROR(ArgumentError, "unknown device 'abacus'", Device("abacus"));
  EXPECT_ERROR(Unsupported, "cuda:99", Device("cuda:99"));
  if (const char* forced = std::getenv("TERCET_CPU_ISA")) {
    EXPECT_EQ(device_report().front().properties.front().second, forced);
  }
  if (device().kind() == DeviceKind::cpu) return;
  EXPECT_ERROR(ArgumentError, "to_device", ones({1}, on_device()) + ones({1}, {float64, "cpu"}));
}

TEST(Devices, SayWhatTheySupport) {
  const std::set<std::string> host_only = {"spilu", "minimum_spanning_tree",
                                           "maximum_bipartite_matching", "structural_rank"};
  const std::set<std::string> integral = {"bincount", "integers", "from_float8", "matmul_float8",
                                          "one_hot"};
  for (const std::string& name : operations()) {
    const std::string end = name.substr(name.rfind('.') + 1);
    const bool on_host = end == "qz";
    if (on_host && device().kind() == DeviceKind::cpu) continue;  // it depends on the machine
    const bool falls_back = host_only.contains(end) && device().kind() != DeviceKind::cpu;
    const DType dtype = end.starts_with("bitwise") || integral.contains(end) ? uint8 : float32;
    EXPECT_EQ(supports(name, dtype, device()), !on_host && !falls_back) << name;
  }
  EXPECT_FALSE(supports("bitwise_and", float32, device()));
  EXPECT_FALSE(supports("max", complex64, device()));
  EXPECT_ERROR(ArgumentError, "juggle", supports("juggle", float32, device()));
}

TEST(Memory, PoolCountsReusesAndReleasesBlocks) {
  empty_cache(device());
  const i64 before = memory_stats(device()).in_use;
  for (int turn = 0; turn < 2; ++turn) {
    const Array x = empty({1 << 17}, on_device());
    EXPECT_EQ(memory_stats(device()).in_use - before, 1 << 20);
    EXPECT_EQ(memory_stats(device()).cached, 0);
  }
  EXPECT_EQ(memory_stats(device()).cached, 1 << 20);
  empty_cache(device());
  EXPECT_EQ(memory_stats(device()).cached, 0);
  EXPECT_ERROR(OutOfMemory, "8.00 TiB", empty({i64{1} << 40}, on_device()));
  if (on_webgpu()) {
    EXPECT_ERROR(OutOfMemory, "maxStorageBufferBindingSize", empty({1 << 28}, on_device()));
  }
  EXPECT_ERROR(OutOfMemory, "addressed", empty({i64{1} << 40, i64{1} << 40}, on_device()));
  EXPECT_EQ(memory_stats(device()).in_use, before);
}

TEST(Memory, LimitHoldsOnEveryThreadOfACall) {
  if (small()) GTEST_SKIP() << "a large case";
  const Array a = upload(random({8, 300, 300}, float64), float64);
  // Room for R and for the workspace of one matrix, but not of two.
  const i64 limit = memory_stats(device()).in_use + (8 + 3) * i64{300} * 300 * 8;
  const auto scope = options({.threads = 8, .memory_limit = limit});
  for (int turn = 0; turn < 10; ++turn) {
    reset_peak_memory(device());
    try {
      linalg::qr(a, {linalg::QrMode::r});
    } catch (const OutOfMemory& error) {
      EXPECT_NE(std::string(error.what()).find("memory_limit"), std::string::npos);
    }
    EXPECT_LE(memory_stats(device()).peak, limit);
  }
}

TEST(Memory, LimitCountsTheWholeBlock) {
  const i64 bytes = (1 << 20) + 1;
  const auto scope = options({.memory_limit = memory_stats(device()).in_use + bytes});
  EXPECT_ERROR(OutOfMemory, "memory_limit", empty({bytes}, on_device(uint8)));
}

TEST(Options, NestAndBelongToOneThread) {
  const auto usual = current_options().threads;
  {
    const auto outer = options({.threads = 77});
    const auto inner = options({.fallback = Fallback::error});
    EXPECT_EQ(current_options().threads, 77);
    std::thread([&] { EXPECT_EQ(current_options().threads, usual); }).join();
  }
  EXPECT_ERROR(ArgumentError, "threads", options({.threads = 0}));
  EXPECT_EQ(current_options().threads, usual);
  EXPECT_EQ(current_options().fallback, Fallback::warn);
}

TEST(Streams, OrderTheUsesOfAnArray) {
  const i64 n = small() ? 500 : 200000;
  const Stream streams[] = {Stream(device()), Stream(device()), Stream(device())};
  const Array x = zeros({n}, on_device());
  std::vector<Array> snapshots;
  for (int turn = 0; turn < 12; ++turn) {
    const auto scope = options({.stream = streams[turn % 3]});
    EXPECT_EQ(Stream::current(device()).handle(), streams[turn % 3].handle());
    if (turn % 2 == 0) {
      x += ones({n}, on_device());
    } else {
      snapshots.push_back(x.copy());
    }
  }
  for (int i = 0; i < 6; ++i) EXPECT_TRUE(matches(snapshots[i], Host({n}, i + 1)));
  const Event event = streams[0].record();
  streams[1].wait(event);
  streams[1].synchronize();
  EXPECT_TRUE(event.done());
}

TEST(Streams, AWriteWaitsForALaterReadOfTheLastWriter) {
  const Stream first(device());
  const Stream second(device());
  const auto on = [](const Stream& stream, const auto& work) {
    const auto scope = options({.stream = stream});
    return work();
  };
  const Array x = on(first, [] { return ones({500}, on_device()); });
  on(second, [&] { return download(x); });
  const Array seen = on(first, [&] { return x.copy(); });
  on(second, [&] { x.fill(2); });
  second.synchronize();
  EXPECT_TRUE(matches(seen, Host({500}, 1)));
}

TEST(Threads, ShareOperandsAndHandBackResults) {
  const i64 n = small() ? 20 : 150;
  const Host a = sparse_values({n, n}, float64);
  const Array x = upload(a, float64);
  const SparseMatrix s = upload(entries_of(a), float64, Format::coo);
  std::vector<Array> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Array& result : results) {
    threads.emplace_back([&] {
      const auto scope = options({.threads = 2, .stream = Stream(device())});
      for (int turn = 0; turn < 3; ++turn) result = matmul(matmul(x, s), x);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const Array& result : results) EXPECT_TRUE(matches(result, product(product(a, a), a)));
}

TEST(Interop, WrapsSharedMemoryAndReleasesItsOwner) {
  const Array x = upload({{2, 2}, {1, 2, 3, 4}}, float64);
  if (on_webgpu() || device().isolated()) {
    EXPECT_ERROR(Unsupported, "no address", interop::share(x));
    return;
  }
  interop::Memory memory = interop::share(x.slice(1, {.step = -1}));
  const auto owner = std::make_shared<int>();
  {
    const Array wrapped = interop::wrap(memory, owner);
    EXPECT_EQ(integers(wrapped), (Sizes{2, 1, 4, 3}));
    wrapped.assign(x);
    EXPECT_EQ(owner.use_count(), 2);
  }
  EXPECT_EQ(owner.use_count(), 1);
  EXPECT_EQ(integers(x), (Sizes{2, 1, 4, 3}));
  memory.read_only = true;
  EXPECT_ERROR(ArgumentError, "read-only", interop::wrap(memory).fill(0));
  memory.data = static_cast<char*>(memory.data) + 1;
  EXPECT_ERROR(ArgumentError, "aligned", interop::wrap(memory));
}

TEST(Interop, TakesTheDtypeFromThePointer) {
  float singles[] = {1, 2, 3, 4};
  const std::vector<std::int16_t> shorts{5, 6};
  const Array x = interop::wrap({.data = singles, .shape = {4}, .strides = {1}});
  EXPECT_EQ(x.dtype(), float32);
  EXPECT_EQ(integers(x), (Sizes{1, 2, 3, 4}));
  const Array fixed = interop::wrap({.data = shorts.data(), .shape = {2}, .strides = {1}});
  EXPECT_EQ(integers(fixed), (Sizes{5, 6}));
  EXPECT_TRUE(fixed.read_only());
  const Array pairs = interop::wrap({singles, complex64, {2}, {1}});
  EXPECT_EQ(pairs[1].item<Number>(), Number(3, 4));
  interop::Memory later{.shape = {2}, .strides = {1}};
  later.data = singles;
  EXPECT_ERROR(ArgumentError, "the pointer is to float32", interop::wrap(later));
}

TEST(Interop, SharedMemoryOutlivesATemporaryArray) {
  const interop::Memory memory = interop::share(full({2}, 7.0, {.device = "cpu"}));
  const Array next = zeros({2}, {.device = "cpu"});
  EXPECT_EQ(static_cast<const double*>(memory.data)[1], 7);
}

}  // namespace
}  // namespace tercet::test
