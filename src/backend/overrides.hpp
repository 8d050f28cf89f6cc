#pragma once

#include "backend/backend.hpp"

// The declarations of every kernel, for the body of a back end's class.
#define TERCET_OVERRIDE_KERNELS                                                                \
  void copy(const Shape& shape, const Tensor& from, const Tensor& to) override;                \
  void fill(const Shape& shape, Constant value, const Tensor& to) override;                    \
  void map(const Map& map) override;                                                           \
  void reduce(const Reduce& reduce) override;                                                  \
  void copy_triangle(const Matrices& from, const Matrices& to, Triangle part, i64 k) override; \
  void scan(Span counts) override;                                                             \
  void gather(Span from, Span indices, Span to) override;                                      \
  void sort_order(Span keys, i64 bound, Span order) override;                                  \
                                                                                               \
  Blocking blocking(const Matrices& a) override;                                               \
  void split_batch(i64 batch, FunctionRef<void(i64, i64)> work) override;                      \
  void gemm(const Gemm& gemm) override;                                                        \
  void solve_triangular(const TriangularSolve& solve) override;                                \
  void check_diagonal(const DiagonalCheck& check) override;                                    \
  void cholesky_small(const Matrices& a, const Matrices& l) override;                          \
  void lu_small(const Matrices& a, const Matrices& lu, const Matrices& pivots) override;       \
  void lu_panel(const Matrices& a, const Matrices& pivots, i64 first) override;                \
  void swap_rows(const Matrices& a, const Matrices& pivots, i64 first) override;               \
  void qr_small(const Matrices& a, const Matrices& q, const Matrices& r) override;             \
  void qr_panel(const Matrices& a, const Matrices& r, const Matrices& t) override;             \
  void jacobi_rotate(const JacobiStep& step) override;                                         \
  void jacobi_update(const JacobiStep& step) override;                                         \
  void eigh_finish(const EighFinish& finish) override;                                         \
                                                                                               \
  std::unique_ptr<ProductSchedule> count_product(const SparseRows& a, const SparseRows& b,     \
                                                 Span counts) override;                        \
  void fill_product(const SparseRows& a, const SparseRows& b, const SparseRows& c,             \
                    ProductSchedule& schedule) override;                                       \
  void multiply_dense(const SparseRows& a, const Matrices& b, const Matrices& c) override;     \
  void mark_nonzeros(const Nonzeros& nonzeros) override;                                       \
  void extract_nonzeros(const Nonzeros& nonzeros, Span indices, Span values) override;         \
  void scatter_entries(const SparseRows& a, const Matrices& dense) override;                   \
  void expand_offsets(Span offsets, Span rows) override;                                       \
  void compress_rows(Span rows, Span offsets) override;                                        \
  void sum_runs(Span values, Span offsets, Span sums) override
