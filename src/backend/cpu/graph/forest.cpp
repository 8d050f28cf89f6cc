// Borůvka's method. In each round every tree takes its lightest edge, and the trees that those join
// become the nodes of the next. Equal weights are ordered by position, so the forest is the one
// that Kruskal's method finds after a stable sort, and nothing is sorted.

#include <memory>
#include <vector>

#include "backend/cpu/graph/links.hpp"
#include "core/interrupt.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

struct Edge {
  i32 from;
  i32 to;
  i32 entry;
};

struct Lightest {
  u64 rank = ~u64{0};
  Edge edge{0, 0, -1};
};

/// An integer that orders as the weight does, with NaN above infinity.
u64 rank_of(double weight) {
  if (is_nan(weight)) return ~u64{0} - 1;
  const auto bits = from_bits<u64>(weight + 0.0);
  return bits ^ (static_cast<u64>(static_cast<i64>(bits) >> 63) | u64{1} << 63);
}

}  // namespace

void ChooseForest::on_cpu() const {
  const Links links(edges);
  bool* const taken = pointer<bool>(chosen);
  std::vector<Lightest> lightest(edges.rows);
  const auto offer = [&](const Edge& edge) {
    const u64 rank = rank_of(links.values[edge.entry]);
    for (const i32 end : {edge.from, edge.to}) {
      if (rank < lightest[end].rank) lightest[end] = {rank, edge};
    }
  };
  const auto each_entry = [&](const auto& visit) {
    for (i32 node = 0; node < edges.rows; ++node) {
      for (i32 p = links.offsets[node]; p < links.offsets[node + 1]; ++p) {
        if (links.indices[p] != node) visit(Edge{node, links.indices[p], p});
      }
    }
  };
  each_entry(offer);

  // The edges between trees, by their positions.
  const auto left = std::make_unique_for_overwrite<Edge[]>(edges.nnz());
  std::vector<i32> trees;
  i64 count = -1;
  while (count != 0) {
    poll_interrupt();
    trees.resize(lightest.size());
    const DisjointSets sets(trees);
    for (const auto& [rank, edge] : lightest) {
      if (edge.entry < 0) continue;
      taken[edge.entry] = true;
      sets.join(sets.root(edge.from), sets.root(edge.to));
    }
    lightest.assign(sets.number(std::ssize(trees)), {});

    i64 kept = 0;
    const auto keep = [&](const Edge& edge) {
      const Edge between{trees[edge.from], trees[edge.to], edge.entry};
      left[kept] = between;
      kept += i64{between.from != between.to};
    };
    if (count < 0) each_entry(keep);
    for (i64 i = 0; i < count; ++i) keep(left[i]);
    count = kept;
    for (i64 i = 0; i < count; ++i) offer(left[i]);
  }
}

}  // namespace tercet::detail
