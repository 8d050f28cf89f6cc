// The entries whose flags are true. They are taken in blocks that ignore the ends of rows, which a
// branch could not foresee, and each row's offset is then read from the running count of its block.

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "backend/cpu/host_views.hpp"
#include "backend/interface/row_choices.hpp"
#include "core/dispatch.hpp"
#include "runtime/recording.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

// A block's running counts stay in the first cache.
constexpr i64 block = 2048;

/// Copies the kept entries of the block from `first` on to the places from `k` to before `stop`.
template <class T, class I>
void keep_block(const KeepFlagged& job, i64 first, i64 k, i64 stop) {
  const Rows<T, I> a(job.a);
  const Rows<T, I> c(job.c);
  const u8* flags = pointer<u8>(job.flags);
  std::array<I, block> before;
  i64 p = first;
  // An entry that is dropped is written too, and then overwritten, so that no flag takes a branch.
  for (; k < stop; ++p) {
    before[p - first] = static_cast<I>(k);
    c.indices[k] = a.indices[p];
    c.values[k] = a.values[p];
    k += static_cast<i64>(flags[p] != 0);
  }
  std::fill(before.begin() + (p - first), before.end(), static_cast<I>(stop));
  I* offsets = pointer<I>(job.c.offsets);
  const i64 count = job.a.rows + 1;
  for (i64 i = std::lower_bound(a.offsets, a.offsets + count, first) - a.offsets;
       i < count && a.offsets[i] < first + block; ++i) {
    offsets[i] = before[a.offsets[i] - first];
  }
}

}  // namespace

void KeepFlagged::on_cpu() const {
  refuse_capture();
  // The offsets that equal the count of entries need a block too.
  const i64 blocks = a.nnz() / block + 1;
  std::vector<i64> starts(blocks + 1);
  parallel_ranges(blocks, 0.05 * block, [&](i64 begin, i64 end) {
    for (i64 b = begin; b < end; ++b) {
      const u8* marks = pointer<u8>(flags) + b * block;
      const i64 size = lesser(block, a.nnz() - b * block);
      u16 kept = 0;
      for (i64 p = 0; p < size; ++p) kept += static_cast<u16>(marks[p] != 0);
      starts[b + 1] = kept;
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  dispatch_size(a.values.dtype, [&]<class T>() {
    dispatch_index(a.indices.dtype, [&]<class I>() {
      parallel_ranges(blocks, 0.7 * block, [&](i64 begin, i64 end) {
        for (i64 b = begin; b < end; ++b)
          keep_block<T, I>(*this, b * block, starts[b], starts[b + 1]);
      });
    });
  });
}

}  // namespace tercet::detail
