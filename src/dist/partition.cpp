#include <algorithm>

#include "core/fail.hpp"
#include "core/number.hpp"
#include "tercet/dist.hpp"

namespace tercet::dist {

using namespace detail;

Partition::Partition(std::vector<i64> offsets) {
  if (offsets.size() < 2 || offsets[0] != 0 || !std::ranges::is_sorted(offsets)) {
    fail("Partition: needs two or more offsets that start at 0 and never fall");
  }
  offsets_ = std::make_shared<const std::vector<i64>>(std::move(offsets));
}

Partition Partition::even(i64 size, int ranks) {
  if (size < 0 || ranks < 1) fail("Partition: cannot split {} indices among {} ranks", size, ranks);
  std::vector<i64> offsets(ranks + i64{1});
  for (i64 r = 0; r <= ranks; ++r) offsets[r] = r * (size / ranks) + lesser(r, size % ranks);
  return Partition(std::move(offsets));
}

i64 Partition::first(int rank) const {
  if (rank < 0 || rank >= ranks()) fail("Partition: there is no rank {} among {}", rank, ranks());
  return offsets()[rank];
}

i64 Partition::count(int rank) const {
  const i64 start = first(rank);
  return offsets()[rank + 1] - start;
}

int Partition::owner(i64 index) const {
  if (index < 0 || index >= size()) fail("Partition: index {} is outside [0, {})", index, size());
  return static_cast<int>(std::ranges::upper_bound(offsets(), index) - offsets().begin()) - 1;
}

}  // namespace tercet::dist
