#include <algorithm>
#include <numbers>

#include "backend/gpu/nn/launches.hpp"

namespace tercet::detail {

namespace {

/// The sizes of a kernel of attention.cu. A block owns `rows` queries or keys, and the others pass
/// it in slices of `passing`.
struct AttentionTile {
  i64 item;
  i64 depth;
  i64 rows = 64;
  i64 passing;

  AttentionTile(const AttentionShape& s, DType dtype)
      : item(itemsize(dtype)),
        depth(round_up(larger(s.depth, s.value_depth), 16)),
        passing(item == 2 && depth <= 64 ? 64 : 32) {}

  /// A thread's sums must fit its registers.
  bool fits_registers() const { return depth * larger<i64>(item, 4) <= 512; }
  /// For so many owned operands, and two stages of two passing ones.
  i64 shared_bytes(int owned) const {
    return (owned * rows + 4 * passing) * (depth * item + row_padding_bytes);
  }
};

bool has_aligned_rows(const Tensor& x, i64 length) {
  const i64 run = 16 / itemsize(x.dtype);
  return first_address(x) % 16 == 0 && length % run == 0 &&
         std::all_of(x.strides.begin(), x.strides.end() - 1,
                     [&](i64 stride) { return stride % run == 0; });
}

Launcher attention(Gpu& on, std::string_view name, const AttentionInputs& in,
                   const AttentionTile& tile, const Span& given = {}) {
  const AttentionShape& s = in.shape;
  const bool masked = in.mask.buffer != nullptr;
  const bool adds = masked && in.mask.dtype != DType::bool_;
  const bool aligned = has_aligned_rows(in.query, s.depth) && has_aligned_rows(in.key, s.depth) &&
                       has_aligned_rows(in.value, s.value_depth) && first_address(given) % 16 == 0;
  Launcher launcher(on, "nn/attention", name, in.query.dtype);
  launcher.parameter("DEPTH", tile.depth)
      .parameter("ROWS", tile.rows)
      .parameter("PASSING", tile.passing)
      .parameter("ALIGNED", aligned)
      .parameter("MASK", i64{masked} + i64{adds})
      .read("query", in.query)
      .read("key", in.key)
      .read("value", in.value)
      .read("mask", in.mask)
      .value("middle", static_cast<int>(s.batch[1]))
      .value("inner", static_cast<int>(s.batch[2]))
      .value("queries", static_cast<int>(s.queries))
      .value("keys", static_cast<int>(s.keys))
      .value("depth", static_cast<int>(s.depth))
      .value("value_depth", static_cast<int>(s.value_depth))
      .value("causal", in.causal)
      .real("scale", in.scale)
      // Scores are in powers of two, unless a mask that is added might then overflow.
      .real("unit", adds ? in.scale : in.scale * std::numbers::log2e);
  return launcher;
}

}  // namespace

bool AttentionFits::on_gpu(Gpu& on) const {
  const AttentionTile tile(shape, dtype);
  return on.traits().warps && tile.fits_registers() &&
         tile.shared_bytes(2) <= on.traits().shared_bytes &&
         larger(shape.queries, shape.keys) < i64{1} << 30;
}

void Attend::on_gpu(Gpu& on) const {
  const AttentionShape& s = inputs.shape;
  AttentionTile tile(s, out.dtype);
  // Twice the rows halve the reads of shared memory, if there are blocks enough.
  const bool has_registers = out.dtype != DType::float64;
  if (has_registers && s.queries > tile.rows &&
      s.heads() * ceil_div(s.queries, 2 * tile.rows) >= multiprocessors_of(on.traits())) {
    tile.rows *= 2;
  }
  attention(on, "attend", inputs, tile)
      .write("out", out)
      .write("statistics", statistics)
      .shared_bytes(tile.shared_bytes(1))
      .run_groups(s.heads() * ceil_div(s.queries, tile.rows), layer_threads);
}

void AttendBack::on_gpu(Gpu& on) const {
  const AttentionShape& s = inputs.shape;
  const AttentionTile tile(s, given.dtype);
  for (const bool owns_keys : {false, true}) {
    attention(on, "attend_back", inputs, tile, given)
        .parameter("OWNS_KEYS", owns_keys)
        .read("given", given)
        .read("statistics", statistics)
        .read("dots", dots)
        .write("gradient", owns_keys ? key_gradient : query_gradient)
        .write("value_gradient", owns_keys ? value_gradient : Span{})
        .shared_bytes(tile.shared_bytes(2))
        .run_groups(s.heads() * ceil_div(owns_keys ? s.keys : s.queries, tile.rows), layer_threads);
  }
}

}  // namespace tercet::detail
