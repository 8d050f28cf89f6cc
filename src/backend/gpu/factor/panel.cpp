// The panels of LU and QR. Threads hold a panel in their registers if they can. A taller one is cut
// into slabs of rows, with a group for each.

#include <algorithm>
#include <limits>
#include <optional>

#include "backend/gpu/common/crew.hpp"
#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/dense/sizes.hpp"
#include "backend/gpu/factor/sizes.hpp"
#include "backend/interface/arrays.hpp"
#include "backend/interface/dense.hpp"
#include "backend/interface/factor.hpp"
#include "core/fail.hpp"

namespace tercet::detail {

namespace {

// Smaller groups for a panel in registers would only add instances to compile.
constexpr int least_row_threads = 128;
// Up to here one group with a thread for each row takes a step sooner than a cluster.
constexpr i64 most_single_rows = 256;
// What a thread's registers hold of a panel's rows, where one group must take them all.
constexpr i64 most_thread_bytes = 512;
// As HELD in lu_tall.wgsl.
constexpr i64 held_columns = 4;
// As MESSAGE in panel.wgsl.
constexpr i64 plain_panel_message = 2 * panel_width(false) + 1;
// The columns in which a group exchanges rows.
constexpr i64 swap_strip = warp_size;
constexpr i64 narrow_swap_threads = 64;
// With more rows for each group of a cluster, a product that is split over the device is quicker.
constexpr i64 most_weighed_rows = 512;
// With fewer, a group would have too few slices in flight.
constexpr i64 least_weighed_rows = 64;
// The panels of a block of one large LU, which make its update deep enough for GEMM's full rate;
// and the columns of any other block.
constexpr i64 deep_panels = 16;
constexpr i64 narrow_block = 128;
// About what the second-level cache keeps for each multiprocessor.
constexpr i64 cached_bytes = i64{256} << 10;

struct Method {
  std::string_view name;
  std::string_view rows_file;
  std::string_view rows_kernel;
  std::string_view slabs_file;
  std::string_view slabs_kernel;
  i64 (*rows_bytes)(int threads, i64 item);
  i64 (*message_bytes)(i64 item);
};
constexpr Method lu_method{"lu",       "factor/lu_rows", "lu_rows",       "factor/lu",
                           "lu_panel", lu_rows_bytes,    lu_message_bytes};
constexpr Method qr_method{"qr",       "factor/qr_rows", "qr_rows",       "factor/qr",
                           "qr_panel", qr_rows_bytes,    qr_message_bytes};

/// A `LuPanel` or a `QrPanel`, whose other results are absent.
struct Panel {
  Gpu& on;
  const Method& method;
  Matrices a;
  Matrices pivots{};
  i64 first_row = 0;
  Matrices r{};
  Matrices t{};

  void run() const {
    const std::optional<Crew> holders = on.traits().groups_wait ? many_holders() : one_holder();
    return holders ? run_in_registers(*holders) : run_in_slabs();
  }

  i64 shared_bytes(const Crew& crew) const {
    const i64 item = itemsize(a.dtype);
    return method.rows_bytes(crew.threads, item) +
           board_bytes(crew.blocks * method.message_bytes(item));
  }

  /// A thread for each row, in a cluster or in groups that are all resident.
  std::optional<Crew> many_holders() const {
    const GpuTraits& traits = on.traits();
    const i64 cluster = traits.cluster_groups;
    const auto crew_of = [&](int threads) {
      const i64 blocks = ceil_div(a.rows, threads);
      return Crew{blocks, threads, blocks > 1 && blocks <= cluster};
    };
    const auto fits = [&](int threads) {
      return shared_bytes(crew_of(threads)) <= traits.shared_bytes;
    };
    int most = itemsize(a.dtype) <= 8 ? 512 : 256;  // for 32 entries to fit a thread's registers
    while (most > least_row_threads && !fits(most)) most /= 2;
    // Small groups take a step sooner, and those of a cluster meet quickly.
    const Crew spread = crew_of(power_of_two(ceil_div(a.rows, cluster), least_row_threads, most));
    if (spread.clustered && a.rows > most_single_rows && fits(spread.threads) &&
        spread.blocks * a.batch <= traits.multiprocessors) {
      return spread;
    }
    // Otherwise one large group is better, since it need not wait for others.
    const Crew crew =
        crew_of(a.rows <= most ? power_of_two(a.rows, least_row_threads, most)
                               : power_of_two(ceil_div(a.rows, group_threads / warp_size),
                                              lesser(group_threads, most), most));
    const bool resident =
        crew.blocks == 1 || crew.clustered || crew.blocks * a.batch <= traits.multiprocessors;
    if (!fits(crew.threads) || crew.blocks > warp_size || !resident) return std::nullopt;
    return crew;
  }

  i64 thread_entries() const {
    return on.traits().software ? 2 * panel_width(false) : most_thread_bytes / itemsize(a.dtype);
  }

