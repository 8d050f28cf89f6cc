// A matching of a symmetric matrix is a permutation. Its cycles are cut into pairs, and the mean of
// its row and column scales serves for both (Duff and Pralet).

#include "core/interrupt.hpp"
#include "core/none.hpp"
#include "solvers/direct/pivots/assignment.hpp"
#include "solvers/direct/pivots/balance.hpp"
#include "solvers/direct/pivots/matching.hpp"

namespace tercet::detail::direct {

namespace {

static_assert(none == Assignment::none);

// About what a pass spends on a row, in nanoseconds.
constexpr double pairing_cost = 30;
// Halving a logarithm rounds, so an entry this near to 1 counts as 1.
constexpr i64 rounding_slack = 2;

bool is_weak(const LogSizes& a, const LogScales& scales, i32 i) {
  return a.diagonal(i) + 2 * scales[i] < -diagonal_slack && !a.is_left_out(i);
}

/// The largest scale for row and column i under which no entry exceeds 1, but for that in column
/// `ignored`. It is vast if nothing bounds it.
i64 largest_scale(const LogSizes& a, const LogScales& scales, i32 i, i32 ignored = none) {
  poll_interrupt(pairing_cost);
  i64 largest = (a.diagonal(i) + 1) >> 1;
  a.for_row(i, [&](i32 j, i64 size) {
    if (j != i && j != ignored) largest = larger(largest, size + scales[j]);
  });
  return -largest;
}

/// Afterwards no entry exceeds 1, and every row has one of about 1.
void fit_each_row(const LogSizes& a, LogScales& scales) {
  for (i32 i = 0; i < a.order(); ++i) {
    const i64 scale = largest_scale(a, scales, i);
    if (scale < -LogSizes::nothing / 4) scales[i] = scale;
  }
}

LogScales equilibrate(const LogSizes& a, const LogScales& first_cols) {
  LogScales scales = fit_rows(a, first_cols);
  for (i32 i = 0; i < a.order(); ++i) scales[i] = (scales[i] + first_cols[i]) >> 1;
  fit_each_row(a, scales);
  return scales;
}

/// Weak rows take a free partner, a weak one if they can, and the other rows take their diagonal.
Assignment start_symmetrically(const LogSizes& a, const LogScales& scales) {
  Assignment assignment(a, scales, scales);
  for (i32 i = 0; i < a.order(); ++i) {
    if (assignment.col_of[i] != none || !is_weak(a, scales, i)) continue;
    poll_interrupt(pairing_cost);
    i32 best = none;
    a.for_row(i, [&](i32 j, i64 size) {
      if (assignment.slack(i, j, size) > rounding_slack || assignment.col_of[j] != none) return;
      if (best == none || (is_weak(a, scales, j) && !is_weak(a, scales, best))) best = j;
    });
    if (best == none) continue;
    assignment.match(i, best);
    assignment.match(best, i);
  }
  for (i32 i = 0; i < a.order(); ++i) {
    if (assignment.col_of[i] == none && !is_weak(a, scales, i)) assignment.match(i, i);
  }
  return assignment;
}

/// Pairs the neighbours along each cycle, and along each chain that a singular matrix leaves. One
/// of odd length leaves out the row with the largest diagonal entry that it can.
Nodes cut_into_pairs(const LogSizes& a, const Assignment& assignment, const LogScales& scales) {
  Nodes partners(a.order(), none);
  std::vector<bool> seen(a.order());
  Nodes walk;
  const auto diagonal = [&](i32 k) { return a.diagonal(walk[k]) + 2 * scales[walk[k]]; };
  for (const bool cycles : {false, true}) {
    for (i32 start = 0; start < a.order(); ++start) {
      if (seen[start] || (!cycles && assignment.row_of[start] != none)) continue;
      walk.clear();
      for (i32 i = start; i != none && !seen[i]; i = assignment.col_of[i]) {
        seen[i] = true;
        walk.push_back(i);
      }
      const auto length = static_cast<i32>(walk.size());
      i32 first = 0;
      if (length % 2 == 1) {
        i32 single = 0;
        for (i32 k = 0; k < length; k += cycles ? 1 : 2) {
          if (diagonal(k) > diagonal(single)) single = k;
        }
        first = single + 1;
      }
      for (i64 k = first; k + 1 < i64{first} + length; k += 2) {
        const i32 i = walk[k % length];
        const i32 j = walk[(k + 1) % length];
        partners[i] = j;
        partners[j] = i;
      }
    }
  }
  return partners;
}

/// A pair's entry fixes only the product of its two scales. Where another ratio shows one of two
/// weak diagonal entries to be strong, as for a slack variable, this takes it.
void favour_diagonals(const LogSizes& a, const Nodes& partners, LogScales& scales) {
  for (i32 i = 0; i < a.order(); ++i) {
    const i32 j = partners[i];
    if (j == none || !is_weak(a, scales, i) || !is_weak(a, scales, j)) continue;
    if (a.diagonal(i) + 2 * scales[i] <= a.diagonal(j) + 2 * scales[j]) continue;
    if (a.diagonal(i) == LogSizes::nothing) continue;
    const i64 raised = largest_scale(a, scales, i, j);
    if (a.diagonal(i) + 2 * raised < -diagonal_slack) continue;
    scales[j] -= raised - scales[i];
    scales[i] = raised;
  }
}

}  // namespace

Pairing pair_rows(const LogSizes& a, bool allows_singular) {
  LogScales plain = equilibrate(a, LogScales(a.order()));
  Assignment assignment = start_symmetrically(a, plain);
  if (assignment.is_far_from_complete()) {
    if (const auto balanced = balance_columns(a, plain)) {
      plain = equilibrate(a, *balanced);
      assignment = start_symmetrically(a, plain);
    }
  }
  complete_assignment(a, assignment);
  if (!allows_singular) assignment.require_complete();

  LogScales scales(a.order());
  for (i32 i = 0; i < a.order(); ++i) {
    scales[i] = (assignment.row_scales[i] + assignment.col_scales[i]) >> 1;
  }
  if (have_compounded(a, scales)) scales = plain;
  if (scales != plain) fit_each_row(a, scales);

  Nodes partners = cut_into_pairs(a, assignment, scales);
  favour_diagonals(a, partners, scales);
  std::vector<Diagonal> diagonals(a.order(), Diagonal::strong);
  bool any_pair = false;
  for (i32 i = 0; i < a.order(); ++i) {
    const bool weak = is_weak(a, scales, i);
    if (weak && partners[i] != none && is_weak(a, scales, partners[i])) {
      diagonals[i] = Diagonal::unused;
      any_pair = true;
    } else {
      if (weak) diagonals[i] = Diagonal::weak;
      partners[i] = none;
    }
  }
  if (!any_pair) partners.clear();
  return {powers_of_two(scales), std::move(partners),
          find_supports(a, scales, scales, std::move(diagonals))};
}

}  // namespace tercet::detail::direct
