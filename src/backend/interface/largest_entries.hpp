#pragma once

// The largest entries of each row of a sparse product, on the CPU, which finds them as it sums.

#include <memory>
#include <optional>

#include "backend/interface/sparse.hpp"

namespace tercet::detail {

/// The entries that were kept, until they have a matrix to go to.
class KeptEntries {
 public:
  virtual ~KeptEntries() = default;
};

/// Keeps up to `most` entries of each row of a b, of those above the `threshold`, and writes their
/// count to the int64 `counts`. The values are float, double or i64, and `a` may have an `order`.
/// NaN is the largest value but is above no threshold, and of equal values the first column wins.
struct KeepLargest {
  SparseRows a{};
  SparseRows b{};
  i64 most = 0;
  /// Of the values' dtype.
  std::optional<Constant> threshold{};
  Span counts{};

  std::unique_ptr<KeptEntries> on_cpu() const;
};

/// Writes the indices and values of `c`, whose offsets follow from those counts.
struct WriteKept {
  const KeptEntries& kept;
  SparseRows c{};

  void on_cpu() const;
};

}  // namespace tercet::detail
