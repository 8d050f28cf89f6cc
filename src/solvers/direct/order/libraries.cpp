// The orders and partitions that SuiteSparse and METIS compute. Neither library can be interrupted.

#include <amd.h>
#include <colamd.h>
#include <metis.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "core/fail.hpp"
#include "platform/process_state.hpp"
#include "solvers/direct/order/dissection/list.hpp"
#include "solvers/direct/order/methods.hpp"
#include "solvers/direct/order/order.hpp"

namespace tercet::detail::direct {

namespace {

// METIS sets a row aside if its degree is over this many tenths of the mean, which few meshes
// reach.
constexpr idx_t metis_dense_degree = 200;

constexpr std::string_view dissection_advice = "; use the ordering nested_dissection";

void require_room(std::string_view library, i64 entries,
                  std::string_view advice = dissection_advice) {
  if (entries <= std::numeric_limits<int>::max()) return;
  fail<Unsupported>("this matrix is too large for the 32-bit indices of {}{}", library, advice);
}

/// A graph as METIS takes it, and the default options.
struct MetisCall {
  idx_t n;
  std::vector<idx_t> starts;
  std::vector<idx_t> neighbours;
  std::array<idx_t, 2 * METIS_NOPTIONS> options{};

  MetisCall(const Graph& graph, std::string_view advice)
      : n(graph.size()),
        starts(graph.starts.begin(), graph.starts.end()),
        neighbours(graph.neighbours.begin(), graph.neighbours.end()) {
    // The process may have loaded another build first. Its defaults, all -1, show its width.
    METIS_SetDefaultOptions(options.data());
    if (std::ranges::count(options, -1) == METIS_NOPTIONS) return;
    fail<Unsupported>("the METIS in this process does not have {}-bit indices{}", IDXTYPEWIDTH,
                      advice);
  }

  static void run(const auto& routine) {
    int status = METIS_ERROR;
    keeping_process_state([&] { status = routine(); });
    if (status == METIS_ERROR_MEMORY) fail<OutOfMemory>("METIS ran out of memory");
    if (status != METIS_OK) fail<Error>("METIS failed with status {}", status);
  }
};

}  // namespace

// `amd_order` would check the pattern, sort it and add its transpose, and then make this call.
AmdOrder order_by_amd(std::span<const i64> starts, std::span<const i32> neighbours) {
  const i64 n = std::ssize(starts) - 1;
  const i64 entries = starts.back();
  if (entries == 0) return {identity_order(n), static_cast<double>(n)};
  // With a fifth to spare it seldom has to close the gaps in its lists.
  const i64 room = entries + entries / 5 + 2 * n;
  require_room("AMD", room);
  List<int> lists(room);
  std::ranges::copy(neighbours.first(entries), lists.begin());
  List<int> work(8 * n);
  const auto vector = [&](int k) { return work.data() + k * n; };
  int* const firsts = vector(0);
  int* const lengths = vector(1);
  for (i32 node = 0; node < n; ++node) {
    firsts[node] = starts[node];
    lengths[node] = starts[node + 1] - starts[node];
  }
  Nodes order(n);
  std::array<double, AMD_INFO> report{};
  amd_2(n, firsts, lists.data(), lengths, room, entries, vector(2), vector(3), order.data(),
        vector(4), vector(5), vector(6), vector(7), nullptr, report.data());
  // A column with c entries below the diagonal takes c (c + 1) / 2 multiplications, and counts (c +
  // 1)².
  return {std::move(order),
          2 * report[AMD_NMULTSUBS_LDL] + report[AMD_LNZ] + static_cast<double>(n)};
}

Nodes order_by_colamd(const RowPattern& a) {
  if (a.nnz() == 0) return identity_order(a.cols);
  const auto room = static_cast<i64>(colamd_recommended(a.nnz(), a.rows, a.cols));
  // It answers 0 if it needs too much.
  require_room("COLAMD", room > 0 ? room : std::numeric_limits<i64>::max());
  std::vector<int> starts(i64{a.cols} + 2);
  for (const i32 j : a.indices) ++starts[j + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int> rows(room);
  for (i32 i = 0; i < a.rows; ++i) {
    for (const i32 j : a.row(i)) rows[starts[j + 1]++] = i;
  }
  std::array<int, COLAMD_STATS> report{};
  if (!colamd(a.rows, a.cols, room, rows.data(), starts.data(), nullptr, report.data())) {
    fail<Error>("COLAMD failed with status {}", report[COLAMD_STATUS]);
  }
  return {starts.begin(), starts.begin() + a.cols};
}

Nodes order_by_metis(const Graph& graph, std::span<const i32> weights) {
  if (graph.neighbours.empty()) return identity_order(graph.size());
  require_room("METIS", graph.starts.back());
  MetisCall call(graph, dissection_advice);
  std::vector<idx_t> sizes(weights.begin(), weights.end());
  std::vector<idx_t> order(call.n);
  std::vector<idx_t> places(call.n);
  call.options[METIS_OPTION_PFACTOR] = metis_dense_degree;
  MetisCall::run([&] {
    return METIS_NodeND(&call.n, call.starts.data(), call.neighbours.data(),
                        sizes.empty() ? nullptr : sizes.data(), call.options.data(), order.data(),
                        places.data());
  });
  return {order.begin(), order.end()};
}

Nodes split_by_metis(const Graph& graph, int parts) {
  require_room("METIS", graph.starts.back(), "");
  MetisCall call(graph, "");
  std::vector<idx_t> chosen(call.n);
  idx_t constraints = 1;
  idx_t count = parts;
  idx_t cut = 0;
  MetisCall::run([&] {
    return METIS_PartGraphKway(&call.n, &constraints, call.starts.data(), call.neighbours.data(),
                               nullptr, nullptr, nullptr, &count, nullptr, nullptr,
                               call.options.data(), &cut, chosen.data());
  });
  return {chosen.begin(), chosen.end()};
}

}  // namespace tercet::detail::direct
