#pragma once

// Building and applying preconditioners. Values have one of the four floating types, and the index
// operands of a job have one dtype.

#include "backend/interface/structure.hpp"
#include "backend/math/precondition_rows.hpp"

namespace tercet::detail {

/// out = gain scale (b - a x) + keep y + recall z, entry by entry. An absent `scale` is one, and
/// any other absent operand is zero. `out` may be `y` or `z`, but not `x`.
struct Relaxation {
  SparseRows a{};
  /// The rows of `a` come in groups of this many that have the same columns.
  i64 group = 1;
  Span x{};
  Span b{};
  Span scale{};
  double gain = 1;
  Span y{};
  double keep = 1;
  Span z{};
  double recall = 1;
  Span out{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Tells that a matrix's entries fill whole blocks of this size, which lets a kernel read one index
/// for each block.
struct FullBlocks {
  i64 height = 1;
  i64 width = 1;
};

/// Writes the int64 length that each row of `a` has once its square blocks are filled with zeros,
/// if the device has a kernel for that. Gives whether it has; the next job is not run otherwise.
struct CountPadded {
  SparseRows a{};
  i64 side = 1;
  Span counts{};

  bool on_cpu() const;
  bool on_gpu(Gpu& /*on*/) const { return false; }
};

/// Writes the indices and values of `c`, which has those offsets.
struct FillPadded {
  SparseRows a{};
  i64 side = 1;
  SparseRows c{};

  void on_cpu() const;
};

/// a b, for two matrices of full blocks.
struct BlockProduct {
  SparseRows a{};
  SparseRows b{};
  FullBlocks a_blocks{};
  /// Of the blocks of `b`.
  i64 width = 1;
};

/// Writes the int64 length of each row of the product, if the device has a kernel for such blocks.
/// Gives whether it has; the next job is not run otherwise.
struct CountBlockProduct {
  BlockProduct product{};
  Span counts{};

  bool on_cpu() const;
  bool on_gpu(Gpu& /*on*/) const { return false; }
};

/// Writes the indices and values of `c`, which has its offsets.
struct FillBlockProduct {
  BlockProduct product{};
  SparseRows c{};
  /// Takes the absolute values of `a`. The blocks of `b` must then have one column.
  bool magnitudes = false;

  void on_cpu() const;
};

/// r a p in one step, if the device has a kernel for these operands. Gives whether it has.
struct GalerkinRows {
  SparseRows r{};
  SparseRows a{};
  SparseRows p{};
  /// Room for the result, with so many entries and int32 indices. The job writes its offsets too.
  FunctionRef<SparseRows(i64)> make_result;

  bool on_cpu() const;
  bool on_gpu(Gpu& /*on*/) const { return false; }
};

/// The couplings of a square matrix's unknowns; see `CouplingRows`. Both vectors are real.
struct Couplings {
  SparseRows a{};
  Span roots{};
  Span strongest{};
  double threshold = 0;
};

/// One step of gathering a graph's nodes into aggregates; see `AggregationRows`.
struct Aggregation {
  AggregationStep step{};
  SparseRows graph{};
  /// int32.
  Span keys{};
  Span nearby{};
  /// Of the graph's index dtype.
  Span owners{};
  Span final_owners{};
  /// One int32, which `elect` sets to 1 if a node is still undecided.
  Span pending{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The values of `graph`, whose entries are among those of `a`; see `SmoothingRows`.
struct ProlongatorSmoothing {
  SparseRows a{};
  SparseRows graph{};
  Span scale{};
  /// Absent for ones.
  Span near_null{};
  double damping = 0;

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// The entries of a row that a back end can eliminate in one launch, far short of any watchdog.
constexpr i64 most_eliminations = 512;

/// Writes `strongest`, and to the real `sums` the absolute sum of each row of D⁻¹ A.
struct MeasureCouplings {
  Couplings couplings{};
  Span sums{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Writes to the int64 `counts` how many entries of each row are strong or on the diagonal.
struct CountStrong {
  Couplings couplings{};
  Span counts{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Writes their columns to the indices of `graph`.
struct ListStrong {
  Couplings couplings{};
  SparseRows graph{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

/// Overwrites the whole matrix with its LU factors without fill. `a` and `levels` are those of
/// its lower triangle, and every diagonal entry is stored.
struct FactorInPattern {
  SparseTriangle a{};
  Levels levels{};

  void on_cpu() const;
  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
