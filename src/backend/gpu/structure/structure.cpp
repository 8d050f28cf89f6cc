// Searching, merging and reducing sparse patterns. In WGSL, int64 indices must fit 32 bits.

#include "backend/interface/structure.hpp"

#include <bit>

#include "backend/gpu/launcher.hpp"
#include "backend/gpu/structure/sizes.hpp"

namespace tercet::detail {

namespace {

/// Runs a kernel whose threads each own `run` of the entries, in whole warps.
void run_entries(Launcher& kernel, i64 entries, i64 run) {
  kernel.define("RUN", run).run_threads(ceil_div(entries, run * warp_size) * warp_size);
}

}  // namespace

void MapIndices::on_gpu(Gpu& on) const {
  Launcher(on, "structure/structure", "map_indices", to.dtype)
      .read("source", from, Use::indices)
      .write("out", to, Use::indices)
      .value("divisor", formula.divisor)
      .value("modulus", formula.modulus)
      .value("scale", formula.scale)
      .value("shift", formula.shift)
      .run_threads(ceil_div(to.size, on.traits().warps ? items_per_thread : 1));
}

void Scatter::on_gpu(Gpu& on) const {
  Launcher(on, "structure/structure", "scatter", on.bits_dtype(to.dtype))
      .parameter("INDEX", places.dtype)
      .read("source", on.as_bits(from))
      .read("places", places, Use::indices)
      .write("out", on.as_bits(to))
      .run_threads(from.size);
}

void ListMarked::on_gpu(Gpu& on) const {
  Launcher(on, "structure/structure", "list_marked", positions.dtype)
      .read("places", scanned, Use::indices)
      .write("out", positions, Use::indices)
      .run_threads(scanned.size);
}

void ExpandRanges::on_gpu(Gpu& on) const {
  run_entries(Launcher(on, "structure/structure", "expand_ranges", members.dtype)
                  .read("offsets", offsets, Use::indices)
                  .read("starts", starts)
                  .write("owners", owners)
                  .write("members", members),
              members.size, entry_run);
}

void Search::on_gpu(Gpu& on) const {
  run_entries(Launcher(on, "structure/structure", "search_entries", places.dtype)
                  .read("starts", entries.offsets)
                  .read("entry_rows", entries.rows)
                  .read("indices", entries.indices)
                  .read("offsets", wanted.offsets)
                  .read("rows", wanted.rows)
                  .read("wanted", wanted.indices)
                  .write("places", places)
                  .write("missing", missing, Use::indices)
                  .value("exact", exact),
              places.size, wanted.offsets.present() ? entry_run : 1);
}

void Merge::on_gpu(Gpu& on) const {
  Launcher(on, "structure/structure", "merge_entries", indices.dtype)
      .read("a_indices", a_indices)
      .read("b_indices", b_indices)
      .read("a_in_b", a_in_b)
      .read("b_in_a", b_in_a)
      .read("added", added, Use::indices)
      .write("indices", indices)
      .write("sources", sources)
      .run_threads(
          ceil_div(a_indices.size + b_indices.size, on.traits().warps ? items_per_thread : 1));
}

void TakeDiagonal::on_gpu(Gpu& on) const {
  SparseRows bits = a;
  bits.values = on.as_bits(a.values);
  Launcher(on, "structure/structure", "take_diagonal", bits.values.dtype)
      .parameter("INDEX", a.indices.dtype)
      .read("a", bits)
      .write("out", on.as_bits(out))
      .value("top", larger<i64>(-k, 0))
      .value("left", larger<i64>(k, 0))
      .run_threads(out.size);
}

bool IsCanonical::on_gpu(Gpu& on) const {
  Workspace workspace(on);
  const Span fault = workspace.take_zeroed(DType::int32, 1);
  const auto kernel = [&](std::string_view name) {
    Launcher launcher(on, "structure/structure", name, a.indices.dtype);
    launcher.read("offsets", a.offsets).write("fault", fault).value("count", a.nnz());
    return launcher;
  };
  kernel("check_offsets").run_threads(a.offsets.size);
  run_entries(kernel("check_entries").read("indices", a.indices).value("bound", a.cols), a.nnz(),
              entry_run);
  i32 found = 0;
  on.download(*fault.buffer, 0, &found, sizeof found);
  return found == 0;
}

void RunReduction::on_gpu(Gpu& on) const {
  Launcher(on, "structure/structure", "reduce_runs", out.dtype)
      .parameter("VALUE", op)
      .parameter("FANOUT", fanout)
      .read("values", values)
      .read("tree", tree)
      .read("offsets", offsets, Use::indices)
      .write("out", out)
      .value("full_length", full_length)
      .run_threads(out.size);
}

void DrawIntegers::on_gpu(Gpu& on) const {
  const u64 mask = std::bit_ceil(static_cast<u64>(bound)) - 1;
  Launcher(on, "structure/structure", "draw_integers", DType::uint64)
      .constant("seed", Constant::of(seed), DType::uint64)
      .constant("mask", Constant::of(mask), DType::uint64)
      .constant("bound", Constant::of(bound), DType::uint64)
      .write("out", out)
      .run_threads(out.size);
}

}  // namespace tercet::detail
