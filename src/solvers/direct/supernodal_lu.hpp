#pragma once

// Eigen's supernodal LU. Each scalar type has a file of its own, because it is slow to compile.

#include "solvers/direct/eigen_types.hpp"
// After the set-up.
#include <Eigen/SparseLU>
#include <algorithm>
#include <new>

namespace tercet::detail::direct {

/// Leaves the permutation that the solver already holds.
struct PresetOrdering {
  template <class Matrix>
  void operator()(const Matrix& /*a*/, Permutation& /*permutation*/) const {}
};

template <class T>
class SupernodalLu final : public LuFactors, private Eigen::SparseLU<Columns<T>, PresetOrdering> {
  using Solver = Eigen::SparseLU<Columns<T>, PresetOrdering>;

 public:
  SupernodalLu(const HostMatrix& a, const Indices& order, const LuSettings& settings) {
    this->m_perm_c.resize(a.cols());
    std::ranges::copy(inverse(order), this->m_perm_c.indices().data());
    this->isSymmetric(settings.symmetric);
    this->setPivotThreshold(settings.threshold);
    this->compute(columns_of<T>(a));
    if (this->m_factorizationIsOk) return;
    // Only the message tells the two failures apart.
    const std::string& message = this->m_lastError;
    if (message.find("SINGULAR") == std::string::npos) throw std::bad_alloc();
    const i64 step = std::stol(message.substr(message.rfind(' '))) - 1;
    throw BadPivot{inverse(indices_of(this->m_perm_c))[step]};
  }

  void solve(const void* b, void* x, bool adjoint) const override {
    const i64 n = this->cols();
    const i64* from = (adjoint ? this->m_perm_c : this->m_perm_r).indices().data();
    const i64* to = (adjoint ? this->m_perm_r : this->m_perm_c).indices().data();
    Vector<T> y(n);
    for (i64 i = 0; i < n; ++i) y[from[i]] = static_cast<const T*>(b)[i];
    if (adjoint) {
      this->matrixU().template solveTransposedInPlace<true>(y);
      this->matrixL().template solveTransposedInPlace<true>(y);
    } else {
      this->matrixL().solveInPlace(y);
      this->matrixU().solveInPlace(y);
    }
    for (i64 i = 0; i < n; ++i) static_cast<T*>(x)[i] = y[to[i]];
  }

  i64 nnz() const override { return this->m_nnzL + this->m_nnzU; }

  // A supernode holds the whole of its diagonal block, and so a part of U.
  SparseMatrix triangle(bool lower) const override {
    ColumnWriter<T> writer;
    const auto& parts = this->m_glu;
    for (i64 j = 0; j < this->cols(); ++j) {
      for (typename Solver::SCMatrix::InnerIterator entry(this->m_Lstore, j); entry; ++entry) {
        if (lower ? entry.row() > j : entry.row() <= j) writer.add(entry.row(), entry.value());
      }
      if (lower) {
        writer.add(j, 1);
      } else {
        for (i64 p = parts.xusub[j]; p < parts.xusub[j + 1]; ++p) {
          writer.add(parts.usub[p], parts.ucol[p]);
        }
      }
      writer.end_column();
    }
    return writer.matrix();
  }

  Indices places(bool of_rows) const override {
    return indices_of(of_rows ? this->m_perm_r : this->m_perm_c);
  }
};

}  // namespace tercet::detail::direct
