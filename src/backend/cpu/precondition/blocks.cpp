// Kernels for CSR matrices whose entries fill whole blocks. The rows of a node have the same
// columns, so one index serves a block. These fill the blocks, and count those of a product.

#include <algorithm>
#include <vector>

#include "backend/cpu/precondition/blocks.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

/// Makes `starts` the first columns of the blocks in which a node's rows have entries, ascending.
void list_blocks(const Rows<char, i32>& a, i64 node, i32 side, std::vector<i32>& starts) {
  starts.clear();
  for (i64 row = node * side; row < (node + 1) * side; ++row) {
    const std::size_t known = starts.size();
    std::size_t next = 0;
    i32 covered = 0;
    for (i64 p = a.offsets[row], end = a.offsets[row + 1]; p < end; ++p) {
      const i32 column = a.indices[p];
      if (column < covered) continue;
      while (next < known && starts[next] + side <= column) ++next;
      const bool listed = next < known && starts[next] <= column;
      covered = (listed ? starts[next] : starts.emplace_back(column - column % side)) + side;
    }
    if (known > 0 && starts.size() > known) std::ranges::sort(starts);
  }
}

}  // namespace

bool CountPadded::on_cpu() const {
  return dispatch_real(a, [&]<class T>() {
    parallel_nodes(a, side, 1, [&](i64 begin, i64 end) {
      std::vector<i32> starts;
      for (i64 node = begin; node < end; ++node) {
        list_blocks(Rows<char, i32>(a), node, static_cast<i32>(side), starts);
        std::fill_n(pointer<i64>(counts) + node * side, side, std::ssize(starts) * side);
      }
    });
    return true;
  });
}

void FillPadded::on_cpu() const {
  dispatch_real(a, [&]<class T>() {
    parallel_nodes(a, side, 2, [&](i64 begin, i64 end) {
      const Rows<T, i32> from(a);
      const Rows<T, i32> to(c);
      std::vector<i32> starts;
      for (i64 row = begin * side; row < end * side; ++row) {
        if (row % side == 0) {
          list_blocks(Rows<char, i32>(a), row / side, static_cast<i32>(side), starts);
        }
        i64 p = from.offsets[row];
        i64 q = to.offsets[row];
        const i64 last = from.offsets[row + 1];
        for (const i32 start : starts) {
          for (i32 column = start; column < start + side; ++column, ++q) {
            to.indices[q] = column;
            to.values[q] = p < last && from.indices[p] == column ? from.values[p++] : 0;
          }
        }
      }
    });
    return true;
  });
}

bool CountBlockProduct::on_cpu() const {
  return dispatch_blocks(product, [&]<class T, int Height, int Inner, int Width>() {
    parallel_nodes(product.a, Height, 1, [&](i64 begin, i64 end) {
      Reach<Height, Inner, Width> reach(product);
      for (i64 node = begin; node < end; ++node) {
        std::fill_n(pointer<i64>(counts) + node * Height, Height,
                    std::ssize(reach.of(node)) * Width);
      }
    });
  });
}

}  // namespace tercet::detail
