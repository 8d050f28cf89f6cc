// Scans and gathers.

#include "backend/gpu/launcher.hpp"
#include "backend/interface/arrays.hpp"

namespace tercet::detail {

namespace {

// Each group of a scan adds up the sums of all groups before it, so they must be few. Up to the
// least span, one group is quicker than a second launch.
constexpr i64 most_scan_groups = 1024;
constexpr i64 least_scan_span = 4096;

}  // namespace

void ScanCounts::on_gpu(Gpu& on) const {
  const i64 span = round_up(ceil_div(counts.size, most_scan_groups), least_scan_span);
  const i64 groups = ceil_div(counts.size, span);
  Workspace workspace(on);
  const Span span_sums = groups > 1 ? workspace.take(DType::int64, groups) : Span{};
  const auto launch = [&](std::string_view kernel, i64 count) {
    Launcher(on, "arrays/indexing", kernel)
        .write("counts", counts)
        .write("span_sums", span_sums)
        .value("span", span)
        .run_groups(count);
  };
  if (groups > 1) launch("sum_spans", groups - 1);
  launch("scan_spans", groups);
}

void Gather::on_gpu(Gpu& on) const {
  Launcher(on, "arrays/indexing", "gather", on.bits_dtype(to.dtype))
      .parameter("INDEX", indices.dtype)
      .read("source", on.as_bits(from))
      .read("indices", indices, Use::indices)
      .write("out", on.as_bits(to))
      .define("ITEMS", items_per_thread)
      .run_threads(ceil_div(to.size, items_per_thread));
}

}  // namespace tercet::detail
