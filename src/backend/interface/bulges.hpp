#pragma once

// The second of the two stages in which a GPU reduces one large real symmetric matrix: from a band
// to a tridiagonal form. Sweep s clears column s below the subdiagonal, and chases the bulge that
// this makes down the band. Its reflectors cover the rows after s, a band's width each.

#include "backend/interface/views.hpp"

namespace tercet::detail {

/// The diagonals on each side of the band; or 0, if a `Condensation` is better for such matrices.
struct ChooseBand {
  Matrices a{};

  i64 on_cpu() const { return 0; }
  i64 on_gpu(Gpu& on) const;
};

/// Reflects the band in the lower triangle of one matrix to G T Gᵀ, with T tridiagonal.
struct ChaseBulges {
  Matrices a{};
  /// Row n - 1 - s gets those of sweep s, left of its diagonal. Each has its tau in place of its 1.
  Matrices reflectors{};
  /// As in a `Condensation`.
  Matrices lines{};

  void on_gpu(Gpu& on) const;
};

/// c = G c, for a `c` with contiguous rows.
struct ReflectBySweeps {
  Matrices reflectors{};
  Matrices c{};

  void on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
