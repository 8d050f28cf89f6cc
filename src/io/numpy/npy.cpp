#include "io/numpy/npy.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include "core/fail.hpp"
#include "io/host_vector.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/storage_order.hpp"

namespace tercet::detail::npy {

namespace {

// Read at a time: little enough to be still in cache when its bytes are put in order.
constexpr i64 block_bytes = i64{1} << 20;

/// Makes the file's bytes valid values of this machine.
void normalize(std::span<char> bytes, const Header& header) {
  if (header.dtype == DType::bool_) {
    for (char& byte : bytes) byte = static_cast<char>(byte != 0);
  }
  if (!header.swapped) return;
  const i64 width = itemsize(real_dtype(header.dtype));
  for (auto at = bytes.begin(); at != bytes.end(); at += width) std::reverse(at, at + width);
}

}  // namespace

Array read(Input& input, bool text) {
  const Header header = read_header(input, text);
  const i64 item = itemsize(header.dtype);
  const i64 count =
      std::reduce(header.shape.begin(), header.shape.end(), i64{1}, std::multiplies());
  const auto refuse = [&](const auto& held) {
    fail<FormatError>("{}: {} {} takes {} bytes, but the file holds {} after its header",
                      input.name(), header.dtype, header.shape, count * item, held);
  };
  const std::optional<i64> left = input.bytes_left();
  if (left && *left != count * item) refuse(*left);

  HostVector values(header.dtype, count, left.has_value());
  while (values.size() < count) {
    const i64 before = values.size() * item;
    const Array block = values.extend(std::min(count - values.size(), block_bytes / item));
    const std::span bytes(host_data<char>(block), block.size() * item);
    const i64 got = input.read(bytes.data(), std::ssize(bytes));
    if (got < std::ssize(bytes)) refuse(before + got);
    normalize(bytes, header);
  }
  if (!input.peek(1).empty()) refuse("more");

  if (!header.fortran_order) return reshape(values.values(), header.shape);
  Shape reversed;
  for (const i64 size : header.shape) reversed.insert(0, size);
  return reshape(values.values(), reversed).T();
}

Encoded::Encoded(const Array& x) {
  const bool unknown_to_numpy = x.dtype() == DType::bfloat16 || is_float8(x.dtype());
  const DType dtype = unknown_to_numpy ? DType::float32 : x.dtype();
  const bool fortran_order = is_stored_by_columns(x);
  values_ = asarray(fortran_order ? x.T() : x, {dtype, host()});
  if (!values_.is_contiguous()) values_ = values_.copy();
  header_ = format_header({.dtype = dtype, .fortran_order = fortran_order, .shape = x.shape()});
}

Encoded::Encoded(std::string_view text)
    : header_(format_header({.dtype = DType::uint8, .shape = {std::ssize(text)}, .text = true})),
      values_(asarray(text.data(), std::ssize(text), DType::uint8, {std::ssize(text)},
                      {.device = host()})) {}

std::array<std::string_view, 2> Encoded::parts() const {
  return {header_,
          std::string_view(host_data<char>(values_), values_.size() * itemsize(values_.dtype()))};
}

}  // namespace tercet::detail::npy
