// A thread owns a range of points, and takes a few of them at a time through each dimension.

#include <array>
#include <bit>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/random/blocks.hpp"
#include "backend/interface/random.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

/// One dimension of the consecutive points from `first` on, which are at most a batch.
template <class R>
struct Column {
  const u32* row;
  u32 first;
  u32 count;
  R* out;
  i64 stride;
};

/// Neighbours in Gray's code differ by one direction number.
template <class R>
void fill_sobol(const PointsPlan& /*plan*/, const Column<R>& c) {
  u32 bits = sobol_bits(c.row, c.first);
  for (u32 i = 0; i < c.count; ++i) {
    if (i > 0) bits ^= c.row[1 + std::countr_zero(c.first + i)];
    c.out[i * c.stride] = fraction_of<R>(bits);
  }
}

/// Counts as an odometer does, so most steps change one digit and none divides.
template <class R>
void fill_halton(const PointsPlan& /*plan*/, const Column<R>& c) {
  struct Digit {
    u32 plain;
    u32 scrambled;
    i64 weight;
  };
  const u32 base = c.row[0];
  const u32 length = c.row[1];
  std::array<Digit, 32> digits;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (u32 k = 0, rest = c.first; k < length; ++k, rest /= base) {
    digits[k] = {rest % base, (c.row[3 + 2 * k] * (rest % base) + c.row[4 + 2 * k]) % base, 0};
  }
  i64 mirrored = 0;
  i64 whole = 1;
  for (u32 k = length; k-- > 0; whole *= base) {
    digits[k].weight = whole;
    mirrored += digits[k].scrambled * whole;
  }
  for (u32 i = 0; i < c.count; ++i) {
    c.out[i * c.stride] = halton_fraction<R>(c.row, mirrored, whole);
    for (u32 k = 0; k < length; ++k) {
      Digit& digit = digits[k];
      const u32 sum = digit.scrambled + c.row[3 + 2 * k];
      const u32 next = lesser(sum, sum - base);
      mirrored += (i64{next} - digit.scrambled) * digit.weight;
      digit.scrambled = next;
      if (++digit.plain < base) break;
      digit.plain = 0;
    }
  }
}

template <class R>
void fill_latin(const PointsPlan& plan, const Column<R>& c) {
  BatchWords cells;
  shuffle_batch(c.row, plan.side, c.first, cells);
  for (u32 i = 0; i < c.count; ++i) {
    const u32 cell = cells[i] < plan.points ? cells[i] : shuffled_cell(c.row, plan, cells[i]);
    c.out[i * c.stride] = cell_coordinate(plan, cell, c.out[i * c.stride]);
  }
}

template <class R>
void spread(const SpreadPoints& job) {
  constexpr std::array fills{fill_sobol<R>, fill_halton<R>, fill_latin<R>};
  const auto fill = fills[static_cast<int>(job.design)];
  const PointsPlan plan = job.plan();
  const i64 dimensions = job.dimensions;
  const double cost = 3.0 * static_cast<double>(batch_blocks * dimensions);
  parallel_ranges(ceil_div(plan.points, batch_blocks), cost, [&](i64 begin, i64 end) {
    for (i64 first = begin * batch_blocks; first < end * batch_blocks; first += batch_blocks) {
      const auto count = static_cast<u32>(lesser(batch_blocks, plan.points - first));
      for (i64 j = 0; j < dimensions; ++j) {
        fill(plan, {pointer<u32>(job.table) + j * plan.width, static_cast<u32>(first), count,
                    pointer<R>(job.out) + first * dimensions + j, dimensions});
      }
    }
  });
}

}  // namespace

void SpreadPoints::on_cpu() const {
  (out.dtype == DType::float32 ? spread<float> : spread<double>)(*this);
}

}  // namespace tercet::detail
