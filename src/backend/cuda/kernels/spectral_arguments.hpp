#pragma once

// The arguments of condense.cu, secular.cu and spectrum.cu.

#include "backend/cuda/kernels/arguments.hpp"
#include "backend/spectrum.hpp"

namespace tercet::detail::cuda {

struct CondenseArgs {
  MatrixArg a;
  MatrixArg reflectors;
  MatrixArg taus;
  MatrixArg lines;
  /// [batch, 2, 2, n]: the v and x of the even steps, and of the odd ones.
  Address vectors;
  /// For each matrix. With more than one, a launch takes one step.
  int blocks;
  int first_step;
  int last_step;
};

enum class MergePhase : u8 { deflate, roots, weights, vectors };

struct SecularArgs {
  MatrixArg lines;
  MatrixArg state;
  MatrixArg right;
  MatrixArg left;
  /// [batch, merge_reals, n] and [batch, merge_integers, n].
  Address reals;
  Address integers;
  Address info;
  i64 batch;
  int level;
  SpectrumOrder order;
  MergePhase phase;
};

struct HalvesArgs {
  MatrixArg mixing;
  MatrixArg halves;
  MatrixArg out;
  i64 batch;
  int level;
};

/// The lanes that share a pair of columns.
inline constexpr int column_lanes = 4;

struct ColumnArgs {
  MatrixArg a;
  MatrixArg columns;
  MatrixArg vh;
  Address values;
  Address info;
};

struct SpectrumArgs {
  MatrixArg values;
  MatrixArg left;
  MatrixArg right;
  Address largest;
  Address info;
  bool unscale;
};

}  // namespace tercet::detail::cuda
