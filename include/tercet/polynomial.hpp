#pragma once

// A polynomial is a vector of coefficients, the highest power first.

#include <cstdint>
#include <optional>

#include "tercet/array.hpp"

namespace tercet {

/// The polynomial at each of `x`, by Horner's rule. Does not wait.
TERCET_API Array polyval(const Array& p, const Array& x);

/// The product. As in NumPy, the factors' leading zeros are dropped, which waits.
TERCET_API Array polymul(const Array& p, const Array& q);
/// The monic polynomial with a vector of roots, or the characteristic one of a square matrix, from
/// its `eigvals`. It is real if the roots come in conjugate pairs, and waits to find that out.
TERCET_API Array poly(const Array& x);

struct PolyfitOptions {
  /// As for `lstsq`; the count of points times eps if unset.
  std::optional<double> rcond{};
  /// Multiplies each point's residual.
  std::optional<Array> weights{};
};

/// The least-squares polynomial through the points `x` [m] and `y` [m], or one for each column of
/// `y` [m, k]. Waits; warns if the points do not determine it.
TERCET_API Array polyfit(const Array& x, const Array& y, std::int64_t degree,
                         const PolyfitOptions& options = {});

/// The complex roots, in no set order, as the `eigvals` of the companion matrix. Waits.
TERCET_API Array roots(const Array& p);

}  // namespace tercet
