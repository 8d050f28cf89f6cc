// The rounds of graph algorithms.

#include "backend/interface/graph.hpp"
#include "backend/gpu/launcher.hpp"

namespace tercet::detail {

namespace {

constexpr std::string_view file = "graph/graph";

// A longer way to the root is finished in later rounds.
constexpr i64 most_jumps = 64;
// With more nodes in the queue, the launches of a step by the whole device cost less than they
// save.
constexpr i64 most_queued_per_thread = 8;
// A turn follows an edge for each thread. These bounds keep a launch to some milliseconds.
constexpr i64 most_turns = 2048;
constexpr i64 most_turns_per_batch = 32;
constexpr i64 most_block_threads = 1024;

}  // namespace

void HookTrees::on_gpu(Gpu& on) const {
  Launcher(on, file, "hook_trees")
      .read("entry_rows", entry_rows)
      .read("indices", indices)
      .write("parents", parents, Use::counters)
      .write("changed", changed, Use::counters)
      .value("round", round)
      .value("count", indices.size)
      .run_threads(indices.size);
  Launcher(on, file, "shorten_trees")
      .write("parents", parents, Use::counters)
      .value("jumps", most_jumps)
      .value("count", parents.size)
      .run_threads(parents.size);
}

void ClaimNodes::on_gpu(Gpu& on) const {
  Launcher(on, file, "claim_nodes")
      .read("targets", targets)
      .write("claims", claims, Use::counters)
      .value("ticket", ticket)
      .value("count", targets.size)
      .run_threads(targets.size);
}

void FollowQueue::on_gpu(Gpu& on) const {
  const i64 threads = on.traits().warps ? most_block_threads : group_threads;
  Launcher(on, file, "follow_queue")
      .parameter("WIDTH", threads)
      .read("offsets", edges.offsets)
      .read("indices", edges.indices)
      .write("order", order, Use::counters)
      .write("claims", claims, Use::counters)
      .write("predecessors", predecessors)
      .write("progress", progress)
      .value("head", state.head)
      .value("tail", state.tail)
      .value("ticket", state.ticket)
      .value("most_queued", most_queued_per_thread * threads)
      .value("most_edges", most_turns_per_batch * threads)
      .value("turns", most_turns)
      .run_groups(1, threads);
}

void SpreadLeast::on_gpu(Gpu& on) const {
  const i64 count = values.size / 2;
  const bool weighted = incoming.values.present();
  Launcher launcher(on, file, "spread_least", values.dtype);
  launcher.read("offsets", incoming.offsets)
      .read("indices", incoming.indices)
      .read("weights", incoming.values)
      .read("out_offsets", outgoing.offsets)
      .read("out_indices", outgoing.indices)
      .write("values", values)
      .write("state", state, Use::counters)
      .value("nodes", incoming.rows)
      .value("count", count)
      .value("round", round);
  if (weighted) launcher.real("limit", limit);
  launcher.thread_work(ceil_div(incoming.nnz(), incoming.rows) * 4 * access_steps)
      .run_threads(count);
}

}  // namespace tercet::detail
