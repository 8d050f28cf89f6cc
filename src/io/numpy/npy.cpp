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

i64 size_of(const Header& header) {
  return std::reduce(header.shape.begin(), header.shape.end(), i64{1}, std::multiplies());
}

[[noreturn]] void refuse_size(const Input& input, const Header& header, const auto& held) {
  fail<FormatError>("{}: {} {} takes {} bytes, but the file holds {} after its header",
                    input.name(), header.dtype, header.shape,
                    size_of(header) * itemsize(header.dtype), held);
}

/// Whether the input is known to hold the data. Throws if it is known not to.
bool holds_data(const Input& input, const Header& header) {
  const std::optional<i64> left = input.bytes_left();
  if (left && *left != size_of(header) * itemsize(header.dtype)) refuse_size(input, header, *left);
  return left.has_value();
}

/// Reads each block into what `room(count)` gives, and passes it to `take`.
void fill_blocks(Input& input, const Header& header, FunctionRef<Array(i64)> room,
                 FunctionRef<void(i64, const Array&)> take) {
  const i64 item = itemsize(header.dtype);
  for (i64 done = 0, count = size_of(header); done < count;) {
    const Array block = room(std::min(count - done, block_bytes / item));
    const std::span bytes(host_data<char>(block), block.size() * item);
    const i64 got = input.read(bytes.data(), std::ssize(bytes));
    if (got < std::ssize(bytes)) refuse_size(input, header, done * item + got);
    normalize(bytes, header);
    take(done, block);
    done += block.size();
  }
  if (!input.peek(1).empty()) refuse_size(input, header, "more");
}

Array shaped(const Array& values, const Header& header) {
  if (!header.fortran_order) return reshape(values, header.shape);
  Shape reversed;
  for (const i64 size : header.shape) reversed.insert(0, size);
  return reshape(values, reversed).T();
}

}  // namespace

Array read(Input& input, bool text) {
  const Header header = read_header(input, text);
  HostVector values(header.dtype, size_of(header), holds_data(input, header));
  fill_blocks(
      input, header, [&](i64 count) { return values.extend(count); },
      [](i64 /*position*/, const Array& /*block*/) {});
  return shaped(values.values(), header);
}

void read_blocks(Input& input, const Header& header, FunctionRef<void(i64, const Array&)> take) {
  const auto room = [&](i64 count) { return empty({count}, {header.dtype, host()}); };
  fill_blocks(input, header, room, take);
}

Array read_rows(Input& input, const RowChoice& choice) {
  const Header header = read_header(input, false);
  if (header.shape.empty()) fail<FormatError>("{}: a number has no rows", input.name());
  const i64 rows = header.shape[0];
  const KeptRows kept = choice(rows);
  Header part = header;
  part.shape[0] = kept.count;
  HostVector values(header.dtype, size_of(part), holds_data(input, header));
  read_blocks(input, header, [&](i64 position, const Array& block) {
    // What is kept is one run of the elements, or in Fortran's order one in each column.
    const i64 width = header.fortran_order ? 1 : size_of(header) / rows;
    const i64 period = rows * width;
    for (i64 base = position / period * period - position; base < block.size(); base += period) {
      const i64 first = larger<i64>(base + kept.first * width, 0);
      const i64 end = lesser(base + kept.end() * width, block.size());
      if (first < end) values.extend(end - first).assign(block.slice(0, {first, end}));
    }
  });
  return shaped(values.values(), part);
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
