#pragma once

#include <string>
#include <string_view>

#include "io/input.hpp"
#include "io/output.hpp"
#include "tercet/array.hpp"

namespace tercet::detail::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

struct Header {
  DType dtype = DType::float64;
  /// Whether the file's byte order is not this machine's.
  bool swapped = false;
  bool fortran_order = false;
  Shape shape{};
};

/// Reads all that comes before the data. The shape's size in bytes fits 64 bits.
Header read_header(Input& input);
std::string format_header(const Header& header);

/// The array, on the host, in the file's order.
Array read(Input& input);
void write(Output& output, const Array& x);

}  // namespace tercet::detail::npy
