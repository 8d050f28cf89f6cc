#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/function_ref.hpp"
#include "io/kept_rows.hpp"
#include "io/stream/input.hpp"

namespace tercet::detail::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

struct Header {
  DType dtype = DType::float64;
  /// Whether the file's byte order is not this machine's.
  bool swapped = false;
  bool fortran_order = false;
  Shape shape{};
  /// Whether it is one string, whose characters are then the elements.
  bool text = false;
};

/// Reads all that comes before the data. The shape's size in bytes fits 64 bits.
Header read_header(Input& input, bool text);
std::string format_header(const Header& header);

/// The array, on the host, in the file's order. A string is refused, unless `text` allows it.
Array read(Input& input, bool text = false);
/// The same, with memory for the chosen rows alone.
Array read_rows(Input& input, const RowChoice& choice);
/// After the header, calls `take(position, elements)` on each block of the data in turn.
void read_blocks(Input& input, const Header& header, FunctionRef<void(i64, const Array&)> take);

/// A file in two parts.
class Encoded {
 public:
  explicit Encoded(const Array& x);
  explicit Encoded(std::string_view text);

  std::array<std::string_view, 2> parts() const;

 private:
  std::string header_;
  Array values_;
};

}  // namespace tercet::detail::npy
