#pragma once

// Products of sparse matrices beyond `matmul`. The dtypes of operands promote as in NumPy.

#include <cstdint>
#include <memory>
#include <optional>

#include "tercet/matmul.hpp"

namespace tercet {

namespace detail {
class Plan;
}  // namespace detail

namespace sparse {

/// Which product is meant. `semiring`, `mask` and `complement` are as in `SparseMatmulOptions`.
struct PlanOptions {
  Semiring semiring = Semiring::plus_times;
  std::optional<SparseMatrix> mask{};
  bool complement = false;
};

/// Makes a product compute `out = alpha product + beta out`, as `SparseMatmulOptions` does. Unless
/// `out` shares the pattern of the result, the call waits to check it.
struct ResultOptions {
  std::optional<SparseMatrix> out{};
  Scalar alpha = 1;
  Scalar beta = 0;
};

/// The symbolic phase of a sparse product. It holds no values, and threads may share it.
class TERCET_API MatmulPlan {
 public:
  /// Waits.
  MatmulPlan(const SparseMatrix& a, const SparseMatrix& b, const PlanOptions& options = {});

  /// Of the result.
  Shape shape() const;
  std::int64_t nnz() const;

  /// The bits that `matmul` gives, for operands of any dtype with the planned patterns, stored the
  /// same way round; others are an ArgumentError. All results share one pattern. Does not wait,
  /// except to compare a pattern from another constructor the first time that it is met.
  SparseMatrix execute(const SparseMatrix& a, const SparseMatrix& b,
                       const ResultOptions& options = {}) const;

 private:
  std::shared_ptr<const detail::Plan> plan_;
};

/// Finds the pattern of a b once, for products that differ only in their values.
inline MatmulPlan plan_matmul(const SparseMatrix& a, const SparseMatrix& b,
                              const PlanOptions& options = {}) {
  return {a, b, options};
}

/// r (a p), in CSC if `a` is CSC and in CSR otherwise. Half types are rounded once, at the end.
/// Waits for the counts of entries.
TERCET_API SparseMatrix triple_product(const SparseMatrix& r, const SparseMatrix& a,
                                       const SparseMatrix& p, const ResultOptions& options = {});

/// As `MatmulPlan`, for `triple_product`.
class TERCET_API TripleProductPlan {
 public:
  TripleProductPlan(const SparseMatrix& r, const SparseMatrix& a, const SparseMatrix& p);

  Shape shape() const;
  std::int64_t nnz() const;
  /// r (a p), for operands with the planned patterns.
  SparseMatrix execute(const SparseMatrix& r, const SparseMatrix& a, const SparseMatrix& p,
                       const ResultOptions& options = {}) const;

 private:
  std::shared_ptr<const detail::Plan> inner_;
  std::shared_ptr<const detail::Plan> outer_;
};

/// Finds the pattern of r a p once, for products that differ only in their values.
inline TripleProductPlan plan_triple_product(const SparseMatrix& r, const SparseMatrix& a,
                                             const SparseMatrix& p) {
  return {r, a, p};
}

/// The dense product `a b` at the stored entries of `mask`, whose values are not read. The result
/// shares its pattern, and its format if that is CSR, CSC or COO. Does not wait.
TERCET_API SparseMatrix sddmm(const Array& a, const Array& b, const SparseMatrix& mask,
                              const ResultOptions& options = {});

/// The `top_n` largest entries of each row of `a b`, in CSR, without storing the whole product.
/// With a `threshold`, only entries above it count. Of equal entries those in the first columns are
/// kept, and NaN is the largest, unless there is a threshold. It takes real floats and integers
/// other than uint64, and the values have the bits of `matmul`'s. Waits.
TERCET_API SparseMatrix matmul_topn(const SparseMatrix& a, const SparseMatrix& b,
                                    std::int64_t top_n, std::optional<double> threshold = {});

/// Of `matmul_chunks`. `semiring`, `mask` and `complement` are as in `SparseMatmulOptions`.
struct ChunkOptions {
  Semiring semiring = Semiring::plus_times;
  std::optional<SparseMatrix> mask{};
  bool complement = false;
  /// Where each chunk is put; defaults to the operands' device.
  std::optional<Device> device{};
  /// The most entries of a chunk, unless one row has more. Chunks also shrink to fit the memory.
  std::optional<std::int64_t> max_entries{};
};

/// Consecutive rows of a product, in CSR.
struct Chunk {
  /// Its first row's index in the whole product.
  std::int64_t first_row;
  /// The rows.
  SparseMatrix matrix;
};

/// A product that is made a chunk at a time, so that it need not fit anywhere as a whole. It keeps
/// a copy of the operands' values, so later changes to them do not reach it.
class TERCET_API MatmulChunks {
 public:
  /// Counts the entries, and waits.
  MatmulChunks(const SparseMatrix& a, const SparseMatrix& b, const ChunkOptions& options = {});

  /// Of the whole product.
  Shape shape() const;
  std::int64_t nnz() const;
  /// The next chunk, or nothing after the last; copies of this object take from one sequence.
  /// Waits. After an OutOfMemory it may be called again.
  std::optional<Chunk> next();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// `auto chunks = matmul_chunks(a, b); while (auto chunk = chunks.next()) ...`
inline MatmulChunks matmul_chunks(const SparseMatrix& a, const SparseMatrix& b,
                                  const ChunkOptions& options = {}) {
  return {a, b, options};
}

}  // namespace sparse
}  // namespace tercet
