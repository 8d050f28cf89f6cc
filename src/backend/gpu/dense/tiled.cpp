#include <algorithm>

#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/dense/products.hpp"
#include "backend/gpu/dense/sizes.hpp"

namespace tercet::detail {

namespace {

// Four warps cannot share a smaller tile.
constexpr int least_tensor_tile = 32;
// Enough slices in flight to cover the latency of memory.
constexpr int most_stages = 3;
// In a shorter sum, large tiles leave a multiprocessor idle while they start and end.
constexpr i64 least_wide_depth = 512;
// The long side of an oblong tile, in bytes.
constexpr i64 oblong_bytes = 512;

RunAxis runs_of(const Matrices& band) {
  if (has_aligned_rows(band)) return RunAxis::along;
  return has_aligned_rows(band.transposed()) ? RunAxis::across : RunAxis::none;
}

/// A product with C stored by rows, in tiles.
class TiledProduct : SplitProduct {
 public:
  TiledProduct(Gpu& on, const Gemm& job) : SplitProduct(on, job, is_stored_by_columns(job.c)) {
    if (!choose_oblong_tile()) choose_square_tile();
    split(round_up(ceil_div(a_.cols, larger<i64>(wanted_splits(), 1)), 16));
    if (takes_half_fragments()) {
      height_ = width_ = larger(height_, least_tensor_tile);
      align_operands();
    }
  }

  void run() const {
    if (is_small(on_, job_)) return multiply_from_cache();
    if (takes_tile_product()) {
      multiply_in_stages();
    } else {
      multiply_in_registers();
    }
    join_splits();
  }

 private:
  bool takes_half_fragments() const {
    return is_half(a_.dtype) && suits_tensor_cores(on_, a_.dtype);
  }

  /// A thread's share of the tile must fit its registers.
  int widest_tile() const {
    const Matrices& a = job_.a;
    // A software adapter has few registers, and is slow to compile a large tile.
    if (on_.traits().software) return 32;
    // Two slices must also fit WebGPU's default 16 KiB.
    if (!on_.traits().warps) return static_cast<int>(512 / larger<i64>(itemsize(a.dtype), 4));
    const bool short_doubles =
        suits_tensor_cores(on_, a.dtype) && !is_half(a.dtype) && a.cols < least_wide_depth;
    return is_complex(a.dtype) || is_integer(a.dtype) || short_doubles ? 64 : 128;
  }

  i64 groups() const {
    return c_.batch * ceil_div(c_.rows, height_) * ceil_div(c_.cols, width_) * splits_;
  }

  /// Whether there is a group for each multiprocessor, counting those that splits would add.
  bool fills_device() const {
    // The partial results of splits this long are no larger than an operand.
    const i64 long_depth = larger(4 * least_split_depth, lesser(c_.rows, c_.cols));
    return groups() * larger<i64>(a_.cols / long_depth, 1) >= multiprocessors_of(on_.traits());
  }

  /// For a thin C, a tile that just spans its short side. The tensor cores take only square tiles,
  /// and are quick enough to waste half of one. A software adapter is slow to compile a large tile.
  bool choose_oblong_tile() {
    const i64 shorter = lesser(c_.rows, c_.cols);
    const auto length = static_cast<int>(oblong_bytes / itemsize(sums_));
    const int widest = suits_tensor_cores(on_, a_.dtype) || on_.traits().software ? 16 : length / 2;
    if (takes_half_fragments() || shorter > widest || larger(c_.rows, c_.cols) < 4 * length)
      return false;
    const int narrow = power_of_two(shorter, 16, widest);
    height_ = c_.rows > c_.cols ? length : narrow;
    width_ = c_.rows > c_.cols ? narrow : length;
    return fills_device();
  }

  /// The largest that is mostly inside C and fills the device.
  void choose_square_tile() {
    const i64 shorter = lesser(c_.rows, c_.cols);
    // The widest tile is not twice as quick as the next, and so must not be half empty.
    const i64 most = shorter <= 64 ? 64 : larger(c_.rows, c_.cols);
    const i64 side = std::min({larger(c_.rows, c_.cols), 2 * shorter - 1, most});
    height_ = width_ = power_of_two(side, 16, widest_tile());
    while (height_ > 32 && !fills_device()) height_ = width_ /= 2;
    // A last round of large tiles may leave much of the device idle.
    const i64 round = multiprocessors_of(on_.traits());
    const bool uneven = 10 * groups() < 9 * round_up(groups(), round) && groups() > round;
    if (height_ > 64 && uneven && suits_tensor_cores(on_, a_.dtype) && !is_half(a_.dtype)) {
      height_ = width_ = 64;
    }
  }

