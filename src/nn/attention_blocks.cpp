#include <limits>

#include "elementwise/rules.hpp"
#include "nn/attention.hpp"
#include "nn/operands.hpp"
#include "tercet/autodiff/flat.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/matmul.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"
#include "tercet/statistics.hpp"

namespace tercet::detail {

namespace {

// A block's scores fill a GPU, and a few arrays of that size are small beside any device's memory.
constexpr i64 block_scores = i64{1} << 20;
// Fewer rows would leave each product waiting for its keys.
constexpr i64 least_block_rows = 32;

constexpr double hidden = -std::numeric_limits<double>::infinity();
const ReduceOptions over_keys{Axes{-1}, true};

/// Walks the queries in blocks. All its arrays are wide.
class Blocks {
 public:
  Blocks(const AttentionOperands& operands, const AttentionForm& form)
      : query(widened(operands.query)),
        key(widened(operands.key)),
        value(widened(operands.value)),
        mask_(operands.mask),
        form_(form),
        height_(larger(least_block_rows, block_scores / element_count(key.shape().first(-1)))) {}

  /// Moves to the next block, if there is one.
  bool next() {
    first_ = end_;
    end_ = lesser(first_ + height_, query.shape()[-2]);
    if (first_ == end_) return false;
    weights = softmax_or_zero(scores());
    if (form_.rng) kept_ = draw_kept(*form_.rng, weights.shape(), form_.dropout);
    return true;
  }

  /// The block's rows of an array that has one for each query, or one for all.
  Array rows(const Array& x) const { return x.shape()[-2] == 1 ? x : x.slice(-2, {first_, end_}); }
  Array dropped(const Array& x) const { return form_.rng ? drop(x, kept_, form_.dropout) : x; }
  /// The Jacobian of the softmax, which is symmetric, times `x`.
  Array through_softmax(const Array& x) const {
    return weights * (x - sum(weights * x, over_keys));
  }
  Array scaled_product(const Array& a, const Array& b) const {
    return matmul(a, b, {.alpha = form_.scale});
  }

  const Array query;
  const Array key;
  const Array value;
  /// The softmax of the block's scores.
  Array weights;

 private:
  Array scores() const {
    Array found = scaled_product(rows(query), key.mT());
    if (mask_) {
      const Array mask = rows(*mask_);
      found = mask.dtype() == DType::bool_ ? where(mask, found, hidden)
                                           : found + mask.astype(found.dtype());
    }
    if (!form_.causal) return found;
    Backend& on = owner_of(found);
    const Array positions = expand_dims(counting(on, end_ - first_) + first_, 1);
    return where(less_equal(counting(on, key.shape()[-2]), positions), found, hidden);
  }

  Array softmax_or_zero(const Array& scores) const {
    if (!mask_) return softmax(scores, Axes{-1});
    const Array is_blind =
        autodiff::constant([&] { return equal(max(scores, over_keys), hidden); });
    return where(is_blind, 0, softmax(where(is_blind, 0, scores), Axes{-1}));
  }

  std::optional<Array> mask_;
  AttentionForm form_;
  i64 height_;
  i64 first_ = 0;
  i64 end_ = 0;
  Array kept_;
};

Array joined(const std::vector<Array>& blocks) {
  return blocks.size() == 1 ? blocks[0] : concat(blocks, -2);
}

/// Sums `x` over the axes along which `like` is broadcast.
Array sum_as(const Array& x, const Array& like) {
  Axes axes;
  for (int d = 0; d < x.ndim(); ++d) {
    if (like.shape()[d] == 1) axes.push_back(d);
  }
  return axes.empty() ? x : sum(x, {axes, true});
}

}  // namespace

Array attend_in_blocks(const AttentionOperands& operands, const AttentionForm& form) {
  std::vector<Array> outputs;
  for (Blocks block(operands, form); block.next();) {
    outputs.push_back(matmul(block.dropped(block.weights), block.value));
  }
  return joined(outputs);
}

ops::Values pull_in_blocks(const AttentionOperands& operands, const AttentionForm& form,
                           const Array& cotangent, bool wants_mask) {
  std::vector<Array> of_queries;
  std::vector<Array> of_mask_rows;
  Sum of_keys;
  Sum of_values;
  Sum of_shared_mask;
  for (Blocks block(operands, form); block.next();) {
    const Array g = widened(block.rows(cotangent));
    const Array of_scores = block.through_softmax(block.dropped(matmul(g, block.value.mT())));
    of_queries.push_back(block.scaled_product(of_scores, block.key));
    of_keys.add(block.scaled_product(of_scores.mT(), block.rows(block.query)));
    of_values.add(matmul(block.dropped(block.weights).mT(), g));
    if (!wants_mask) continue;
    const Array of_mask = sum_as(of_scores, *operands.mask);
    operands.mask->shape()[-2] == 1 ? of_shared_mask.add(of_mask) : of_mask_rows.push_back(of_mask);
  }
  return {joined(of_queries), of_keys.value(), of_values.value(),
          of_mask_rows.empty() ? of_shared_mask.value() : joined(of_mask_rows)};
}

Array push_in_blocks(const AttentionOperands& operands, const AttentionForm& form,
                     const ops::Values& tangents) {
  std::vector<Array> changes;
  for (Blocks block(operands, form); block.next();) {
    Sum of_scores;
    if (const Array* dq = array_at(tangents, 0)) {
      of_scores.add(block.scaled_product(block.rows(*dq), block.key.mT()));
    }
    if (const Array* dk = array_at(tangents, 1)) {
      of_scores.add(block.scaled_product(block.rows(block.query), dk->mT()));
    }
    if (const Array* dmask = array_at(tangents, 3)) of_scores.add(block.rows(*dmask));
    Sum change;
    if (const Array* ds = of_scores.get()) {
      change.add(matmul(block.dropped(block.through_softmax(*ds)), block.value));
    }
    if (const Array* dv = array_at(tangents, 2)) {
      change.add(matmul(block.dropped(block.weights), *dv));
    }
    changes.push_back(*change.get());
  }
  return joined(changes);
}

}  // namespace tercet::detail
