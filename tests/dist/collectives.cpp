#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "world.hpp"

namespace tercet::test {
namespace {

using dist::Partition;
using dist::Reduction;

/// What each rank has.
std::vector<Host> shares(const Shape& shape, DType dtype) {
  std::vector<Host> all;
  all.reserve(world().size());
  for (int rank = 0; rank < world().size(); ++rank) all.push_back(random_integers(shape, dtype));
  return all;
}

Host joined(const std::vector<Host>& all, Reduction op) {
  Host result = all[0];
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    for (std::size_t i = 0; i < result.values.size(); ++i) {
      Number& x = result.values[i];
      const Number y = all[rank].values[i];
      if (op == Reduction::sum || op == Reduction::prod) {
        x = op == Reduction::sum ? x + y : x * y;
      } else if ((x.real() < y.real()) == (op == Reduction::max)) {
        x = y;
      }
    }
  }
  return result;
}

TEST(Partition, SplitsEvenlyAndFindsOwners) {
  EXPECT_EQ(Partition::even(10, 4).offsets(), (Sizes{0, 3, 6, 8, 10}));
  const Partition gaps(Sizes{0, 0, 2, 2, 5});
  EXPECT_EQ(gaps.owner(0), 1);
  EXPECT_EQ(gaps.owner(2), 3);
  EXPECT_EQ(gaps.count(2), 0);
  EXPECT_ERROR(ArgumentError, "outside [0, 5)", gaps.owner(5));
  EXPECT_ERROR(ArgumentError, "no rank 4", gaps.count(4));
  EXPECT_ERROR(ArgumentError, "never fall", Partition(Sizes{0, 3, 2}));
  EXPECT_ERROR(ArgumentError, "among 0 ranks", Partition::even(3, 0));
}

TEST(Communicator, TakesNcclOnlyBetweenCudaDevices) {
  if (std::getenv("TERCET_NCCL") != nullptr) {
    EXPECT_TRUE(world().uses_nccl());
  }
  EXPECT_FALSE(new_world({.device = "cpu"}).uses_nccl());
  EXPECT_ERROR(Unsupported, "on rank 0, cpu is no CUDA device",
               new_world({.device = "cpu", .nccl = true, .grace = 60}));
  const dist::Communicator staged = new_world({.device = device(), .nccl = false});
  EXPECT_FALSE(staged.uses_nccl());
  EXPECT_TRUE(matches(staged.all_reduce(ones({3}, on_device())), Host({3}, world().size())));
}

TEST(Collectives, ReduceEveryType) {
  const int ranks = world().size();
  for (const DType dtype : cases<DType>({float64, complex64, int16}, {float16, float32, int64})) {
    for (const Reduction op : {Reduction::sum, Reduction::max, Reduction::min}) {
      if (is_complex(dtype) && op != Reduction::sum) continue;
      for (const i64 rows : cases<i64>({2 * ranks, 2 * ranks + 1}, {0, 1, 20000})) {
        SCOPED_TRACE(describe({rows, static_cast<int>(op)}, dtype));
        const std::vector<Host> all = shares({rows, 3}, dtype);
        const Layout layout = rows % 2 == 0 ? Layout::contiguous : Layout::transposed;
        const Array x = upload(all[world().rank()], dtype, layout);
        const Host expected = joined(all, op);
        const Array result = world().all_reduce(x, op);
        EXPECT_EQ(result.dtype(), dtype);
        EXPECT_TRUE(matches(result, expected));
        EXPECT_TRUE(matches(world().reduce_scatter(x, op),
                            rows_of(expected, Partition::even(rows, ranks).range(world().rank()))));
        const std::optional<Array> rooted = world().reduce(x, op, ranks - 1);
        EXPECT_TRUE(world().rank() == ranks - 1 ? rooted && matches(*rooted, expected) : !rooted);
        EXPECT_TRUE(matches(x, all[world().rank()]));
      }
    }
  }
}

TEST(Collectives, MultiplyRealAndComplexValues) {
  for (const DType dtype : cases<DType>({float64}, {complex64, int64})) {
    const std::vector<Host> all = shares({5, 2}, dtype);
    const Array x = upload(all[world().rank()], dtype);
    const Host expected = joined(all, Reduction::prod);
    EXPECT_TRUE(matches(world().all_reduce(x, Reduction::prod), expected));
    EXPECT_TRUE(
        matches(world().reduce_scatter(x, Reduction::prod),
                rows_of(expected, Partition::even(5, world().size()).range(world().rank()))));
  }
}

TEST(Collectives, AllToAllTakesAnyCounts) {
  // Each rank sends rank r as many copies of its own number.
  Sizes counts;
  Sizes expected;
  i64 rows = 0;
  for (int rank = 0; rank < world().size(); rows += rank++) {
    counts.push_back(rank);
    expected.insert(expected.end(), world().rank(), rank);
  }
  const Array x = full({rows}, world().rank(), on_device(int64));
  EXPECT_EQ(integers(world().all_to_all(x, counts)), expected);
  counts[0] = world().rank() == 0 ? 1 : 0;
  EXPECT_ERROR(ArgumentError, "the counts of rank 0", world().all_to_all(x, counts));
}

TEST(Communicator, SplitsByColorInTheOrderOfKeys) {
  const int rank = world().rank();
  const auto others = world().split(rank > 0 ? std::optional(7) : std::nullopt, -rank);
  ASSERT_EQ(others.has_value(), rank > 0);
  if (!others) return;
  EXPECT_EQ(others->rank(), world().size() - 1 - rank);
  EXPECT_EQ(others->uses_nccl(), world().uses_nccl());
  EXPECT_TRUE(matches(others->all_reduce(ones({2}, on_device())), Host({2}, world().size() - 1)));
}

TEST(Communicator, WaitsForARankThatIsOnlySlow) {
  const dist::Communicator comm = new_world({.device = "cpu", .silence = 2});
  EXPECT_EQ(comm.has_heartbeat(), comm.size() > 1);
  if (comm.size() == 2 && comm.rank() == 1) std::this_thread::sleep_for(std::chrono::seconds(3));
  comm.barrier();
}

TEST(LocalCommunicators, JoinThreads) {
  const auto comms = dist::local_communicators({device(), "cpu", device()});
  std::vector<Array> sums(comms.size());
  {
    std::vector<std::jthread> threads;
    threads.reserve(comms.size());
    for (const dist::Communicator& comm : comms) {
      threads.emplace_back([&] {
        sums[comm.rank()] = comm.all_reduce(full({3000}, comm.rank(), {float64, comm.device()}));
      });
    }
  }
  for (const Array& sum : sums) EXPECT_TRUE(matches(sum.to_device(device()), Host({3000}, 3)));
}

TEST(Collectives, AnExtremeKeepsNaNFromAnyRank) {
  Host x({world().size() + 1}, -infinity);
  x.values[world().rank()] = not_a_number;
  Host expected(x.shape, not_a_number);
  expected.values.back() = -infinity;
  for (const Reduction op : {Reduction::max, Reduction::min}) {
    EXPECT_TRUE(matches(world().all_reduce(upload(x, float64), op), expected));
  }
}

TEST(Collectives, BroadcastNeedsNoShapeBeyondTheRoot) {
  for (int root = 0; root < world().size(); ++root) {
    const Host values = random({root, 5}, float64);
    std::optional<Array> own;
    if (root == world().rank()) own = upload(values, float64, Layout::transposed);
    EXPECT_TRUE(matches(world().broadcast(own, root), values));
  }
}

TEST(Collectives, GatherAnyCountsOfRows) {
  const int ranks = world().size();
  Sizes growing{0};
  for (int rank = 0; rank < ranks; ++rank) growing.push_back(growing.back() + rank);
  for (const Partition& rows : {Partition::even(2 * ranks, ranks), Partition(growing)}) {
    const Host whole = random({rows.size(), 3}, float64);
    const Array own = upload(rows_of(whole, rows.range(world().rank())), float64);
    EXPECT_TRUE(matches(world().all_gather(own), whole));
  }
  EXPECT_EQ(integers(world().all_gather(full({}, world().rank(), on_device(int64)))), [&] {
    Sizes numbers = Partition::even(ranks, ranks).offsets();
    numbers.pop_back();
    return numbers;
  }());
}

TEST(Collectives, PassArraysAlongAChainAndARing) {
  const int rank = world().rank();
  const int ranks = world().size();
  const std::vector<Host> all = shares({small() ? 7 : 50000}, float64);
  const Array own = upload(all[rank], float64);
  if (rank > 0) {
    EXPECT_TRUE(matches(world().receive(rank - 1), all[rank - 1]));
  }
  if (rank + 1 < ranks) world().send(own, rank + 1);
  const int before = (rank + ranks - 1) % ranks;
  EXPECT_TRUE(matches(world().send_receive(own, (rank + 1) % ranks, before), all[before]));
}

TEST(Collectives, AnErrorOfAllRanksIsThrownOnAllAndLeavesThemInStep) {
  const Array x = ones({2}, on_device());
  EXPECT_ERROR(ArgumentError, "no rank -1", world().broadcast(x, -1));
  EXPECT_ERROR(ArgumentError, "wait for itself", (world().send(x, world().rank()), 0));
  EXPECT_ERROR(ArgumentError, "complex values have no max",
               world().all_reduce(ones({2}, on_device(complex64)), Reduction::max));
  EXPECT_ERROR(ArgumentError, "no rows", world().reduce_scatter(x[0]));
  EXPECT_ERROR(Unsupported, "cannot be captured",
               runtime::Graph(device(), [&] { world().all_reduce(x); }));
  EXPECT_ERROR(Error, "of all", world().guard([]() -> int { throw Error("of all"); }));
  if (world().size() > 1) {
    const bool odd_one = world().rank() == 1;
    EXPECT_ERROR(ArgumentError, "rank 1 calls all_reduce with the sum of int64 [2]",
                 world().all_reduce(odd_one ? ones({2}, on_device(int64)) : x));
    EXPECT_ERROR(ArgumentError, "rank 1 calls all_gather",
                 odd_one ? world().all_gather(x) : world().all_reduce(x));
  }
  EXPECT_TRUE(matches(world().all_reduce(x), Host({2}, world().size())));
}

// These end the job, so each has a run of its own.

TEST(Collectives, DISABLED_AnErrorOfOneRankEndsAll) {
  const dist::Communicator impatient = new_world({.grace = 0.1});
  impatient.broadcast(std::nullopt, 1);
  FAIL() << "rank " << impatient.rank() << " went on";
}

TEST(Collectives, DISABLED_AStoppedRankEndsAll) {
  const dist::Communicator impatient = new_world({.silence = 1});
  if (impatient.rank() == 1) std::raise(SIGSTOP);
  impatient.barrier();
}

TEST(Collectives, DISABLED_AStalledRankEndsAll) {
  const dist::Communicator impatient = new_world({.timeout = 1});
  if (impatient.rank() == 1) std::this_thread::sleep_for(std::chrono::minutes(1));
  impatient.barrier();
}

}  // namespace
}  // namespace tercet::test
