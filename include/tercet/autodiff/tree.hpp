#pragma once

// A tree is an Array or a SparseMatrix, or a std::tuple, pair, array, vector or map of trees.

#include <cstddef>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tercet/error.hpp"
#include "tercet/operations.hpp"

namespace tercet::autodiff::flat {

/// Calls `visit` on each array and sparse matrix of a tree, in order.
template <class Tree, class Visit>
void each_leaf(Tree& tree, const Visit& visit) {
  using Plain = std::remove_const_t<Tree>;
  if constexpr (std::is_same_v<Plain, Array> || std::is_same_v<Plain, SparseMatrix>) {
    visit(tree);
  } else if constexpr (requires { typename Plain::mapped_type; }) {
    for (auto& entry : tree) each_leaf(entry.second, visit);
  } else if constexpr (std::ranges::range<Plain>) {
    for (auto& branch : tree) each_leaf(branch, visit);
  } else {
    static_assert(
        requires { std::tuple_size<Plain>::value; },
        "this is no array, sparse matrix, or standard container of them");
    std::apply([&](auto&... branches) { (each_leaf(branches, visit), ...); }, tree);
  }
}

/// The arrays and sparse matrices of a tree, in order.
template <class Tree>
ops::Values leaves_of(const Tree& tree) {
  ops::Values leaves;
  each_leaf(tree, [&](const auto& leaf) { leaves.emplace_back(leaf); });
  return leaves;
}

/// A tree like `form`, with these leaves.
template <class Tree>
Tree with_leaves(Tree form, const ops::Values& leaves) {
  std::size_t next = 0;
  each_leaf(form, [&]<class Leaf>(Leaf& leaf) {
    const Leaf* given = next < leaves.size() ? std::get_if<Leaf>(&leaves[next++]) : nullptr;
    if (given == nullptr) throw ArgumentError("a derivative must have the structure of its values");
    leaf = *given;
  });
  return form;
}

/// A tree like `form`, which keeps none of its values alive.
template <class Tree>
Tree hollow(Tree form) {
  each_leaf(form, []<class Leaf>(Leaf& leaf) {
    if constexpr (std::is_same_v<Leaf, Array>) {
      leaf = Array();
    } else {
      leaf = leaf.with_values(ops::placeholder(leaf.data().shape(), leaf.dtype(), leaf.device()));
    }
  });
  return form;
}

}  // namespace tercet::autodiff::flat
