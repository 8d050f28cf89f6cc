#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

#include "tercet/export.hpp"

namespace tercet::detail {
class FactorReports;
}

namespace tercet::solvers {

/// What a sparse factorization is about to compute, as its analysis has found.
struct FactorForecast {
  /// Of the factors as they are stored.
  std::int64_t bytes = 0;
  /// Real additions and multiplications.
  double operations = 0;
  /// Whether a GPU will compute the factors.
  bool on_gpu = false;
};

/// The stages of a sparse factorization.
enum class FactorPhase : std::uint8_t { ordering, pivoting, factoring };

/// Follows the sparse factorizations of this thread, until it is destroyed. Of nested watches, the
/// innermost is told. A circuit that the CPU factors by columns stays in the first phase.
class TERCET_API FactorWatch {
 public:
  /// `before` is called on this thread before factors are computed, and again if they are computed
  /// with other pivots. The factorization ends with whatever it throws.
  explicit FactorWatch(std::function<void(const FactorForecast&)> before = {});
  ~FactorWatch();
  FactorWatch(const FactorWatch&) = delete;
  FactorWatch& operator=(const FactorWatch&) = delete;

  // Any thread may ask these.

  /// The stage that the factorization is in.
  FactorPhase phase() const { return phase_; }
  /// Roughly how much of the phase is done, from 0 to 1. It is known only while the CPU factors a
  /// square matrix.
  std::optional<double> share() const;

 private:
  friend class detail::FactorReports;

  std::function<void(const FactorForecast&)> before_;
  FactorWatch* outer_;
  std::atomic<FactorPhase> phase_{FactorPhase::ordering};
  std::atomic<double> share_{0};
};

}  // namespace tercet::solvers
