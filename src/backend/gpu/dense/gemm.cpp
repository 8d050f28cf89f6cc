#include <algorithm>

#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/dense/sizes.hpp"
#include "backend/interface/dense.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail {

namespace {

// A split of a sum is long enough to repay writing and reading its partial result.
constexpr i64 least_split_depth = 128;
// Four warps cannot share a smaller tile.
constexpr int least_tensor_tile = 32;
// Enough slices in flight to cover the latency of memory.
constexpr int most_stages = 3;
// In a shorter sum, large tiles leave a multiprocessor idle while they start and end.
constexpr i64 least_wide_depth = 512;
// Up to this size in each dimension, operands come from the cache as quickly as from shared memory.
constexpr i64 most_small_size = 24;
// A product with so few columns, or so few entries, uses a term too seldom to stage it in a tile.
constexpr i64 most_dot_cols = 2;
constexpr i64 most_dot_entries = 16;
// With no more rows or columns, a product has too little arithmetic to hide its loads.
constexpr i64 most_thin_side = 32;
// The sizes between which a warp multiplies without staging. Below, most of a fragment is padding.
constexpr i64 least_direct_size = 12;
constexpr i64 most_direct_size = 48;
constexpr i64 most_direct_half = 64;
// So many warps on each multiprocessor keep its memory busy; a sum is split to make them.
constexpr i64 direct_warps = 32;
constexpr i64 most_direct_splits = 32;
// A kernel counts the terms of a split, and the copy engine its coordinates, in 32 bits.
constexpr i64 most_direct_depth = i64{1} << 30;
constexpr i64 most_boxed_size = i64{1} << 30;
// The long side of an oblong tile, in bytes.
constexpr i64 oblong_bytes = 512;

bool is_half(DType dtype) { return itemsize(dtype) == 2; }

/// Whether single precision goes to the tensor cores, as float64.
bool is_widened(const Gpu& on, DType dtype) {
  return on.traits().quick_doubles && real_dtype(dtype) == DType::float32;
}

bool suits_tensor_cores(const Gpu& on, DType dtype) {
  return on.capabilities().tensor_cores &&
         (is_half(dtype) || real_dtype(dtype) == DType::float64 || is_widened(on, dtype));
}

/// A thread's share of the tile must fit its registers.
int widest_tile(const Gpu& on, const Matrices& a) {
  // A software adapter has few registers, and is slow to compile a large tile.
  if (on.traits().software) return 32;
  // Two slices must also fit WebGPU's default 16 KiB.
  if (!on.traits().warps) return static_cast<int>(512 / larger<i64>(itemsize(a.dtype), 4));
  const bool short_doubles =
      suits_tensor_cores(on, a.dtype) && !is_half(a.dtype) && a.cols < least_wide_depth;
  return is_complex(a.dtype) || is_integer(a.dtype) || short_doubles ? 64 : 128;
}

RunAxis runs_of(const Matrices& band) {
  if (has_aligned_rows(band)) return RunAxis::along;
  return has_aligned_rows(band.transposed()) ? RunAxis::across : RunAxis::none;
}

bool is_stored_by_columns(const Matrices& x) {
  return magnitude(x.col_stride) > magnitude(x.row_stride) && x.cols > 1;
}

bool is_small(const Gpu& on, const Gemm& job) {
  return std::max({job.c.rows, job.c.cols, job.a.cols}) <= most_small_size &&
         !(is_half(job.a.dtype) && on.traits().warps);
}

/// What every way to multiply shares: the sum may be cut into splits, which a second launch joins.
class SplitProduct {
 protected:
  /// If `flipped`, the operands are those of the transposed product.
  SplitProduct(Gpu& on, const Gemm& job, bool flipped)
      : on_(on),
        job_(job),
        workspace_(on),
        flipped_(flipped),
        a_(flipped ? job.b.transposed() : job.a),
        b_(flipped ? job.a.transposed() : job.b),
        c_(flipped ? job.c.transposed() : job.c),
        sums_(is_half(a_.dtype) ? DType::float32 : a_.dtype) {}

  i64 entries() const { return c_.batch * c_.rows * c_.cols; }

  void split(i64 depth) {
    split_depth_ = depth;
    splits_ = ceil_div(a_.cols, split_depth_);
    if (splits_ > 1) partials_ = workspace_.take(sums_, entries() * splits_);
  }

