#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "tercet/device.hpp"
#include "tercet/dtype.hpp"
#include "tercet/element_ref.hpp"
#include "tercet/shape.hpp"

namespace tercet {

namespace detail {
class Buffer;
}

/// Python's `start:stop:step`: bounds are clamped, and negative ones count from the end.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};

/// A strided view of a device's memory. Copying an Array shares the memory; `copy()` does not.
class TERCET_API Array {
 public:
  /// An empty float64 vector on the CPU.
  Array();
  Array(const Array&) = default;
  Array(Array&&) noexcept = default;
  ~Array() = default;

  /// Assigning to a variable makes it another view of `other`, and writes no element.
  Array& operator=(const Array& other) & = default;
  Array& operator=(Array&& other) & noexcept = default;
  /// Assigning to a temporary view writes its elements, as `assign` and `fill` do: `a[0] = row`,
  /// `a[1][2] = 5`. Throws ArgumentError if it is a view of nothing else, as `take` gives.
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const Array& source) const&&;
  void operator=(Scalar value) const&&;
  // NOLINTEND(misc-unconventional-assign-operator)

  const Shape& shape() const { return shape_; }
  /// In elements.
  const Strides& strides() const { return strides_; }
  /// Elements from the start of the storage to the first element.
  std::int64_t offset() const { return offset_; }
  DType dtype() const { return dtype_; }
  Device device() const;
  int ndim() const { return shape_.size(); }
  std::int64_t size() const;
  bool is_contiguous(Order order = Order::c) const;
  /// True for a sparse matrix's indices, a broadcast view and read-only foreign memory.
  bool read_only() const { return read_only_; }

  /// A view with the last two dimensions exchanged.
  Array mT() const;
  /// A view with the dimensions reversed.
  Array T() const;
  /// A view of a range along one axis.
  Array slice(int axis, const Slice& range) const;
  /// A view of one position along an axis, which is dropped.
  Array select(int axis, std::int64_t index) const;
  Array operator[](std::int64_t index) const { return select(0, index); }

  /// One element, by an index for each dimension: `a(i, j) = 2`, `double x = a(i, j)`.
  template <std::integral... I>
  ElementRef<Array> operator()(I... index) const {
    return {*this, {index...}};
  }
  /// A view of that element, without dimensions. Throws IndexError for an index that does not fit.
  Array at(const Shape& index) const;
  /// Overwrites that element with a number, or with an array without dimensions.
  void set(const Shape& index, Scalar value) const { at(index).fill(value); }
  void set(const Shape& index, const Array& value) const { at(index).assign(value); }

  /// The address of the first element of an array on the CPU, from which `strides` lead to the
  /// others. `E` is the type of the dtype, and const if the array is read-only. It is valid while a
  /// view of the memory lives. For a GPU's memory, see `interop::share`.
  template <class E>
    requires Element<std::remove_const_t<E>>
  E* data() const {
    return static_cast<E*>(
        host_address(dtype_of<std::remove_const_t<E>>, !std::is_const_v<E>, false));
  }
  /// The same for all the elements of an array that is contiguous, in row-major order.
  template <class E>
    requires Element<std::remove_const_t<E>>
  std::span<E> span() const {
    void* first = host_address(dtype_of<std::remove_const_t<E>>, !std::is_const_v<E>, true);
    return {static_cast<E*>(first), static_cast<std::size_t>(size())};
  }

  /// A new contiguous array with the same values.
  Array copy(Order order = Order::c) const;
  /// The values as another type; this array itself if it has that type. Complex values do not
  /// become real (take `real` or `abs`), and floats become integers by truncation, saturating.
  Array astype(DType dtype) const;
  /// The values on another device; this array itself if it is there. Waits for the transfer,
  /// unless the array is pinned; see `empty_pinned`.
  Array to_device(const Device& device) const;

  /// Overwrites the elements with `source`, broadcast and cast. The two may overlap, or be on
  /// different devices, in which case it waits as `to_device` does.
  void assign(const Array& source) const;
  void fill(Scalar value) const;

  /// Writes the values in row-major order, as `dtype`, to host memory. Waits; throws if the work
  /// that made them failed.
  void copy_to_host(void* destination, DType dtype) const;
  /// The values in row-major order. Waits.
  template <Element E>
  std::vector<E> to_vector() const {
    if constexpr (std::same_as<E, bool>) {
      const auto bytes = astype(DType::bool_).to_vector<std::uint8_t>();
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<E> values(static_cast<std::size_t>(size()));
      copy_to_host(values.data(), dtype_of<E>);
      return values;
    }
  }
  /// The value of an array with one element. Waits.
  template <Element E>
  E item() const {
    E value{};
    copy_item(&value, dtype_of<E>);
    return value;
  }
  /// The same, to host memory. Unlike `copy_to_host`, these two take an array that is being
  /// differentiated, and give a constant.
  void copy_item(void* destination, DType dtype) const;

 private:
  friend struct detail::Internals;
  Array(std::shared_ptr<detail::Buffer> buffer, DType dtype, const Shape& shape,
        const Strides& strides, std::int64_t offset, bool read_only);
  void require_view() const;
  void* host_address(DType dtype, bool writes, bool contiguous) const;

  std::shared_ptr<detail::Buffer> buffer_;
  Shape shape_;
  Strides strides_;
  std::int64_t offset_ = 0;
  DType dtype_ = DType::float64;
  bool read_only_ = false;
};

}  // namespace tercet
