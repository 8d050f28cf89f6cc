// A leaf is small enough to be eliminated on a matrix of bits, which is several times quicker than
// the quotient graph of AMD, and has exact degrees. The matrix has a row for each node of the leaf,
// and columns for those and for their neighbours in the separators. The next node is the one with
// the least approximate mean local fill, after Rothberg and Eisenstat.

#include "solvers/direct/order/dissection/leaf.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/interrupt.hpp"
#include "core/none.hpp"

#if defined(__x86_64__) && defined(__GLIBC__)
#define TERCET_COUNTS_BITS [[gnu::target_clones("popcnt", "default")]]
#else
#define TERCET_COUNTS_BITS
#endif

namespace tercet::detail::direct {

namespace {

// A node has columns in proportion to its weight, up to this many.
constexpr i32 most_columns = 6;
// Nodes wait in buckets by the square root of their fill, which is about their degree.
constexpr i32 buckets = 512;
constexpr float bucket_scale = 2;
// About what a node costs, in nanoseconds.
constexpr double node_cost = 200;

struct Neighbour {
  i32 node;
  /// The bits of its row, and a hash of them.
  i32 count;
  u64 hash;
};

TERCET_COUNTS_BITS i32 count_bits(const u64* row, i32 words) {
  i32 count = 0;
  for (i32 w = 0; w < words; ++w) count += std::popcount(row[w]);
  return count;
}

/// Adds the columns of `clique` to the row of each neighbour, and drops those that are not `alive`.
TERCET_COUNTS_BITS void join_clique(u64* rows, i32 words, const u64* clique, const u64* alive,
                                    std::span<Neighbour> neighbours) {
  for (Neighbour& neighbour : neighbours) {
    u64* const row = rows + i64{neighbour.node} * words;
    i32 count = 0;
    u64 hash = 0;
    for (i32 w = 0; w < words; ++w) {
      const u64 word = (row[w] | clique[w]) & alive[w];
      row[w] = word;
      count += std::popcount(word);
      hash += word;
    }
    neighbour.count = count;
    neighbour.hash = hash;
  }
}

void set_bit(u64* row, u32 column) { row[column / 64] |= u64{1} << (column % 64); }
void clear_bit(u64* row, u32 column) { row[column / 64] &= ~(u64{1} << (column % 64)); }

class Leaf {
 public:
  Leaf(const PlainGraph& graph, NodeStates& states, std::span<const i32> nodes)
      : n_(static_cast<i32>(nodes.size())), members_(n_), links_(n_ + buckets), neighbours_(n_) {
    fill_rows(graph, states, nodes);
    for (i32 bucket = n_; bucket < n_ + buckets; ++bucket) links_[bucket] = {bucket, bucket};
    for (i32 node = n_ - 1; node >= 0; --node) {
      const i32 degree = count_bits(row(node), words_) - members_[node].size;
      enqueue(node, degree, 0);
    }
    order_.reserve(n_);
  }

  /// Places in the list of nodes.
  const List<i32>& order() {
    while (std::ssize(order_) < n_) {
      while (links_[n_ + lowest_].next >= n_) ++lowest_;
      eliminate(links_[n_ + lowest_].next);
    }
    return order_;
  }

 private:
  /// Nodes whose rows have become equal are a group, for which the first of them stands.
  struct Member {
    /// Its columns are `node`, and this many from `more` on.
    i32 more;
    i32 extra;
    i32 next;
    /// Of its group: the last member, and the count of columns.
    i32 last;
    i32 size;
  };

  /// The rings of the buckets, whose heads follow the nodes.
  struct Link {
    i32 previous;
    i32 next;
  };

  u64* row(i32 node) { return rows_.data() + i64{node} * words_; }

  void fill_rows(const PlainGraph& graph, NodeStates& states, std::span<const i32> nodes) {
    i64 entries = 0;
    i32 unit = graph.weights[nodes[0]];
    for (i32 k = 0; k < n_; ++k) {
      states.slots[nodes[k]] = k;
      entries += std::ssize(graph.around(nodes[k]));
      unit = lesser(unit, graph.weights[nodes[k]]);
    }
    // Other tasks read the separators too, so their nodes are numbered by a table of this leaf's.
    List<i32> lists(entries);
    List<i64> outer(entries + 1);
    i64 outer_count = 0;
    entries = 0;
    for (const i32 node : nodes) {
      for (const i32 other : graph.around(node)) {
        const i32 slot = states.slots[other];
        outer[outer_count] = entries;
        outer_count += slot < 0;
        lists[entries++] = slot < 0 ? other : slot;
      }
    }
    for (const i32 node : nodes) states.slots[node] = -1;
    List<i32> all(nodes.begin(), nodes.end());
    List<i32> table(std::bit_ceil(static_cast<u64>(2 * outer_count + 1)), none);
    for (i64 k = 0; k < outer_count; ++k) {
      i32& entry = lists[outer[k]];
      u64 slot = scramble(entry) & (table.size() - 1);
      while (table[slot] != none && all[table[slot]] != entry) {
        slot = (slot + 1) & (table.size() - 1);
      }
      if (table[slot] == none) {
        table[slot] = static_cast<i32>(all.size());
        all.push_back(entry);
      }
      entry = table[slot];
    }

    List<i32> more(all.size() + 1);
    more[0] = static_cast<i32>(all.size());
    for (i64 k = 0; k < std::ssize(all); ++k) {
      const i64 weight = graph.weights[all[k]];
      const i64 columns =
          weight <= unit ? 1 : lesser<i64>((weight + unit / 2) / unit, most_columns);
      more[k + 1] = more[k] + columns - 1;
    }
    const bool uniform = more.back() == more[0];
    words_ = ceil_div(more.back(), 64);
    rows_.assign(i64{n_ + 3} * words_, 0);
    const i32* entry = lists.data();
    for (i32 node = 0; node < n_; ++node) {
      u64* const bits = row(node);
      const auto join = [&](i32 other) {
        set_bit(bits, other);
        if (uniform) return;
        for (i32 column = more[other]; column < more[other + 1]; ++column) set_bit(bits, column);
      };
      join(node);
      for (auto k = graph.around(nodes[node]).size(); k > 0; --k) join(*entry++);
      const i32 extra = more[node + 1] - more[node];
      members_[node] = {more[node], extra, none, node, extra + 1};
      set_bit(firsts(), node);
    }
    std::fill_n(alive(), words_, ~u64{0});
  }

