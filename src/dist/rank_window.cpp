#include "dist/rank_window.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "dist/agreement.hpp"
#include "dist/row_block.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::detail {

namespace {

constexpr i64 unused = -1;

i64 count_below(const std::vector<i64>& ascending, i64 bound) {
  return std::ranges::lower_bound(ascending, bound) - ascending.begin();
}

Window::Extent extent_of(const dist::Partition& partition, int rank,
                         const std::vector<i64>& ghosts) {
  int ranks = 0;
  for (int r = 0; r < partition.ranks(); ++r) ranks += partition.count(r) > 0 ? 1 : 0;
  return {.before = count_below(ghosts, partition.first(rank)),
          .own = partition.count(rank),
          .size = partition.count(rank) + std::ssize(ghosts),
          .first = partition.first(rank),
          .total = partition.size(),
          .ranks = ranks,
          .shared = true};
}

/// A matrix in the window `from`, in other columns: the ghosts go to `ghost_columns`, and the own
/// unknowns to those from `own_column` on.
SparseMatrix moved_columns(const SparseMatrix& a, const Window::Extent& from,
                           const std::vector<i64>& ghost_columns, i64 own_column, i64 cols) {
  const Array ghosts = upload_indices(ghost_columns, cols, a.device());
  const Array own = count_up(backend_of(ghosts), ghosts.dtype(), from.own, {.shift = own_column});
  const Array columns = concat(
      {ghosts.slice(0, {.stop = from.before}), own, ghosts.slice(0, {.start = from.before})});
  return with_columns(a, gather(columns, a.indices()), cols);
}

/// Gives runs of ranks to the first of each that has any index, so that it has at least `least`.
dist::Partition merge_ranks(const dist::Partition& partition, i64 least) {
  std::vector<i64> offsets(partition.ranks() + 1);
  int leader = -1;
  for (int rank = 0; rank < partition.ranks(); ++rank) {
    if (partition.count(rank) == 0) continue;
    const bool enough_left = partition.size() - partition.first(rank) >= least;
    if (leader < 0 || (offsets[leader + 1] >= least && enough_left)) leader = rank;
    offsets[leader + 1] += partition.count(rank);
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  return dist::Partition(std::move(offsets));
}

}  // namespace

RankWindow::RankWindow(const dist::Communicator& comm, dist::Partition partition,
                       std::vector<i64> ghosts, i64 least_rows)
    : Window(extent_of(partition, comm.rank(), ghosts)),
      comm_(comm),
      group_(DistInternals::group(comm)),
      partition_(std::move(partition)),
      halo_(group_, partition_, std::move(ghosts)),
      least_rows_(least_rows) {}

WindowRows RankWindow::rows_of(const dist::Matrix& a, i64 block_size, i64 least_rows) {
  const RowBlock& block = DistInternals::block(a);
  const std::vector<i64>& read = block.halo().ghosts();
  const Extent from = extent_of(block.columns(), a.comm().rank(), read);
  std::vector<i64> ghosts;
  std::vector<i64> places;
  for (const i64 ghost : read) {
    const i64 part = ghost % block_size;
    if (ghosts.empty() || ghosts.back() < ghost) {
      for (i64 i = 0; i < block_size; ++i) ghosts.push_back(ghost - part + i);
    }
    places.push_back(std::ssize(ghosts) - block_size + part + (ghost < from.first ? 0 : from.own));
  }
  const auto window =
      std::make_shared<RankWindow>(a.comm(), block.columns(), std::move(ghosts), least_rows);
  const SparseMatrix rows = block.compact_rows();
  if (window->size() == from.size) return {rows, window};
  return {moved_columns(rows, from, places, window->extent().before, window->size()), window};
}

SparseMatrix RankWindow::numbered(const SparseMatrix& a) const {
  return moved_columns(a, extent(), halo_.ghosts(), extent().first, total());
}

void RankWindow::fetch(const Array& x) const {
  if (halo_.ghosts().empty() && halo_.shared().size() == 0) return;
  const Array ghosts = halo_.fetch(take_rows(own_part(x), halo_.shared()), [] {});
  copy_into(ghosts.slice(0, lower()), x.slice(0, lower()));
  copy_into(ghosts.slice(0, {.start = extent().before}), x.slice(0, upper()));
}

void RankWindow::add_to_owners(const Array& x) const {
  if (halo_.ghosts().empty() && halo_.shared().size() == 0) return;
  halo_.add_back(contiguous(concat({x.slice(0, lower()), x.slice(0, upper())})), own_part(x),
                 [] {});
}

std::vector<i64> RankWindow::ghosts_in(const SparseMatrix& a) const {
  const Array marks = allocate_filled(group_.on(), DType::int32, {a.nnz()}, 1);
  const Array used = scatter(marks, a.indices(), size());
  const auto flags = concat({used.slice(0, lower()), used.slice(0, upper())}).to_vector<i32>();
  std::vector<i64> ghosts = halo_.ghosts();
  for (std::size_t i = 0; i < ghosts.size(); ++i) {
    if (flags[i] == 0) ghosts[i] = unused;
  }
  return ghosts;
}

RankWindow::Joined RankWindow::join(const SparseMatrix& known, std::vector<i64> known_ghosts,
                                    const SparseMatrix& arrived) const {
  const Extent& from = extent();
  const auto is_ghost = [&](i64 index) {
    return index != unused && (index < from.first || index >= from.first + from.own);
  };
  std::vector<i64> new_columns = arrived.indices().to_vector<i64>();
  std::vector<i64> others;
  std::ranges::copy_if(known_ghosts, std::back_inserter(others), is_ghost);
  std::ranges::copy_if(new_columns, std::back_inserter(others), is_ghost);
  const auto window =
      std::make_shared<RankWindow>(comm_, partition_, renumber(others), least_rows_);

  const i64 before = window->extent().before;
  auto next = others.begin();
  for (std::vector<i64>* indices : {&known_ghosts, &new_columns}) {
    for (i64& index : *indices) {
      if (is_ghost(index)) {
        index = *next++ + (index < from.first ? 0 : from.own);
      } else if (index != unused) {
        index += before - from.first;
      }
    }
  }
  const i64 cols = window->size();
  return {window, moved_columns(known, from, known_ghosts, before, cols),
          with_columns(arrived, upload_indices(new_columns, cols, comm_.device()), cols)};
}

WindowRows RankWindow::with_ghost_rows(const WindowRows& own) const {
  const auto& columns = dynamic_cast<const RankWindow&>(*own.columns);
  const SparseMatrix shared = columns.numbered(sparse::select(own.matrix, halo_.shared()));
  const auto [window, known, arrived] =
      columns.join(own.matrix, columns.halo_.ghosts(), halo_.fetch(shared));
  return {sparse::vstack({sparse::select(arrived, lower()), known,
                          sparse::select(arrived, Slice{.start = extent().before})}),
          window};
}

WindowRows RankWindow::placed(const SparseMatrix& a) const {
  const std::vector<i64> none(halo_.ghosts().size(), unused);
  const Joined both = join(without_entries(a, 0, size()), none, a);
  return {both.arrived, both.window};
}

WindowRows RankWindow::summed_at_owners(const WindowRows& terms) const {
  const auto& columns = dynamic_cast<const RankWindow&>(*terms.columns);
  const SparseMatrix& a = terms.matrix;
  const SparseMatrix sent =
      sparse::vstack({sparse::select(a, lower()), sparse::select(a, upper())});
  const SparseMatrix received = halo_.give_back(columns.numbered(sent));
  const SparseMatrix own = own_rows(a);
  const auto [window, known, arrived] = columns.join(own, columns.ghosts_in(own), received);
  if (arrived.nnz() == 0) return {known, window};

  const Array& rows = halo_.shared();
  const auto targets = std::make_shared<Pattern>(
      rows.size(), extent().own, rows, count_up(group_.on(), rows.dtype(), rows.size() + 1));
  const SparseMatrix spreading = Internals::sparse(
      Format::csr, targets, allocate_filled(group_.on(), a.dtype(), {rows.size()}, 1));
  return {known + matmul(spreading.T().asformat(Format::csr), arrived), window};
}

std::shared_ptr<const Window> RankWindow::merged(const dist::Partition& made,
                                                 i64 least_rows) const {
  const int rank = comm_.rank();
  const dist::Partition fewer = merge_ranks(made, least_rows);
  std::vector<i64> ghosts(fewer.count(rank) > 0 ? 0 : made.count(rank));
  std::iota(ghosts.begin(), ghosts.end(), made.first(rank));
  return std::make_shared<RankWindow>(comm_, fewer, std::move(ghosts), least_rows_);
}

std::shared_ptr<const Window> RankWindow::coarser(i64 count) const {
  return merged(group_.partition_of(count), least_rows_);
}

std::shared_ptr<const Window> RankWindow::gathered() const {
  const i64 ranks = larger(extent().ranks / 2, 1);
  return merged(partition_, larger(least_rows_, total() / (ranks + 1) + 1));
}

std::shared_ptr<const Window> RankWindow::nodes(i64 side) const {
  std::vector<i64> offsets = partition_.offsets();
  for (i64& offset : offsets) offset /= side;
  std::vector<i64> ghosts;
  for (const i64 ghost : halo_.ghosts()) {
    if (ghost % side == 0) ghosts.push_back(ghost / side);
  }
  return std::make_shared<RankWindow>(comm_, dist::Partition(std::move(offsets)), std::move(ghosts),
                                      least_rows_);
}

i64 RankWindow::count(i64 own) const {
  std::array<i64, 1> sum = {own};
  group_.all_reduce(sum, dist::Reduction::sum);
  return sum[0];
}

Array RankWindow::summed(const Array& own) const {
  Array sum = own.copy();
  group_.all_reduce(sum, dist::Reduction::sum);
  return sum;
}

// Neither MPI nor NCCL says what an extreme makes of NaN.
Array RankWindow::largest(const Array& own) const {
  Array most = where(equal(own, own), own, std::numeric_limits<double>::infinity());
  group_.all_reduce(most, dist::Reduction::max);
  return most;
}

void RankWindow::together(FunctionRef<void()> work) const { fail_together(group_, work); }

void RankWindow::run(FunctionRef<void()> work) const { group_.run("multigrid", work); }

std::function<void(const Array&)> RankWindow::rank_sum() const { return rank_sum_of(comm_); }

}  // namespace tercet::detail
