#include <array>
#include <cstring>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/schur/team.hpp"
#include "backend/interface/band.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

// A product by rows runs at about this part of a dense one's rate.
constexpr i64 fullest_part = 5;
// Zeros are passed so many at a time.
constexpr i64 run = 4;

template <class T>
bool is_clear(const T* x) {
  std::array<u64, run * sizeof(T) / sizeof(u64)> words;
  std::memcpy(words.data(), x, sizeof words);
  u64 bits = 0;
  for (const u64 word : words) bits |= word;
  return bits == 0;
}

}  // namespace

bool MultiplyIfSparse::on_cpu() const {
  bool sparse = false;
  dispatch_float(a.dtype, [&]<class T>() {
    const Matrix<T> weights = matrix<T>(a, 0);
    i64 entries = 0;
    for (i64 i = 0; i < a.rows; ++i) {
      entries += a.cols - std::count(&weights(i, 0), &weights(i, a.cols), T(0));
    }
    sparse = entries * fullest_part <= a.rows * a.cols;
    if (!sparse) return;
    const auto team = LoneTeam<T>::fastest(a.dtype);
    const Matrix<T> terms = matrix<T>(b, 0);
    const i64 cost = a.cols + entries / a.rows * c.cols / 8;
    parallel_ranges(a.rows, static_cast<double>(cost), [&](i64 begin, i64 end) {
      for (i64 i = begin; i < end; ++i) {
        T* const out = &matrix<T>(c, 0)(i, 0);
        std::fill_n(out, c.cols, T(0));
        for (i64 k = 0; k < a.cols; ++k) {
          while (k + run < a.cols && is_clear(&weights(i, k))) k += run;
          if (!(weights(i, k) == T(0)))
            team.add_multiple(out, weights(i, k), &terms(k, 0), 0, c.cols);
        }
      }
    });
  });
  return sparse;
}

}  // namespace tercet::detail
