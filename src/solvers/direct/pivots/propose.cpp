// The first choice of pivots: large entries from a matching, in an order for little fill.

#include <algorithm>
#include <cmath>

#include "core/none.hpp"
#include "runtime/thread_pool.hpp"
#include "solvers/direct/pivots/matching.hpp"

namespace tercet::detail::direct {

namespace {

using solvers::Ordering;

// About what finding a diagonal entry takes, in nanoseconds.
constexpr double diagonal_cost = 20;

/// Whether the order of the columns is to be exactly the one that the ordering gives.
bool is_literal(Ordering ordering) {
  return ordering == Ordering::natural || ordering == Ordering::reverse_cuthill_mckee;
}

/// The columns that are not kept, in an order for little fill. Column j has its pivot in row
/// `rows[j]`, and is next to column `joined[j]` if it has one. Both lists may be empty.
ChosenOrder order_columns(const HostRows& a, const PivotRequest& request, const Nodes& rows = {},
                          const Nodes& joined = {}) {
  const RowPattern& pattern = a.pattern();
  const bool symmetric = request.symmetry != Symmetry::none;
  OrderingContext context{.arithmetic = (symmetric ? 1.0 : 2.0) * (a.complex() ? 4 : 1),
                          .on_gpu = request.on_gpu};
  const bool by_graph =
      request.ordering != Ordering::natural && request.ordering != Ordering::colamd;
  if (by_graph && request.kept.empty() && rows.empty() && joined.empty()) {
    return order_graph(graph_of(pattern, symmetric), request.ordering, context);
  }

  Nodes col_nodes(pattern.cols, 0);
  for (const i32 j : request.kept) col_nodes[j] = none;
  if (!by_graph) {
    const Nodes given = request.ordering == Ordering::natural ? identity_order(pattern.cols)
                                                              : order_by_colamd(pattern);
    Nodes order;
    for (const i32 j : given) {
      if (col_nodes[j] == none) continue;
      order.push_back(j);
      if (joined.empty() || joined[j] == none) continue;
      order.push_back(joined[j]);
      col_nodes[joined[j]] = none;
    }
    return {std::move(order), request.ordering};
  }

  Nodes leaders;
  Nodes weights;
  for (i32 j = 0; j < pattern.cols; ++j) {
    if (col_nodes[j] == none) continue;
    const i32 other = joined.empty() ? none : joined[j];
    if (other != none && other < j) {
      col_nodes[j] = col_nodes[other];
      continue;
    }
    col_nodes[j] = static_cast<i32>(leaders.size());
    leaders.push_back(j);
    if (!joined.empty()) weights.push_back(other == none ? 1 : 2);
  }
  Nodes row_nodes = col_nodes;
  for (i32 j = 0; j < std::ssize(rows); ++j) row_nodes[rows[j]] = col_nodes[j];
  context.weights = weights;
  const auto nodes = static_cast<i32>(leaders.size());
  const ChosenOrder chosen = order_graph(graph_of(pattern, nodes, row_nodes, col_nodes, symmetric),
                                         request.ordering, context);
  Nodes order;
  order.reserve(pattern.cols);
  for (const i32 node : chosen.order) {
    order.push_back(leaders[node]);
    if (!joined.empty() && weights[node] == 2) order.push_back(joined[leaders[node]]);
  }
  return {std::move(order), chosen.ordering};
}

PivotOrder on_diagonal(ChosenOrder chosen, std::vector<double> scales) {
  PivotOrder order{.rows = chosen.order, .row_scales = scales, .ordering = chosen.ordering};
  order.cols = std::move(chosen.order);
  order.col_scales = std::move(scales);
  return order;
}

PivotOrder propose_definite(const HostRows& a, const PivotRequest& request) {
  const RowPattern& pattern = a.pattern();
  std::vector<double> scales(pattern.rows, 1);
  a.with_values([&](auto values) {
    parallel_ranges(pattern.rows, diagonal_cost, [&](i64 begin, i64 end) {
      for (auto i = static_cast<i32>(begin); i < end; ++i) {
        const auto row = pattern.row(i);
        const auto found = std::ranges::lower_bound(row, i);
        if (found == row.end() || *found != i) continue;
        const double size = magnitude(real_part(values[pattern.starts[i] + (found - row.begin())]));
        if (size > 0) scales[i] = 1 / std::sqrt(size);
      }
    });
  });
  return on_diagonal(order_columns(a, request), std::move(scales));
}

/// Partners that are next to each other make a block.
std::vector<Pivot> mark_pairs(const Nodes& order, const Nodes& partners) {
  std::vector<Pivot> pivots;
  for (std::size_t k = 0; k + 1 < order.size() && !partners.empty(); ++k) {
    if (partners[order[k]] != order[k + 1]) continue;
    pivots.resize(partners.size(), Pivot::single);
    pivots[k] = Pivot::pair_first;
    pivots[k + 1] = Pivot::pair_second;
  }
  return pivots;
}

PivotOrder propose_indefinite(const HostRows& a, const PivotRequest& request) {
  Pairing pairing = pair_rows(LogSizes(a, request.kept), request.allows_singular);
  const bool literal = is_literal(request.ordering);
  ChosenOrder chosen =
      literal ? order_columns(a, request) : order_columns(a, request, {}, pairing.partners);
  if (!literal) chosen.order = wait_for_supports(std::move(chosen.order), pairing.supports);
  PivotOrder order = on_diagonal(std::move(chosen), std::move(pairing.scales));
  order.pivots = mark_pairs(order.cols, pairing.partners);
  return order;
}

PivotOrder propose_general(const HostRows& a, const PivotRequest& request) {
  const bool may_move = !is_literal(request.ordering) && request.ordering != Ordering::colamd;
  Matching matching = match_rows(LogSizes(a, request.kept), may_move);
  ChosenOrder chosen = order_columns(a, request, matching.rows);
  chosen.order = wait_for_supports(std::move(chosen.order), matching.supports);
  Nodes rows = chosen.order;
  if (!matching.rows.empty()) {
    for (i32& row : rows) row = matching.rows[row];
  }
  return {.rows = std::move(rows),
          .cols = std::move(chosen.order),
          .row_scales = std::move(matching.row_scales),
          .col_scales = std::move(matching.col_scales),
          .ordering = chosen.ordering};
}

/// A kept row is scaled by its entries in the columns that are eliminated, since its multipliers
/// are measured.
void append_kept(const HostRows& a, const Nodes& kept, PivotOrder& order) {
  order.kept = static_cast<i32>(kept.size());
  order.rows.insert(order.rows.end(), kept.begin(), kept.end());
  order.cols.insert(order.cols.end(), kept.begin(), kept.end());
  for (const i32 j : kept) order.col_scales[j] = 0;
  const RowPattern& pattern = a.pattern();
  a.with_values([&](auto values) {
    for (const i32 i : kept) {
      double largest = 0;
      for (i32 p = pattern.starts[i]; p < pattern.starts[i + 1]; ++p) {
        largest = larger(largest, pivot_size(values[p]) * order.col_scales[pattern.indices[p]]);
      }
      order.row_scales[i] = unit_scale(largest);
    }
  });
  for (const i32 j : kept) order.col_scales[j] = order.row_scales[j];
}

}  // namespace

PivotOrder propose_pivots(const HostRows& a, const PivotRequest& request) {
  PivotOrder order = request.symmetry == Symmetry::none ? propose_general(a, request)
                     : request.definite                 ? propose_definite(a, request)
                                                        : propose_indefinite(a, request);
  append_kept(a, request.kept, order);
  return order;
}

}  // namespace tercet::detail::direct
