#include <limits>

#include "backend/cpu/host_views.hpp"
#include "backend/interface/nn.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/nn/pool.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/nn/planes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

template <class R>
void average(const Pool& job, const Patch<R>& in, const Patch<R>& out) {
  const Tag<R> d;
  const Windows w = job.windows;
  const Averaging averaging = job.averaging;
  each_window(w, out, [&](auto count, int y, int x, Steps rows, Steps cols) {
    Vec<R> sums[count()];
    for (Vec<R>& sum : sums) sum = hn::Zero(d);
    each_tap<count()>(w, in, y, x, rows, cols,
                      [&](int i, Vec<R> value, int, int) { sums[i] = sums[i] + value; });
    const Vec<R> divisor = hn::Set(d, averaging.of<R>(w, y, x));
    for (int i = 0; i < count(); ++i) hn::StoreU(sums[i] / divisor, d, out.at(y, x + i));
  });
}

/// An integer as wide as R, so that an index can lie in a lane of R.
template <class R>
using Index = hwy::MakeSigned<R>;

/// With `Places`, it also writes the bits of each maximum's index to `places`.
template <class R, bool Places>
void maximize(const Windows w, const Patch<R>& in, const Patch<R>& out, const Patch<R>& places) {
  const Tag<R> d;
  each_window(w, out, [&](auto count, int y, int x, Steps rows, Steps cols) {
    const auto place = [&](int i, int ky, int kx) {
      const int row = w.y.first(y) + ky * w.y.dilation;
      const int index = row * w.x.in + w.x.first(x + i) + kx * w.x.dilation;
      return hn::BitCast(d, hn::Set(hn::RebindToSigned<Tag<R>>(), index));
    };
    const bool is_empty = rows.size() == 0 || cols.size() == 0;
    Vec<R> largest[count()];
    Vec<R> found[count()];
    for (int i = 0; i < count(); ++i) {
      largest[i] = hn::Set(d, -std::numeric_limits<R>::infinity());
      found[i] =
          is_empty ? hn::Set(d, from_bits<R>(Index<R>{-1})) : place(i, rows.begin, cols.begin);
    }
    each_tap<count()>(w, in, y, x, rows, cols, [&](int i, Vec<R> value, int ky, int kx) {
      const auto wins = hn::Or(hn::Gt(value, largest[i]), hn::IsNaN(value));
      largest[i] = hn::IfThenElse(wins, value, largest[i]);
      if (Places) found[i] = hn::IfThenElse(wins, place(i, ky, kx), found[i]);
    });
    for (int i = 0; i < count(); ++i) {
      hn::StoreU(largest[i], d, out.at(y, x + i));
      if (Places) hn::StoreU(found[i], d, places.at(y, x + i));
    }
  });
}

template <class R>
void write_places(const Patch<R>& places, const Windows& w, i32* planes, i64 count) {
  if constexpr (sizeof(R) == sizeof(i32)) {
    places.write(reinterpret_cast<R*>(planes), w.outputs(), count, w.x.out);
  } else {
    for (i64 p = 0; p < count; ++p, planes += w.outputs()) {
      for (int y = places.y.begin; y < places.y.end; ++y) {
        for (int x = places.x.begin; x < places.x.end; ++x) {
          planes[y * w.x.out + x] = static_cast<i32>(from_bits<Index<R>>(places.at(y, x)[p]));
        }
      }
    }
  }
}

template <class R>
void pool(const Pool& job) {
  const Windows& w = job.windows;
  const PlaneTiles<R> tiles(w);
  const i64 planes = job.out.size / w.outputs();
  parallel_ranges(
      ceil_div(planes, lanes<R>) * tiles.count(), tiles.cost(), [&](i64 begin, i64 end) {
        const Scratch<R> room(tiles.input_room() + 2 * tiles.output_room());
        for (i64 task = begin; task < end; ++task) {
          const i64 first = task / tiles.count() * lanes<R>;
          const i64 count = lesser(lanes<R>, planes - first);
          const Patch<R> out = tiles.outputs(task % tiles.count(), room.data());
          const Patch<R> places{out.y, out.x, &room[tiles.output_room()]};
          const Patch<R> in = tiles.inputs(out, &room[2 * tiles.output_room()]);
          in.read(pointer<R>(job.x) + first * w.inputs(), w.inputs(), count, w.x.in);
          if (!job.largest) {
            average(job, in, out);
          } else if (!job.indices.present()) {
            maximize<R, false>(w, in, out, places);
          } else {
            maximize<R, true>(w, in, out, places);
            write_places(places, w, pointer<i32>(job.indices) + first * w.outputs(), count);
          }
          out.write(pointer<R>(job.out) + first * w.outputs(), w.outputs(), count, w.x.out);
        }
      });
}

/// Spreads a row of outputs along x first, and then adds that to each row of its windows.
template <class R>
void spread_means(const Unpool& job, const R* given, R* plane, R* row) {
  const Windows w = job.windows;
  for (int y = 0; y < w.y.out; ++y, given += w.x.out) {
    std::fill_n(row, w.x.in, R(0));
    for (int x = 0; x < w.x.out; ++x) {
      const R share = given[x] / job.averaging.of<R>(w, y, x);
      const int end = lesser(w.x.first(x) + w.x.size, w.x.in);
#pragma GCC unroll 1
      for (int j = larger(w.x.first(x), 0); j < end; ++j) row[j] += share;
    }
    const Steps rows = taps_of(w.y, y);
    for (int ky = rows.begin; ky < rows.end; ++ky) {
      R* to = plane + i64{w.y.first(y) + ky} * w.x.in;
      for (int j = 0; j < w.x.in; ++j) to[j] += row[j];
    }
  }
}

template <class R>
void unpool(const Unpool& job) {
  const Windows& w = job.windows;
  const i64 outputs = w.outputs();
  parallel_ranges(job.given.size / outputs, static_cast<double>(w.inputs()),
                  [&](i64 begin, i64 end) {
                    const Scratch<R> row(w.x.in);
                    for (i64 p = begin; p < end; ++p) {
                      const R* given = pointer<R>(job.given) + p * outputs;
                      R* plane = pointer<R>(job.gradient) + p * w.inputs();
                      std::fill_n(plane, w.inputs(), R(0));
                      if (!job.indices.present()) {
                        spread_means(job, given, plane, row.data());
                        continue;
                      }
                      const i32* places = pointer<i32>(job.indices) + p * outputs;
                      for (i64 o = 0; o < outputs; ++o) {
                        if (places[o] >= 0) plane[places[o]] += given[o];
                      }
                    }
                  });
}

}  // namespace

void run_pool(const Pool& job) {
  job.x.dtype == DType::float32 ? pool<float>(job) : pool<double>(job);
}

void run_unpool(const Unpool& job) {
  job.given.dtype == DType::float32 ? unpool<float>(job) : unpool<double>(job);
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

namespace cpu {
namespace {

HWY_EXPORT(run_pool);
HWY_EXPORT(run_unpool);

void run_widest(const Pool& job) { HWY_DYNAMIC_DISPATCH(run_pool)(job); }
void run_widest(const Unpool& job) { HWY_DYNAMIC_DISPATCH(run_unpool)(job); }

}  // namespace
}  // namespace cpu

void Pool::on_cpu() const { cpu::run_widest(*this); }
void Unpool::on_cpu() const { cpu::run_widest(*this); }

}  // namespace tercet::detail
#endif
