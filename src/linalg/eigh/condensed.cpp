// Reflect to a tridiagonal or bidiagonal matrix, divide and conquer, and reflect the vectors back.

#include "linalg/eigh/condensed.hpp"

#include <bit>
#include <span>
#include <utility>

#include "backend/interface/arrays.hpp"
#include "backend/interface/band.hpp"
#include "backend/interface/bulges.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/spectral.hpp"
#include "elementwise/map.hpp"
#include "linalg/eigh/band.hpp"
#include "linalg/qr/householder.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::detail {

namespace {

// Matrices are taken in groups of about this many entries, which share the cost of each call and
// still stay in a processor's cache.
constexpr i64 group_entries = 16384;

/// Calls `work(part)` for each group, where `part(x)` is the group's share of a batch.
template <class Work>
void for_each_group(const Array& a, const Work& work) {
  const i64 batch = a.shape()[0];
  const i64 size = ceil_div(group_entries, a.size() / batch);
  backend_of(a).split_batch(ceil_div(batch, size), [&](i64 first, i64 count) {
    work([&](const Array& x) { return x.slice(0, {first * size, (first + count) * size}); });
  });
}

Array allocate_like(const Array& a) { return allocate(backend_of(a), a.dtype(), a.shape()); }

struct Condensed {
  Array reflectors;
  Array taus;
  Array lines;
  /// The width of the band through which a tridiagonal form was reached, if any.
  i64 band = 0;
};

/// The lines get `order` entries, with zeros past the matrix's.
Condensed condense(const Array& a, bool hermitian, i64 order, const Array& reflectors) {
  Backend& on = backend_of(a);
  const i64 batch = a.shape()[0];
  Condensed form{reflectors, allocate(on, a.dtype(), {batch, 2, a.shape()[1]}),
                 allocate_filled(on, real_dtype(a.dtype()), {batch, 2, order}, 0)};
  if (hermitian) form.band = on.run(ChooseBand{matrices_of(a)});
  if (form.band == 0) {
    on.run(Condensation{matrices_of(a), hermitian, matrices_of(form.reflectors),
                        matrices_of(form.taus), matrices_of(form.lines)});
    return form;
  }
  for (i64 i = 0; i < batch; ++i) {
    const auto one = [i](const Array& x) { return matrices_of(x).batch_range(i, 1); };
    reduce_to_band(on, one(a), form.band, one(reflectors), one(form.taus).from(1, 0));
    on.run(ChaseBulges{one(a), one(reflectors), one(form.lines)});
  }
  return form;
}

/// Multiplies `c` by the reflectors in the rows of `rows`, of which number j acts on the rows of
/// `c` from j on. The T of all their blocks are formed as one batch. That takes a copy of the
/// reflectors, for which the last merge has just made room.
void reflect_back(const Array& rows, const Array& taus, const Matrices& c) {
  Backend& on = backend_of(rows);
  const Blocking blocking = on.run(ChooseBlocking{c});
  const i64 count = c.rows;
  const i64 block = lesser(blocking.qr_block, count);
  const i64 blocks = ceil_div(count, block);
  const Array v = allocate(on, c.dtype, {c.batch, blocks * block, count});
  const Array square = v.slice(1, {0, count});
  on.run(CopyTriangle{matrices_of(rows).block(0, 0, count, count), matrices_of(square),
                      Triangle::upper, 1});
  fill_with(linalg::diagonal(square), 1);
  fill_with(v.slice(1, {count}), 0);
  const Array padded = allocate_filled(on, c.dtype, {c.batch, blocks * block}, 0);
  copy_into(taus.slice(1, {0, count}), padded.slice(1, {0, count}));

  const Array t = allocate_filled(on, c.dtype, {c.batch * blocks, block, block}, 0);
  const Array spare = allocate_like(t);
  form_block_factor(matrices_of(reshape(v, {-1, block, count})).transposed(),
                    reshape(padded, {-1, block}), spare, t, blocking.triangular_leaf);
  const Array side_by_side = reshape(spare, {c.batch, block, blocks, block});
  copy_into(permute_dims(reshape(t, {c.batch, blocks, block, block}), {0, 2, 1, 3}), side_by_side);
  BlockReflectors(on, matrices_of(square).transposed(),
                  matrices_of(reshape(side_by_side, {c.batch, block, -1})).col_range(0, count),
                  c.cols)
      .apply(/*adjoint=*/false, c);
}

/// The vectors of one side of every node, each in a row, as `multiply_halves` stores them.
class NodeVectors {
 public:
  NodeVectors() = default;
  /// Where most pairs deflate, as those of a disordered chain do, it pays to skip their zeros.
  explicit NodeVectors(bool skips_zeros) : skips_zeros_(skips_zeros) {}

