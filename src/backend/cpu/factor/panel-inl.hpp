// The updates of a left-looking factorization, on columns that are held as rows of packs.

#if defined(TERCET_PANEL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_PANEL_INL
#undef TERCET_PANEL_INL
#else
#define TERCET_PANEL_INL
#endif

#include "backend/cpu/dense/turned-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

/// The columns that share each load of an earlier one.
inline constexpr i64 column_group = 4;

/// Copies `a` to `columns`, with zeros in the rest of their last packs; or if not `Load`, back.
template <bool Load, class T>
void move_columns(Matrix<T> a, PackedRows<T> columns) {
  const i64 packs = ceil_div(a.rows, lanes<T>);
  if constexpr (complex_type<T>) {
    Load ? columns.load(a.transposed(), packs) : columns.store(a.transposed());
  } else {
    for (i64 j = 0; Load && j < a.cols; ++j) columns.row(j)[packs - 1] = splat(T(0));
    move_turned<Load>(
        a, {reinterpret_cast<T*>(columns.packs), a.cols, a.rows, columns.stride * lanes<T>, 1});
  }
}

/// `Packs` packs from `p` on, of `Count` columns from `j` on, lose `factor(k, column)` times each
/// column k from `first` to j.
template <i64 Count, i64 Packs, class T>
HWY_INLINE void subtract_tile(PackedRows<T> columns, i64 first, i64 j, i64 p, const auto& factor) {
  Pack<T> sums[Count][Packs];
#pragma GCC unroll 16
  for (i64 e = 0; e < Count * Packs; ++e) {
    sums[e / Packs][e % Packs] = columns.row(j + e / Packs)[p + e % Packs];
  }
  for (i64 k = first; k < j; ++k) {
    const Pack<T>* source = columns.row(k) + p;
#pragma GCC unroll 4
    for (i64 c = 0; c < Count; ++c) {
      const Pack<T> multiple = splat<T>(factor(k, j + c));
#pragma GCC unroll 4
      for (i64 v = 0; v < Packs; ++v) sums[c][v] = minus_product(sums[c][v], source[v], multiple);
    }
  }
#pragma GCC unroll 16
  for (i64 e = 0; e < Count * Packs; ++e) {
    columns.row(j + e / Packs)[p + e % Packs] = sums[e / Packs][e % Packs];
  }
}

template <i64 Count, class T>
HWY_INLINE void subtract_columns(PackedRows<T> columns, i64 first, i64 j, i64 packs,
                                 const auto& factor) {
  constexpr i64 tile = tile_vectors / parts<T>;
  if (first == j) return;
  i64 p = j / lanes<T>;
  for (; p + tile <= packs; p += tile) subtract_tile<Count, tile>(columns, first, j, p, factor);
  for (; p < packs; ++p) subtract_tile<Count, 1>(columns, first, j, p, factor);
}

/// Subtracts `factor(k, j)` times each earlier column k from column j of `n`, in the order of k and
/// from the pack of its diagonal on. It is to be called for each j in turn, since the first column
/// of a group does that much for the others too.
template <class T>
HWY_INLINE void update_column(PackedRows<T> columns, i64 j, i64 n, i64 packs, const auto& factor) {
  const i64 leader = j / column_group * column_group;
  const bool grouped = leader + column_group <= n;
  if (grouped && j == leader) return subtract_columns<column_group>(columns, 0, j, packs, factor);
  subtract_columns<1>(columns, grouped ? leader : 0, j, packs, factor);
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
