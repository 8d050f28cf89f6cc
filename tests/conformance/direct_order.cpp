// The orderings that lower fill. They run on the host, so one device is enough to test them.

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <numeric>
#include <random>
#include <thread>

#include "support_sparse.hpp"

namespace tercet::test {
namespace {

using namespace solvers;

struct Edges {
  i64 nodes = 0;
  std::vector<std::pair<i64, i64>> list{};
};

/// A box in which each node is joined to the next along each axis, and if `triangles` along a
/// diagonal too.
Edges box(i64 x, i64 y, i64 z, bool triangles = false) {
  Edges edges{x * y * z};
  for (i64 i = 0; i < edges.nodes; ++i) {
    const bool along_x = i % x + 1 < x;
    const bool along_y = i / x % y + 1 < y;
    if (along_x) edges.list.emplace_back(i, i + 1);
    if (along_y) edges.list.emplace_back(i, i + x);
    if (along_x && along_y && triangles) edges.list.emplace_back(i, i + x + 1);
    if (i + x * y < edges.nodes) edges.list.emplace_back(i, i + x * y);
  }
  return edges;
}

/// Each node is joined to `links` earlier ones, and the first ones are the likeliest.
Edges network(i64 nodes, int links) {
  std::mt19937 bits(1);
  Edges edges{nodes};
  for (i64 i = 1; i < nodes; ++i) {
    for (int k = 0; k < links; ++k) edges.list.emplace_back(i, bits() % (bits() % i + 1));
  }
  return edges;
}

/// With one more node, which is joined to all.
Edges with_hub(Edges edges) {
  for (i64 i = 0; i < edges.nodes; ++i) edges.list.emplace_back(i, edges.nodes);
  ++edges.nodes;
  return edges;
}

/// Each node becomes two with the same neighbours.
Edges with_twins(const Edges& edges) {
  Edges doubled{2 * edges.nodes};
  for (i64 i = 0; i < edges.nodes; ++i) doubled.list.emplace_back(2 * i, 2 * i + 1);
  for (const auto& [i, j] : edges.list) {
    for (const i64 k : {0, 1, 2, 3}) doubled.list.emplace_back(2 * i + k / 2, 2 * j + k % 2);
  }
  return doubled;
}

/// Every third edge is cut at random, which leaves components of all sizes.
Edges thinned(Edges edges) {
  std::mt19937 bits(2);
  std::erase_if(edges.list, [&](const auto& /*edge*/) { return bits() % 3 == 0; });
  return edges;
}

/// A positive definite matrix with that graph, whose nodes are numbered at random.
SparseMatrix matrix_of(const Edges& edges) {
  Sizes names(edges.nodes);
  std::iota(names.begin(), names.end(), 0);
  std::ranges::shuffle(names, std::mt19937(3));
  Entries a{edges.nodes, edges.nodes, {}};
  for (const i64 i : names) a.list.push_back({i, i, 2.0 * static_cast<double>(edges.nodes)});
  for (const auto& [i, j] : edges.list) {
    a.list.push_back({names[i], names[j], -1});
    a.list.push_back({names[j], names[i], -1});
  }
  return upload(canonical(a), float64);
}

double fill_of(const SparseMatrix& a, Ordering ordering) {
  return static_cast<double>(spcholesky(a, {.ordering = ordering}).nnz());
}

class Orderings : public testing::Test {
  void SetUp() override {
    if (device().kind() != DeviceKind::cpu) GTEST_SKIP() << "orderings run on the host";
  }
};

TEST_F(Orderings, DissectionIsOnePermutationWithAnyThreads) {
  for (const Edges& edges :
       {box(3000, 1, 1), box(70, 60, 1, true), box(17, 15, 14), thinned(box(90, 80, 1)),
        with_hub({2000}), with_hub(box(50, 40, 1)), with_twins(thinned(box(14, 13, 12))),
        network(3000, 1), network(3000, 3), with_twins({1500})}) {
    const SparseMatrix a = matrix_of(edges);
    const auto with = [&](int threads) {
      const auto scope = options({.threads = threads});
      return integers(nested_dissection(a));
    };
    Sizes order = with(1);
    EXPECT_EQ(order, with(5));
    std::ranges::sort(order);
    EXPECT_EQ(order, integers(arange(0, edges.nodes, 1, on_device(int64))));
  }
}

TEST_F(Orderings, DissectionFillsAboutAsLittleAsMetis) {
  for (const Edges& edges : {box(70, 60, 1, true), box(15, 14, 13, true), thinned(box(90, 80, 1)),
                             with_hub(box(50, 40, 1, true)), with_twins(box(45, 40, 1, true))}) {
    const SparseMatrix a = matrix_of(edges);
    EXPECT_LE(fill_of(a, Ordering::nested_dissection), 1.15 * fill_of(a, Ordering::metis));
  }
}

TEST_F(Orderings, DissectionCutsAGridAlongItsDiagonals) {
  const SparseMatrix a = matrix_of(box(20, 20, 20));
  EXPECT_LE(fill_of(a, Ordering::nested_dissection), 0.9 * fill_of(a, Ordering::metis));
}

TEST_F(Orderings, AStarHasNoFill) {
  const SparseMatrix a = matrix_of(with_hub({3000}));
  for (const Ordering ordering :
       {Ordering::auto_, Ordering::amd, Ordering::metis, Ordering::nested_dissection}) {
    EXPECT_EQ(fill_of(a, ordering), 2 * 3000 + 1) << to_string(ordering);
  }
}

TEST_F(Orderings, TheDefaultDissectsMeshesButNotNetworks) {
  const auto chosen = [](const Edges& edges) { return spcholesky(matrix_of(edges)).ordering(); };
  EXPECT_EQ(chosen(box(20, 20, 20)), Ordering::nested_dissection);
  EXPECT_EQ(chosen(box(5, 5, 5)), Ordering::amd);
  EXPECT_EQ(chosen(box(1000, 4, 1)), Ordering::amd);
  EXPECT_EQ(chosen(network(3000, 2)), Ordering::amd);
}

TEST_F(Orderings, MetisRepeatsOnManyThreadsAndLeavesTheProgramAlone) {
  const SparseMatrix a = matrix_of(box(30, 30, 1));
  const auto order = [&] { return integers(spcholesky(a, {.ordering = Ordering::metis}).perm()); };
#ifndef _WIN32
  struct sigaction own{};
  struct sigaction before{};
  own.sa_handler = [](int /*signal*/) {};
  own.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &own, &before);
#endif
  std::srand(7);
  const int next = std::rand();
  std::srand(7);

  std::array<Sizes, 3> found;
  {
    std::vector<std::jthread> threads;
    threads.reserve(found.size());
    for (Sizes& each : found) threads.emplace_back([&] { each = order(); });
  }
  for (const Sizes& each : found) EXPECT_EQ(each, order());

  EXPECT_EQ(std::rand(), next);
#ifndef _WIN32
  struct sigaction after{};
  sigaction(SIGTERM, &before, &after);
  EXPECT_EQ(after.sa_handler, own.sa_handler);
  EXPECT_EQ(after.sa_flags & (SA_RESTART | SA_RESETHAND), SA_RESTART);
#endif
}

}  // namespace
}  // namespace tercet::test