  /// With all that turns a sum into an entry of C. Entry (i, j) is written if j - i lies between
  /// the two diagonals. `partials` is [batch, splits, rows, cols].
  Launcher kernel(std::string_view file, std::string_view name, DType dtype) const {
    Launcher launcher(on_, file, name, dtype);
    launcher.define("RELU", job_.activation == Nonlinearity::relu)
        .define("GELU", job_.activation == Nonlinearity::gelu)
        .define("SILU", job_.activation == Nonlinearity::silu)
        .define("TANH", job_.activation == Nonlinearity::tanh)
        .define("CURVED", job_.activation > Nonlinearity::relu)
        .write("c", c_)
        .read("bias", flipped_ ? job_.bias.transposed() : job_.bias)
        .write("partials", partials_)
        .constant("alpha", to_constant(job_.alpha, sums_), sums_)
        .constant("beta", to_constant(job_.beta, sums_), sums_)
        .value("first_diagonal", job_.lower_only && flipped_ ? 0 : -c_.rows)
        .value("last_diagonal", job_.lower_only && !flipped_ ? 0 : c_.cols)
        .value("splits", splits_)
        .value("split_depth", split_depth_)
        .value("activation", static_cast<int>(job_.activation))
        .value("aligned", has_aligned_rows(c_));
    return launcher;
  }

  void join_splits() const {
    if (splits_ == 1) return;
    Launcher launcher = kernel("dense/dots", "join_splits", c_.dtype);
    LineTeams::joining(on_.traits(), entries(), splits_).run(launcher);
  }

  /// Leaves the operands with runs along or across the depth, by copying one that has none.
  void align_operands() {
    a_ = with_runs(a_);
    b_ = with_runs(b_);
  }

  Gpu& on_;
  const Gemm& job_;
  Workspace workspace_;
  bool flipped_;
  Matrices a_;
  Matrices b_;
  Matrices c_;
  DType sums_;
  i64 splits_ = 1;
  i64 split_depth_ = 0;
  Span partials_;

 private:
  /// `x` itself, or a copy that is stored the same way round and has aligned lines.
  Matrices with_runs(const Matrices& x) {
    if (is_stored_by_columns(x)) return with_runs(x.transposed()).transposed();
    if (has_aligned_rows(x) && x.row_stride >= x.cols && x.batch_stride >= 0) return x;
    const i64 cols = round_up(x.cols, 16 / itemsize(x.dtype));
    const i64 batch = x.batch_stride == 0 ? 1 : x.batch;
    const Span to = workspace_.take(x.dtype, batch * x.rows * cols);
    on_.run(Copy{{batch, x.rows, x.cols},
                 {x.buffer, x.offset, x.dtype, {x.batch_stride, x.row_stride, x.col_stride}},
                 {to.buffer, to.offset, x.dtype, {x.rows * cols, cols, 1}}});
    const i64 batch_stride = batch == 1 ? 0 : x.rows * cols;
    return {to.buffer, to.offset, x.dtype, x.batch, x.rows, x.cols, batch_stride, cols, 1};
  }
};

/// A product in which a team of threads owns each entry. C has no more columns than rows.
class DotProducts : SplitProduct {
 public:
  static bool suits(const Gpu& on, const Gemm& job) {
    // `gemm_small` would give a dot product one thread, whose loads no neighbour shares.
    if (is_small(on, job)) return job.c.rows * job.c.cols == 1;
    return lesser(job.c.rows, job.c.cols) <= most_dot_cols ||
           job.c.rows * job.c.cols <= most_dot_entries;
  }

  DotProducts(Gpu& on, const Gemm& job)
      : SplitProduct(on, job, job.c.cols > job.c.rows),
        run_(on.traits().warps && is_half(a_.dtype) && reads_along_rows() ? 8 : 1),
        teams_(on.traits(), entries(), ceil_div(a_.cols, run_),
               reads_along_rows() ? 1 : c_.rows * c_.cols) {
    split(teams_.split().split_length() * run_);
  }

  void run() const {
    teams_.run(kernel("dense/dots", "gemm_dots", on_.traits().warps ? a_.dtype : sums_)
                   .parameter("OUT", c_.dtype)
                   .parameter("RUN", run_)
                   .value("aligned_runs", has_aligned_rows(a_) && has_aligned_rows(b_.transposed()))
                   .read("a", a_)
                   .read("b", b_)
                   .thread_work(teams_.terms() * (access_steps + term_steps(sums_))));
    join_splits();
  }

 private:
  bool reads_along_rows() const {
    return a_.rows == 1 || magnitude(a_.col_stride) <= magnitude(a_.row_stride);
  }

  /// The neighbouring terms that a thread takes. Single ones of a half type are too few bytes.
  i64 run_;
  LineTeams teams_;
};

/// A thin product, or a batch of small ones, in which a warp owns each tile. C has no more columns
/// than rows.
class DirectProduct : SplitProduct {
 public:
  static bool suits(const Gpu& on, const Gemm& job) {
    const DType dtype = job.a.dtype;
    if (!suits_tensor_cores(on, dtype) || !(is_half(dtype) || on.traits().quick_doubles))
      return false;
    const i64 shorter = lesser(job.c.rows, job.c.cols);
    const i64 longer = larger(job.c.rows, job.c.cols);
    const i64 depth = job.a.cols;
    if (is_half(dtype)) {
      // Staging would first take a copy of rows that are not aligned.
      const bool aligned = longer % 8 == 0 && depth % 8 == 0;
      return depth <= most_direct_half ? shorter <= most_direct_half
                                       : shorter <= most_thin_side && !aligned;
    }
    const bool shallow = larger(shorter, depth) <= most_direct_size;
    // In double precision, staging is quicker once a square tile is more than half used.
    const bool deep = shorter <= most_thin_side / (real_dtype(dtype) == DType::float32 ? 1 : 2);
    if (!(shallow || deep) || larger(longer, depth) < least_direct_size) return false;
    const i64 tiles = job.c.batch * ceil_div(longer, direct_height);
    return tiles * lesser(ceil_div(depth, least_split_depth), most_direct_splits) >=
           direct_warps * multiprocessors_of(on.traits()) / 4;
  }

