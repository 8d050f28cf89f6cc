// A few eigenpairs of a tridiagonal matrix, in double precision. The signs of the pivots of T - x I
// count the eigenvalues below x, and inverse iteration then finds each vector.

#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/band.hpp"
#include "backend/math/threefry.hpp"
#include "backend/math/tridiagonal.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

constexpr double eps = machine_epsilon<double>;
// No entry is above 2, so no eigenvalue is above this.
constexpr double spectral_bound = 6.5;
// A pivot is kept so far from zero that no quotient overflows.
constexpr double least_pivot = 0x1p-1000;
// Counts that are under way at once, which hides the latency of a division.
constexpr int probes = 8;
// Inverse iteration keeps apart the vectors of eigenvalues with a wider gap by itself.
constexpr double cluster_gap = 4e-3;
constexpr int most_iterations = 8;

class Sturm {
 public:
  Sturm(const Matrices& lines, i64 index) : n_(lines.cols), room_(2 * n_) {
    dispatch_float(lines.dtype, [&]<class T>() {
      const auto given = matrix<T>(lines, index);
      for (i64 e = 0; e < 2 * n_; ++e)
        room_[e] = real_part(given(i64{e >= n_}, e < n_ ? e : e - n_));
    });
  }

  i64 order() const { return n_; }
  double* diagonal() const { return room_.data(); }
  double* beside() const { return room_.data() + n_; }

  /// How many eigenvalues are at most each point.
  template <std::size_t Count>
  std::array<double, Count> counts(const std::array<double, Count>& points) const {
    std::array<double, Count> found{};
    std::array<double, Count> losses{};
    for (i64 i = 0; i < n_; ++i) {
      const double own = diagonal()[i];
      const double square = beside()[i] * beside()[i];
      for (std::size_t k = 0; k < Count; ++k) {
        const double raw = own - points[k] - losses[k];
        const double pivot = std::abs(raw) < least_pivot ? -least_pivot : raw;
        found[k] += pivot < 0 ? 1 : 0;
        losses[k] = square / pivot;
      }
    }
    return found;
  }

  /// Each round cuts the interval into equal parts.
  double eigenvalue(i64 position) const {
    double low = -spectral_bound;
    double high = spectral_bound;
    while (high - low > eps * larger(larger(-low, high), 0x1p-6)) {
      std::array<double, probes> points{};
      for (int k = 0; k < probes; ++k) points[k] = low + (high - low) * (k + 1) / (probes + 1);
      const auto found = counts(points);
      for (int k = 0; k < probes && points[k] < high; ++k) {
        (found[k] > static_cast<double>(position) ? high : low) = points[k];
      }
    }
    return low < 0 && high >= 0 ? 0 : high;
  }

 private:
  i64 n_;
  Scratch<double> room_;
};

class InverseIteration {
 public:
  explicit InverseIteration(const Sturm& t) : t_(t), n_(t.order()), room_(3 * n_) {}

  /// Writes a vector after the `earlier` ones of its cluster, and tells whether it converged.
  bool find(double value, double shift, double* x, i64 earlier, i64 seed) const {
    const auto line = [&](double* data, i64 size) { return Matrix<double>{data, 2, size, n_, 1}; };
    const TridiagonalRows<double, Matrix<double>> rows{
        line(t_.beside(), n_ - 1), line(room_.data(), n_), line(t_.beside(), n_ - 1),
        line(&room_[n_], n_)};
    for (int tries = 0; tries < most_iterations;
         ++tries, shift += 2 * eps * larger(std::abs(shift), 1.0)) {
      for (i64 i = 0; i < n_; ++i) room_[i] = t_.diagonal()[i] - shift;
      if (rows.eliminate() == 0) break;
    }
    constexpr i64 steps = 1 << 20;
    for (i64 i = 0; i < n_; ++i)
      x[i] = static_cast<double>(random_below(seed, i, 2 * steps) - steps) + 0.5;
    const double tolerance = 8 * eps * std::sqrt(static_cast<double>(n_));
    for (int iteration = 0; iteration < most_iterations; ++iteration) {
      rows.substitute<1>({x, n_, 1, 1, 1}, 0);
      normalize(x);
      // A vector that lost most of its length is orthogonal only after a second pass.
      for (int pass = 0; pass < 2 && earlier > 0; ++pass) {
        for (const double* other = x - earlier * n_; other < x; other += n_) {
          const double overlap = dot(other, x);
          for (i64 i = 0; i < n_; ++i) x[i] -= overlap * other[i];
        }
        if (normalize(x) > 0.5) break;
      }
      if (iteration > 0 && residual(value, x) <= tolerance) return true;
    }
    return false;
  }