  /// Several rows for each thread of one group, whose shared memory must pass them through.
  std::optional<Crew> one_holder() const {
    constexpr i64 width = panel_width(false);
    const i64 row_bytes = width * itemsize(a.dtype);
    const i64 thread_bytes = row_bytes + 3 * itemsize(a.dtype) + 16;  // with its bid and target
    const i64 thread_rows = thread_entries() / width;
    const bool fits = group_threads * thread_bytes <= on.traits().shared_bytes;
    if (!fits || a.rows > group_threads * thread_rows) return std::nullopt;
    return Crew{};
  }

  /// For `steps` columns.
  Launcher kernel(std::string_view file, std::string_view name, i64 steps) const {
    Launcher launcher(on, file, name, a.dtype);
    launcher.write("a", a)
        .write("pivots", pivots, Use::indices)
        .write("r", r)
        .write("t", t)
        .value("first_row", first_row)
        .total_work(2 * a.batch * a.rows * a.cols * steps * term_steps(a.dtype));
    return launcher;
  }

  void run_in_registers(const Crew& crew) const {
    const int rows = power_of_two(ceil_div(a.rows, crew.threads * crew.blocks), 1, group_threads);
    crew.run(on,
             kernel(method.rows_file, method.rows_kernel, a.cols)
                 .define("ROWS", rows)
                 .define("WIDTH", panel_width(false))
                 .define("ONE_WORD", real_dtype(a.dtype) == DType::float32)
                 .shared_bytes(shared_bytes(crew)),
             a.batch, crew.blocks * method.message_bytes(itemsize(a.dtype)));
  }

  /// For LU without warps, in a copy that is stored by columns. Does nothing and gives false if one
  /// group cannot hold even a few of them.
  bool run_by_columns() const {
    // Few counts of rows for each thread have an instance.
    const i64 needed = ceil_div(a.rows, group_threads);
    const i64 rows = round_up(needed, needed > 16 ? 8 : 4);
    if (rows * held_columns > thread_entries()) return false;
    Workspace workspace(on);
    const i64 pitch = round_up(a.rows, warp_size);
    const Span room = workspace.take(a.dtype, a.batch * a.cols * pitch);
    Panel copy = *this;
    copy.a = {room.buffer, room.offset, a.dtype, a.batch, a.rows, a.cols, a.cols * pitch, 1, pitch};
    const auto move = [&](const Matrices& from, const Matrices& to) {
      const auto tensor = [](const Matrices& x) {
        return Tensor{x.buffer, x.offset, x.dtype, {x.batch_stride, x.row_stride, x.col_stride}};
      };
      Copy{{to.batch, to.rows, to.cols}, tensor(from), tensor(to)}.on_gpu(on);
    };
    move(a.transposed(), copy.a.transposed());
    copy.kernel("factor/lu_tall", "lu_tall", a.cols)
        .define("ROWS", rows)
        .define("ONE_WORD", real_dtype(a.dtype) == DType::float32)
        .run_groups(a.batch);
    move(copy.a, a);
    return true;
  }

