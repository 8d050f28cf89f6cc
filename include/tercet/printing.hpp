#pragma once

// Arrays and matrices as text, for `<<` and for fmt. Printing waits for the values.
//
// The formatters are defined if fmt was included before, or else if its header is found. A program
// that includes its own copy of fmt after this header defines TERCET_NO_FMT.

#include <algorithm>
#include <iosfwd>
#include <string>
#include <string_view>

#include "tercet/sparse.hpp"

#if !defined(FMT_VERSION) && !defined(TERCET_NO_FMT) && __has_include(<fmt/core.h>)
#include <fmt/core.h>
#endif

namespace tercet {

/// The values in nested brackets, a row to a line. Of more than 1,000, it shows the first and last
/// three along each axis. `format` is that of a floating value, as after the colon in "{:.3f}";
/// by default each has the fewest digits that tell it from its neighbours.
TERCET_API std::string to_string(const Array& x, std::string_view format = {});
/// A line that describes the matrix, and one for each of its first and last 25 entries.
TERCET_API std::string to_string(const SparseMatrix& a, std::string_view format = {});

// These follow the stream's precision, and `std::fixed` and `std::scientific`.
TERCET_API std::ostream& operator<<(std::ostream& out, const Array& x);
TERCET_API std::ostream& operator<<(std::ostream& out, const SparseMatrix& a);

TERCET_API std::ostream& operator<<(std::ostream& out, const Shape& shape);
TERCET_API std::ostream& operator<<(std::ostream& out, DType dtype);
TERCET_API std::ostream& operator<<(std::ostream& out, const Device& device);

template <class Owner>
std::ostream& operator<<(std::ostream& out, const ElementRef<Owner>& element) {
  return out << element.array();
}

namespace detail {

struct ValuesFormatter {
  constexpr auto parse(auto& context) {
    const auto end = std::find(context.begin(), context.end(), '}');
    spec = {context.begin(), end};
    return end;
  }
  auto format(const auto& x, auto& context) const {
    std::string text;
    if constexpr (requires { x.array(); }) {
      text = to_string(x.array(), spec);
    } else {
      text = to_string(x, spec);
    }
    return std::copy(text.begin(), text.end(), context.out());
  }

  std::string_view spec;
};

}  // namespace detail
}  // namespace tercet

#ifdef FMT_VERSION
template <>
struct fmt::formatter<tercet::Array> : tercet::detail::ValuesFormatter {};
template <>
struct fmt::formatter<tercet::SparseMatrix> : tercet::detail::ValuesFormatter {};
template <class Owner>
struct fmt::formatter<tercet::ElementRef<Owner>> : tercet::detail::ValuesFormatter {};
#endif
