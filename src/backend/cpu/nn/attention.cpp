// Attention in blocks of scores that stay in the first cache. A block is stored as [keys, queries],
// so the lanes hold queries, and a softmax needs no sum across lanes. The softmax is taken as the
// keys pass, with the largest score so far as its shift.

#include <array>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/nn/product.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/interface/nn.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/nn/attention.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/nn/lines-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {
namespace {

constexpr i64 block_keys = 96;
template <class R>
constexpr i64 block_queries = column_block<R>;

template <class T>
Matrix<T> head_of(const Tensor& x, const AttentionShape& shape, i64 head, i64 rows, i64 cols) {
  i64 offset = 0;
  for (int d = 2; d >= 0; head /= shape.batch[d--]) offset += head % shape.batch[d] * x.strides[d];
  return {pointer<T>(x) + offset, rows, cols, x.strides[3], x.strides[4]};
}

/// One block of queries of one head, and the steps that both passes take with it.
template <class R>
class QueryBlock {
 public:
  static constexpr i64 pitch = block_queries<R>;

  explicit QueryBlock(const AttentionInputs& inputs)
      : in_(inputs),
        s_(inputs.shape),
        most_(std::max({s_.depth, s_.value_depth, block_keys, pitch})),
        offsets_(2 * most_),
        turned_(s_.depth * pitch),
        scores_(block_keys * pitch) {}

  void start(i64 head, i64 first_query) {
    head_ = head;
    first = first_query;
    count = lesser(pitch, s_.queries - first);
    width = round_up(count, column_unit<R>);
    query = head_of<R>(in_.query, s_, head, s_.queries, s_.depth).block(first, 0, count, s_.depth);
    key = head_of<R>(in_.key, s_, head, s_.keys, s_.depth);
    value = head_of<R>(in_.value, s_, head, s_.keys, s_.value_depth);
    turn(query, turned_.data());
    for (i64 i = 0; i < s_.depth * pitch; ++i) turned_[i] *= static_cast<R>(in_.scale);
  }

  /// The keys that some query of the block sees.
  i64 seen() const { return in_.causal ? lesser(s_.keys, first + count) : s_.keys; }

  /// Writes the block's rows of `x` as [columns, pitch], with zeros for the missing queries.
  void turn(const Matrix<R>& x, R* to) const {
    if (count < pitch) std::fill_n(to, x.cols * pitch, R(0));
    transpose(x.data, x.row_stride, count, x.cols, to, pitch);
  }

  /// c = a b, or c += a b.
  void multiply(const Matrix<R>& a, const R* b, i64 cols, i64 both_pitches, R* c, bool adds) const {
    for (i64 i = 0; i < a.rows; ++i) offsets_[i] = i * a.row_stride;
    for (i64 k = 0; k < a.cols; ++k) offsets_[most_ + k] = k * a.col_stride;
    cpu::multiply(GatheredProduct<R>{a.rows, cols, a.cols, a.data, offsets_.data(),
                                     &offsets_[most_], b, both_pitches, c, both_pitches, adds});
  }

  /// The masked scores of `rows` keys from `top`.
  R* scores(i64 top, i64 rows) const {
    R* found = scores_.data();
    multiply(key.block(top, 0, rows, s_.depth), turned_.data(), width, pitch, found, false);
    if (in_.mask.buffer != nullptr && in_.mask.dtype == DType::bool_) {
      apply_mask<u8>(top, rows, [](R score, u8 shown) { return shown != 0 ? score : lowest<R>; });
    } else if (in_.mask.buffer != nullptr) {
      apply_mask<R>(top, rows, [](R score, R added) { return score + added; });
    }
    for (i64 j = larger<i64>(first + 1 - top, 0); in_.causal && j < rows; ++j) {
      std::fill_n(found + j * pitch, top + j - first, lowest<R>);
    }
    return found;
  }

  i64 first = 0;
  i64 count = 0;
  /// The count in whole units.
  i64 width = 0;
  Matrix<R> query{};
  Matrix<R> key{};
  Matrix<R> value{};

 private:
  template <class T>
  void apply_mask(i64 top, i64 rows, auto masked) const {
    const Matrix<T> mask =
        head_of<T>(in_.mask, s_, head_, s_.queries, s_.keys).block(first, top, count, rows);
    for (i64 j = 0; j < rows; ++j) {
      // A row of its own lets the compiler choose without branches.
      T row[pitch] = {};
      for (i64 i = 0; i < count; ++i) row[i] = mask(i, j);
      R* own = &scores_[j * pitch];
      for (i64 i = 0; i < pitch; ++i) own[i] = i < width ? masked(own[i], row[i]) : R(0);
    }
  }

