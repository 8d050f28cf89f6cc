#pragma once

// Host values, split among the ranks.

#include "world.hpp"

namespace tercet::test {

using dist::Partition;

/// Even shares; and where there are several ranks, uneven ones of which the first is empty.
inline std::vector<Partition> partitions(i64 size) {
  const int ranks = world().size();
  if (ranks == 1) return {Partition::even(size, 1)};
  Sizes uneven{0};
  for (i64 rank = 0; rank < ranks; ++rank)
    uneven.push_back(size * rank * rank / (ranks - 1) / (ranks - 1));
  return {Partition::even(size, ranks), Partition(uneven)};
}

inline Host own_rows(const Host& a, const Partition& rows) {
  return rows_of(a, rows.range(world().rank()));
}

inline dist::Matrix split(const Host& a, DType dtype, const Partition& rows,
                          const std::optional<Partition>& columns = {},
                          Format format = Format::csr) {
  return {world(), upload(entries_of(own_rows(a, rows)), dtype, format), columns};
}

inline dist::Vector split_dense(const Host& x, DType dtype, const Partition& rows) {
  const Layout layout = small() || x.shape.size() == 1 ? Layout::contiguous : next_layout();
  return {world(), upload(own_rows(x, rows), dtype, layout)};
}

inline Host as_vector(const Host& column) { return {Shape{column.rows()}, column.values}; }

}  // namespace tercet::test
