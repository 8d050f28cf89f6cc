// Eigen's left-looking Householder QR, on columns that are scaled by powers of two to size 1.

#include "solvers/direct/eigen_types.hpp"
// After the set-up.
#include <Eigen/OrderingMethods>
#include <Eigen/SparseQR>

#include "tercet/sparse_operations.hpp"

namespace tercet::detail::direct {

namespace {

// A column is dependent if less than this many times (m + n) eps of it is left, as in SuiteSparse.
constexpr double rank_margin = 20;

template <class T>
class HouseholderQr final : public QrFactors {
 public:
  HouseholderQr(const HostMatrix& a, const Indices& order, const Indices& row_order)
      : order_(order), row_order_(row_order), scales_(order.size()) {
    Columns<T> scaled = columns_of<T>(
        HostMatrix(sparse::permute(a.matrix(), to_array(row_order), to_array(order))));
    for (i64 j = 0; j < cols(); ++j) {
      double largest = 0;
      for (Entry entry(scaled, j); entry; ++entry) {
        largest = larger(largest, std::abs(entry.value()));
      }
      scales_[j] = unit_scale(largest);
      for (Entry entry(scaled, j); entry; ++entry) entry.valueRef() *= scales_[j];
    }
    // No column is set aside, so each one of R ends with its diagonal entry.
    solver_.setPivotThreshold(0);
    solver_.compute(scaled);
    const double least =
        rank_margin * static_cast<double>(rows() + cols()) * machine_epsilon<double>;
    for (i64 j = 0; j < cols(); ++j) {
      if (!(std::abs(pivot(j)) > least)) throw BadPivot{order[j]};
    }
  }

  void solve(const void* b, void* x, bool adjoint) const override {
    if (adjoint) {
      shortest(static_cast<const T*>(b), static_cast<T*>(x));
    } else {
      least_squares(static_cast<const T*>(b), static_cast<T*>(x));
    }
  }

  void apply_q(const void* x, void* y, bool adjoint) const override {
    const auto* from = static_cast<const T*>(x);
    if (adjoint) {
      Eigen::Map<Vector<T>>(static_cast<T*>(y), rows()) = reflect(from);
    } else {
      reflect_back(Eigen::Map<const Vector<T>>(from, rows()), static_cast<T*>(y));
    }
  }

  i64 nnz() const override { return solver_.matrixR().nonZeros(); }

  SparseMatrix upper() const override {
    ColumnWriter<T> writer;
    for (i64 j = 0; j < cols(); ++j) {
      for (Entry entry(solver_.matrixR(), j); entry; ++entry) {
        writer.add(entry.row(), entry.value() / scales_[j]);
      }
      writer.end_column();
    }
    return writer.matrix();
  }

 private:
  using Entry = Columns<T>::InnerIterator;

  i64 rows() const { return std::ssize(row_order_); }
  i64 cols() const { return std::ssize(order_); }
  T pivot(i64 j) const {
    const Columns<T>& r = solver_.matrixR();
    return r.valuePtr()[r.outerIndexPtr()[j + 1] - 1];
  }

  /// Qᴴ b
  Vector<T> reflect(const T* b) const {
    Vector<T> permuted(rows());
    for (i64 i = 0; i < rows(); ++i) permuted[i] = b[row_order_[i]];
    return solver_.matrixQ().adjoint() * permuted;
  }

  /// x = Q y
  void reflect_back(const Vector<T>& y, T* x) const {
    const Vector<T> permuted = solver_.matrixQ() * y;
    for (i64 i = 0; i < rows(); ++i) x[row_order_[i]] = permuted[i];
  }

  void least_squares(const T* b, T* x) const {
    Vector<T> y = reflect(b);
    for (i64 j = cols() - 1; j >= 0; --j) {
      y[j] /= pivot(j);
      for (Entry entry(solver_.matrixR(), j); entry.row() != j; ++entry) {
        y[entry.row()] -= entry.value() * y[j];
      }
      x[order_[j]] = y[j] * scales_[j];
    }
  }

  void shortest(const T* b, T* x) const {
    Vector<T> y = Vector<T>::Zero(rows());
    for (i64 j = 0; j < cols(); ++j) {
      T rest = b[order_[j]] * scales_[j];
      for (Entry entry(solver_.matrixR(), j); entry.row() != j; ++entry) {
        rest -= Eigen::numext::conj(entry.value()) * y[entry.row()];
      }
      y[j] = rest / Eigen::numext::conj(pivot(j));
    }
    reflect_back(y, x);
  }

  Indices order_;
  Indices row_order_;
  std::vector<double> scales_;
  Eigen::SparseQR<Columns<T>, Eigen::NaturalOrdering<i64>> solver_;
};

}  // namespace

std::unique_ptr<QrFactors> factor_qr(const HostMatrix& a, const Indices& order,
                                     const Indices& row_order) {
  if (!a.complex()) return std::make_unique<HouseholderQr<double>>(a, order, row_order);
  return std::make_unique<HouseholderQr<std::complex<double>>>(a, order, row_order);
}

}  // namespace tercet::detail::direct