  // Three more rows: the columns that are not eliminated, those of them that stand for a group, and
  // the neighbours of the pivot.
  u64* alive() { return row(n_); }
  u64* firsts() { return row(n_ + 1); }
  u64* clique() { return row(n_ + 2); }

  /// `joined` of its `degree` neighbours are known to be neighbours of each other.
  void enqueue(i32 node, i32 degree, i32 joined) {
    const float fill =
        static_cast<float>(degree - joined) * static_cast<float>(degree + joined - 1);
    const float size = static_cast<float>(members_[node].size);
    const float mean = larger(fill, 0.0F) / std::sqrt(size);
    const auto bucket =
        static_cast<i32>(lesser<float>(bucket_scale * std::sqrt(mean), buckets - 1));
    const i32 head = n_ + bucket;
    links_[node] = {head, links_[head].next};
    links_[links_[head].next].previous = node;
    links_[head].next = node;
    lowest_ = lesser(lowest_, bucket);
  }

  void dequeue(i32 node) {
    const auto [previous, next] = links_[node];
    links_[previous].next = next;
    links_[next].previous = previous;
  }

  void emit_group(i32 first) {
    clear_bit(firsts(), first);
    for (i32 node = first; node != none; node = members_[node].next) {
      order_.push_back(node);
      clear_bit(alive(), node);
      for (i32 k = 0; k < members_[node].extra; ++k) clear_bit(alive(), members_[node].more + k);
    }
  }

  void merge(i32 first, i32 other) {
    clear_bit(firsts(), other);
    members_[members_[first].last].next = other;
    members_[first].last = members_[other].last;
    members_[first].size += members_[other].size;
  }

  void eliminate(i32 pivot) {
    dequeue(pivot);
    emit_group(pivot);
    for (i32 w = 0; w < words_; ++w) clique()[w] = row(pivot)[w] & alive()[w];
    i32 count = 0;
    for (i32 w = 0; w * 64 < n_; ++w) {
      for (u64 bits = clique()[w] & firsts()[w]; bits != 0; bits &= bits - 1) {
        neighbours_[count++].node = w * 64 + std::countr_zero(bits);
      }
    }
    const i32 clique_size = count_bits(clique(), words_);
    join_clique(rows_.data(), words_, clique(), alive(),
                {neighbours_.data(), neighbours_.data() + count});

    // A neighbour that has no others follows at no cost. Of the rest, equal ones are merged.
    std::array<i16, 128> seen{};
    i32 gone = 0;
    i32 kept = 0;
    for (i32 k = 0; k < count; ++k) {
      const Neighbour next = neighbours_[k];
      dequeue(next.node);
      if (next.count == clique_size) {
        gone += members_[next.node].size;
        emit_group(next.node);
        continue;
      }
      i16& slot = seen[(next.hash * 0x9e3779b97f4a7c15) >> 57];
      const Neighbour& like = neighbours_[slot];
      if (like.hash == next.hash && slot < kept &&
          std::equal(row(next.node), row(next.node + 1), row(like.node))) {
        merge(like.node, next.node);
      } else {
        slot = static_cast<i16>(kept);
        neighbours_[kept++] = next;
      }
    }
    for (i32 k = 0; k < kept; ++k) {
      const Neighbour& next = neighbours_[k];
      const i32 own = gone + members_[next.node].size;
      enqueue(next.node, next.count - own, clique_size - own);
    }
  }

  i32 n_;
  i32 words_ = 0;
  /// Each row has its own columns too.
  List<u64> rows_;
  List<Member> members_;
  List<Link> links_;
  i32 lowest_ = 0;
  List<Neighbour> neighbours_;
  List<i32> order_;
};

}  // namespace

void order_leaf(const PlainGraph& graph, NodeStates& states, std::span<i32> nodes) {
  if (nodes.size() < 2) return;
  poll_interrupt(node_cost * static_cast<double>(nodes.size()));
  const List<i32> given(nodes.begin(), nodes.end());
  Leaf leaf(graph, states, given);
  std::ranges::transform(leaf.order(), nodes.begin(), [&](i32 place) { return given[place]; });
}

}  // namespace tercet::detail::direct
