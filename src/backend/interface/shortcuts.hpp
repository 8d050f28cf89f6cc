#pragma once

// Jobs that do in one pass what their operations define as several. Not every device has each.

#include <utility>

#include "backend/interface/views.hpp"
#include "backend/math/elementwise_table.hpp"
#include "core/function_ref.hpp"

namespace tercet::detail {

/// The values of a line that one node of a reduction's tree joins, in many partial sums.
inline constexpr i64 line_chunk = 4096;
/// The CPU reduces fewer columns than this by halves, so a long chunk of rows costs no accuracy.
inline constexpr i64 folded_cols = 16;
/// Such a chunk stays in the first cache.
inline constexpr i64 folded_chunk = 1024;
/// A GPU reduces up to this many columns as lines, whose warps share what they read.
inline constexpr i64 narrow_cols = 8;

/// Whether a GPU is kept busy with no more than a group of threads for each line.
inline bool suits_teams(i64 lines, i64 length) {
  return length <= (lines >= 256 ? i64{1} << 17 : i64{1} << 14);
}

/// The least and the greatest of int32 or int64 values. No graph records it.
struct IndexBounds {
  Span indices{};

  std::pair<i64, i64> on_cpu() const;
  std::pair<i64, i64> on_gpu(Gpu& on) const;
};

/// Copies the int64 `indices`, and adds `size` to the negative ones. One outside [`lowest`, `size`)
/// becomes 0, and makes the int32 `fault` become `check`.
struct WrapIndices {
  Span indices{};
  i64 lowest = 0;
  i64 size = 0;
  Span out{};
  Span fault{};
  int check = 0;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// For each column of each matrix, the row of its first extreme or of its first NaN, as int64. The
/// CPU takes matrices of one column, and at most `line_chunk` rows.
struct LocateInLines {
  Matrices lines{};
  bool largest = false;
  Span places{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// How often each position of the int64 `counts` is among the int32 or int64 `bins`.
struct CountBins {
  /// The counters have 32 bits.
  static constexpr i64 too_many = i64{1} << 32;

  Span bins{};
  Span counts{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Copies the `values` whose `marks` are set to `room(count)`, and gives that count. No graph
/// records it.
struct KeepMarked {
  Span values{};
  Span marks{};
  FunctionRef<Span(i64)> room;

  i64 on_cpu() const;
};

/// Joins row i of the contiguous `values` into row `ids[i]` of `out`, which starts with the neutral
/// value. The ids are int64, and the values float32, float64 or int64. A sum carries twice the
/// digits of its terms, so a long segment loses none.
struct JoinSegments {
  /// `sum`, `prod`, `max` or `min`.
  ReduceOp op{};
  Span values{};
  Span ids{};
  Span out{};

  void on_cpu() const;
};

/// The first `count` of the int64 positions that `LineSort` gives for each line.
struct SelectFirst {
  Span values{};
  i64 length = 0;
  i64 count = 0;
  bool descending = false;
  Span order{};

  /// Whether this is quicker than a sort. Positions have 32 bits.
  static bool repays(i64 count, i64 length) {
    return count > 0 && length >= 64 && count <= length / 8 && length >> 31 == 0;
  }
  /// A GPU takes a round for each position.
  static constexpr i64 most_rounds = 32;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The Euclidean norm of each line of `length` values, of one of the four floating types. It
/// overflows or underflows only where the result does.
struct Lengths {
  Span values{};
  i64 length = 0;
  Span out{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The softmax of each line of float32 or float64 values.
struct Softmax {
  /// A shorter line does not repay the calls, and a longer one is better shared among threads.
  static constexpr i64 shortest = 32;
  static constexpr i64 longest = i64{1} << 17;

  Span values{};
  i64 length = 0;
  Span out{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The logarithm of the sum of the exponentials of each such line.
struct LogSumExp {
  Span values{};
  i64 length = 0;
  Span out{};

  void on_gpu(Gpu& on) const;
};

enum class Distance : u8 { euclidean, squared, cityblock, chebyshev };

/// `out[i, j]` is the distance from row i of `a` to row j of `b`, in float32 or float64.
struct Distances {
  Distance kind{};
  Matrices a{};
  Matrices b{};
  Span out{};

  /// A group of threads takes all the coordinates in turn, so long points must be many.
  static bool suits_gpu(i64 count, i64 coordinates) {
    return coordinates <= 256 || (coordinates <= 8192 && count >= 16 * coordinates);
  }

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
