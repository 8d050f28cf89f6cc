#pragma once

// What the kernels on full blocks share.

#include <algorithm>
#include <vector>

#include "backend/cpu/host_views.hpp"
#include "backend/interface/precondition.hpp"

namespace tercet::detail::cpu {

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

/// Lists the columns of blocks that a node's row of a product reaches.
template <int Height, int Inner, int Width>
class Reach {
 public:
  explicit Reach(const BlockProduct& product)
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

}  // namespace tercet::detail::cpu
