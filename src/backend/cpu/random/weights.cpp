// A thread owns rows, and has room for the running sums of one.

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/random.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

template <class R>
void pick(const PickByWeights& job) {
  const i64 rows = job.weights.size / job.length;
  const i64 count = job.words.size / rows;
  const auto scale = static_cast<R>(job.scale);
  parallel_ranges(rows, static_cast<double>(job.length + 30 * count), [&](i64 begin, i64 end) {
    const Scratch<i64> room(job.length);
    i64* const sums = room.data();
    for (i64 row = begin; row < end; ++row) {
      const R* weights = pointer<R>(job.weights) + row * job.length;
      i64 total = 0;
      for (i64 j = 0, n = job.length; j < n; ++j) {
        sums[j] = total += static_cast<i64>(weights[j] * scale);
      }
      for (i64 k = row * count; k < (row + 1) * count; ++k) {
        pointer<i64>(job.out)[k] =
            sampling::place_of_word(pointer<u64>(job.words)[k], sums, job.length, 0);
      }
    }
  });
}

}  // namespace

void PickByWeights::on_cpu() const {
  (weights.dtype == DType::float32 ? pick<float> : pick<double>)(*this);
}

}  // namespace tercet::detail
