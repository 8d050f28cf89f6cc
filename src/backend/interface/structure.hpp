#pragma once

// Searching, merging and following sparse patterns. The index operands of a job have one dtype,
// int32 or int64, unless it says otherwise.

#include <functional>
#include <span>

#include "backend/interface/views.hpp"
#include "backend/math/elementwise_table.hpp"
#include "core/function_ref.hpp"

namespace tercet::detail {

/// `x / divisor % modulus * scale + shift`, of an x that is not negative.
struct IndexFormula {
  i64 divisor = 1;
  /// 0 for none.
  i64 modulus = 0;
  i64 scale = 1;
  i64 shift = 0;
};

/// Positions in a matrix. Their rows are told by `offsets` or by `rows`; without either, all lie
/// in one row. Those told by `offsets` are sorted.
struct Positions {
  Span offsets{};
  Span rows{};
  Span indices{};
};

/// For each position of `wanted`, the count p of the sorted `entries` that come before it.
struct Search {
  Positions entries{};
  Positions wanted{};
  /// Whether to give ~p, which is negative, where the position is not among the entries.
  bool exact = true;
  Span places{};
  /// Optional, int64: 1 where the position is not among the entries, else 0.
  Span missing{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The union of two patterns a and b, from an exact search for each in the other.
struct Merge {
  Span a_indices{};
  Span b_indices{};
  Span a_in_b{};
  Span b_in_a{};
  /// int64: the scan of b's `missing`.
  Span added{};
  Span indices{};
  /// [2, entries]: where each entry of the union is in a, and in b; negative if it is not.
  Span sources{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Joins each run of values. A long run takes most of them from a tree of partial results, so no
/// run costs more than a few hundred steps.
struct RunReduction {
  static constexpr i64 fanout = 64;

  /// `sum`, `max` or `min`.
  ReduceOp op{};
  Span values{};
  /// Level after level, the join of each `fanout` values of the level below. It goes on while a
  /// run can hold 2 * `fanout` values of the last level.
  Span tree{};
  /// int64: where each run starts, and the count of values.
  Span offsets{};
  /// A run shorter than this, which is at least 1, also holds a zero.
  i64 full_length = 0;
  Span out{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// One triangle of a square matrix. The entries of the other are not read.
struct SparseTriangle {
  SparseRows matrix{};
  /// The exact search for each row's diagonal entry.
  Span diagonal{};
  bool lower = true;
  bool unit_diagonal = false;
};

/// Gives each row of a triangle its level: one more than the highest of the rows that it reads.
/// Does a bounded part of the search; it is called until every row is done.
struct LevelSearch {
  SparseTriangle a;
  /// The pattern of the matrix's transpose, for a back end that needs it.
  FunctionRef<Positions()> transposed;
  Span levels;
  /// [2, rows], kept from call to call.
  Span workspace;
  /// Four counts, zeros at first: the rows done, the levels found, and two for the back end.
  Span progress;
  bool first_call;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// One level, or several narrow ones in a row, which a single group of threads takes in turn.
struct Stage {
  i64 first_level = 0;
  i64 levels = 0;
  /// Its part of `Levels::order`.
  i64 first_row = 0;
  i64 rows = 0;
};

struct Levels {
  /// The rows, by level.
  Span order{};
  /// Where each level starts in `order`, and the count of rows.
  Span starts{};
  std::span<const Stage> stages{};
  /// Off the diagonal.
  i64 entries = 0;
  /// For `FactorInPattern`: the most entries that a row of each level has in the triangle. It is
  /// empty if none has more than `most_eliminations`.
  std::span<const i64> longest_rows{};
};

/// c = a b for a 2:4 matrix a [m, k] of a half type, where k is a multiple of `depth`. All the
/// operands are contiguous and start on 16 bytes. It needs `Capabilities::tensor_cores`.
struct TwoFourProduct {
  static constexpr i64 depth = 32;

  i64 m = 0;
  i64 n = 0;
  i64 k = 0;
  /// [m, k / 2]
  Span values{};
  /// uint16 [m, k / 16]
  Span metadata{};
  /// [n, k]
  Span b_transposed{};
  /// float32 [m, n]
  Span c{};

  void on_gpu(Gpu& on) const;
};

/// Applies the formula to `from` or, if that is absent, to 0, 1, 2, ...
struct MapIndices {
  Span from{};
  IndexFormula formula{};
  Span to{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// `to[places[i]] = from[i]`. Values that meet on a place must be equal, and of 4 bytes.
struct Scatter {
  Span from{};
  Span places{};
  Span to{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// From the int64 scan of zeros and ones to the positions of the ones.
struct ListMarked {
  Span scanned{};
  Span positions{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Lists ranges one after another. Range i counts up from `starts[i]`, and the int64 `offsets`
/// tell where it goes in `members`. `owners` gets the range of each member.
struct ExpandRanges {
  Span offsets{};
  Span starts{};
  Span owners{};
  Span members{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Whether the device adds matrices of `dtype` by walking their rows side by side, which takes
/// the place of `Search` and `Merge`. The next two are not called otherwise.
struct HasAddRows {
  DType dtype{};

  bool on_cpu() const;
  bool on_gpu(Gpu& /*on*/) const { return false; }
};

/// Writes the int64 length of each row of the union. No graph records it.
struct CountUnion {
  SparseRows a{};
  SparseRows b{};
  Span counts{};

  void on_cpu() const;
};

/// Writes the indices and values of `c`, which has its offsets: a + b, or a - b.
struct AddRows {
  SparseRows a{};
  SparseRows b{};
  bool subtracts = false;
  SparseRows c{};

  void on_cpu() const;
};

/// Fills the int64 `out` with `random_below(seed, i, bound)`.
struct DrawIntegers {
  u64 seed = 0;
  i64 bound = 0;
  Span out{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Overwrites the contiguous `x` [rows, k] with the solution of a y = x.
struct Substitute {
  SparseTriangle a{};
  Levels levels{};
  Matrices x{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
  /// For a graph: `on_cpu` with a copy of the stages.
  std::function<void()> replay() const;
};

/// Writes `largest_two` of each four of the contiguous `sizes` [m, k], which are float32,
/// float64 or uint64, to four bits of the uint16 `metadata` [m, ceil(k / 16)]. The bits past the
/// end of a row name the first two.
struct ChooseTwoFour {
  Matrices sizes{};
  Span metadata{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// From that metadata to the `columns` [m, k / 2] that it names.
struct TwoFourColumns {
  Span metadata{};
  i64 k = 0;
  Span columns{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Whether the offsets of `a` rise from 0 to its count of entries, and each row's indices rise
/// strictly within its columns. It has an entry, waits, takes any numbers, and no graph records it.
struct IsCanonical {
  SparseRows a{};

  bool on_cpu() const;
  bool on_gpu(Gpu& on) const;
};

/// `out` gets diagonal `k` of `a`, which has an entry, with zeros where nothing is stored.
struct TakeDiagonal {
  SparseRows a{};
  i64 k = 0;
  Span out{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
