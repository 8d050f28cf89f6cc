#pragma once

#include <memory>

#include "backend/views.hpp"

namespace tercet::detail {

/// What a back end learns while counting a sparse product, kept for filling it.
class ProductSchedule {
 public:
  virtual ~ProductSchedule() = default;
};

/// The entries to keep of one dense matrix. Each row is cut into tiles of `tile` columns.
struct Nonzeros {
  static constexpr i64 tile = 1024;

  Matrices dense{};
  double drop_below = 0;
  /// uint32 [rows, ceil(cols / 32)]: a bit for each entry kept.
  Span masks{};
  /// int64 [rows, ceil(cols / tile)]: the entries kept of each tile, then their scan.
  Span counts{};
};

/// Kernels on sparse matrices. The index operands of a call have one dtype, unless it says
/// otherwise. A sum over the entries of a row has an order that depends on the pattern alone.
class SparseKernels {
 public:
  virtual ~SparseKernels() = default;

  /// Writes the length of each row of a b to the int64 `counts`.
  virtual std::unique_ptr<ProductSchedule> count_product(const SparseRows& a, const SparseRows& b,
                                                         Span counts) = 0;
  /// Writes the indices and values of c = a b, whose offsets are given and may be wider.
  virtual void fill_product(const SparseRows& a, const SparseRows& b, const SparseRows& c,
                            ProductSchedule& schedule) = 0;
  /// c = a b, for single dense matrices with contiguous rows.
  virtual void multiply_dense(const SparseRows& a, const Matrices& b, const Matrices& c) = 0;

  /// Writes `masks` and `counts`.
  virtual void mark_nonzeros(const Nonzeros& nonzeros) = 0;
  /// Writes the marked entries where the scanned `counts` say.
  virtual void extract_nonzeros(const Nonzeros& nonzeros, Span indices, Span values) = 0;
  /// Writes the stored entries into a dense matrix, leaving the others.
  virtual void scatter_entries(const SparseRows& a, const Matrices& dense) = 0;

  /// From the offset of each row to the row of each entry.
  virtual void expand_offsets(Span offsets, Span rows) = 0;
  /// From the ascending row of each entry to the offset of each row.
  virtual void compress_rows(Span rows, Span offsets) = 0;
  /// Adds up the values of each run; offsets are int64, and no run is empty.
  virtual void sum_runs(Span values, Span offsets, Span sums) = 0;
};

/// Their declarations, for the body of a back end's class.
#define TERCET_OVERRIDE_SPARSE_KERNELS                                                     \
  std::unique_ptr<ProductSchedule> count_product(const SparseRows& a, const SparseRows& b, \
                                                 Span counts) override;                    \
  void fill_product(const SparseRows& a, const SparseRows& b, const SparseRows& c,         \
                    ProductSchedule& schedule) override;                                   \
  void multiply_dense(const SparseRows& a, const Matrices& b, const Matrices& c) override; \
  void mark_nonzeros(const Nonzeros& nonzeros) override;                                   \
  void extract_nonzeros(const Nonzeros& nonzeros, Span indices, Span values) override;     \
  void scatter_entries(const SparseRows& a, const Matrices& dense) override;               \
  void expand_offsets(Span offsets, Span rows) override;                                   \
  void compress_rows(Span rows, Span offsets) override;                                    \
  void sum_runs(Span values, Span offsets, Span sums) override

}  // namespace tercet::detail
