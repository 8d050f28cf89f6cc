// Rearranging the entries of a sparse matrix.

#include "backend/gpu/launcher.hpp"
#include "backend/gpu/structure/sizes.hpp"
#include "backend/interface/sparse.hpp"

namespace tercet::detail {

namespace {

void launch_search(Gpu& on, std::string_view kernel, Span source, Span out, i64 run = 1) {
  Launcher(on, "sparse/pattern", kernel, out.dtype)
      .read("source", source, Use::indices)
      .write("out", out, Use::indices)
      .define("RUN", run)
      .run_threads(ceil_div(out.size, run * warp_size) * warp_size);
}

}  // namespace

void ExpandOffsets::on_gpu(Gpu& on) const {
  launch_search(on, "expand_offsets", offsets, rows, entry_run);
}

void CompressRows::on_gpu(Gpu& on) const { launch_search(on, "compress_rows", rows, offsets); }

void SumRuns::on_gpu(Gpu& on) const {
  Workspace workspace(on);
  const Span terms = workspace.take(values.dtype, order.size);
  on.run(Gather{values, order, terms});
  Launcher(on, "sparse/pattern", "sum_runs", sums.dtype)
      .read("terms", terms)
      .read("starts", offsets, Use::indices)
      .write("out", sums)
      .run_threads(sums.size);
}

}  // namespace tercet::detail
