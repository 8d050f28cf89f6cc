// Scans, gathers and sorts, and the rearrangements of a sparse matrix's entries.

#include "backend/cuda/launcher.hpp"

namespace tercet::detail::cuda {

namespace {

void launch_indexed(CudaBackend& on, const Kernel& kernel, Span from, Span indices, Span to) {
  Launcher launcher(on);
  launcher.launch(kernel, grid_of(to.size),
                  IndexArgs{launcher.read(from), launcher.read(indices), launcher.write(to),
                            from.size, to.size});
}

}  // namespace

void CudaBackend::scan(Span counts) {
  Launcher launcher(*this);
  Workspace workspace(*this);
  ScanArgs args{launcher.write(counts), counts.size, scan_span(counts.size), 0};
  const i64 blocks = ceil_div(counts.size, args.span);
  if (blocks > 1) {
    args.block_sums = launcher.write(workspace.take(DType::int64, blocks));
    launcher.launch(kernel("indexing", "sum_spans<i64>"), {blocks - 1}, args);
  }
  launcher.launch(kernel("indexing", "scan_spans<i64>"), {blocks}, args);
}

void CudaBackend::gather(Span from, Span indices, Span to) {
  launch_indexed(
      *this, kernel("indexing", "gather<{}, {}>", size_name(to.dtype), type_name(indices.dtype)),
      from, indices, to);
}

void CudaBackend::sort_order(Span keys, i64 bound, Span order) {
  Launcher launcher(*this);
  const i64 warps = ceil_div(keys.size, radix_span);
  radix_sort(*this, keys, bound, order, radix_bits, warps, [&](const RadixPass& pass, bool move) {
    launcher.launch(kernel("indexing", "sort_digit<{}, {}>", type_name(keys.dtype), move),
                    grid_of(warps * warp_size),
                    SortArgs{launcher.read(pass.keys), launcher.read(pass.order),
                             launcher.write(pass.sorted_keys), launcher.write(pass.sorted_order),
                             launcher.write(pass.counts), keys.size, warps, pass.shift});
  });
}

void CudaBackend::expand_offsets(Span offsets, Span rows) {
  launch_indexed(*this, kernel("indexing", "expand_offsets<{}>", type_name(rows.dtype)), offsets,
                 {}, rows);
}

void CudaBackend::compress_rows(Span rows, Span offsets) {
  launch_indexed(*this, kernel("indexing", "compress_rows<{}>", type_name(rows.dtype)), rows, {},
                 offsets);
}

void CudaBackend::sum_runs(Span values, Span offsets, Span sums) {
  launch_indexed(*this, kernel("indexing", "sum_runs<{}>", type_name(sums.dtype)), values, offsets,
                 sums);
}

}  // namespace tercet::detail::cuda
