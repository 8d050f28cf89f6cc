// Renumbering a matrix by a partition of its graph.

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "core/fail.hpp"
#include "dist/agreement.hpp"
#include "dist/rank_window.hpp"
#include "dist/row_block.hpp"
#include "solvers/direct/order/methods.hpp"
#include "solvers/implicit/origin.hpp"
#include "tercet/dist_solvers.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

using dist::Communicator;
using dist::Partition;

namespace {

constexpr const char* name = "partition_graph";

// With fewer nodes for each rank METIS may leave parts empty, and it prints when it does.
constexpr i64 least_nodes = 8;

/// Brings this rank any rows of what is split among the ranks.
class RowFetch {
 public:
  /// Every rank calls this.
  RowFetch(Group& group, const Partition& from, const std::vector<i64>& wanted)
      : RowFetch(group, from, Places(from, group.rank(), wanted)) {}

  Array operator()(const Array& own) const {
    const Array rows = contiguous(own);
    const Array ghosts = halo_.fetch(take_rows(rows, halo_.shared()), [] {});
    return take_rows(contiguous(concat({ghosts, rows})), places_);
  }

  SparseMatrix operator()(const SparseMatrix& own) const {
    const SparseMatrix ghosts = halo_.fetch(sparse::select(own, halo_.shared()));
    return sparse::select(sparse::vstack({ghosts, own}), places_);
  }

 private:
  /// Where each wanted row is, among the ghosts and then the own rows.
  struct Places {
    std::vector<i64> ghosts;
    std::vector<i64> places;

    Places(const Partition& from, int rank, const std::vector<i64>& wanted) {
      const auto is_ghost = [&](i64 row) { return from.owner(row) != rank; };
      std::vector<i64> others;
      std::ranges::copy_if(wanted, std::back_inserter(others), is_ghost);
      ghosts = renumber(others);
      auto next = others.begin();
      for (const i64 row : wanted) {
        places.push_back(is_ghost(row) ? *next++ : std::ssize(ghosts) + row - from.first(rank));
      }
    }
  };

  RowFetch(Group& group, const Partition& from, const Places& found)
      : halo_(group, from, found.ghosts),
        places_(upload_indices(found.places, from.size(), group.device())) {}

  Halo halo_;
  Array places_;
};

/// Each rank gets the host's numbers that rank 0 has for it, or with `gathers` the other way.
template <class T>
void exchange_with_root(Group& group, std::vector<T>& own, std::vector<T>& all,
                        const Partition& split, bool gathers) {
  const auto add = [](std::vector<dist::Message>& messages, int peer, T* data, i64 count) {
    constexpr i64 most = (i64{1} << 30) / sizeof(T);  // MPI counts bytes in an int
    for (i64 done = 0; done < count; done += most) {
      messages.push_back(
          {peer, data + done, static_cast<int>(lesser(most, count - done) * sizeof(T))});
    }
  };
  std::vector<dist::Message> at_root;
  std::vector<dist::Message> at_each;
  own.resize(split.count(group.rank()));
  add(at_each, 0, own.data(), std::ssize(own));
  if (group.rank() == 0) {
    all.resize(split.size());
    for (int rank = 0; rank < group.size(); ++rank) {
      add(at_root, rank, all.data() + split.first(rank), split.count(rank));
    }
  }
  gathers ? group.exchange(at_each, at_root) : group.exchange(at_root, at_each);
}

Partition divided(const Partition& partition, i64 divisor, i64 factor = 1) {
  std::vector<i64> offsets = partition.offsets();
  for (i64& offset : offsets) offset = offset / divisor * factor;
  return Partition(std::move(offsets));
}

/// On rank 0, the graph of the nodes.
direct::Graph gather_graph(Group& group, const dist::Matrix& a, i64 block_size) {
  const auto refuse_above = [](i64 size) {
    if (size <= std::numeric_limits<i32>::max()) return;
    fail<Unsupported>("{}: the graph is too large for the 32-bit indices of METIS", name);
  };
  const Partition nodes = divided(a.row_partition(), block_size);
  refuse_above(nodes.size());
  const SparseMatrix rows = a.local_rows();
  const std::vector<i64> starts = rows.indptr().to_vector<i64>();
  const std::vector<i64> columns = rows.indices().to_vector<i64>();
  direct::Nodes lengths;
  direct::Nodes indices;
  for (i64 row = 0; row < rows.rows(); row += block_size) {
    const i64 first = std::ssize(indices);
    for (i64 p = starts[row]; p < starts[row + block_size]; ++p) {
      indices.push_back(static_cast<i32>(columns[p] / block_size));
    }
    std::sort(indices.begin() + first, indices.end());
    indices.erase(std::unique(indices.begin() + first, indices.end()), indices.end());
    lengths.push_back(static_cast<i32>(std::ssize(indices) - first));
  }
  const Partition entries = group.partition_of(std::ssize(indices));
  refuse_above(entries.size());
  direct::Nodes all_starts;
  direct::Nodes all_indices;
  exchange_with_root(group, lengths, all_starts, nodes, /*gathers=*/true);
  exchange_with_root(group, indices, all_indices, entries, /*gathers=*/true);
  if (group.rank() != 0) return {};
  all_starts.insert(all_starts.begin(), 0);
  std::partial_sum(all_starts.begin(), all_starts.end(), all_starts.begin());
  const auto n = static_cast<i32>(nodes.size());
  return direct::graph_of({n, n, all_starts, all_indices});
}

/// The rank of each node.
direct::Nodes split_graph(const direct::Graph& graph, int ranks) {
  if (ranks > 1 && graph.size() >= least_nodes * ranks && !graph.neighbours.empty()) {
    return direct::split_by_metis(graph, ranks);
  }
  const Partition even = Partition::even(graph.size(), ranks);
  direct::Nodes owners(graph.size());
  for (i32 node = 0; node < graph.size(); ++node) owners[node] = even.owner(node);
  return owners;
}

/// The rows of those nodes.
std::vector<i64> rows_of_nodes(const direct::Nodes& nodes, i64 block_size) {
  std::vector<i64> rows;
  rows.reserve(nodes.size() * block_size);
  for (const i32 node : nodes) {
    for (i64 i = 0; i < block_size; ++i) rows.push_back(node * block_size + i);
  }
  return rows;
}

}  // namespace

