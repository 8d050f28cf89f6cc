#pragma once

#include "matmul/semiring.hpp"
#include "tercet/sparse_products.hpp"

namespace tercet::detail {

/// The arithmetic of a semiring, with what a sparse result needs of it.
class Arithmetic : public RingArithmetic {
 public:
  using RingArithmetic::finish;
  using RingArithmetic::RingArithmetic;

  /// Throws ArgumentError unless `options` suit a sparse result of that shape on that device.
  void require_result(const sparse::ResultOptions& options, const Shape& shape,
                      const Device& device) const;

  /// For a sparse result. Waits, and throws ArgumentError if `out` lacks an entry, unless
  /// the two share a pattern.
  SparseMatrix finish(const SparseMatrix& sums, const sparse::ResultOptions& options) const;
  /// The values of `out`, if a kernel that reads these operands can write the sums of a result
  /// with this pattern and format straight into them; else a new array.
  Array place_for_sums(const sparse::ResultOptions& options, const Pattern& pattern, Format format,
                       const Array& left, const Array& right) const;

 private:
  /// The sums at each entry of `out`.
  Array spread(const SparseMatrix& sums, const SparseMatrix& out) const;
};

inline void list_arrays(Operands& list, const sparse::ResultOptions& x) { list.add(x.out); }

/// Checks `options`, and declares a sparse product of that shape on `device`.
void gives_product(OpContext& call, const Shape& shape, Semiring semiring,
                   const sparse::ResultOptions& options, const Device& device);

}  // namespace tercet::detail
