#include <algorithm>
#include <numbers>

#include "backend/gpu/nn/launches.hpp"

namespace tercet::detail {

namespace {

// From this length on, large tiles gain more than their last, part-filled one loses.
constexpr i64 long_sequence = 512;

/// The sizes of a kernel of attention.cu. A block owns `rows` queries or keys, and the others pass
/// it in slices of `passing`.
struct AttentionTile {
  Multiplier way;
  i64 item;
  i64 depth;
  i64 warps = 4;
  i64 rows = 64;
  i64 passing;
  i64 stages = 2;
  /// The blocks that must fit a multiprocessor's registers together.
  int resident = 1;

  AttentionTile(const Gpu& on, const AttentionShape& s, DType dtype)
      : way(multiplier_for(on, dtype)),
        item(itemsize(dtype)),
        depth(round_up(larger(s.depth, s.value_depth), grouped() ? 64 : 16)),
        passing(grouped() || (item == 2 && depth <= 64) ? 64 : 32) {}

  bool grouped() const { return way == Multiplier::warpgroups; }
  /// A thread's sums must fit its registers.
  bool fits_registers() const { return depth * larger<i64>(item, 4) <= 512; }
  /// For so many owned operands, and for each stage two passing ones and three wide numbers a row.
  i64 shared_bytes(int owned) const {
    return (owned * rows + 2 * stages * passing) * sheet_row_bytes(depth, item) +
           (owned - 1) * stages * passing * 3 * larger<i64>(item, 4) + swizzle_bytes;
  }
};

/// The heads whose blocks take turns. Under a causal mask that lets the longest start first.
i64 heads_together(const AttentionInputs& in) {
  // The passing operands of all of them stay in the last cache.
  constexpr i64 cached_bytes = i64{24} << 20;
  const AttentionShape& s = in.shape;
  if (!in.causal) return 1;
  const i64 each = larger(s.queries, s.keys) * (s.depth + s.value_depth) * itemsize(in.query.dtype);
  return ceil_div(s.heads(), lesser(ceil_div(s.heads() * each, cached_bytes), s.heads()));
}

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
  launcher.parameter("HOW", static_cast<i64>(tile.way))
      .parameter("DEPTH", tile.depth)
      .parameter("WARPS", tile.warps)
      .parameter("ROWS", tile.rows)
      .parameter("PASSING", tile.passing)
      .parameter("STAGES", tile.stages)
      .parameter("ALIGNED", aligned)
      .parameter("MASK", i64{masked} + i64{adds})
      .read("query", in.query)
      .read("key", in.key)
      .read("value", in.value)
      .read("mask", in.mask)
      .resident_groups(tile.resident)
      .value("heads", s.heads())
      .value("together", heads_together(in))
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
  const AttentionTile tile(on, shape, dtype);
  return on.traits().warps && tile.fits_registers() &&
         tile.shared_bytes(2) <= on.traits().shared_bytes &&
         larger(shape.queries, shape.keys) < i64{1} << 30;
}

void Attend::on_gpu(Gpu& on) const {
  const AttentionShape& s = inputs.shape;
  AttentionTile tile(on, s, out.dtype);
  // Twice the rows halve the reads of the passing operands, if there are blocks enough.
  const bool fills =
      s.heads() * ceil_div(s.queries, 2 * tile.rows) >= multiprocessors_of(on.traits());
  if (tile.grouped()) {
    tile.resident = tile.depth == 64 ? 3 : 2;
    if (fills && lesser(s.queries, s.keys) >= long_sequence) {
      tile.rows *= 2;
      tile.warps *= 2;
      tile.passing = 64 * 128 / tile.depth;
      tile.resident = 2;
    }
  } else if (fills && s.queries > tile.rows && tile.item < 8 && tile.way == Multiplier::warps) {
    tile.rows *= 2;
  }
  attention(on, "attend", inputs, tile)
      .write("out", out)
      .write("statistics", statistics)
      .shared_bytes(tile.shared_bytes(1))
      .run_groups(s.heads() * ceil_div(s.queries, tile.rows), tile.warps * warp_size);
}

void AttendBack::on_gpu(Gpu& on) const {
  const AttentionShape& s = inputs.shape;
  for (const bool owns_keys : {false, true}) {
    AttentionTile tile(on, s, given.dtype);
    if (tile.grouped() && tile.depth == 64) tile.resident = 3;
    // Shorter slices let a second block into the shared memory.
    if (tile.way == Multiplier::doubles && tile.depth * tile.item > 256 && !owns_keys) {
      tile.passing /= 2;
    }
    attention(on, "attend_back", inputs, tile, given)
        .parameter("OWNS_KEYS", owns_keys)
        .read("given", given)
        .read("statistics", statistics)
        .read("dots", dots)
        .write("gradient", owns_keys ? key_gradient : query_gradient)
        .write("value_gradient", owns_keys ? value_gradient : Span{})
        .shared_bytes(tile.shared_bytes(2))
        .run_groups(s.heads() * ceil_div(owns_keys ? s.keys : s.queries, tile.rows),
                    tile.warps * warp_size);
  }
}

}  // namespace tercet::detail