  /// Room for a level's `SpectrumMerge` to write to.
  Matrices start(const Array& state, int level) {
    const i64 n = state.shape()[2];
    mixing_ =
        allocate(backend_of(state), state.dtype(), {state.shape()[0], n, widest_node(n, level)});
    return matrices_of(mixing_);
  }

  /// Ends a level below the top.
  void multiply(int level, i64 small_node) {
    if (halves_.size() == 0) {  // a leaf's vector is 1
      halves_ = std::exchange(mixing_, Array());
      return;
    }
    Backend& on = backend_of(mixing_);
    const Array out = allocate(on, mixing_.dtype(), mixing_.shape());
    const Matrices to = matrices_of(out);
    if (to.cols <= small_node) {
      on.run(MultiplyHalves{level, matrices_of(mixing_), matrices_of(halves_), to});
    } else {
      for (i64 i = 0; i < i64{1} << level; ++i) {
        const NodeRange node = node_range(to.rows, level, i);
        multiply_node(node, 0, to.block(node.begin, 0, node.width, node.width));
      }
    }
    halves_ = out;
    mixing_ = Array();
  }

  /// Ends the top level: the columns of `out` get the leading entries of the vectors from `first`.
  void finish(i64 first, const Array& out) {
    const bool widens = is_complex(out.dtype());
    const Array real = widens ? allocate(backend_of(out), mixing_.dtype(), out.shape()) : out;
    multiply_node(node_range(mixing_.shape()[1], 0, 0), first, matrices_of(real).transposed());
    if (widens) copy_into(real, out);
    *this = {};
  }

 private:
  void multiply_node(NodeRange node, i64 first, const Matrices& out) const {
    const Matrices mixing = matrices_of(mixing_).row_range(node.begin + first, out.rows);
    for (const auto& [start, size] :
         {std::pair{0, node.split}, {node.split, node.width - node.split}}) {
      const i64 cols = lesser<i64>(size, out.cols - start);
      const Gemm product{mixing.col_range(start, size),
                         matrices_of(halves_).block(node.begin + start, 0, size, cols),
                         out.col_range(start, cols)};
      Backend& on = backend_of(mixing_);
      if (!skips_zeros_ || !on.run(MultiplyIfSparse{product.a, product.b, product.c}))
        on.run(product);
    }
  }