  i64 wanted_splits() const {
    const i64 depth = a_.cols;
    const i64 wanted =
        lesser(2 * multiprocessors_of(on_.traits()) / groups(), depth / least_split_depth);
    const bool thin =
        larger<i64>(lesser(height_, width_), lesser(c_.rows, c_.cols)) <= most_thin_side;
    if (!thin || c_.batch > 1) return wanted;
    // One thin product waits for memory and not for arithmetic, so a long sum takes all that fit.
    return larger(
        wanted, lesser(resident_groups(on_.traits()) / groups(), depth / (4 * least_split_depth)));
  }

  bool has_runs() const {
    return runs_of(a_) != RunAxis::none && runs_of(b_.transposed()) != RunAxis::none;
  }

  /// Whether tile_product.cuh serves: on the tensor cores, or for long aligned sums of float32.
  bool takes_tile_product() const {
    if (height_ != width_) return false;
    if (suits_tensor_cores(on_, a_.dtype)) return height_ >= least_tensor_tile;
    return on_.capabilities().tensor_cores && a_.dtype == DType::float32 && height_ == 128 &&
           split_depth_ >= least_wide_depth && has_runs();
  }

  void multiply_from_cache() const {
    const i64 team = ceil_div(c_.rows, small_rows) * ceil_div(c_.cols, small_cols);
    kernel("dense/gemm_small", "gemm_small", c_.dtype)
        .define("ROWS", small_rows)
        .define("COLS", small_cols)
        .read("a", a_)
        .read("b", b_)
        .thread_work(a_.cols * small_rows * small_cols * term_steps(sums_))
        .run_groups(ceil_div(c_.batch, group_threads / team));
  }

  void multiply_in_stages() const {
    // One instance serves all the work that is too small, or too irregular, to gain from runs.
    const bool in_runs = is_half(a_.dtype) || (height_ > least_tensor_tile && has_runs());
    const auto runs = [&](const Matrices& band) {
      return static_cast<i64>(in_runs ? runs_of(band) : RunAxis::none);
    };
    const i64 stages = std::clamp(on_.traits().shared_bytes / stage_bytes(height_), 2, most_stages);
    kernel("dense/gemm_tensor", "gemm_tensor", a_.dtype)
        .parameter("OUT", c_.dtype)
        .parameter("TILE", height_)
        .parameter("STAGES", stages)
        .parameter("RUNS_OF_A", runs(a_))
        .parameter("RUNS_OF_B", runs(b_.transposed()))
        .parameter("FUSED", job_.fused())
        .parameter("WIDENED", is_widened(on_, a_.dtype))
        .read("a", a_)
        .read("b", b_)
        .shared_bytes(stages * stage_bytes(height_))
        .run_groups(groups(), tile_threads(height_));
  }

  void multiply_in_registers() const {
    const i64 item = itemsize(c_.dtype);
    const i64 depth = slice_depth(height_, width_, item);
    const auto loads = [&](i64 side) { return side * depth / group_threads; };
    const i64 down = lesser(loads(height_), 16 / item);
    const i64 across = lesser(loads(width_), 16 / item);
    const i64 slice_steps =
        product_steps(c_.dtype) * height_ * width_ + access_steps * (height_ + width_);
    kernel("dense/gemm", "gemm", c_.dtype)
        .parameter("HEIGHT", height_)
        .parameter("WIDTH", width_)
        .parameter("FUSED", job_.fused())
        .define("DEPTH", depth)
        .define("A_OWN", height_ / 16)
        .define("B_OWN", width_ / 16)
        .define("A_RUN", down)
        .define("B_RUN", across)
        .define("A_RUNS", height_ / 16 / down)
        .define("B_RUNS", width_ / 16 / across)
        .define("A_VECTORS", down == 4)
        .define("B_VECTORS", across == 4)
        .define("A_LOADS", loads(height_) / down)
        .define("B_LOADS", loads(width_) / across)
        .read("a", a_)
        .read("b", b_)
        .thread_work(split_depth_ * slice_steps / group_threads)
        .run_groups(groups());
  }

  int height_ = 0;
  int width_ = 0;
};

}  // namespace

void multiply_in_tiles(Gpu& on, const Gemm& job) { TiledProduct(on, job).run(); }

}  // namespace tercet::detail
