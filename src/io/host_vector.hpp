#pragma once

#include <algorithm>
#include <vector>

#include "core/number.hpp"
#include "tercet/creation.hpp"
#include "tercet/interop/memory.hpp"

namespace tercet::detail {

/// Readers and writers work here, whatever the default device is.
inline Device host() { return "cpu"; }

/// The first element of an array on the host.
template <class T>
T* host_data(const Array& x) {
  return static_cast<T*>(interop::share(x).data);
}

/// The vector as an array, while it lives.
template <Element T>
Array borrowed(std::vector<T>& values) {
  if (values.empty()) return empty({0}, {dtype_of<T>, host()});
  return interop::wrap({values.data(), dtype_of<T>, {std::ssize(values)}, {1}, host()});
}

/// A host vector for values that a header has promised. It grows as they arrive, so a false
/// promise costs no memory.
class HostVector {
 public:
  /// `plausible` says that the file is known to be large enough for the promise.
  HostVector(DType dtype, i64 promised, bool plausible)
      : storage_(empty({plausible ? promised : 0}, {dtype, host()})), promised_(promised) {}

  /// For a file that promises nothing.
  explicit HostVector(DType dtype) : HostVector(dtype, i64{1} << 56, false) {}

  /// For a share of the promised values, whose size is only guessed. It grows in small steps, since
  /// a large one would take the memory of all.
  static HostVector for_share(DType dtype, i64 promised, i64 guess) {
    HostVector values(dtype, std::min(guess, promised), true);
    values.promised_ = promised;
    values.growth_in_halves_ = 3;
    return values;
  }

  i64 size() const { return size_; }
  Array values() const { return storage_.slice(0, {.stop = size_}); }

  /// Adds `count` values, within the promise, for the caller to set.
  Array extend(i64 count) {
    if (size_ + count > storage_.size()) {
      const Array larger = empty({std::min(promised_, growth_in_halves_ * (size_ + count) / 2)},
                                 {storage_.dtype(), host()});
      larger.slice(0, {.stop = size_}).assign(values());
      storage_ = larger;
      data_ = host_data<void>(storage_);
    }
    size_ += count;
    return storage_.slice(0, {size_ - count, size_});
  }

  template <Element T>
  void append(std::vector<T>& more) {
    if (!more.empty()) extend(std::ssize(more)).assign(borrowed(more));
  }

  /// Sets the values from `first` on, which `extend` has added. Threads may set different ones.
  template <Element T>
  void set(i64 first, const std::vector<T>& given) const {
    if constexpr (same_type<T, i64>) {
      if (storage_.dtype() == DType::int32) {
        std::ranges::transform(given, static_cast<i32*>(data_) + first,
                               [](i64 x) { return static_cast<i32>(x); });
        return;
      }
    }
    std::ranges::copy(given, static_cast<T*>(data_) + first);
  }

 private:
  // Each value is copied a third of a time more, on average.
  i64 growth_in_halves_ = 8;
  Array storage_;
  void* data_ = host_data<void>(storage_);
  i64 promised_;
  i64 size_ = 0;
};

}  // namespace tercet::detail
