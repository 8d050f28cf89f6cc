// Kernels for CSR matrices whose entries fill whole blocks. The rows of a node have the same
// columns, so one index serves a block, and its values are multiplied in registers. A task owns
// nodes and takes their blocks in order, so the bits do not depend on the threads.

#include <algorithm>
#include <vector>

#include "backend/cpu/host_views.hpp"
#include "backend/interface/precondition.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

/// Calls `f.operator()<T, Sizes...>()` if the sizes are these.
template <class T, int... Sizes, class F>
bool call_if(const F& f, std::initializer_list<i64> sizes) {
  if (!std::ranges::equal(sizes, std::initializer_list<i64>{Sizes...})) return false;
  f.template operator()<T, Sizes...>();
  return true;
}

/// Gives what `f.operator()<T>()` does for real values with int32 indices, and else false.
template <class F>
bool dispatch_real(const SparseRows& a, const F& f) {
  if (a.indices.dtype != DType::int32 || is_complex(a.values.dtype) || a.nnz() == 0) return false;
  return a.values.dtype == DType::float32 ? f.template operator()<float>()
                                          : f.template operator()<double>();
}

/// The sizes are those of elasticity: 2 or 3 unknowns at a node, and 3 or 6 rigid motions.
template <class F>
bool dispatch_blocks(const BlockProduct& product, const F& f) {
  const std::initializer_list<i64> s{product.a_blocks.height, product.a_blocks.width,
                                     product.width};
  return product.b.indices.dtype == DType::int32 && dispatch_real(product.a, [&]<class T>() {
           return call_if<T, 3, 3, 6>(f, s) || call_if<T, 6, 3, 6>(f, s) ||
                  call_if<T, 6, 6, 6>(f, s) || call_if<T, 2, 2, 3>(f, s) ||
                  call_if<T, 3, 2, 3>(f, s) || call_if<T, 3, 3, 3>(f, s) ||
                  call_if<T, 3, 3, 1>(f, s) || call_if<T, 1, 3, 1>(f, s) ||
                  call_if<T, 6, 6, 1>(f, s);
         });
}

/// Calls `task(begin, end)` on ranges of nodes; `cost` is per entry.
template <class Task>
void parallel_nodes(const SparseRows& a, i64 height, double cost, const Task& task) {
  parallel_rows(pointer<i32>(a.offsets), a.rows, cost,
                [&](i64 begin, i64 end) { task(ceil_div(begin, height), ceil_div(end, height)); });
}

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

/// Lists the columns of blocks that a node's row of a product reaches.
template <int Height, int Inner, int Width>
class BlockReach {
 public:
  explicit BlockReach(const BlockProduct& product)
      : a_(product.a), b_(product.b), last_node_(product.b.cols / Width, -1) {}

  std::vector<i32>& of(i64 node) {
    columns_.clear();
    for (i64 p = a_.offsets[node * Height]; p < a_.offsets[node * Height + 1]; p += Inner) {
      const i32 k = a_.indices[p];
      for (i64 q = b_.offsets[k], end = b_.offsets[k + 1]; q < end; q += Width) {
        const u32 column = static_cast<u32>(b_.indices[q]) / Width;
        if (last_node_[column] == node) continue;
        last_node_[column] = static_cast<i32>(node);
        columns_.push_back(static_cast<i32>(column));
      }
    }
    return columns_;
  }

 private:
  Rows<char, i32> a_;
  Rows<char, i32> b_;
  std::vector<i32> last_node_;
  std::vector<i32> columns_;
};

/// c += a b, where the rows of `b` lie `b_stride` apart.
template <class T, int Height, int Inner, int Width>
TERCET_INLINE void add_product(const T (&a)[Height][Inner], const T* __restrict b, i64 b_stride,
                               T* __restrict c) {
#pragma GCC unroll 6
  for (int i = 0; i < Height; ++i) {
    for (int j = 0; j < Width; ++j) {
      T sum = c[i * Width + j];
#pragma GCC unroll 6
      for (int k = 0; k < Inner; ++k) sum += a[i][k] * b[k * b_stride + j];
      c[i * Width + j] = sum;
    }
  }
}

template <class T, int Height, int Inner, int Width>
void fill_nodes(const FillBlockProduct& job, i64 begin, i64 end) {
  constexpr int block = Height * Width;
  const Rows<T, i32> a(job.product.a);
  const Rows<T, i32> b(job.product.b);
  const Rows<T, i32> c(job.c);
  BlockReach<Height, Inner, Width> reach(job.product);
  std::vector<i32> slots(job.c.cols / Width);
  std::vector<T> sums;
  for (i64 node = begin; node < end; ++node) {
    std::vector<i32>& columns = reach.of(node);
    std::ranges::sort(columns);
    for (i32 slot = 0; slot < std::ssize(columns); ++slot) slots[columns[slot]] = slot;
    sums.assign(columns.size() * block, 0);

    const i64 first = a.offsets[node * Height];
    const i64 a_stride = a.offsets[node * Height + 1] - first;
    for (i64 p = first; p < first + a_stride; p += Inner) {
      T left[Height][Inner];
      for (int i = 0; i < Height; ++i) std::copy_n(a.values + p + i * a_stride, Inner, left[i]);
      const i64 start = b.offsets[a.indices[p]];
      const i64 b_stride = b.offsets[a.indices[p] + 1] - start;
      for (i64 q = start; q < start + b_stride; q += Width) {
        const i64 slot = slots[static_cast<u32>(b.indices[q]) / Width];
        add_product<T, Height, Inner, Width>(left, b.values + q, b_stride, &sums[slot * block]);
      }
    }

    for (int i = 0; i < Height; ++i) {
      i64 to = c.offsets[node * Height + i];
      for (i64 slot = 0; slot < std::ssize(columns); ++slot, to += Width) {
        for (int j = 0; j < Width; ++j) {
          c.indices[to + j] = columns[slot] * Width + j;
          c.values[to + j] = sums[slot * block + i * Width + j];
        }
      }
    }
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
      BlockReach<Height, Inner, Width> reach(product);
      for (i64 node = begin; node < end; ++node) {
        std::fill_n(pointer<i64>(counts) + node * Height, Height,
                    std::ssize(reach.of(node)) * Width);
      }
    });
  });
}

void FillBlockProduct::on_cpu() const {
  dispatch_blocks(product, [&]<class T, int Height, int Inner, int Width>() {
    parallel_nodes(product.a, Height, Width, [&](i64 begin, i64 end) {
      fill_nodes<T, Height, Inner, Width>(*this, begin, end);
    });
  });
}

}  // namespace tercet::detail
