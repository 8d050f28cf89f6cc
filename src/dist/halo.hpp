#pragma once

#include <optional>
#include <vector>

#include "dist/group.hpp"

namespace tercet::detail {

/// The rows of other ranks that this one reads, its ghosts, and those of its own that they read.
class Halo {
 public:
  /// `ghosts` ascend, and none is this rank's. Every rank calls this.
  Halo(Group& group, const dist::Partition& partition, std::vector<i64> ghosts);

  const std::vector<i64>& ghosts() const { return ghosts_; }
  /// The count of ghosts that come before this rank's rows.
  i64 ghosts_before() const { return ghosts_before_; }
  /// This rank's rows, counted from its first, once for each rank that reads them.
  const Array& shared() const { return shared_; }

  /// The ghosts' rows of an array, from the `shared` rows on each rank.
  Array fetch(const Array& shared_rows, FunctionRef<void()> meanwhile) const;
  /// The other way: a row for each of `shared`, from a row for each ghost on each rank.
  Array give_back(const Array& ghost_rows, FunctionRef<void()> meanwhile) const;
  /// As `give_back`, and then adds those rows to this rank's rows of `y`.
  void add_back(const Array& ghost_rows, const Array& y, FunctionRef<void()> meanwhile) const;
  /// The same two for the rows of CSR matrices that have the same columns on every rank. They wait.
  SparseMatrix fetch(const SparseMatrix& shared_rows) const;
  SparseMatrix give_back(const SparseMatrix& ghost_rows) const;

 private:
  /// Sums the rows that come back from the ranks that read them.
  struct Collector {
    SparseMatrix sums;
    Array rows;
  };
  const Collector& collector(DType dtype) const;

  Group& group_;
  std::vector<i64> ghosts_;
  i64 ghosts_before_;
  Array shared_;
  /// Counted in rows of `shared_`, and in ghosts.
  std::vector<Transfer> readers_;
  std::vector<Transfer> owners_;
  /// Made on first use, under the group's lock.
  mutable std::optional<Collector> collector_;
};

/// Rows `rows` of a contiguous array.
Array take_rows(const Array& x, const Array& rows);
/// Adds `terms` to rows `rows`, which are distinct, of a contiguous array.
void add_to_rows(const Array& x, const Array& rows, const Array& terms);

/// Replaces each number, none of which is negative, by its place among the distinct ones, and gives
/// those in order.
std::vector<i64> renumber(std::vector<i64>& numbers);

/// In CSR, from positions on the host.
SparseMatrix from_entries(const Array& values, const std::vector<i64>& rows,
                          const std::vector<i64>& cols, const Shape& shape, const Device& device);

/// Host indices below `bound`, on the device and as narrow as they can be.
Array upload_indices(const std::vector<i64>& indices, i64 bound, const Device& device);

}  // namespace tercet::detail
