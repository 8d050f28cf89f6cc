#pragma once

// Discrete Fourier transforms of any length, with the meanings of the array API standard. The
// other axes are a batch. Half types are taken as float32, and integers as float64. The result is
// a new contiguous array. On a GPU, only the first transform of a length waits, to store its plan.

#include <cstdint>
#include <optional>

#include "tercet/creation.hpp"

namespace tercet::fft {

/// Which direction is divided by n; `ortho` divides both by its square root.
enum class Norm : std::uint8_t { backward, ortho, forward };

struct AxisOptions {
  /// The length of the transform, at least 1. The input is cut, or padded with zeros, to fit.
  std::optional<std::int64_t> n{};
  int axis = -1;
  /// Which direction is divided by n.
  Norm norm = Norm::backward;
};

struct AxesOptions {
  /// The length for each of `axes`; -1 keeps the input's.
  std::optional<Shape> s{};
  /// Distinct axes. If unset, the last `s->size()`, or all.
  std::optional<Axes> axes{};
  /// Which direction is divided by n.
  Norm norm = Norm::backward;
};

/// X[k] = sum of x[j] exp(-2 pi i j k / n).
TERCET_API Array fft(const Array& x, const AxisOptions& options = {});
/// The inverse of `fft`.
TERCET_API Array ifft(const Array& x, const AxisOptions& options = {});
/// The first n / 2 + 1 terms of `fft` of a real array.
TERCET_API Array rfft(const Array& x, const AxisOptions& options = {});
/// The inverse of `rfft`: n real values, 2 (m - 1) from m terms by default. The imaginary parts of
/// term 0, and of term n / 2 if n is even, are ignored.
TERCET_API Array irfft(const Array& x, const AxisOptions& options = {});
/// The real `fft` of a Hermitian signal, from its first half. Lengths are as in `irfft`.
TERCET_API Array hfft(const Array& x, const AxisOptions& options = {});
/// The inverse of `hfft`.
TERCET_API Array ihfft(const Array& x, const AxisOptions& options = {});

/// `fft` along several axes.
TERCET_API Array fftn(const Array& x, const AxesOptions& options = {});
/// The inverse of `fftn`.
TERCET_API Array ifftn(const Array& x, const AxesOptions& options = {});
/// `rfft` along the last of the axes, and `fft` along the others.
TERCET_API Array rfftn(const Array& x, const AxesOptions& options = {});
/// The inverse of `rfftn`.
TERCET_API Array irfftn(const Array& x, const AxesOptions& options = {});

// The same over the last two axes, unless `axes` is set.
TERCET_API Array fft2(const Array& x, const AxesOptions& options = {});
TERCET_API Array ifft2(const Array& x, const AxesOptions& options = {});
TERCET_API Array rfft2(const Array& x, const AxesOptions& options = {});
TERCET_API Array irfft2(const Array& x, const AxesOptions& options = {});

struct CosineOptions {
  /// 1, 2, 3 or 4.
  int type = 2;
  /// The length of the transform. The input is cut, or padded with zeros, to fit.
  std::optional<std::int64_t> n{};
  int axis = -1;
  /// Which direction is divided by n.
  Norm norm = Norm::backward;
  /// Weights the end points so that the matrix is a multiple of an orthogonal one. By default it
  /// does so for the norm `ortho`.
  std::optional<bool> orthogonalize{};
};

// SciPy's discrete cosine and sine transforms, and their inverses. The two parts of complex values
// are transformed each by itself. On a GPU they may wait, to upload a short table.
TERCET_API Array dct(const Array& x, const CosineOptions& options = {});
TERCET_API Array idct(const Array& x, const CosineOptions& options = {});
TERCET_API Array dst(const Array& x, const CosineOptions& options = {});
TERCET_API Array idst(const Array& x, const CosineOptions& options = {});

/// The least length from `target` on with no prime factor above 11, or for `real` input above 5.
TERCET_API std::int64_t next_fast_len(std::int64_t target, bool real = false);

/// The frequency of each term of `fft`, for n samples that are `d` apart.
TERCET_API Array fftfreq(std::int64_t n, double d = 1, const ArrayOptions& options = {});
/// The same for `rfft`.
TERCET_API Array rfftfreq(std::int64_t n, double d = 1, const ArrayOptions& options = {});
/// A copy with frequency zero in the middle of each of `axes`, or of all.
TERCET_API Array fftshift(const Array& x, const std::optional<Axes>& axes = {});
/// The inverse of `fftshift`.
TERCET_API Array ifftshift(const Array& x, const std::optional<Axes>& axes = {});

/// Frees the tables that the plans of GPUs keep on their devices.
TERCET_API void clear_plans();

}  // namespace tercet::fft
