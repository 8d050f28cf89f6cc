#pragma once

// Sharing memory with other libraries, without a copy.

#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>

#include "tercet/array.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/stream.hpp"

namespace tercet::interop {

/// An address that remembers what it was a pointer to. `static_cast` turns it into any pointer.
class Pointer {
 public:
  Pointer(std::nullptr_t = nullptr) {}
  template <class T>
  Pointer(T* address)
      : address_(const_cast<std::remove_const_t<T>*>(address)), is_const_(std::is_const_v<T>) {
    using Plain = std::remove_const_t<T>;
    if constexpr (Element<Plain> && !std::same_as<Plain, char>) dtype_ = dtype_of<Plain>;
  }

  operator void*() const { return address_; }
  template <class T>
  explicit operator T*() const {
    return static_cast<T*>(address_);
  }
  /// None for `void`, `char` and other types that an array cannot hold.
  std::optional<DType> dtype() const { return dtype_; }
  /// Whether it points to memory that may not be written.
  bool is_const() const { return is_const_; }

 private:
  void* address_ = nullptr;
  std::optional<DType> dtype_;
  bool is_const_ = false;
};

/// Strided memory on the CPU or a CUDA device.
struct Memory {
  /// The first element, aligned to its type (for a complex number, to its parts on the CPU).
  Pointer data{};
  /// Defaults to the pointer's type, and for a `void*` to float64.
  DType dtype = data.dtype().value_or(DType::float64);
  Shape shape{};
  /// In elements.
  Strides strides{};
  Device device{"cpu"};
  /// Memory behind a pointer to const is read-only in any case.
  bool read_only = false;
  /// Set by `share`: keeps the memory alive.
  std::shared_ptr<void> storage{};
};

/// An array over another library's memory, which must be ready for the current stream. `owner` is
/// released once the array and its views are gone and the work queued on them has finished.
/// Throws ArgumentError if the dtype is float64 and the pointer's is another of 2 bytes or more.
TERCET_API Array wrap(const Memory& memory, std::shared_ptr<void> owner = {});

/// The strides of contiguous memory.
TERCET_API Strides contiguous_steps(const Shape& shape, Order order);

struct WrapOptions {
  /// The layout of the elements.
  Order order = Order::c;
  Device device{"cpu"};
  /// Is released once no array and no queued work uses the memory.
  std::shared_ptr<void> owner{};
};

/// The same for contiguous memory: `wrap(pointer, {rows, cols})`.
template <class Address, class E = std::remove_pointer_t<Address>>
  requires std::is_pointer_v<Address> && Element<std::remove_const_t<E>>
Array wrap(const Address& first, const Shape& shape, const WrapOptions& options = {}) {
  return wrap({first, dtype_of<std::remove_const_t<E>>, shape,
               contiguous_steps(shape, options.order), options.device},
              options.owner);
}

/// The same for a vector, span or C array on the CPU, by default as a vector. One size may be -1.
template <std::ranges::contiguous_range Values>
  requires std::ranges::borrowed_range<Values> && Element<std::ranges::range_value_t<Values>>
Array wrap(Values&& values, const Shape& shape = {-1}, Order order = Order::c) {
  const Array all = wrap(std::ranges::data(values), {std::ranges::ssize(values)});
  return wrap(std::ranges::data(values), reshape(all, shape).shape(), {order});
}

/// The memory of `x`, valid while the result, `x` or a view of it lives. Work queued on `consumer`
/// from now on runs after the work queued on `x`; without a consumer, the call waits for that work.
/// The memory is not reused until the whole device has finished what was queued when it was freed.
TERCET_API Memory share(const Array& x, const std::optional<Stream>& consumer = {});

}  // namespace tercet::interop
