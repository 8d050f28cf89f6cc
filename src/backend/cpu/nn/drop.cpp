#include "backend/cpu/host_views.hpp"
#include "backend/interface/nn.hpp"

namespace tercet::detail {

namespace {

template <class R>
void drop_values(const Drop& job) {
  parallel_ranges(job.x.size, 0.3, [&](i64 begin, i64 end) {
    const R* x = cpu::pointer<R>(job.x);
    const u8* kept = cpu::pointer<u8>(job.kept);
    R* out = cpu::pointer<R>(job.out);
    const auto scale = static_cast<R>(job.scale);
    for (i64 i = begin; i < end; ++i) out[i] = x[i] * (static_cast<R>(kept[i]) * scale);
  });
}

}  // namespace

void Drop::on_cpu() const {
  x.dtype == DType::float32 ? drop_values<float>(*this) : drop_values<double>(*this);
}

}  // namespace tercet::detail
