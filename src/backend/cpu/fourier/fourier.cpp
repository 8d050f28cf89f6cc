// What `transform_in_lanes` leaves goes to pocketfft, on the pool's threads. That does the same
// arithmetic on a column whether that is alone or in a vector, so the way the columns are shared
// out changes no bit.

#define POCKETFFT_NO_MULTITHREADING
// Older releases otherwise pass `aligned_alloc` sizes that it need not take.
#define _LIBCPP_HAS_NO_ALIGNED_ALLOCATION
#include <pocketfft_hdronly.h>

#include <bit>
#include <memory>

#include "backend/cpu/fourier/lanes.hpp"
#include "backend/cpu/fourier/plan_cache.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/interface/fourier.hpp"
#include "core/fail.hpp"

namespace pocketfft::detail {

#define TERCET_CACHE_PLANS(Plan)                           \
  template <>                                              \
  std::shared_ptr<Plan> get_plan<Plan>(size_t length) {    \
    return tercet::detail::cpu::cached_plan<Plan>(length); \
  }
TERCET_CACHE_PLANS(pocketfft_c<float>)
TERCET_CACHE_PLANS(pocketfft_c<double>)
TERCET_CACHE_PLANS(pocketfft_r<float>)
TERCET_CACHE_PLANS(pocketfft_r<double>)
TERCET_CACHE_PLANS(T_dct1<float>)
TERCET_CACHE_PLANS(T_dct1<double>)
TERCET_CACHE_PLANS(T_dst1<float>)
TERCET_CACHE_PLANS(T_dst1<double>)
TERCET_CACHE_PLANS(T_dcst23<float>)
TERCET_CACHE_PLANS(T_dcst23<double>)
TERCET_CACHE_PLANS(T_dcst4<float>)
TERCET_CACHE_PLANS(T_dcst4<double>)
#undef TERCET_CACHE_PLANS

}  // namespace pocketfft::detail

namespace tercet::detail {

using namespace cpu;

namespace {

// Columns that stay together: they fill pocketfft's vectors, and a cache line.
constexpr i64 bundle = 8;

pocketfft::stride_t byte_strides(const Matrices& a) {
  const i64 bytes = itemsize(a.dtype);
  return {a.batch_stride * bytes, a.row_stride * bytes, a.col_stride * bytes};
}

template <class R>
void transform_part(const FourierTransform& job, const Matrices& in, const Matrices& out) {
  using C = std::complex<R>;
  const pocketfft::shape_t shape{static_cast<std::size_t>(in.batch),
                                 static_cast<std::size_t>(job.length),
                                 static_cast<std::size_t>(in.cols)};
  const pocketfft::stride_t from = byte_strides(in);
  const pocketfft::stride_t to = byte_strides(out);
  constexpr std::size_t axis = 1;
  const auto scale = static_cast<R>(job.scale);
  if (!is_complex(in.dtype)) {
    pocketfft::r2c(shape, from, to, axis, !job.inverse, pointer<R>(in), pointer<C>(out), scale);
  } else if (!is_complex(out.dtype)) {
    pocketfft::c2r(shape, from, to, axis, !job.inverse, pointer<C>(in), pointer<R>(out), scale);
  } else {
    pocketfft::c2c(shape, from, to, {axis}, !job.inverse, pointer<C>(in), pointer<C>(out), scale);
  }
}

template <class R>
void transform_part(const CosineTransform& job, const Matrices& in, const Matrices& out) {
  const pocketfft::shape_t shape{static_cast<std::size_t>(in.batch),
                                 static_cast<std::size_t>(in.rows),
                                 static_cast<std::size_t>(in.cols)};
  const auto transform = job.sine ? pocketfft::dst<R> : pocketfft::dct<R>;
  transform(shape, byte_strides(in), byte_strides(out), {1}, job.type, pointer<R>(in),
            pointer<R>(out), static_cast<R>(job.scale), /*ortho=*/false, /*nthreads=*/1);
}

/// Shares out the columns of a job.
void transform_columns(const auto& job, i64 length) {
  const bool by_batch = job.in.batch >= job.in.cols;
  const i64 count = by_batch ? job.in.batch : job.in.cols;
  const i64 step = count >= bundle * parallel_width() ? bundle : 1;
  const i64 elements = step * length * (by_batch ? job.in.cols : job.in.batch);
  const double cost =
      0.5 * static_cast<double>(elements * std::bit_width(static_cast<u64>(length)));
  parallel_ranges(ceil_div(count, step), cost, [&](i64 begin, i64 end) {
    const i64 first = begin * step;
    const i64 size = lesser(end * step, count) - first;
    const auto part = [&](const Matrices& a) {
      return by_batch ? a.batch_range(first, size) : a.col_range(first, size);
    };
    if (real_dtype(job.in.dtype) == DType::float32) {
      transform_part<float>(job, part(job.in), part(job.out));
    } else {
      transform_part<double>(job, part(job.in), part(job.out));
    }
  });
}

[[noreturn]] void refuse_plan(i64 length) {
  fail<OutOfMemory>("no memory for the plan of a Fourier transform of length {}", length);
}

}  // namespace

void FourierTransform::on_cpu() const try {
  if (!transform_in_lanes(*this)) transform_columns(*this, this->length);
} catch (const std::bad_alloc&) {
  refuse_plan(this->length);
}

void CosineTransform::on_cpu() const try {
  transform_columns(*this, in.rows);
} catch (const std::bad_alloc&) {
  refuse_plan(in.rows);
}

}  // namespace tercet::detail
