// The rounds of graph algorithms; backend/interface/graph.hpp explains each. Threads meet only on
// integers, by taking a maximum or by writing the same value, so their order changes no result.

#kernel hook_trees
fn run() {
  let p = grid_thread();
  if p >= args.count { return; }
  let a = parents_get(entry_rows_get(p));
  let b = parents_get(indices_get(p));
  if a == b { return; }
  if parents_get(-min(a, b)) < max(a, b) { parents_max(-min(a, b), max(a, b)); }
  if changed_get(0) != args.round { changed_set(0, args.round); }
}

#kernel shorten_trees
fn run() {
  let node = grid_thread();
  if node >= args.count { return; }
  var parent = parents_get(node);
  for (var jump = 0; jump < args.jumps; jump++) {
    let above = parents_get(-parent);
    if above == parent { break; }
    parent = above;
    parents_set(node, parent);
  }
}

#kernel claim_nodes
fn run() {
  let i = grid_thread();
  if i >= args.count { return; }
  let node = targets_get(i);
  if claims_get(node) < args.ticket - i { claims_max(node, args.ticket - i); }
}

#kernel follow_queue
// The group takes a batch of nodes from the queue, and then their edges in turns, one to a thread.

var<workgroup> nodes: array<i32, THREADS>;
var<workgroup> ends: array<i32, THREADS>;

fn slot_of(edge: i32) -> i32 {
  var slot = 0;
  for (var step = THREADS / 2; step > 0; step /= 2) {
    if ends[slot + step - 1] <= edge { slot += step; }
  }
  return slot;
}

fn run() {
  var head = args.head;
  var tail = args.tail;
  var ticket = args.ticket;
  for (var turns = 0; head < tail && tail - head <= args.most_queued && turns < args.turns; turns++) {
    let batch = min(tail - head, THREADS);
    let node = order_get(head + min(thread, batch - 1));
    let degree = select(0, offsets_get(node + 1) - offsets_get(node), thread < batch);
    let edges = vec2i(scan_group(u32(degree)));
    if edges.y > args.most_edges { break; }
    nodes[thread] = node;
    ends[thread] = edges.x + degree;
    workgroupBarrier();
    for (var first = 0; first < edges.y; first += THREADS) {
      let edge = first + thread;
      var finder = -1;
      var next = -1;
      if edge < edges.y {
        let slot = slot_of(edge);
        finder = nodes[slot];
        next = indices_get(offsets_get(finder + 1) - (ends[slot] - edge));
        claims_max(next, ticket - edge);
      }
      storageBarrier();
      let finds = next >= 0 && claims_get(max(next, 0)) == ticket - edge;
      let found = vec2i(scan_group(u32(finds)));
      if finds {
        order_set(tail + found.x, next);
        predecessors_set(next, finder);
      }
      tail += found.y;
      turns++;
    }
    head += batch;
    ticket -= edges.y;
    storageBarrier();
  }
  if thread == 0 {
    progress_set(0, head);
    progress_set(1, tail);
    progress_set(2, ticket);
  }
}

#kernel spread_least
// A thread owns a node of one search. The whole group shares the edges of a node that has many.

const MOST_ALONE = 512;

struct Offer {
  value: T,
  // -1 for the node's own value.
  entry: i32,
}

var<workgroup> offers: array<Offer, THREADS>;
var<workgroup> hubs: array<i32, THREADS>;
var<workgroup> hub_count: atomic<i32>;
var<workgroup> shown: i32;

fn best_offer(item: i32, lane: i32, lanes: i32) -> Offer {
  let node = item % args.nodes;
  let old = args.round % 2 * args.count + item - node;
  var best = Offer(values_get(old + node), -1);
  for (var p = offsets_get(node) + lane; p < offsets_get(node + 1); p += lanes) {
    var value = values_get(old + indices_get(p));
#if weights
    value += weights_get(p);
    if value > args.limit { continue; }
#end
    if less(value, best.value) { best = Offer(value, p); }
  }
  return best;
}

fn take(item: i32, best: Offer) {
  values_set((args.round + 1) % 2 * args.count + item, best.value);
  if best.entry < 0 { return; }
  // Its own mark makes the next round copy the value to the other half.
  state_set(item, args.round + 1);
  state_set(args.count + item, indices_get(best.entry));
  if state_get(2 * args.count) <= args.round { state_set(2 * args.count, args.round + 1); }
}

fn mark_neighbours(item: i32, lane: i32, lanes: i32) {
  let node = item % args.nodes;
  for (var p = out_offsets_get(node) + lane; p < out_offsets_get(node + 1); p += lanes) {
    state_set(item - node + out_indices_get(p), args.round + 1);
  }
}

fn run() {
  let item = grid_thread();
  if thread == 0 { atomicStore(&hub_count, 0); }
  workgroupBarrier();
  if item < args.count && state_get(min(item, args.count - 1)) >= args.round {
    let node = item % args.nodes;
    let degree = max(offsets_get(node + 1) - offsets_get(node),
                     out_offsets_get(node + 1) - out_offsets_get(node));
    if degree > MOST_ALONE {
      hubs[atomicAdd(&hub_count, 1)] = item;
    } else {
      let best = best_offer(item, 0, 1);
      take(item, best);
      if best.entry >= 0 { mark_neighbours(item, 0, 1); }
    }
  }
  workgroupBarrier();
  if thread == 0 { shown = atomicLoad(&hub_count); }
  let count = workgroupUniformLoad(&shown);
  for (var h = 0; h < count; h++) {
    offers[thread] = best_offer(hubs[h], thread, THREADS);
    workgroupBarrier();
    for (var span = THREADS / 2; span > 0; span /= 2) {
      if thread < span {
        let a = offers[thread];
        let b = offers[thread + span];
        if b.value < a.value || (b.value == a.value && b.entry < a.entry) { offers[thread] = b; }
      }
      workgroupBarrier();
    }
    let best = offers[0];
    if thread == 0 { take(hubs[h], best); }
    if best.entry >= 0 { mark_neighbours(hubs[h], thread, THREADS); }
    workgroupBarrier();
  }
}
