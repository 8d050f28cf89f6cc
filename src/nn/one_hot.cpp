#include "core/fail.hpp"
#include "nn/operands.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/nn.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/reduction.hpp"

namespace tercet::nn {

using namespace detail;

namespace {

const Composite one_hot_op("nn.one_hot", {.dtypes = takes::integers, .waits = true},
                           [](Samples& s) { one_hot(s.vector(), 6); });

}  // namespace

Array one_hot(const Array& classes, std::int64_t num_classes) {
  return apply(one_hot_op, {classes}, [&] {
    const bool counts = num_classes == -1;
    if (num_classes < 1 && !counts) fail("one_hot: cannot have {} classes", num_classes);
    if (counts && classes.size() == 0) fail("one_hot: an empty array needs num_classes");
    const Array numbers = classes.astype(DType::int64);
    i64 count = num_classes;
    if (classes.size() > 0) {
      const std::vector<i64> ends = stack({min(numbers), max(numbers)}).to_vector<i64>();
      if (ends[0] < 0) fail("one_hot: the class {} is negative", ends[0]);
      if (counts) count = ends[1] + 1;
      if (ends[1] >= count) fail("one_hot: the class {} is not among {} classes", ends[1], count);
    }
    return equal(expand_dims(numbers, -1), counting(owner_of(classes), count)).astype(DType::int64);
  });
}

}  // namespace tercet::nn
