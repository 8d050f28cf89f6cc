// A block of columns of a square has as many entries as the block of rows with its number, and each
// of its tiles as many as the tile across the diagonal. So the tiles of each block of rows are made
// contiguous where they lie, and then change places in pairs.

#include <cstring>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/factor.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

class Tiles {
 public:
  Tiles(const Matrices& a, i64 side)
      : item_(itemsize(a.dtype)),
        data_(reinterpret_cast<char*>(a.buffer->address()) + a.offset * item_),
        order_(a.rows),
        side_(side) {}

  i64 count() const { return ceil_div(order_, side_); }

  /// Makes the tiles of a block of rows contiguous, or else its rows.
  void arrange(i64 i, bool by_tiles) const {
    const i64 bytes = size(i) * order_ * item_;
    const Scratch<char> copy(bytes);
    char* const rows = tile(i, 0);
    std::memcpy(copy.data(), rows, bytes);
    for (i64 row = 0; row < size(i); ++row) {
      for (i64 j = 0; j < count(); ++j) {
        const i64 in_row = (row * order_ + j * side_) * item_;
        const i64 in_tile = tile(i, j) - rows + row * size(j) * item_;
        std::memcpy(rows + (by_tiles ? in_tile : in_row), &copy[by_tiles ? in_row : in_tile],
                    size(j) * item_);
      }
    }
  }

  /// Over all i, this exchanges each pair once.
  void exchange(i64 i) const {
    const Scratch<char> held(side_ * side_ * item_);
    for (i64 j = 0; j < count(); ++j) {
      if (j == i || (j < i) == ((i + j) % 2 == 0)) continue;
      const i64 bytes = size(i) * size(j) * item_;
      std::memcpy(held.data(), tile(i, j), bytes);
      std::memcpy(tile(i, j), tile(j, i), bytes);
      std::memcpy(tile(j, i), held.data(), bytes);
    }
  }

 private:
  i64 size(i64 i) const { return lesser(side_, order_ - i * side_); }
  char* tile(i64 i, i64 j) const { return data_ + (i * order_ + j * size(i)) * side_ * item_; }

  i64 item_;
  char* data_;
  i64 order_;
  i64 side_;
};

}  // namespace

void StackColumns::on_cpu() const {
  const Tiles tiles(a, width);
  // In pairs, the copies of any number of threads take at most half the memory of the matrix.
  const auto arrange = [&] {
    parallel_for(ceil_div(tiles.count(), 2), [&](i64 pair) {
      for (i64 i = 2 * pair; i < lesser(2 * pair + 2, tiles.count()); ++i) tiles.arrange(i, !undo);
    });
  };
  if (!undo) arrange();
  parallel_for(tiles.count(), [&](i64 i) { tiles.exchange(i); });
  if (undo) arrange();
}

}  // namespace tercet::detail
