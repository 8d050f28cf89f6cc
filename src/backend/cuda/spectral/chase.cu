// Chases bulges down a band, with all the sweeps in one pipeline. A warp owns the k-th reflector of
// every sweep, and holds the window of rows that it reflects in its registers: the square D on the
// diagonal, and the square B to the left of that. After each sweep the window slides down by one
// row and one column. Its first row goes to the warp above, and the lane that held it takes the
// first row of the warp below. The band is therefore read only once.
//
// In a sweep a warp waits for the reflector from above, and for what the warp below sent in the
// sweep before. All the warps are resident, so none waits for ever. All arithmetic is in double.

#include "backend/cuda/common/stamped.cuh"
#include "backend/gpu/spectral/sizes.hpp"
#include "backend/math/reflector.hpp"

namespace tercet::detail::cuda {

/// What one warp is sent. Two sweeps alternate, since a neighbour may be one ahead.
class Mailbox {
 public:
  // The first places of the three notes.
  static constexpr int reflector = 0;
  static constexpr int row = band_width;
  static constexpr int corner = 2 * band_width;

  TERCET_INLINE Mailbox(const auto& args, int window)
      : notes_(at<Stamped>(args.notes) + i64{window} * 2 * chase_notes) {}

  TERCET_INLINE void post(int sweep, int place, double value) const {
    const auto words = from_bits<Line<u32, 2>>(value);
    notes_[sweep % 2 * chase_notes + place].store(words[0], words[1], sweep + 1);
  }

  /// Gives whether the note is there yet.
  TERCET_INLINE bool look(int sweep, int place, double& value) const {
    const Stamped note = notes_[sweep % 2 * chase_notes + place].load();
    value = from_bits<double>(Line<u32, 2>{note.word(0), note.word(1)});
    return note.has_stamp(sweep + 1);
  }

 private:
  Stamped* notes_;
};

/// The sum of `term(c)` times entry c of a line in shared memory.
template <class Term>
TERCET_INLINE double dot_with(const double* line, const Term& term) {
  double sums[4] = {};
#pragma unroll
  for (int c = 0; c < band_width; ++c) sums[c % 4] = plus_product(sums[c % 4], term(c), line[c]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class T>
TERCET_INLINE void chase_bulges(const auto& args) {
  constexpr int width = band_width;
  constexpr int last = width - 1;
  const Matrix<T> a(args.a, 0);
  const Matrix<T> reflectors(args.reflectors, 0);
  const Matrix<T> lines(args.lines, 0);
  const auto n = static_cast<int>(a.rows);
  const auto window = static_cast<int>(grid_warp_id());
  const int sweeps = n - 1 - window * width;
  const Mailbox above(args, window - 1);
  const Mailbox own(args, window);
  const Mailbox below(args, window + 1);

  double* const given_v = reinterpret_cast<double*>(shared_memory()) + warp_id() * chase_elements;
  double* const v = given_v + width;
  double* const w = v + width;
  double* const z = w + width;
  double* const new_row = z + width;
  double* const square = new_row + width;

  const int top = 1 + window * width;
  const auto band = [&](int i, int j) {
    return i < n && j >= 0 && i - j <= width ? static_cast<double>(a(i, j)) : 0.0;
  };
  double b[width];
  double d[width];
#pragma unroll
  for (int c = 0; c < width; ++c) {
    b[c] = band(top + lane_id(), top - width + c);
    d[c] = band(top + larger(lane_id(), c), top + lesser(lane_id(), c));
  }
  if (grid_thread_id() == 0) lines(0, 0) = a(0, 0);

  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const int row = (lane_id() - sweep) & last;
    const bool is_sent_row = sweep > 0 && sweep - 1 < sweeps - width;
    double given = 0;
    double corner = 0;
    while ((window > 0 && !own.look(sweep, Mailbox::reflector + lane_id(), given)) |
           (is_sent_row && !own.look(sweep - 1, Mailbox::corner, corner))) {
      yield_in_emulator();
    }
    if (sweep > 0 && row == last) b[last] = corner;
    given_v[lane_id()] = lane_id() == 0 ? 1 : given;
    __syncwarp();

    // B takes the reflector from above, and its first column gives this warp's. Both neighbours
    // wait for that, so all else comes after it.
    const double product = from_lane(given, 0) * dot_with(given_v, [&](int c) { return b[c]; });
    const double entry = window == 0 ? b[last] : b[0] - product;
    const auto h = Reflector<double>::of(from_lane(entry, sweep & last),
                                         sum_lanes(row > 0 ? entry * entry : 0));
    const double stored = row > 0 ? entry * h.scale : h.tau;
    if (sweep < sweeps - width) below.post(sweep, Mailbox::reflector + row, stored);
    if (row == 0 && window > 0) above.post(sweep, Mailbox::corner, h.beta);
    if (row == 0 && window == 0) lines(1, sweep) = static_cast<T>(h.beta);
    if (sweep + row < sweeps) reflectors(n - 1 - sweep, top - 1 + row) = static_cast<T>(stored);

    // The rest of B's first row follows its corner, and the corner of D takes the place of that.
    const int place = Mailbox::row + ((row + 1) & last);
    double entering = 0;
    bool arrived = !is_sent_row || own.look(sweep - 1, place, entering);
    const double own_v = row > 0 ? stored : 1;
    v[row] = own_v;
#pragma unroll
    for (int c = 1; c < width; ++c) {
      b[c] = plus_product(b[c], -product, given_v[c]);
      square[row * (width + 1) + c] = b[c];
    }
    __syncwarp();
    const double* const column = square + larger(lane_id(), 1);
    const double own_z = h.tau * dot_with(v, [&](int i) { return column[i * (width + 1)]; });
    z[lane_id()] = own_z;
    if (window > 0 && lane_id() > 0) above.post(sweep, Mailbox::row + lane_id(), column[0] - own_z);

    for (; !arrived; yield_in_emulator()) arrived = own.look(sweep - 1, place, entering);
    new_row[row] = entering;
    __syncwarp();
    if (sweep > 0) d[last] = entering;
    if (sweep > 0 && row == last) {
#pragma unroll
      for (int c = 0; c < last; ++c) d[c] = new_row[c];
    }
    const double x = h.tau * dot_with(v, [&](int c) { return d[c]; });
    const double own_w = x - h.tau / 2 * sum_lanes(x * own_v) * own_v;
    w[row] = own_w;
    __syncwarp();

    // The updates also move each entry one column to the left.
    const double first = plus_product(d[0] - own_w, -own_v, w[0]);
    if (row == 0 && window > 0) above.post(sweep, Mailbox::row, first);
    if (row == 0 && window == 0) lines(0, sweep + 1) = static_cast<T>(first);
#pragma unroll
    for (int c = 1; c < width; ++c) {
      d[c - 1] = plus_product(plus_product(d[c], -own_w, v[c]), -own_v, w[c]);
      b[c - 1] = row > 0 ? plus_product(b[c], -own_v, z[c]) : 0;
    }
    b[last] = first;
    __syncwarp();
  }
}

}  // namespace tercet::detail::cuda
