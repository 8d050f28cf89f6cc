#include "dist/halo.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "backend/interface/structure.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/creation.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"

namespace tercet::detail {

namespace {

/// Parts that follow one another, for the ranks whose count is not zero.
std::vector<Transfer> parts_of(const std::vector<i64>& counts) {
  std::vector<Transfer> parts;
  i64 first = 0;
  for (int peer = 0; peer < std::ssize(counts); first += counts[peer++]) {
    if (counts[peer] > 0) parts.push_back({peer, first, counts[peer]});
  }
  return parts;
}

/// From rows to elements, where row i starts at element `start(i)`.
std::vector<Transfer> in_elements(std::vector<Transfer> parts, FunctionRef<i64(i64)> start) {
  for (Transfer& part : parts) {
    part = {part.peer, start(part.first), start(part.first + part.count) - start(part.first)};
  }
  return parts;
}

Array move_rows(Group& group, const Array& from, const std::vector<Transfer>& sends,
                const std::vector<Transfer>& receives, FunctionRef<void()> meanwhile) {
  const i64 rows = receives.empty() ? 0 : receives.back().first + receives.back().count;
  Array to = allocate(group.on(), from.dtype(), with_rows(from, rows));
  const auto start = [width = row_size(from)](i64 row) { return row * width; };
  group.exchange(from, in_elements(sends, start), to, in_elements(receives, start), meanwhile);
  return to;
}

SparseMatrix move_rows(Group& group, const SparseMatrix& from, const std::vector<Transfer>& sends,
                       const std::vector<Transfer>& receives) {
  const Array starts = from.indptr().astype(DType::int64);
  const Array lengths =
      move_rows(group, all_but_first(starts) - all_but_last(starts), sends, receives, [] {});
  std::vector<i64> offsets = lengths.to_vector<i64>();
  offsets.insert(offsets.begin(), 0);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  const std::vector<i64> sent = starts.to_vector<i64>();
  const auto move = [&](const Array& entries) {
    Array to = allocate(group.on(), entries.dtype(), {offsets.back()});
    group.exchange(entries, in_elements(sends, [&](i64 row) { return sent[row]; }), to,
                   in_elements(receives, [&](i64 row) { return offsets[row]; }));
    return to;
  };
  // The index dtype of a rank's rows follows its count of entries, but the ranks need the same.
  const Device& device = group.device();
  const DType wire = choose_index_dtype("matmul", device, {}, 0, from.cols(), 0);
  const Array indices = move(from.indices().astype(wire));
  const Array values = move(from.data());
  return sparse::csr_array(values, indices, upload_indices(offsets, offsets.back(), device),
                           {lengths.size(), from.cols()});
}

/// The positions in `x` of those rows' elements.
Array elements_of(const Array& x, const Array& rows) {
  const i64 width = row_size(x);
  if (width == 1) return rows;
  const DType dtype = choose_index_dtype("matmul", x.device(), {}, x.size(), width, 0);
  const Array places =
      expand_dims(rows.astype(dtype), 1) * width + count_up(backend_of(x), dtype, width);
  return reshape(contiguous(places), {places.size()});
}

}  // namespace

Halo::Halo(Group& group, const dist::Partition& partition, std::vector<i64> ghosts)
    : group_(group),
      ghosts_(std::move(ghosts)),
      ghosts_before_(std::ranges::lower_bound(ghosts_, partition.first(group.rank())) -
                     ghosts_.begin()) {
  std::vector<i64> counts(group.size());
  std::vector<i64> wanted;
  wanted.reserve(ghosts_.size());
  for (const i64 ghost : ghosts_) {
    const int owner = partition.owner(ghost);
    ++counts[owner];
    wanted.push_back(ghost - partition.first(owner));
  }
  owners_ = parts_of(counts);
  readers_ = parts_of(group.all_to_all(counts));
  const Array asked =
      give_back(asarray(wanted, {std::ssize(wanted)}, {.device = group.device()}), [] {});
  shared_ = asked.astype(choose_index_dtype("Matrix", group.device(), {},
                                            partition.count(group.rank()), asked.size(), 0));
}

Array Halo::fetch(const Array& shared_rows, FunctionRef<void()> meanwhile) const {
  return move_rows(group_, shared_rows, readers_, owners_, meanwhile);
}

Array Halo::give_back(const Array& ghost_rows, FunctionRef<void()> meanwhile) const {
  return move_rows(group_, ghost_rows, owners_, readers_, meanwhile);
}

void Halo::add_back(const Array& ghost_rows, const Array& y, FunctionRef<void()> meanwhile) const {
  const Array terms = give_back(ghost_rows, meanwhile);
  if (terms.size() == 0) return;
  const Collector& by_row = collector(terms.dtype());
  add_to_rows(y, by_row.rows, matmul(by_row.sums, terms));
}

SparseMatrix Halo::fetch(const SparseMatrix& shared_rows) const {
  return move_rows(group_, shared_rows, readers_, owners_);
}

SparseMatrix Halo::give_back(const SparseMatrix& ghost_rows) const {
  return move_rows(group_, ghost_rows, owners_, readers_);
}

const Halo::Collector& Halo::collector(DType dtype) const {
  if (collector_ && collector_->sums.dtype() == dtype) return *collector_;
  const Device& device = group_.device();
  std::vector<i64> targets = shared_.to_vector<i64>();
  const std::vector<i64> rows = renumber(targets);
  const i64 count = std::ssize(targets);
  std::vector<i64> sources(count);
  std::iota(sources.begin(), sources.end(), 0);
  collector_ = {from_entries(ones({count}, {dtype, device}), targets, sources,
                             {std::ssize(rows), count}, device),
                asarray(rows, {std::ssize(rows)}, {shared_.dtype(), device})};
  return *collector_;
}

Array take_rows(const Array& x, const Array& rows) {
  return reshape(gather(reshape(x, {x.size()}), elements_of(x, rows)), with_rows(x, rows.size()));
}

void add_to_rows(const Array& x, const Array& rows, const Array& terms) {
  if (terms.size() == 0) return;
  const Array places = elements_of(x, rows);
  const Array sums = gather(reshape(x, {x.size()}), places) + reshape(terms, {terms.size()});
  backend_of(x).run(Scatter{span_of(sums), span_of(places), span_of(x)});
}

// Most numbers repeat, so a hash table finds the distinct ones, and only those are sorted.
std::vector<i64> renumber(std::vector<i64>& numbers) {
  std::vector<i64> slots(std::bit_ceil(2 * numbers.size() + 2), -1);
  const int shift = std::countl_zero(slots.size()) + 1;
  std::vector<std::pair<i64, i64>> found;
  for (i64& number : numbers) {
    u64 slot = static_cast<u64>(number) * 0x9e3779b97f4a7c15 >> shift;
    while (slots[slot] >= 0 && slots[slot] != number) slot = (slot + 1) & (slots.size() - 1);
    if (slots[slot] < 0) found.emplace_back(number, slot);
    slots[slot] = number;
    number = static_cast<i64>(slot);
  }
  std::ranges::sort(found);
  std::vector<i64> distinct;
  distinct.reserve(found.size());
  for (const auto& [number, slot] : found) {
    slots[slot] = std::ssize(distinct);
    distinct.push_back(number);
  }
  for (i64& number : numbers) number = slots[number];
  return distinct;
}

SparseMatrix from_entries(const Array& values, const std::vector<i64>& rows,
                          const std::vector<i64>& cols, const Shape& shape, const Device& device) {
  return sparse::coo_array(values, upload_indices(rows, shape[0], device),
                           upload_indices(cols, shape[1], device), shape, {.device = device})
      .asformat(Format::csr);
}

Array upload_indices(const std::vector<i64>& indices, i64 bound, const Device& device) {
  return asarray(indices, {std::ssize(indices)},
                 {choose_index_dtype("Matrix", device, {}, bound, 0, 0), device});
}

}  // namespace tercet::detail
