#include "backend/cpu/fronts/schedule.hpp"

#include <bit>
#include <numeric>

#include "backend/cpu/fronts/front_shape.hpp"
#include "backend/cpu/fronts/gatherers.hpp"
#include "backend/cpu/instruction_set.hpp"
#include "core/none.hpp"
#include "runtime/thread_pool.hpp"

namespace tercet::detail {

namespace cpu {

namespace {

// Threads share a front in a solve if it has more entries than this, which take 20 us to read.
constexpr i64 large_solve_entries = i64{1} << 16;

FrontLoad factoring_load(const FrontTree& tree, i32 f, DType dtype, i64 lanes) {
  const FrontShape shape(tree, f, lanes);
  const auto w = static_cast<double>(shape.width);
  const auto b = static_cast<double>(shape.border);
  const double products = w * (b * b / 2 + w * b / 2 + w * w / 6) * (is_complex(dtype) ? 4 : 1);
  const double moved = (b * b / 2 + 2 * w * (w / 2 + b)) * static_cast<double>(itemsize(dtype));
  return {.cost = 100 + tree.sides() * (0.2 * products / static_cast<double>(lanes) + 0.05 * moved),
          .size = shape.is_large() ? 0 : tree.sides() * shape.update_size(),
          .large = shape.is_large()};
}

FrontLoad solving_load(const FrontTree& tree, i32 f, DType dtype) {
  const i64 entries = tree.panel_starts[f + 1] - tree.panel_starts[f];
  return {.cost = 30 + 2 * tree.height(f) + 0.04 * static_cast<double>(entries * itemsize(dtype)),
          .size = tree.height(f),
          .large = tree.width(f) > solve_band_size || entries > large_solve_entries};
}

std::vector<i32> places_of(const std::vector<i32>& at_places, i32 order) {
  std::vector<i32> places(order);
  for (i32 place = 0; place < std::ssize(at_places); ++place) {
    if (at_places[place] != none) places[at_places[place]] = place;
  }
  return places;
}

/// Calls `take(row, padded row in the parent, whether it starts a piece)` along a front's border.
template <class Take>
void each_border_row(const FrontTree& tree, i64 f, i64 lanes, const Take& take) {
  if (tree.parents[f] == none) return;
  const i32 width = tree.width(tree.parents[f]);
  const i64 padding = -width & (lanes - 1);
  const i32* in_parent = tree.in_parent.data() + tree.border_starts[f];
  const i32 size = tree.border_size(static_cast<i32>(f));
  i64 previous = -1;
  for (i32 i = 0; i < size; ++i) {
    const i64 row = in_parent[i] + (in_parent[i] < width ? 0 : padding);
    take(i, row, (row & -lanes) != previous);
    previous = row & -lanes;
  }
}

}  // namespace

Pieces::Pieces(const FrontTree& tree, i64 vector_lanes)
    : starts(tree.fronts() + 1), parent_pivots(tree.fronts()), footprints(tree.fronts()) {
  const double cost = 10 + 2 * static_cast<double>(tree.borders.size()) / tree.fronts();
  parallel_ranges(tree.fronts(), cost, [&](i64 begin, i64 end) {
    for (i64 f = begin; f < end; ++f) {
      const i32 width = tree.parents[f] == none ? 0 : tree.width(tree.parents[f]);
      i64 count = 0;
      i32 pivots = 0;
      each_border_row(tree, f, vector_lanes, [&](i32 /*i*/, i64 row, bool starts_piece) {
        count += starts_piece ? 1 : 0;
        pivots += row < width ? 1 : 0;
      });
      starts[f + 1] = count;
      parent_pivots[f] = pivots;
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  list.resize(starts.back());
  lanes.assign(starts.back() * vector_lanes, no_lane);
  const int shift = std::countr_zero(static_cast<u64>(vector_lanes));
  parallel_ranges(tree.fronts(), cost, [&](i64 begin, i64 end) {
    Piece* const pieces = list.data();
    u8* const sources = lanes.data();
    const i64 mask = vector_lanes - 1;
    for (i64 f = begin; f < end; ++f) {
      i64 piece = starts[f] - 1;
      each_border_row(tree, f, vector_lanes, [&](i32 i, i64 row, bool starts_piece) {
        piece += starts_piece ? 1 : 0;
        pieces[piece] = {static_cast<i32>(row >> shift), i + 1};
        sources[(piece << shift) + (row & mask)] = static_cast<u8>(i & mask);
      });
      if (tree.parents[f] == none) continue;
      const FrontShape parent(tree, tree.parents[f], vector_lanes);
      for (piece = starts[f]; parent.is_large() && piece < starts[f + 1]; ++piece) {
        footprints[f] |= parent.coarse_blocks(pieces[piece].block, pieces[piece].block + 1);
      }
    }
  });
}

CpuFrontSchedule::CpuFrontSchedule(std::shared_ptr<const FrontTree> shared_tree, DType dtype)
    : FrontSchedule(std::move(shared_tree)),
      lanes(vector_lanes(dtype)),
      vector_bytes(lanes * itemsize(dtype)),
      gathered(with_gatherers(tree())),
      pieces(working_tree(), lanes),
      factoring(working_tree(),
                [&](i32 f) { return factoring_load(working_tree(), f, dtype, lanes); }),
      solving(working_tree(), [&](i32 f) { return solving_load(working_tree(), f, dtype); }),
      export_starts{0},
      col_places(places_of(tree().cols, tree().order)) {
  size_factoring();
  for (const Segment& segment : solving.list) {
    export_starts.push_back(export_starts.back() + segment.exported);
  }
  if (tree().sides() == 2) row_places = places_of(tree().rows, tree().order);
}

void CpuFrontSchedule::size_factoring() {
  const i64 sides = tree().sides();
  std::vector<i64> freed(factoring.list.size());
  i64 held = 0;
  for (std::size_t s = 0; s < freed.size(); ++s) {
    const Segment& segment = factoring.list[s];
    i64 exported = segment.exported;
    if (segment.large) {
      const FrontShape shape(working_tree(), segment.begin, lanes);
      const i64 depth = lesser(shape.width, product_depth);
      stage_size = larger(stage_size, update_tile_bands * band_size / lanes * depth);
      exported = sides * shape.update_size();
      held += sides * shape.panel_size();
      freed[s] += sides * shape.panel_size();
    } else {
      for (i32 f = segment.begin; f < segment.end; ++f) {
        const FrontShape shape(working_tree(), f, lanes);
        panel_size = larger(panel_size, sides * shape.panel_size());
        stage_size = larger(stage_size, shape.blocks * shape.width);
      }
    }
    held += exported;
    shared_size = larger(shared_size, held);
    if (!segment.above.empty()) freed[segment.above.back()] += exported;
    held -= freed[s];
  }
  const auto last = static_cast<i32>(freed.size() - 1);
  precedes_last.resize(freed.size());
  for (i32 s = last; s >= 0; --s) {
    if (s != last && precedes_last[s] == 0) continue;
    for (const i32 before : factoring.list[s].below) precedes_last[before] = 1;
  }
}

}  // namespace cpu

std::shared_ptr<const FrontSchedule> ScheduleFronts::on_cpu() const {
  return std::make_shared<cpu::CpuFrontSchedule>(tree, dtype);
}

}  // namespace tercet::detail
