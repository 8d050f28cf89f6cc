// A chain of products, in the order that dynamic programming finds cheapest.

#include <limits>

#include "core/fail.hpp"
#include "linalg/calculus.hpp"
#include "tercet/algebra.hpp"
#include "tercet/matmul.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

class Chain {
 public:
  explicit Chain(const std::vector<Array>& arrays)
      : arrays_(arrays), count_(std::ssize(arrays)), cuts_(count_ * count_) {
    // Matrix i is sizes[i] x sizes[i + 1]; a vector at either end has a side of 1.
    std::vector<double> sizes{arrays[0].ndim() == 1 ? 1
                                                    : static_cast<double>(arrays[0].shape()[0])};
    for (const Array& x : arrays) sizes.push_back(static_cast<double>(x.shape()[-1]));
    if (arrays.back().ndim() == 1) sizes.back() = 1;
    std::vector<double> costs(count_ * count_);
    for (i64 length = 1; length < count_; ++length) {
      for (i64 first = 0, last = length; last < count_; ++first, ++last) {
        double& least = costs[first * count_ + last] = std::numeric_limits<double>::infinity();
        for (i64 cut = first; cut < last; ++cut) {
          const double cost = costs[first * count_ + cut] + costs[(cut + 1) * count_ + last] +
                              sizes[first] * sizes[cut + 1] * sizes[last + 1];
          if (cost >= least) continue;
          least = cost;
          cuts_[first * count_ + last] = cut;
        }
      }
    }
  }

  Array product(i64 first, i64 last) const {
    if (first == last) return arrays_[first];
    const i64 cut = cuts_[first * count_ + last];
    return matmul(product(first, cut), product(cut + 1, last));
  }

 private:
  const std::vector<Array>& arrays_;
  i64 count_;
  std::vector<i64> cuts_;
};

const Composite multi_dot_op("linalg.multi_dot", [](Samples& s) {
  multi_dot({s.matrix(3, 4), s.matrix(4, 2), s.vector(2)});
});

}  // namespace

Array multi_dot(const std::vector<Array>& arrays) {
  const i64 last = std::ssize(arrays) - 1;
  if (last < 1) fail("multi_dot: needs at least two arrays, not {}", arrays.size());
  return apply(multi_dot_op, {arrays}, [&] {
    for (i64 i = 0; i <= last; ++i) {
      const Shape& shape = arrays[i].shape();
      if (shape.size() != 2 && !(shape.size() == 1 && (i == 0 || i == last))) {
        fail(
            "multi_dot: array {} is {}; only the first and the last may be other than matrices, "
            "and then vectors",
            i, shape);
      }
      if (i > 0 && arrays[i - 1].shape()[-1] != shape[0]) {
        fail("multi_dot: cannot multiply array {}, {}, by the next, {}", i - 1,
             arrays[i - 1].shape(), shape);
      }
    }
    return Chain(arrays).product(0, last);
  });
}

}  // namespace tercet::linalg
