#pragma once

// What the operations of neural networks share.

#include <optional>

#include "array/storage.hpp"
#include "elementwise/curves.hpp"
#include "op/apply.hpp"
#include "tercet/random.hpp"

namespace tercet::detail {

/// The dtype in which values of a floating dtype are summed.
constexpr DType wide_dtype(DType dtype) { return promote(Promotion::to_full_floats, dtype); }

/// An operand as a job takes it: contiguous and of one dtype, or absent.
class Packed {
 public:
  Packed(const Array& x, DType dtype) : values_(contiguous(x.astype(dtype))) {}
  Packed(const std::optional<Array>& x, DType dtype) {
    if (x) values_ = contiguous(x->astype(dtype));
  }

  Span span() const { return values_ ? span_of(*values_) : Span{}; }

 private:
  std::optional<Array> values_;
};

/// Throws ArgumentError unless `p` lies in [0, 1].
void require_probability(std::string_view operation, double p);

/// A generator that the system's entropy seeds.
random::Generator fresh_generator(const Device& device);

/// Bools that are false with the probability `p`, to within 2^-24.
Array draw_kept(random::Generator& rng, const Shape& shape, double p);

/// `x`, with zeros where `kept` is false and the others divided by 1 - p.
Array drop(const Array& x, const Array& kept, double p);

}  // namespace tercet::detail
