#pragma once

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
  /// As `fetch`, for rows of any lengths that lie in a vector at these offsets.
  Array fetch_ragged(const Array& entries, const std::vector<i64>& shared_offsets,
                     const std::vector<i64>& ghost_offsets) const;

 private:
  Group& group_;
  std::vector<i64> ghosts_;
  i64 ghosts_before_;
  Array shared_;
  /// Counted in rows of `shared_`, and in ghosts.
  std::vector<Transfer> readers_;
  std::vector<Transfer> owners_;
};

/// Rows `rows` of a contiguous array.
Array take_rows(const Array& x, const Array& rows);
/// Adds `terms` to rows `rows`, which are distinct, of a contiguous array.
void add_to_rows(const Array& x, const Array& rows, const Array& terms);

/// Host indices below `bound`, on the device and as narrow as they can be.
Array upload_indices(const std::vector<i64>& indices, i64 bound, const Device& device);

}  // namespace tercet::detail
