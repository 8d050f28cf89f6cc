#include "graph/spread.hpp"

#include <bit>

#include "core/interrupt.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail::graph {

namespace {

// The rounds between two waits double up to this. One after the last change does next to nothing.
constexpr i64 most_queued_rounds = 64;

bool has_cycle(const Array& predecessors) {
  const Array roots = root_places(parent_places(predecessors));
  return any(greater_equal(gather(reshape(predecessors, {-1}), roots), 0)).item<bool>();
}

}  // namespace

std::optional<Spread> spread_least(const Edges& outgoing, const Edges& incoming, const Array& start,
                                   double limit, bool negative) {
  Backend& on = outgoing.on();
  const i64 count = start.size();
  const Array values = allocate(on, start.dtype(), {2, start.shape()[0], start.shape()[1]});
  values.assign(start);
  const Array state = allocate_filled(on, DType::int32, {2 * count + 1}, 0);
  const Array predecessors = reshape(state.slice(0, {count, 2 * count}), start.shape());
  predecessors.fill(no_node);
  for (i64 round = 0; outgoing.count() > 0;) {
    poll_interrupt();
    const i64 end = round + lesser(larger<i64>(round, 4), most_queued_rounds);
    for (; round < end; ++round) {
      on.run(SpreadLeast{incoming.rows(), outgoing.rows(), span_of(values), span_of(state), round,
                         limit});
    }
    // A round that changes nothing has also made the two halves equal.
    if (state[2 * count].item<i32>() < round) break;
    if (!negative) continue;
    const bool due = std::has_single_bit(static_cast<u64>(round));
    if (round > outgoing.nodes() || (due && has_cycle(predecessors))) return std::nullopt;
  }
  return Spread{values[0], predecessors};
}

Array parent_places(const Array& predecessors) {
  Backend& on = backend_of(predecessors);
  const i64 nodes = predecessors.shape()[predecessors.ndim() - 1];
  const Array flat = reshape(predecessors, {-1});
  const Array firsts = count_up(on, DType::int64, flat.size(), {.divisor = nodes, .scale = nodes});
  return where(less(flat, 0), counting(on, flat.size()), firsts + flat);
}

Array root_places(Array parents) {
  for (i64 reach = 1; reach < parents.size(); reach *= 2) {
    Array above = gather(parents, parents);
    if (all(equal(above, parents)).item<bool>()) break;
    parents = std::move(above);
  }
  return parents;
}

}  // namespace tercet::detail::graph
