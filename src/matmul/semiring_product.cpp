// Dense times dense in a semiring, and its derivatives.

#include "array/checks.hpp"
#include "array/storage.hpp"
#include "autodiff/rules.hpp"
#include "backend/interface/semiring.hpp"
#include "elementwise/sum.hpp"
#include "matmul/semiring.hpp"
#include "op/observer.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/math.hpp"
#include "tercet/options.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail {

namespace {

using ops::Invocation;
using ops::Values;

// A derivative takes at least this many terms at a time, which hides the cost of its launches.
constexpr i64 least_part = i64{1} << 18;

// A vector is a matrix with one row on the left, and with one column on the right.
Array as_left(const Array& a) { return a.ndim() == 1 ? expand_dims(a, 0) : a; }
Array as_right(const Array& b) { return b.ndim() == 1 ? expand_dims(b, 1) : b; }

void product_in_semiring_shape(OpContext& call, const Array& a, const Array& b,
                               const MatmulOptions& options) {
  call.gives(product_shape("matmul", a.shape(), b.shape()));
  RingArithmetic("matmul", options.semiring, call.dtype())
      .require_scales(options.alpha, options.beta, options.out.has_value());
  require_matmul_options(options, call.shape(), call.dtype(), call.on());
}

Array run_product(const OpContext& call, const Array& a, const Array& b,
                  const MatmulOptions& options) {
  const RingArithmetic arithmetic("matmul", options.semiring, call.dtype());
  const Array left = arithmetic.widen(as_left(a).astype(call.dtype()));
  const Array right = arithmetic.widen(as_right(b).astype(call.dtype()));
  const Shape shape = product_shape("matmul", left.shape(), right.shape());
  Array sums;
  if (left.size() == 0 || right.size() == 0) {
    sums = allocate_filled(call.on(), arithmetic.wide(), shape, arithmetic.identity());
  } else if (arithmetic.ring() == Ring::plus_times) {
    const OptionScope native({.provider = Provider::native});
    sums = matmul(left, right);
  } else {
    const auto batched = [&](const Array& x) {
      return flatten_batch(
          broadcast_to(x, extend(batch_of(shape), {x.shape()[-2], x.shape()[-1]})));
    };
    const Array lefts = batched(left);
    const Array rights = batched(right);
    sums = allocate(call.on(), arithmetic.wide(), shape);
    call.on().run(MultiplyInRing{matrices_of(lefts), matrices_of(rights),
                                 matrices_of(flatten_batch(sums)), arithmetic.ring()});
  }
  return arithmetic.finish(reshape(sums, call.shape()), options);
}

/// A product as a sum of functions of its operands, each for a slab of the inner index, so that the
/// terms are never all stored. A value follows the term that won, and equal terms share evenly.
class Slabs {
 public:
  explicit Slabs(const Invocation& call) : semiring_(option_of<MatmulOptions>(call).semiring) {
    factors_.operands = {call.operands[0], call.operands[1]};
    factors_.wanted = {wants(call, 0), wants(call, 1)};
    const Array& a = *array_at(call.operands, 0);
    const Array& b = *array_at(call.operands, 1);
    wide_ = product_dtype(result_type(a.dtype(), b.dtype()));
    shape_ = product_shape("matmul", a.shape(), b.shape());
    const i64 size = element_count(shape_);
    inner_ = size == 0 || only_counts(semiring_) ? 0 : a.shape()[-1];
    depth_ = larger<i64>(larger(least_part, a.size() + b.size()) / larger<i64>(size, 1), 1);
    if (inner_ == 0 || !picks_a_term(semiring_)) return;
    const Unobserved unobserved;
    best_ = expand_dims(multiply_in_semiring(as_left(a).astype(wide_), as_right(b).astype(wide_),
                                             {.semiring = semiring_}),
                        -2);
    Sum ties;
    for (i64 first = 0; first < inner_; first += depth_) {
      ties.add(expand_dims(
          sum(wins(terms(factors_.operands, first)).astype(wide_), {.axis = Axes{-2}}), -2));
    }
    ties_ = *ties.get();
  }

  /// The call, with only the two operands that are multiplied.
  const Invocation& factors() const { return factors_; }
  DType wide() const { return wide_; }

  void each(FunctionRef<void(const autodiff::flat::Function&)> visit) const {
    for (i64 first = 0; first < inner_; first += depth_) {
      visit([&](const Values& operands) {
        Array own = terms(operands, first);
        if (picks_a_term(semiring_)) own = where(wins(own), own / ties_, 0);
        return Values{reshape(sum(own, {.axis = Axes{-2}}), shape_)};
      });
    }
  }

 private:
  /// [..., rows, depth, columns]
  Array terms(const Values& operands, i64 first) const {
    const Slice slab{first, lesser(first + depth_, inner_)};
    const Array a = as_left(*array_at(operands, 0)).slice(-1, slab).astype(wide_);
    const Array b = as_right(*array_at(operands, 1)).slice(-2, slab).astype(wide_);
    return terms_of(semiring_, expand_dims(a, -1), expand_dims(b, -3));
  }

  Array wins(const Array& terms) const { return logical_or(equal(terms, best_), isnan(terms)); }

  Semiring semiring_;
  Invocation factors_;
  DType wide_;
  Shape shape_;
  i64 inner_;
  i64 depth_;
  Array best_;
  Array ties_;
};

Values pull_product(const Invocation& call, const Values& cotangents) {
  const Slabs slabs(call);
  const Values wide{array_at(cotangents, 0)->astype(slabs.wide())};
  Sum gradients[2];
  slabs.each([&](const autodiff::flat::Function& part) {
    const Values found = pull_through(slabs.factors(), part, wide);
    for (const int i : {0, 1}) {
      if (const Array* gradient = array_at(found, i)) gradients[i].add(*gradient);
    }
  });
  return {gradients[0].value(), gradients[1].value()};
}

Values push_product(const Invocation& call, const Values& tangents) {
  const Slabs slabs(call);
  Sum change;
  slabs.each([&](const autodiff::flat::Function& part) {
    const Values found = push_through(slabs.factors(), part, {tangents[0], tangents[1]});
    if (const Array* tangent = array_at(found, 0)) change.add(*tangent);
  });
  return {change.value()};
}

constexpr Derivative product_derivative{
    pull_product, push_product, {.operands = 0b11, .results = 0}};

const Primitive product_op(
    "matmul_semiring", {.label = "matmul", .vendor = Vendor::missing}, product_in_semiring_shape,
    run_product,
    [](Samples& s) {
      const Array a = s.array({2, 3, 4});
      matmul(a, s.vector(4), {.semiring = Semiring::plus_pair});
      if (is_complex(s.dtype()) || s.dtype() == DType::bool_ || s.dtype() == DType::uint64) return;
      // In this range no two terms are so close that a difference in float32 crosses a tie.
      matmul(a, s.array({4, 2}, 0, 1), {.semiring = Semiring::min_plus});
    },
    product_derivative);

}  // namespace

Array multiply_in_semiring(const Array& a, const Array& b, const MatmulOptions& options) {
  return apply(product_op, a, b, options);
}

}  // namespace tercet::detail
