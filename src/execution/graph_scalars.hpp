#pragma once

// A graph's scalar is an array, so operations read its new value from memory. A user's kernel takes
// a number by value instead, and there the graph's own copy of the launch has to change.

#include <functional>
#include <vector>

#include "core/number.hpp"
#include "tercet/array.hpp"

namespace tercet::detail {

struct GraphScalars {
  /// A parameter of a recorded launch that takes one of the scalars.
  struct Use {
    std::size_t scalar = 0;
    i64 command = 0;
    i64 offset = 0;
    i64 bytes = 0;
    /// Throws ArgumentError for a value that does not fit the parameter.
    std::function<Constant(const Scalar&)> convert;
  };

  /// Those of the graph that this thread is capturing, or null.
  static GraphScalars* active();
  /// The place of `x` among them, if it is one.
  std::optional<std::size_t> find(const Array& x) const;

  std::vector<Array> arrays;
  std::vector<Scalar> values;
  std::vector<Use> uses;
};

}  // namespace tercet::detail
