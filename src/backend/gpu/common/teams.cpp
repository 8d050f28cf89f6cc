#include "backend/gpu/common/teams.hpp"

namespace tercet::detail {

namespace {

constexpr i64 assumed_multiprocessors = 128;
constexpr i64 groups_per_multiprocessor = 8;
// A thread takes this many elements in about the time of a second launch, which would join splits.
constexpr i64 unsplit_terms = 64;
// A thread adds no more terms in turn, which bounds the growth of rounding errors.
constexpr i64 most_terms = 256;

}  // namespace

i64 multiprocessors_of(const GpuTraits& traits) {
  if (traits.multiprocessors > 0) return traits.multiprocessors;
  return traits.software ? 4 : assumed_multiprocessors;
}

i64 resident_groups(const GpuTraits& traits) {
  return multiprocessors_of(traits) * groups_per_multiprocessor;
}

LineTeams::LineTeams(const GpuTraits& traits, i64 lines, i64 length, i64 side_by_side)
    : resident_threads_(resident_groups(traits) * group_threads),
      lines_(lines),
      length_(length),
      split_length_(length),
      adjacent_(side_by_side == 1) {
  if (adjacent_) {
    // A warp reads whole cache lines. More threads share a line if it is long, or to fill the
    // device.
    const i64 filling = lesser(resident_threads_ / lines, length / team_terms);
    lanes_ = power_of_two(larger(filling, ceil_div(length, unsplit_terms)),
                          power_of_two(length / 4, 1, warp_size), group_threads);
  } else {
    lanes_ = power_of_two(length / team_terms, 1,
                          group_threads / power_of_two(side_by_side, 1, warp_size));
  }
}

LineTeams LineTeams::joining(const GpuTraits& traits, i64 lines, i64 splits) {
  LineTeams teams(traits, lines, splits);
  teams.adjacent_ = false;
  teams.lanes_ =
      power_of_two(lesser(splits / team_terms, teams.resident_threads_ / lines), 1, warp_size);
  return teams;
}

LineTeams& LineTeams::split() {
  if (terms() <= unsplit_terms) return *this;
  const i64 filling = lesser(resident_threads_ / (lines_ * lanes_), terms() / (2 * team_terms));
  const i64 wanted = larger(filling, ceil_div(terms(), most_terms));
  split_length_ = round_up(ceil_div(length_, wanted), i64{lanes_} * team_terms);
  return *this;
}

LineTeams& LineTeams::widen() {
  lanes_ = power_of_two(ceil_div(length_, team_terms), lanes_, group_threads);
  return *this;
}

void LineTeams::run(Launcher& kernel) const {
  kernel.define("TERMS", team_terms)
      .value("lanes", lanes_)
      .value("adjacent", adjacent_)
      .run_groups(ceil_div(lines_ * lanes_, group_threads) * splits());
}

}  // namespace tercet::detail
