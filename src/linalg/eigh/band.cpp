// A QR of the columns below the band gives a block of reflectors I - V T Vᵀ. Applied from both
// sides it subtracts V Wᵀ + W Vᵀ, where with U = V T, W = A U - V (Uᵀ A U) / 2. So the matrix is
// read once for each block of columns, by GEMM, where a tridiagonal form reads it once for each
// column.

#include "linalg/eigh/band.hpp"

#include "backend/interface/dense.hpp"
#include "backend/interface/factor.hpp"
#include "linalg/factorization.hpp"

namespace tercet::detail {

namespace {

// The panels whose updates one GEMM applies. Each panel reads those that are pending.
constexpr i64 joined_panels = 8;

/// Until its updates are applied, the matrix stands for A - Z Sᵀ. Z has the V and W of each pending
/// panel side by side, and S has its W and V.
class BandReduction {
 public:
  BandReduction(Backend& on, const Matrices& a, i64 width, const Matrices& reflectors,
                const Matrices& taus)
      : on_(on),
        a_(a),
        width_(width),
        reflectors_(reflectors),
        taus_(taus),
        steps_(a.rows - width),
        updates_(allocate(on, a.dtype, {2, a.rows, (2 * joined_panels + 1) * width})),
        u_(allocate_filled(on, a.dtype, {1, a.rows, 2 * width}, 0)),
        dots_(allocate(on, a.dtype, {1, 2 * joined_panels * width, width})),
        t_(allocate(on, a.dtype, {1, width, width})) {}

  void run() const {
    for (i64 start = 0; start < steps_; start += joined_panels * width_) {
      const i64 end = lesser(start + joined_panels * width_, steps_);
      fill_with(on_, matrices_of(updates_).from(start, 0).row_range(0, end - start + width_), 0);
      for (i64 first = start; first < end; first += width_) {
        take_panel(first, lesser(width_, end - first), 2 * (first - start));
      }
      const i64 pending = 2 * (end - start);
      subtract_product(on_, z().from(end, 0).col_range(0, pending),
                       s().from(end, 0).col_range(0, pending).transposed(), a_.from(end, end));
    }
  }

 private:
  Matrices z() const { return matrices_of(updates_).batch_range(0, 1); }
  Matrices s() const { return matrices_of(updates_).batch_range(1, 1); }

  /// Takes `count` columns from `first` on, while Z has `pending` columns.
  void take_panel(i64 first, i64 count, i64 pending) const {
    const i64 next = first + count;
    const i64 top = first + width_;
    const auto pending_rows = [&](const Matrices& x, i64 row) {
      return x.from(row, 0).col_range(0, pending);
    };
    subtract_product(on_, pending_rows(z(), first),
                     pending_rows(s(), first).row_range(0, count).transposed(),
                     a_.from(first, first).col_range(0, count));

    // Only the last panel is narrower than the band. The rows between have zeros in its V.
    const Matrices v = z().from(next, pending).col_range(0, count);
    const Matrices below = v.from(top - next, 0);
    const Matrices t = matrices_of(t_).block(0, 0, count, count);
    copy_into(on_, a_.from(top, first).col_range(0, count), below);
    on_.run(QrPanel{below, a_.block(top, first, count, count), t});
    copy_into(on_, below.transposed(), reflectors_.from(first, top).row_range(0, count));
    copy_into(on_, diagonal_of(t).transposed(), taus_.col_range(first, count));

    const Matrices u = matrices_of(u_).block(0, 0, v.rows, count);
    const Matrices w = z().from(next, pending + count).col_range(0, count);
    on_.run(Gemm{v, t, u});
    // Zeros beside U let GEMM take its quicker, wider tile. Their product is where V comes next.
    const i64 padded = count == width_ ? 2 * count : count;
    on_.run(Gemm{a_.from(next, next), u.col_range(0, padded), w.col_range(0, padded)});
    if (pending > 0) {
      const Matrices dots = matrices_of(dots_).block(0, 0, pending, count);
      on_.run(Gemm{pending_rows(s(), next).transposed(), u, dots});
      subtract_product(on_, pending_rows(z(), next), dots, w);
    }
    const Matrices form = matrices_of(dots_).block(0, 0, count, count);
    on_.run(Gemm{u.transposed(), w, form});
    on_.run(Gemm{v, form, w, -0.5, 1});
    copy_into(on_, w, s().from(next, pending).col_range(0, count));
    copy_into(on_, v, s().from(next, pending + count).col_range(0, count));
  }

  Backend& on_;
  Matrices a_;
  i64 width_;
  Matrices reflectors_;
  Matrices taus_;
  i64 steps_;
  Array updates_;
  Array u_;
  Array dots_;
  Array t_;
};

}  // namespace

void reduce_to_band(Backend& on, const Matrices& a, i64 width, const Matrices& reflectors,
                    const Matrices& taus) {
  BandReduction(on, a, width, reflectors, taus).run();
}

}  // namespace tercet::detail