  bool skips_zeros_ = false;
  Array mixing_;
  Array halves_;
};

/// Merges from single indices up to the whole, of order 3 or more, and gives its sorted values.
/// A merge needs only the ends of its halves' vectors, so the values do not depend on `sides`.
Array divide_and_conquer(const Array& lines, bool singular, SpectrumOrder order,
                         std::span<NodeVectors> sides, const Array& info) {
  Backend& on = backend_of(lines);
  const i64 n = lines.shape()[2];
  const Array state = allocate_filled(on, lines.dtype(), {lines.shape()[0], 3, n}, 1);
  Array values = state.select(1, 0);
  if (singular) {
    fill_with(values, -1);
  } else {
    // Tearing at an entry beside the diagonal takes its size from both neighbours.
    const Array torn = abs(lines.select(1, 1));
    apply_map(MapOp::subtract, lines.select(1, 0), torn, &values);
    values.slice(1, {1, n}) -= torn.slice(1, {0, n - 1});
  }

  const i64 small_node = on.run(ChooseSpectralBlocking{matrices_of(lines)}).small_node;
  SpectrumMerge merge{.singular = singular,
                      .lines = matrices_of(lines),
                      .state = matrices_of(state),
                      .info = span_of(info)};
  for (merge.level = std::bit_width<u64>(n - 1) - 1; merge.level >= 0; --merge.level) {
    if (merge.level == 0) merge.order = order;
    if (!sides.empty()) merge.right = sides[0].start(state, merge.level);
    if (sides.size() == 2) merge.left = sides[1].start(state, merge.level);
    on.run(merge);
    if (merge.level == 0) break;
    for (NodeVectors& side : sides) side.multiply(merge.level, small_node);
  }
  return values;
}

/// Applies G, which leaves the first row alone.
void reflect_by_rows(const Condensed& form, const Array& c) {
  for (i64 i = 0; form.band > 0 && i < c.shape()[0]; ++i) {
    backend_of(c).run(ReflectBySweeps{matrices_of(form.reflectors).batch_range(i, 1),
                                      matrices_of(c).batch_range(i, 1)});
  }
  const i64 first = larger<i64>(form.band, 1);
  reflect_back(form.reflectors.slice(2, {.start = first}), form.taus.select(1, 1),
               matrices_of(c).from(first, 0));
}

}  // namespace

void eigh_condensed(const Array& a, SpectrumOrder order, i64 first, const Array& values,
                    const Array& vectors, const Array& info) {
  const bool wanted = vectors.size() > 0;
  for_each_group(a, [&](const auto& part) {
    const Condensed form =
        condense(part(a), /*hermitian=*/true, a.shape()[1], allocate_like(part(a)));
    NodeVectors side;
    const Array all = divide_and_conquer(form.lines, /*singular=*/false, order,
                                         {&side, wanted ? 1U : 0U}, part(info));
    copy_into(all.slice(1, {first, first + values.shape()[1]}), part(values));
    if (!wanted) return;
    side.finish(first, part(vectors));
    reflect_by_rows(form, part(vectors));
  });
}

void eigh_of_lines(const Array& lines, i64 first, const Array& values, const Array& vectors,
                   const Array& info) {
  const bool wanted = vectors.size() > 0;
  const bool alone = backend_of(lines).kind() == DeviceKind::cpu && lines.shape()[0] == 1;
  NodeVectors side(/*skips_zeros=*/alone);
  const Array all = divide_and_conquer(lines, /*singular=*/false, SpectrumOrder::ascending,
                                       {&side, wanted ? 1U : 0U}, info);
  copy_into(all.slice(1, {first, first + values.shape()[1]}), values);
  if (!wanted) return;
  const Array rows = allocate(backend_of(lines), lines.dtype(), vectors.mT().shape());
  side.finish(first, rows.mT());
  copy_into(rows.mT(), vectors);
}

void svd_condensed(const Array& a, const Array& u, const Array& values, const Array& vh,
                   const Array& info) {
  const i64 n = a.shape()[1];
  const bool wanted = u.size() > 0;
  for_each_group(a, [&](const auto& part) {
    // A column of zeros gives the whole the shape of a node. It stays the null vector, and is last.
    const Condensed form =
        condense(part(a), /*hermitian=*/false, n + 1, wanted ? part(vh) : allocate_like(part(a)));
    NodeVectors sides[2];
    const Array all = divide_and_conquer(form.lines, /*singular=*/true, SpectrumOrder::descending,
                                         {sides, wanted ? 2U : 0U}, part(info));
    copy_into(all.slice(1, {0, n}), part(values));
    if (!wanted) return;
    sides[1].finish(0, part(u));
    reflect_back(form.reflectors.mT(), form.taus.select(1, 0), matrices_of(part(u)));
    const Array right = allocate_like(part(a));  // `vh` still holds the reflectors
    sides[0].finish(0, right);
    reflect_by_rows(form, right);
    copy_into(right.mT(), part(vh));
  });
}

}  // namespace tercet::detail
