#include "tercet/printing.hpp"

#include <cmath>
#include <ostream>

#include "core/fail.hpp"
#include "op/observer.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/rearrange.hpp"

namespace tercet {

using namespace detail;

namespace {

// An array of more values shows only this many at each end of an axis.
constexpr i64 most_values = 1000;
constexpr i64 edge_values = 3;
// A sparse matrix shows this many entries at each end.
constexpr i64 edge_entries = 25;

using Texts = std::vector<std::string>;

/// The ends of each axis that is longer than twice `count`, so that little leaves the device.
Array ends_of(Array x, i64 count) {
  for (int d = 0; d < x.ndim(); ++d) {
    if (x.shape()[d] > 2 * count) x = concat({x.slice(d, {0, count}), x.slice(d, {-count})}, d);
  }
  return x;
}

template <class T>
Texts texts_as(const Array& x, std::string_view format) try {
  const std::string pattern = fmt::format("{{:{}}}", format);
  const auto text = [&](auto value) { return fmt::format(fmt::runtime(pattern), value); };
  Texts texts;
  for (const T value : x.to_vector<T>()) {
    if constexpr (std::is_arithmetic_v<T>) {
      texts.push_back(text(value));
    } else {
      const char* sign = std::signbit(value.imag()) ? "-" : "+";
      texts.push_back(text(value.real()) + sign + text(std::abs(value.imag())) + "i");
    }
  }
  return texts;
} catch (const fmt::format_error& error) {
  fail("'{}' is no format for {}: {}", format, x.dtype(), error.what());
}

/// Each value, in row-major order.
Texts texts_of(const Array& x, std::string_view format = {}) {
  switch (x.dtype()) {
    case DType::bool_: return texts_as<bool>(x, {});
    case DType::uint64: return texts_as<u64>(x, {});
    case DType::float64: return texts_as<double>(x, format);
    case DType::complex64: return texts_as<std::complex<float>>(x, format);
    case DType::complex128: return texts_as<std::complex<double>>(x, format);
    default: return is_integer(x.dtype()) ? texts_as<i64>(x, {}) : texts_as<float>(x, format);
  }
}

/// Lays out the values that are shown of an array.
struct Layout {
  void add(int axis) {
    if (axis == whole.size()) {
      text += fmt::format("{:>{}}", *next++, width);
      return;
    }
    const int below = whole.size() - axis - 1;
    const std::string gap =
        below == 0 ? ", " : "," + std::string(below, '\n') + std::string(axis + 1, ' ');
    text += '[';
    for (i64 i = 0; i < shown[axis]; ++i) {
      if (i > 0) text += gap;
      if (i == edge_values && shown[axis] < whole[axis]) text += "..." + gap;
      add(axis + 1);
    }
    text += ']';
  }

  Shape whole;
  Shape shown;
  Texts::const_iterator next;
  std::size_t width = 0;
  std::string text{};
};

std::string format_of(const std::ostream& out) {
  const auto style = out.flags() & std::ios::floatfield;
  const char letter = style == std::ios::fixed ? 'f' : style == std::ios::scientific ? 'e' : 'g';
  return fmt::format(".{}{}", out.precision(), letter);
}

}  // namespace

std::string to_string(const Array& x, std::string_view format) {
  if (x.size() == 0) return "[]";
  const Unobserved constants;
  const Array shown = x.size() > most_values ? ends_of(x, edge_values) : x;
  const Texts texts = texts_of(shown, format);
  Layout layout{x.shape(), shown.shape(), texts.begin()};
  if (x.ndim() > 1) layout.width = std::ranges::max(texts, {}, &std::string::size).size();
  layout.add(0);
  return layout.text;
}

std::string to_string(const SparseMatrix& a, std::string_view format) {
  const Unobserved constants;
  const SparseMatrix entries = is_blocked(a.format()) ? a.asformat(Format::csr) : a;
  const Texts rows = texts_of(ends_of(entries.row(), edge_entries));
  const Texts cols = texts_of(ends_of(entries.col(), edge_entries));
  const Texts values = texts_of(ends_of(entries.data(), edge_entries), format);
  std::string text = fmt::format("{} x {} {} matrix of {} on {}, nnz {}", a.rows(), a.cols(),
                                 to_string(a.format()), a.dtype(), a.device().name(), a.nnz());
  for (i64 i = 0; i < std::ssize(values); ++i) {
    if (i == edge_entries && std::ssize(values) < entries.nnz()) text += "\n  ...";
    text += fmt::format("\n  ({}, {}) {}", rows[i], cols[i], values[i]);
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const Array& x) {
  return out << to_string(x, format_of(out));
}

std::ostream& operator<<(std::ostream& out, const SparseMatrix& a) {
  return out << to_string(a, format_of(out));
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }
std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.name(); }

}  // namespace tercet