  const AttentionInputs& in_;
  const AttentionShape& s_;
  i64 head_ = 0;
  i64 most_;
  Scratch<i64> offsets_;
  Scratch<R> turned_;
  Scratch<R> scores_;
};

/// A query that has seen no key yet takes no shift.
template <class R>
HWY_INLINE Vec<R> shift_for(Vec<R> largest) {
  return hn::IfThenZeroElse(hn::Eq(largest, spread(lowest<R>)), largest);
}

/// `sums` has room for [value_depth, pitch].
template <class R>
void attend_block(const Attend& job, const QueryBlock<R>& block, i64 head, R* sums) {
  constexpr i64 pitch = block_queries<R>;
  const AttentionShape& s = job.inputs.shape;
  std::array<R, pitch> largest;
  std::array<R, pitch> totals{};
  largest.fill(lowest<R>);
  const auto rescale = [&](auto part, Vec<R> factor) {
    for (R* row = sums; row < sums + s.value_depth * pitch; row += pitch) {
      part.store(part.load(row) * factor, row);
    }
  };
  for (i64 top = 0; top < block.seen(); top += block_keys) {
    const i64 rows = lesser(block_keys, block.seen() - top);
    R* scores = block.scores(top, rows);
    R* end = scores + rows * pitch;
    for (WholeVector<R> part{0}; part.at < block.width; part.at += lanes<R>) {
      const Vec<R> before = part.load(largest.data());
      Vec<R> most = before;
      for (R* row = scores; row < end; row += pitch) most = hn::Max(part.load(row), most);
      const Vec<R> shift = shift_for<R>(most);
      const Vec<R> kept = decay(before - shift);
      Vec<R> total = spread<R>(0);
      for (R* row = scores; row < end; row += pitch) {
        const Vec<R> weight = decay(part.load(row) - shift);
        total = total + weight;
        part.store(weight, row);
      }
      part.store(most, largest.data());
      part.store(hn::MulAdd(part.load(totals.data()), kept, total), totals.data());
      if (top > 0) rescale(part, kept);
    }
    block.multiply(block.value.block(top, 0, rows, s.value_depth).transposed(), scores, block.width,
                   pitch, sums, top > 0);
  }
  for (R& total : totals) total = total == 0 ? 0 : 1 / total;
  for (WholeVector<R> part{0}; part.at < block.width; part.at += lanes<R>) {
    rescale(part, part.load(totals.data()));
    part.store(shift_for<R>(part.load(largest.data())), largest.data());
  }
  const i64 first = head * s.queries + block.first;
  transpose(sums, pitch, s.value_depth, block.count, pointer<R>(job.out) + first * s.value_depth,
            s.value_depth);
  R* statistics = pointer<R>(job.statistics) + 2 * head * s.queries + block.first;
  std::copy_n(largest.data(), block.count, statistics);
  std::copy_n(totals.data(), block.count, statistics + s.queries);
}

template <class R>
void attend(const Attend& job) {
  constexpr i64 pitch = block_queries<R>;
  const AttentionShape& s = job.inputs.shape;
  const i64 blocks = ceil_div(s.queries, pitch);
  const auto cost = static_cast<double>(s.keys * (s.depth + s.value_depth));
  parallel_ranges(s.heads() * blocks, cost, [&](i64 begin, i64 end) {
    QueryBlock<R> block(job.inputs);
    const Scratch<R> sums(s.value_depth * pitch);
    for (i64 task = begin; task < end; ++task) {
      // Early and late blocks alternate, since a causal mask gives the late ones more work.
      const i64 turn = task % blocks;
      block.start(task / blocks, (turn % 2 == 0 ? turn / 2 : blocks - 1 - turn / 2) * pitch);
      attend_block(job, block, task / blocks, sums.data());
    }
  });
}

/// A matrix whose rows are padded to whole units, as the factors and results of a product are.
template <class R>
struct Padded {
  i64 cols;
  i64 pitch;
  Scratch<R> values;

  Padded(i64 rows, i64 columns)
      : cols(columns), pitch(round_up(cols, column_unit<R>)), values(rows * pitch) {
    clear(rows);
  }