struct RowMoves {
  Communicator comm;
  Partition old_rows;
  Partition new_rows;
  /// The old number of each own new row, and the new number of each own old one.
  std::vector<i64> old_numbers;
  std::vector<i64> new_numbers;
  RowFetch forward{DistInternals::group(comm), old_rows, old_numbers};
  RowFetch backward{DistInternals::group(comm), new_rows, new_numbers};

  static dist::Renumbering of(const dist::Matrix& a, i64 block_size);

  void require_split(const Communicator& given, const Partition& rows, const Partition& wanted,
                     const Array& values) const {
    if (given != comm || rows != wanted) {
      fail("Renumbering: the operand must be split as the {} was, among the same ranks",
           &wanted == &old_rows ? "first matrix" : "result of apply");
    }
    implicit::require_constant("Renumbering", "it has no rule", values);
  }

  dist::Vector move(const dist::Vector& x, const Partition& from, const RowFetch& fetch,
                    const Partition& to) const {
    return DistInternals::group(comm).run("Renumbering", [&] {
      require_split(x.comm(), x.partition(), from, x.local());
      return DistInternals::vector(comm, to, fetch(x.local()));
    });
  }
};

dist::Renumbering RowMoves::of(const dist::Matrix& a, i64 block_size) {
  Group& group = DistInternals::group(a.comm());
  group.require_same(name, fmt::format("block_size {}", block_size));
  require_split_alike(name, a);
  require_whole_nodes(name, a.row_partition(), block_size);
  const direct::Graph graph = gather_graph(group, a, block_size);

  // A rank's nodes keep their old order, and with it whatever locality that had.
  std::vector<i64> offsets(group.size() + 1);
  direct::Nodes order;
  direct::Nodes places;
  fail_together(group, [&] {
    if (group.rank() != 0) return;
    const direct::Nodes owners = split_graph(graph, group.size());
    for (const i32 owner : owners) ++offsets[owner + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    std::vector<i64> next = offsets;
    for (const i32 owner : owners) places.push_back(static_cast<i32>(next[owner]++));
    order = direct::inverse_order(places);
  });
  group.all_reduce(offsets, dist::Reduction::sum);
  const Partition nodes(std::move(offsets));
  direct::Nodes own_order;
  direct::Nodes own_places;
  exchange_with_root(group, own_order, order, nodes, /*gathers=*/false);
  exchange_with_root(group, own_places, places, divided(a.row_partition(), block_size),
                     /*gathers=*/false);
  return dist::Renumbering(std::make_shared<RowMoves>(
      RowMoves{a.comm(), a.row_partition(), divided(nodes, 1, block_size),
               rows_of_nodes(own_order, block_size), rows_of_nodes(own_places, block_size)}));
}

}  // namespace tercet::detail

namespace tercet::dist {

using namespace detail;

Renumbering partition_graph(const Matrix& a, i64 block_size) {
  return DistInternals::group(a.comm()).run(name, [&] { return RowMoves::of(a, block_size); });
}

const Partition& Renumbering::partition() const { return moves_->new_rows; }

Array Renumbering::old_numbers() const {
  const std::vector<i64>& numbers = moves_->old_numbers;
  return asarray(numbers, {std::ssize(numbers)}, {.device = moves_->comm.device()});
}

Vector Renumbering::apply(const Vector& x) const {
  return moves_->move(x, moves_->old_rows, moves_->forward, moves_->new_rows);
}

Vector Renumbering::restore(const Vector& x) const {
  return moves_->move(x, moves_->new_rows, moves_->backward, moves_->old_rows);
}

Matrix Renumbering::apply(const Matrix& a) const {
  const RowMoves& moves = *moves_;
  return DistInternals::group(moves.comm).run("Renumbering", [&] {
    moves.require_split(a.comm(), a.row_partition(), moves.old_rows, a.diagonal_block().data());
    require_split_alike("Renumbering", a);
    const auto [rows, window] = RankWindow::rows_of(a);
    const Array numbers =
        window->extended(upload_indices(moves.new_numbers, a.shape()[1], rows.device()));
    const SparseMatrix renamed = sparse::csr_array(rows.data(), gather(numbers, rows.indices()),
                                                   rows.indptr(), {rows.rows(), a.shape()[1]});
    return Matrix(moves.comm, moves.forward(renamed));
  });
}

}  // namespace tercet::dist