  /// Groups that can wait for each other take all the columns in one launch, each with its slab in
  /// shared memory if it fits. The others meet between launches, one for each column.
  void run_in_slabs() const {
    if (a.rows >= std::numeric_limits<u32>::max()) {
      fail<Unsupported>("{}: {} rows are more than a CUDA panel holds", method.name, a.rows);
    }
    const GpuTraits& traits = on.traits();
    const bool waits = traits.groups_wait;
    const i64 item = itemsize(a.dtype);
    const i64 pitch = a.cols | 1;
    const i64 room = (traits.shared_bytes / item - panel_overhead) / pitch;
    // Up to here one group finishes a column sooner than several can meet.
    const i64 most_single_slab = waits ? lesser<i64>(room, 768) : 512;
    // Fewer rows than this do not repay a group's share in the meeting.
    const i64 least_slab_rows = waits ? 128 : 64;
    // They must all be resident, or else have a thread of one group for each of their messages.
    const i64 most_blocks =
        larger<i64>((waits ? traits.multiprocessors : group_threads) / a.batch, 1);
    const i64 wanted = a.rows <= most_single_slab ? 1 : a.rows / least_slab_rows;
    const i64 slab_rows = ceil_div(a.rows, std::clamp<i64>(wanted, 1, most_blocks));
    const i64 blocks = ceil_div(a.rows, slab_rows);
    const bool staged = slab_rows <= room;

    Workspace workspace(on);
    const i64 count = 2 * a.batch * blocks;
    Span messages;
    Span barriers;
    Span bid_rows;
    if (!waits) {
      messages = workspace.take(a.dtype, count * plain_panel_message);
      if (pivots.present()) bid_rows = workspace.take(DType::int32, count);
    } else if (blocks > 1) {
      messages = workspace.take(a.dtype, count * panel_message);
      barriers = workspace.take_zeroed(DType::uint32, a.batch);
    }
    const i64 steps = waits || blocks == 1 ? a.cols + 1 : 1;
    for (i64 step = 0; step <= a.cols; step += steps) {
      kernel(method.slabs_file, method.slabs_kernel, steps)
          .value("blocks", static_cast<int>(blocks))
          .cooperative(blocks > 1 && waits)
          .write("messages", messages)
          .write("barriers", barriers)
          .write("bid_rows", bid_rows)
          .value("slab_rows", slab_rows)
          .value("first_step", step)
          .value("last_step", step + steps - 1)
          .value("staged", staged)
          .shared_bytes((panel_overhead + (staged ? slab_rows * pitch : 0)) * item)
          .run_groups(a.batch * blocks, waits ? panel_threads : group_threads);
    }
  }
};

/// For a kernel that includes exchanges.wgsl, and makes `run` exchanges at once.
Launcher& exchanging(Launcher& launcher, i64 run) {
  return launcher.define("RUN", run).define("MOVES", 2 * run * swap_strip / group_threads);
}

}  // namespace

void LuPanel::on_gpu(Gpu& on) const {
  const Panel panel{.on = on, .method = lu_method, .a = a, .pivots = pivots, .first_row = first};
  if (on.traits().warps || panel.one_holder() || !panel.run_by_columns()) panel.run();
}

void QrPanel::on_gpu(Gpu& on) const {
  Panel{.on = on, .method = qr_method, .a = a, .r = r, .t = t}.run();
}

bool WeighReflectors::on_gpu(Gpu& on) const {
  const i64 strips = c.batch * ceil_div(c.cols, warp_size);
  const int most = lesser(on.traits().cluster_groups, warp_size / 2);
  if (most == 1 || v.cols > warp_size || c.rows > most * most_weighed_rows ||
      strips > on.traits().multiprocessors)
    return false;
  // As many as leave each a few slices, while they all run at once.
  const i64 wanted = lesser(c.rows / least_weighed_rows, on.traits().busy_groups() / strips);
  const auto blocks = static_cast<int>(std::bit_floor<u64>(std::clamp<i64>(wanted, 2, most)));
  const i64 item = itemsize(c.dtype);
  Launcher(on, "factor/weigh", "weigh_reflectors", c.dtype)
      .parameter("ALIGNED", has_aligned_rows(v) && has_aligned_rows(c))
      .read("v", v)
      .read("t", t)
      .read("c", c)
      .write("out", out)
      .value("blocks", blocks)
      .value("block_rows", round_up(ceil_div(c.rows, blocks), 16))
      .shared_bytes(weigh_stages * stage_bytes(warp_size) + item * warp_size * warp_size + 16)
      .cluster(blocks)
      .run_groups(strips * blocks, tile_threads(warp_size));
  return true;
}

void SwapRows::on_gpu(Gpu& on) const {
  const bool narrow = (!on.traits().warps || pivots.cols <= warp_size) && a.cols < swap_strip / 2 &&
                      a.batch > group_threads;
  Launcher launcher(on, "factor/lu", narrow ? "swap_narrow_rows" : "swap_rows", a.dtype);
  exchanging(launcher, 64)
      .write("a", a)
      .read("pivots", pivots, Use::indices)
      .value("first_row", first)
      .total_work(a.batch * a.cols * pivots.cols * 4 * access_steps);
  if (!narrow) return launcher.run_groups(a.batch * ceil_div(a.cols, swap_strip));
  launcher.run_groups(ceil_div(a.batch * a.cols, narrow_swap_threads), narrow_swap_threads);
}

i64 ChooseLuBlock::on_gpu(Gpu& on) const {
  const GpuTraits& traits = on.traits();
  const i64 multiprocessors = multiprocessors_of(traits);
  const i64 panel = panel_width(traits.warps);
  const i64 bytes = a.batch * a.rows * a.cols * itemsize(a.dtype);
  const bool cached = bytes <= multiprocessors * cached_bytes;
  // A block stays in the cache while each of its panels updates the rest of it. Without warps a
  // panel is too narrow for a quick product, even from the cache.
  if (cached && (traits.warps || a.cols <= 4 * deep_panels * panel)) return panel;
  // A batch that fills the device hides the launches, and halving moves less memory.
  if (a.batch >= multiprocessors) return 0;
  return cached || a.batch > 1 ? narrow_block : deep_panels * panel;
}

void LuBlockRow::on_gpu(Gpu& on) const {
  const i64 strips =
      ceil_div(first_column, warp_size) + ceil_div(a.cols - first_column - pivots.cols, warp_size);
  const bool warps = on.traits().warps;
  const bool deep = pivots.cols > panel_width(warps);
  const i64 squares = 2 * warp_size * (warp_size + block_row_padding) * itemsize(a.dtype);
  Launcher launcher(on, "factor/lu_block_row", "lu_block_row", a.dtype);
  exchanging(launcher, deep ? 64 : panel_width(false))
      .parameter("DEEP", deep)
      .write("a", a)
      .read("pivots", pivots, Use::indices)
      .value("first_row", first)
      .value("first_column", first_column)
      .shared_bytes(larger<i64>(squares, deep ? block_row_stages * stage_bytes(warp_size) : 0))
      .total_work(a.batch * a.cols * pivots.cols *
                  (4 * access_steps + pivots.cols * term_steps(a.dtype)))
      .run_groups(a.batch * strips, warps ? tile_threads(warp_size) : group_threads);
}

}  // namespace tercet::detail