  void clear(i64 rows) const { std::fill_n(values.data(), rows * pitch, R(0)); }
  void read(const Matrix<R>& x) const {
    for (i64 i = 0; i < x.rows; ++i) std::copy_n(&x(i, 0), cols, &values[i * pitch]);
  }
  void write(i64 rows, R* to) const {
    for (i64 i = 0; i < rows; ++i) std::copy_n(&values[i * pitch], cols, to + i * cols);
  }
};

/// A thread owns a head, so that the gradients of its keys and values are summed in one order.
template <class R>
void pull_heads(const AttendBack& job, i64 begin, i64 end) {
  constexpr i64 pitch = block_queries<R>;
  const AttentionShape& s = job.inputs.shape;
  QueryBlock<R> block(job.inputs);
  const Padded<R> query(pitch, s.depth);
  const Padded<R> given(pitch, s.value_depth);
  const Padded<R> of_keys(s.keys, s.depth);
  const Padded<R> of_values(s.keys, s.value_depth);
  const Scratch<R> turned_given(s.value_depth * pitch);
  const Scratch<R> of_queries(s.depth * pitch);
  const Scratch<R> of_scores(block_keys * pitch);
  const Vec<R> scale = spread(static_cast<R>(job.inputs.scale));
  for (i64 head = begin; head < end; ++head) {
    of_keys.clear(s.keys);
    of_values.clear(s.keys);
    for (i64 first = 0; first < s.queries; first += pitch) {
      block.start(head, first);
      const i64 row = head * s.queries + first;
      const R* shifts = pointer<R>(job.statistics) + head * s.queries + row;
      const Matrix<R> cotangent{pointer<R>(job.given) + row * s.value_depth, block.count,
                                s.value_depth, s.value_depth, 1};
      query.read(block.query);
      given.read(cotangent);
      block.turn(cotangent, turned_given.data());
      for (i64 top = 0; top < block.seen(); top += block_keys) {
        const i64 rows = lesser(block_keys, block.seen() - top);
        R* weights = block.scores(top, rows);
        block.multiply(block.value.block(top, 0, rows, s.value_depth), turned_given.data(),
                       block.width, pitch, of_scores.data(), false);
        each_vector<R>(block.count, [&](auto part) {
          const Vec<R> shift = part.load(shifts);
          const Vec<R> share = part.load(shifts + s.queries);
          const Vec<R> dot = part.load(pointer<R>(job.dots) + row);
          for (WholeVector<R> at{part.at}; at.at < rows * pitch; at.at += pitch) {
            const Vec<R> weight = part.inside(decay(at.load(weights) - shift) * share);
            at.store(weight, weights);
            at.store(weight * (at.load(of_scores.data()) - dot) * scale, of_scores.data());
          }
        });
        block.multiply({weights, rows, block.count, pitch, 1}, given.values.data(), given.pitch,
                       given.pitch, &of_values.values[top * given.pitch], true);
        block.multiply({of_scores.data(), rows, block.count, pitch, 1}, query.values.data(),
                       query.pitch, query.pitch, &of_keys.values[top * query.pitch], true);
        block.multiply(block.key.block(top, 0, rows, s.depth).transposed(), of_scores.data(),
                       block.width, pitch, of_queries.data(), top > 0);
      }
      transpose(of_queries.data(), pitch, s.depth, block.count,
                pointer<R>(job.query_gradient) + row * s.depth, s.depth);
    }
    of_keys.write(s.keys, pointer<R>(job.key_gradient) + head * s.keys * s.depth);
    of_values.write(s.keys, pointer<R>(job.value_gradient) + head * s.keys * s.value_depth);
  }
}

template <class R>
void attend_back(const AttendBack& job) {
  const AttentionShape& s = job.inputs.shape;
  parallel_ranges(s.heads(), static_cast<double>(s.queries * s.keys * s.depth) / 10,
                  [&](i64 begin, i64 end) { pull_heads<R>(job, begin, end); });
}

}  // namespace

void run_attend(const Attend& job) {
  job.out.dtype == DType::float32 ? attend<float>(job) : attend<double>(job);
}

void run_attend_back(const AttendBack& job) {
  job.given.dtype == DType::float32 ? attend_back<float>(job) : attend_back<double>(job);
}

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail {

namespace cpu {
namespace {

HWY_EXPORT(run_attend);
HWY_EXPORT(run_attend_back);

void run_widest(const Attend& job) { HWY_DYNAMIC_DISPATCH(run_attend)(job); }
void run_widest(const AttendBack& job) { HWY_DYNAMIC_DISPATCH(run_attend_back)(job); }

}  // namespace
}  // namespace cpu

/// Fewer queries would leave most lanes idle, and have few scores in any case.
bool AttentionFits::on_cpu() const { return shape.queries >= 4; }

void Attend::on_cpu() const { cpu::run_widest(*this); }
void AttendBack::on_cpu() const { cpu::run_widest(*this); }

}  // namespace tercet::detail
#endif
