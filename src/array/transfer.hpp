#pragma once

// Copies between two devices.

#include "tercet/array.hpp"

namespace tercet::detail {

enum class Waiting : std::uint8_t {
  /// A copy waits, unless it is of a pinned array whose every use the library sees.
  usual,
  /// The user has asked not to wait, and answers for the views that other libraries have.
  least,
};

/// `Array::assign`.
void assign(const Array& target, const Array& source, Waiting waiting);
/// Its work for a writable target on another device than the source, which broadcasts to it.
void assign_across(const Array& target, const Array& source, Waiting waiting);

}  // namespace tercet::detail
