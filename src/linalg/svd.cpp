#include "linalg/svd.hpp"

#include "backend/dense_kernels.hpp"
#include "backend/spectral_kernels.hpp"
#include "core/fail.hpp"
#include "linalg/condensed.hpp"
#include "linalg/vendor.hpp"
#include "ops/map.hpp"
#include "ops/reduce.hpp"
#include "runtime/call.hpp"
#include "tercet/manipulation.hpp"

namespace tercet {

using namespace detail;

namespace {

/// The columns of A V are orthogonal, so their QR factorization gives U, but for its signs, and
/// completes it where columns vanish.
void svd_jacobi(const Array& a, const Array& u, const Array& s, const Array& vh,
                const Array& info) {
  Backend& on = backend_of(a);
  ColumnJacobi job{.a = matrices_of(a), .values = span_of(s), .info = span_of(info)};
  if (u.size() == 0) return on.spectral().orthogonalize_columns(job);
  job.columns = matrices_of(u);
  job.vh = matrices_of(vh);
  on.spectral().orthogonalize_columns(job);
  const auto [q, r] = linalg::qr(u);
  const Array signs = less(real(linalg::diagonal(r)), 0).astype(u.dtype());
  signs *= -2;
  signs += 1;
  apply_map(MapOp::multiply, q, expand_dims(signs, 1), &u);
}

/// All are contiguous. `a` is overwritten, and `u` may be `a`.
void svd_square(const Array& a, const Array& u, const Array& s, const Array& vh,
                const Array& info) {
  if (a.shape()[1] <= backend_of(a).spectral().spectral_blocking(matrices_of(a)).jacobi_svd) {
    return svd_jacobi(a, u, s, vh, info);
  }
  svd_condensed(a, u, s, vh, info);
}

/// `a` [batch, m, n] has m > n. It is Q R, and R is square. `u` and `vh` have any strides.
void svd_tall(Array a, const Array& u, const Array& s, const Array& vh, const Array& info) {
  using linalg::QrMode;
  Backend& on = backend_of(a);
  const i64 n = a.shape()[2];
  const QrMode shape = u.shape()[2] > n ? QrMode::complete : QrMode::reduced;
  const auto [q, full_r] = linalg::qr(a, {u.size() == 0 ? QrMode::r : shape});
  a = Array();
  const Array r = contiguous(full_r.slice(1, {0, n}));
  if (u.size() == 0) return svd_square(r, u, s, vh, info);
  const Array right = vh.is_contiguous() ? vh : allocate(on, r.dtype(), r.shape());
  svd_square(r, r, s, right, info);
  if (!vh.is_contiguous()) copy_into(right, vh);
  on.dense().gemm({matrices_of(q).col_range(0, n), matrices_of(r), matrices_of(u).col_range(0, n)});
  copy_into(q.slice(2, {.start = n}), u.slice(2, {.start = n}));
}

}  // namespace

Array detail::adjoint_of(const Array& a) { return is_complex(a.dtype()) ? conj(a).mT() : a.mT(); }

ScaledSvd detail::scaled_svd(std::string_view operation, const Array& a, SingularVectors vectors,
                             bool unscale) {
  const Array input = factor_input(operation, a);
  Backend& on = backend_of(a);
  const DType dtype = input.dtype();
  const Shape batch = a.shape().first(-2);
  const i64 m = a.shape()[-2];
  const i64 n = a.shape()[-1];
  const i64 k = lesser(m, n);
  const bool full = vectors == SingularVectors::full;
  const i64 kept = vectors == SingularVectors::none ? 0 : k;
  ScaledSvd result{allocate(on, dtype, extend(batch, {m, full ? m : kept})),
                   allocate(on, real_dtype(dtype), extend(batch, {k})),
                   allocate(on, dtype, extend(batch, {full ? n : kept, n})),
                   allocate_filled(on, DType::int32, batch, 0),
                   {}};
  if (a.size() == 0) {
    for (const Array& side : {result.u, result.vh}) {
      fill_with(side, 0);
      fill_with(linalg::diagonal(side), 1);
    }
    result.scale = allocate_filled(on, real_dtype(dtype), extend(batch, {1}), 1);
    return result;
  }

  const Array largest = apply_reduction(ReduceOp::max_abs, input, {Axes{1, 2}, /*keepdims=*/true});
  const Array scale = apply_map(MapOp::scale_to_unit, largest);
  result.scale = reshape(scale, extend(batch, {1}));
  const auto scaled = [&](const Array& x) {
    Array work = allocate(on, dtype, x.shape());
    apply_map(MapOp::multiply, x, scale, &work);
    return work;
  };
  const Array u = flatten_batch(result.u);
  const Array s = reshape(result.s, {-1, k});
  const Array vh = flatten_batch(result.vh);
  const Array info = reshape(result.info, {-1});
  if (vendor_takes(on, DenseRoutine::svd, matrices_of(input))) {
    vendor_svd(input, largest, scale, u, s, vh, info);
  } else if (m == n && kept > 0) {
    svd_square(apply_map(MapOp::multiply, input, scale, &u), u, s, vh, info);
  } else if (m == n) {
    svd_square(scaled(input), u, s, vh, info);
  } else if (m > n) {
    svd_tall(scaled(input), u, s, vh, info);
  } else {
    svd_tall(scaled(input.mT()), vh.mT(), s, u.mT(), info);
  }
  on.spectral().finish_spectrum({.largest = span_of(largest),
                                 .unscale = unscale,
                                 .values = matrices_of(expand_dims(s, 1)),
                                 .left = kept > 0 ? matrices_of(u) : Matrices{},
                                 .right = kept > 0 ? matrices_of(vh) : Matrices{},
                                 .info = span_of(info)});
  return result;
}

ScaledSvd detail::checked_svd(std::string_view operation, const Array& a, SingularVectors vectors,
                              bool unscale) {
  ScaledSvd result = scaled_svd(operation, a, vectors, unscale);
  const auto failure = first_failure(result.info);
  if (!failure) return result;
  if (failure->info == info_not_finite) {
    failure->raise(operation, "is not finite: it holds NaN or infinity");
  }
  if (failure->info == info_overflow) {
    failure->raise(operation, fmt::format("has a singular value that overflows {}; scale it down",
                                          to_string(result.s.dtype())));
  }
  failure->raise(operation, "did not converge");
}

namespace linalg {

namespace {

SingularVectors vectors_for(const SvdOptions& options) {
  return options.full_matrices ? SingularVectors::full : SingularVectors::reduced;
}

}  // namespace

SvdResult svd(const Array& a, const SvdOptions& options) {
  const Call call("svd");
  const ScaledSvd result = checked_svd("svd", a, vectors_for(options), /*unscale=*/true);
  return {result.u, result.s, result.vh};
}

SvdStatusResult svd_ex(const Array& a, const SvdOptions& options) {
  const Call call("svd_ex");
  const ScaledSvd result = scaled_svd("svd", a, vectors_for(options), /*unscale=*/true);
  return {result.u, result.s, result.vh, result.info};
}

Array svdvals(const Array& a) {
  const Call call("svdvals");
  return checked_svd("svdvals", a, SingularVectors::none, /*unscale=*/true).s;
}

}  // namespace linalg
}  // namespace tercet
