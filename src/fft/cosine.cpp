// Cosine and sine transforms. The CPU has a kernel for them. On a GPU each is a Fourier transform
// between a reordering and a rotation: of length n for types 2 and 3, by Makhoul's method, and of
// about 2 n for types 1 and 4.

#include <cmath>
#include <numbers>

#include "array/axes.hpp"
#include "array/storage.hpp"
#include "backend/interface/fourier.hpp"
#include "backend/math/unit_roots.hpp"
#include "core/fail.hpp"
#include "fft/transform.hpp"
#include "op/apply.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sequences.hpp"

namespace tercet::fft {

using namespace detail;
using fourier::Direction;

namespace {

/// A transform with SciPy's plain sums, times `scale`.
struct Cosine {
  int type;
  bool sine;
  int axis;
  double scale;
};

int inverse_type(int type) { return type == 2 || type == 3 ? 5 - type : type; }

/// `factor` exp(-2 pi i k / order) for k < n, as a column. It is the outer product of two short
/// tables, so that the host's work and the upload stay small.
Array rotations(const Array& like, i64 order, c128 factor) {
  const i64 n = like.shape()[1];
  const i64 side = static_cast<i64>(std::sqrt(static_cast<double>(n))) + 1;
  std::vector<std::complex<double>> both;
  for (i64 k = 0; k < 2 * side; ++k) {
    const c128 root = k < side ? factor * unit_root(k, order) : unit_root((k - side) * side, order);
    both.emplace_back(root.re, root.im);
  }
  const DType dtype = result_type(like.dtype(), DType::complex64);
  const Array tables = asarray(both, {2, side}, {dtype, like.device()});
  return reshape(expand_dims(tables[1], 1) * tables[0], {side * side, 1}).slice(0, {0, n});
}

// The arrays here are [batch, n, columns].
Array reversed(const Array& x) { return flip(x, Axes{1}); }
Array evens(const Array& x) { return x.slice(1, {.step = 2}); }
Array odds(const Array& x) { return x.slice(1, {.start = 1, .step = 2}); }

void by_fourier(const Cosine& t, const Array& x, const Array& out) {
  const i64 n = x.shape()[1];
  const c128 twice{2 * t.scale};
  if (t.type == 1 && t.sine) {
    const Array spectrum = rfft(pad(x, {{0, 0}, {1, 0}, {0, 0}}), {2 * (n + 1), 1});
    out.assign(imag(spectrum).slice(1, {1, n + 1}) * -twice.re);
  } else if (t.type == 1) {
    out.assign(real(rfft(concat({x, reversed(x.slice(1, {1, -1}))}, 1), {.axis = 1})) * t.scale);
  } else if (t.type == 2) {
    const Array back = reversed(t.sine ? -odds(x) : odds(x));
    const Array spectrum = fft(concat({evens(x), back}, 1), {.axis = 1});
    spectrum *= rotations(x, 4 * n, twice);
    (t.sine ? reversed(out) : out).assign(real(spectrum));
  } else if (t.type == 3) {
    const Array turns = rotations(x, 4 * n, twice);
    turns[0].fill(t.scale);
    const Array sums = real(fft((t.sine ? reversed(x) : x) * turns, {.axis = 1}));
    const Array back = reversed(sums.slice(1, {(n + 1) / 2}));
    evens(out).assign(sums.slice(1, {0, (n + 1) / 2}));
    odds(out).assign(t.sine ? -back : back);
  } else {
    const Array spectrum = fft(x * rotations(x, 4 * n, c128{1}), {2 * n, 1}).slice(1, {0, n});
    spectrum *= rotations(x, 4 * n, twice * unit_root(1, 8 * n) * (t.sine ? c128{0, 1} : c128{1}));
    out.assign(real(spectrum));
  }
}

Array run_cosine(const OpContext& call, const Array& given, const Cosine& t) {
  Array result = call.allocate();
  if (result.size() == 0) return result;
  const auto run = [&](const Array& x, const Array& out) {
    if (call.on().run(PassCapacity{result_type(x.dtype(), DType::complex64)}) > 0) {
      return by_fourier(t, x, out);
    }
    call.on().run(CosineTransform{matrices_of(x), matrices_of(out), t.type, t.sine, t.scale});
  };
  const Array x = around_axes(given.astype(call.dtype()), t.axis);
  const Array out = around_axes(result, t.axis);
  run(real(x), real(out));
  if (is_complex(x.dtype())) run(imag(x), imag(out));
  return result;
}

Array weighted(const Array& x, const Cosine& t, double weight);

// With the weight sqrt(2) the matrix is a multiple of an orthogonal one, whose transpose is the
// inverse type's. So the plain matrix's transpose is the inverse type with the weight 2.
const Derivative cosine_derivative{
    [](const ops::Invocation& call, const ops::Values& cotangents) -> ops::Values {
      Cosine t = option_of<Cosine>(call);
      t.type = inverse_type(t.type);
      return {weighted(*array_at(cotangents, 0), t, 2)};
    },
    [](const ops::Invocation& call, const ops::Values& tangents) -> ops::Values {
      return {weighted(*array_at(tangents, 0), option_of<Cosine>(call), 1)};
    },
    reads::nothing};

constexpr Facts cosine_facts{
    .dtypes = takes::full_floats, .vendor = Vendor::fourier, .waits = true};

const Primitive cosine_op("fft.cosine", cosine_facts, like_first, run_cosine, nullptr,
                          cosine_derivative);

/// The transform with the end points of its input multiplied by `weight`, or those of its result
/// divided by it, or both, as its type needs to become orthogonal.
Array weighted(const Array& x, const Cosine& t, double weight) {
  const bool both = t.type == 1 && !t.sine;
  const auto scale_ends = [&](const Array& y, double factor) {
    if (!t.sine) y.slice(t.axis, {0, 1}) *= factor;
    if (t.sine || both) y.slice(t.axis, {-1}) *= factor;
  };
  Array input = x;
  if (weight != 1 && (both || t.type == 3)) {
    input = x.astype(promote(Promotion::to_full_floats, x.dtype())).copy();
    scale_ends(input, weight);
  }
  Array result = apply(cosine_op, input, t);
  if (weight != 1 && (both || t.type == 2)) scale_ends(result, 1 / weight);
  return result;
}

/// Cut, or padded with zeros, to `n` along an axis.
Array fitted(const Array& x, int axis, i64 n) {
  if (n <= x.shape()[axis]) return x.slice(axis, {0, n});
  std::vector<std::pair<i64, i64>> widths(x.ndim());
  widths[axis].second = n - x.shape()[axis];
  return pad(x, widths);
}

Array transform(const Composite& op, const Array& x, const CosineOptions& options, bool sine,
                Direction direction) {
  return apply(op, {x}, [&] {
    const int axis = normalize_axis(op.label, options.axis, x.ndim());
    const i64 n = options.n.value_or(x.shape()[axis]);
    if (options.type < 1 || options.type > 4) {
      fail("{}: the type is {}; it must be 1, 2, 3 or 4", op.label, options.type);
    }
    const int least = options.type == 1 && !sine ? 2 : 1;
    if (n < least) {
      fail("{}: the length along axis {} of {} is {}; it must be at least {}", op.label,
           options.axis, x.shape(), n, least);
    }
    const Array input = fitted(x, axis, n);
    const i64 period = 2 * (options.type != 1 ? n : sine ? n + 1 : n - 1);
    const Cosine t{direction == Direction::forward ? options.type : inverse_type(options.type),
                   sine, axis, fourier::scale_of(options.norm, direction, period)};
    const bool orthogonal = options.orthogonalize.value_or(options.norm == Norm::ortho);
    return weighted(input, t, orthogonal ? std::numbers::sqrt2 : 1);
  });
}

template <auto function>
void sample_types(Samples& s) {
  for (const int type : {1, 2, 3, 4}) function(s.matrix(), {.type = type, .axis = type % 2});
}

const Composite dct_op("fft.dct", cosine_facts, sample_types<dct>);
const Composite idct_op("fft.idct", cosine_facts, sample_types<idct>);
const Composite dst_op("fft.dst", cosine_facts, sample_types<dst>);
const Composite idst_op("fft.idst", cosine_facts, sample_types<idst>);

}  // namespace

Array dct(const Array& x, const CosineOptions& options) {
  return transform(dct_op, x, options, false, Direction::forward);
}
Array idct(const Array& x, const CosineOptions& options) {
  return transform(idct_op, x, options, false, Direction::inverse);
}
Array dst(const Array& x, const CosineOptions& options) {
  return transform(dst_op, x, options, true, Direction::forward);
}
Array idst(const Array& x, const CosineOptions& options) {
  return transform(idst_op, x, options, true, Direction::inverse);
}

}  // namespace tercet::fft