  DirectProduct(Gpu& on, const Gemm& job)
      : SplitProduct(on, job, job.c.cols > job.c.rows),
        width_(round_up(ceil_div(c_.cols, ceil_div(c_.cols, most_thin_side)), 8)) {
    const i64 wanted = direct_warps * multiprocessors_of(on.traits()) / tiles();
    const i64 splits =
        larger(lesser(wanted, a_.cols / least_split_depth), ceil_div(a_.cols, most_direct_depth));
    split(round_up(ceil_div(a_.cols, splits), warp_size));
  }

  void run() const {
    // A lane has about as many registers in flight in each dtype.
    const i64 steps = is_half(a_.dtype) ? 2 : 16 / itemsize(a_.dtype);
    kernel("dense/gemm_direct", "gemm_direct", a_.dtype)
        .parameter("OUT", c_.dtype)
        .parameter("WIDTH", width_)
        .parameter("STEPS", steps)
        .parameter("FUSED", job_.fused())
        .read("a", a_)
        .read("b", b_)
        .value("tiles", tiles())
        .run_groups(ceil_div(tiles(), 4), 4 * warp_size);
    join_splits();
  }

 private:
  i64 tiles() const {
    return c_.batch * ceil_div(c_.rows, direct_height) * ceil_div(c_.cols, width_) * splits_;
  }

  i64 width_;
};

/// A large product of a half type, on a GPU that copies boxes. C is stored by rows.
class BoxedProduct : SplitProduct {
 public:
  static bool suits(const Gpu& on, const Gemm& job) {
    const i64 longest = std::max({job.c.batch, job.c.rows, job.c.cols, job.a.cols});
    // A multiprocessor is about three times as quick as with `gemm_tensor`.
    return on.traits().boxes && is_half(job.a.dtype) && longest < most_boxed_size &&
           lesser(job.c.rows, job.c.cols) >= boxed_height && job.a.cols >= boxed_depth &&
           3 * tiles_of(job.c) >= multiprocessors_of(on.traits());
  }

  BoxedProduct(Gpu& on, const Gemm& job) : SplitProduct(on, job, is_stored_by_columns(job.c)) {
    split(a_.cols);
    align_operands();
  }

  void run() const {
    const Matrices b = b_.transposed();
    const Boxes a_boxes = boxes_of(a_, boxed_height);
    const Boxes b_boxes = boxes_of(b, boxed_width);
    // The rest of the shared memory aligns the stages, and holds their barriers.
    constexpr i64 spare = 2 * swizzle_bytes;
    const i64 stages = (on_.traits().shared_bytes - spare) / boxed_stage_bytes;
    const i64 blocks = lesser(tiles_of(c_), multiprocessors_of(on_.traits()));
    kernel("dense/gemm_boxes", "gemm_boxes", a_.dtype)
        .parameter("OUT", c_.dtype)
        .parameter("STAGES", stages)
        .parameter("ACROSS_A", is_stored_by_columns(a_))
        .parameter("ACROSS_B", is_stored_by_columns(b))
        .parameter("FUSED", job_.fused())
        .read("a", a_)
        .read("b", b_)
        .data("a_boxes", "Boxes", a_boxes)
        .data("b_boxes", "Boxes", b_boxes)
        .value("tiles", tiles_of(c_))
        .value("blocks", blocks)
        .shared_bytes(stages * boxed_stage_bytes + spare)
        .resident_groups(1)
        .run_groups(blocks, 3 * 4 * warp_size);
  }

 private:
  static i64 tiles_of(const Matrices& c) {
    return c.batch * ceil_div(c.rows, boxed_height) * ceil_div(c.cols, boxed_width);
  }

  Boxes boxes_of(const Matrices& band, int rows) const {
    return is_stored_by_columns(band) ? on_.boxes_of(band.transposed(), boxed_depth)
                                      : on_.boxes_of(band, rows);
  }
};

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
    height_ = width_ = power_of_two(side, 16, widest_tile(on_, job_.a));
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

void Gemm::on_gpu(Gpu& on) const {
  if (DotProducts::suits(on, *this)) return DotProducts(on, *this).run();
  if (DirectProduct::suits(on, *this)) return DirectProduct(on, *this).run();
  if (BoxedProduct::suits(on, *this)) return BoxedProduct(on, *this).run();
  TiledProduct(on, *this).run();
}

}  // namespace tercet::detail