 private:
  double dot(const double* x, const double* y) const {
    std::array<double, 8> sums{};
    i64 i = 0;
    for (; i + 8 <= n_; i += 8) {
      for (int k = 0; k < 8; ++k) sums[k] += x[i + k] * y[i + k];
    }
    for (; i < n_; ++i) sums[0] += x[i] * y[i];
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  }

  /// Gives the length that it had, and makes the largest entry positive.
  double normalize(double* x) const {
    double largest = 0;
    for (i64 i = 0; i < n_; ++i) largest = std::abs(x[i]) > std::abs(largest) ? x[i] : largest;
    const double unit = 1 / largest;
    for (i64 i = 0; i < n_; ++i) x[i] *= unit;
    const double length = std::sqrt(dot(x, x));
    const double factor = 1 / length;
    for (i64 i = 0; i < n_; ++i) x[i] *= factor;
    return length * std::abs(largest);
  }

  double residual(double value, const double* x) const {
    double sum = 0;
    for (i64 i = 0; i < n_; ++i) {
      double entry = (t_.diagonal()[i] - value) * x[i];
      if (i > 0) entry += t_.beside()[i - 1] * x[i - 1];
      if (i + 1 < n_) entry += t_.beside()[i] * x[i + 1];
      sum += entry * entry;
    }
    return std::sqrt(sum);
  }

  const Sturm& t_;
  i64 n_;
  Scratch<double> room_;
};

/// Fills the rows of `x`, and tells whether all converged.
bool find_vectors(const Sturm& t, const std::vector<double>& values, double* x) {
  const InverseIteration iteration(t);
  i64 earlier = 0;
  double shift = 0;
  for (i64 j = 0; j < std::ssize(values); ++j) {
    earlier = j > 0 && values[j] - values[j - 1] < cluster_gap ? earlier + 1 : 0;
    // Equal shifts would stretch all the vectors of a cluster in one direction.
    shift = earlier > 0 ? larger(values[j], shift + 10 * eps * std::abs(shift)) : values[j];
    if (!iteration.find(values[j], shift, x + j * t.order(), earlier, j)) return false;
  }
  return true;
}

}  // namespace

i64 CountEigenvalues::on_cpu() const {
  const double point = std::clamp(bound, -spectral_bound, spectral_bound);
  return static_cast<i64>(Sturm(lines, 0).counts(std::array{point})[0]);
}

void SomeEigenpairs::on_cpu() const {
  const i64 n = lines.cols;
  const i64 count = values.cols;
  const double cost = 150 * static_cast<double>(n);
  parallel_ranges(lines.batch, cost * static_cast<double>(count), [&](i64 begin, i64 end) {
    std::vector<double> found(count);
    const Scratch<double> x(vectors.present() ? count * n : 1);
    for (i64 index = begin; index < end; ++index) {
      const Sturm t(lines, index);
      parallel_ranges(count, cost, [&](i64 from, i64 to) {
        for (i64 j = from; j < to; ++j) found[j] = t.eigenvalue(first + j);
      });
      if (vectors.present() && !find_vectors(t, found, x.data())) pointer<i32>(info)[index] = 1;
      dispatch_float(lines.dtype, [&]<class T>() {
        for (i64 j = 0; j < count; ++j) matrix<T>(values, index)(0, j) = convert<T>(found[j]);
        for (i64 i = 0; vectors.present() && i < n; ++i) {
          for (i64 j = 0; j < count; ++j)
            matrix<T>(vectors, index)(i, j) = convert<T>(x[j * n + i]);
        }
      });
    }
  });
}

}  // namespace tercet::detail
