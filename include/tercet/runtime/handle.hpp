#pragma once

// CUDA arrays that several processes of one machine see, without a copy.

#include <memory>
#include <optional>
#include <string>

#include "tercet/array.hpp"

namespace tercet::runtime {

/// Stands for an array in another process. The one that `share_handle` gave keeps the memory, as
/// the array does and as each opened array does; one made from bytes does not.
class TERCET_API SharedHandle {
 public:
  /// Throws ArgumentError unless they are the result of `to_bytes`.
  static SharedHandle from_bytes(const std::string& bytes);
  /// What another process needs to open it.
  std::string to_bytes() const;

  /// Of the array.
  const Shape& shape() const;
  /// Of the array.
  DType dtype() const;

 private:
  friend TERCET_API SharedHandle share_handle(const Array& x);
  friend TERCET_API Array open_handle(const SharedHandle& handle,
                                      const std::optional<Device>& device);
  struct Contents;
  explicit SharedHandle(std::shared_ptr<const Contents> contents);

  std::shared_ptr<const Contents> contents_;
};

/// Waits for the work queued on `x`, which is on a CUDA device, isolated or not. Nothing orders the
/// later work of two processes on it. Throws Unsupported for other devices, and for memory that is
/// managed or another library's.
TERCET_API SharedHandle share_handle(const Array& x);

/// An array over the same memory. `device` is on the same GPU, and by default this process's own.
/// Throws StaleBuffer, as each later use of the result does, if the device that the memory is from
/// has been lost or its process has ended; and if the memory was freed before this call.
TERCET_API Array open_handle(const SharedHandle& handle, const std::optional<Device>& device = {});

}  // namespace tercet::runtime
