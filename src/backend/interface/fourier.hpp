#pragma once

#include <string>

#include "backend/interface/views.hpp"
#include "tercet/error.hpp"

namespace tercet::detail {

/// Transforms of `length` down the columns of `in`, into those of `out`. If one of the two is real,
/// the other has the first `length / 2 + 1` terms of a Hermitian sequence. Two complex ones may be
/// the same.
struct FourierTransform {
  Matrices in{};
  Matrices out{};
  i64 length = 0;
  bool inverse = false;
  double scale = 1;

  void on_cpu() const;
};

/// Cosine or sine transforms of SciPy's `type`, down the real columns of `in` into those of `out`.
/// For a device without a `PassCapacity`.
struct CosineTransform {
  Matrices in{};
  Matrices out{};
  int type = 2;
  bool sine = false;
  double scale = 1;

  void on_cpu() const;
};

/// One pass of Stockham's forward transform of `length`, down each column. With m = length / radix,
/// k = j % done and w = exp(-2 pi i / (done radix)), line j < m is the transform of
/// in[j + r m] w^(k r) over r < radix, and its term r goes to out[(j - k) radix + k + r done].
///
/// Either side may be real. Rows that `in` lacks are zero, and those that `out` lacks are dropped.
struct FourierPass {
  Matrices in{};
  Matrices out{};
  i64 length = 0;
  /// Has no prime factor above `largest_butterfly`.
  i64 radix = 0;
  /// The product of the radices of the passes before.
  i64 done = 1;
  /// The tables of unit_roots.hpp: of the powers for `length`, and of the stages for `radix`.
  Span roots{};
  Span stage_roots{};

  // An input is mirrored, conjugated and weighted, in that order.
  /// If not 0, `in` is the first half of a Hermitian sequence of this length.
  i64 mirrored = 0;
  bool conjugate_in = false;
  /// Optional: a factor for each row.
  Span weights_in{};

  // An output is weighted, conjugated and scaled.
  /// Optional: the conjugate of a factor for each row.
  Span weights_out{};
  bool conjugate_out = false;
  double scale = 1;

  i64 lines() const { return in.batch * (length / radix) * in.cols; }
  /// Whether neighbouring lines, and not the terms of one, are neighbours in memory.
  bool reads_across() const { return length > radix || in.cols > 1; }
  bool writes_across() const { return done > 1 || in.cols > 1; }

  void on_gpu(Gpu& on) const;
};

/// `batch` unscaled transforms, each contiguous and aligned to 16 bytes at the first. One from real
/// values is forward. One to real values is inverse, and destroys its input, which is Hermitian.
struct VendorTransform {
  Span in{};
  Span out{};
  i64 length = 0;
  i64 batch = 0;
  bool inverse = false;
};

class FourierVendor {
 public:
  virtual ~FourierVendor() = default;

  /// Why `run` cannot be called, or nothing. The first call loads the library.
  virtual std::string obstacle() {
    return "only CUDA has a vendor's transform; use the provider native or auto";
  }
  virtual void run(const VendorTransform& /*job*/) { throw Unsupported(obstacle()); }
};

/// The elements of a complex dtype that a group of threads holds in a pass; 0 for a device that
/// takes a whole `FourierTransform` instead.
struct PassCapacity {
  DType dtype{};

  i64 on_cpu() const { return 0; }
  i64 on_gpu(Gpu& on) const;
};

}  // namespace tercet::detail
