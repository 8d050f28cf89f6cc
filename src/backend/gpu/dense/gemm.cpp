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
// The long side of an oblong tile, in bytes.
constexpr i64 oblong_bytes = 512;

bool is_half(DType dtype) { return itemsize(dtype) == 2; }

bool suits_tensor_cores(const Gpu& on, DType dtype) {
  return on.capabilities().tensor_cores && (is_half(dtype) || real_dtype(dtype) == DType::float64);
}

/// A thread's share of the tile must fit its registers.
int widest_tile(const Gpu& on, const Matrices& a) {
  // A software adapter has few registers, and is slow to compile a large tile.
  if (on.traits().software) return 32;
  // Two slices must also fit WebGPU's default 16 KiB.
  if (!on.traits().warps) return static_cast<int>(512 / itemsize(a.dtype));
  const bool short_doubles =
      suits_tensor_cores(on, a.dtype) && !is_half(a.dtype) && a.cols < least_wide_depth;
  return is_complex(a.dtype) || is_integer(a.dtype) || short_doubles ? 64 : 128;
}

RunAxis runs_of(const Matrices& band) {
  if (has_aligned_rows(band)) return RunAxis::along;
  return has_aligned_rows(band.transposed()) ? RunAxis::across : RunAxis::none;
}

bool is_small(const Gpu& on, const Gemm& job) {
  return std::max({job.c.rows, job.c.cols, job.a.cols}) <= most_small_size && on.traits().warps &&
         !is_half(job.a.dtype);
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
        teams_(on.traits(), entries(), a_.cols, reads_along_rows() ? 1 : c_.rows * c_.cols) {
    split(teams_.split().split_length());
  }

  void run() const {
    teams_.run(kernel("dense/dots", "gemm_dots", a_.dtype)
                   .parameter("OUT", c_.dtype)
                   .read("a", a_)
                   .read("b", b_)
                   .thread_work(teams_.terms() * (access_steps + term_steps(sums_))));
    join_splits();
  }

 private:
  bool reads_along_rows() const {
    return a_.rows == 1 || magnitude(a_.col_stride) <= magnitude(a_.row_stride);
  }

  LineTeams teams_;
};

/// A product with C stored by rows, in tiles.
class TiledProduct : SplitProduct {
 public:
  TiledProduct(Gpu& on, const Gemm& job)
      : SplitProduct(on, job,
                     magnitude(job.c.col_stride) > magnitude(job.c.row_stride) && job.c.cols > 1) {
    if (!choose_oblong_tile()) choose_square_tile();
    split(round_up(ceil_div(a_.cols, larger<i64>(wanted_splits(), 1)), 16));
    if (is_half(a_.dtype)) {
      height_ = width_ = larger(height_, least_tensor_tile);
      a_ = with_aligned_rows(a_);
      b_ = with_aligned_rows(b_.transposed()).transposed();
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
    const auto length = static_cast<int>(oblong_bytes / itemsize(a_.dtype));
    const int widest = suits_tensor_cores(on_, a_.dtype) || on_.traits().software ? 16 : length / 2;
    if (is_half(a_.dtype) || shorter > widest || larger(c_.rows, c_.cols) < 4 * length)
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

  /// `x` itself, or a copy that `has_aligned_rows`.
  Matrices with_aligned_rows(const Matrices& x) {
    if (has_aligned_rows(x)) return x;
    const i64 cols = round_up(x.cols, 16 / itemsize(x.dtype));
    const i64 batch = x.batch_stride == 0 ? 1 : x.batch;
    const Span to = workspace_.take(x.dtype, batch * x.rows * cols);
    on_.run(Copy{{batch, x.rows, x.cols},
                 {x.buffer, x.offset, x.dtype, {x.batch_stride, x.row_stride, x.col_stride}},
                 {to.buffer, to.offset, x.dtype, {x.rows * cols, cols, 1}}});
    const i64 batch_stride = batch == 1 ? 0 : x.rows * cols;
    return {to.buffer, to.offset, x.dtype, x.batch, x.rows, x.cols, batch_stride, cols, 1};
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
    kernel("dense/gemm", "gemm_small", c_.dtype)
        .read("a", a_)
        .read("b", b_)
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
  TiledProduct(on, *this).run();
}

}  // namespace tercet::detail
