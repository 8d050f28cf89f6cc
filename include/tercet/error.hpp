#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "tercet/export.hpp"

namespace tercet {

/// The base of everything that Tercet throws.
class TERCET_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Misuse: shapes, dtypes or devices that do not fit, an index out of range, a bad option.
class TERCET_API ArgumentError : public Error {
 public:
  using Error::Error;
};

/// An operand is not a square matrix, or a batch of them, where one is needed.
class TERCET_API NotSquare : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// The text of a user's kernel does not compile. The message ends with the log.
class TERCET_API CompileError : public ArgumentError {
 public:
  CompileError(const std::string& summary, const std::string& log)
      : ArgumentError(summary + ":\n" + log), log_start_(summary.size() + 2) {}

  /// What the compiler said.
  std::string log() const { return what() + log_start_; }

 private:
  std::size_t log_start_;
};

/// A matrix is singular, not positive definite or not finite, or an iteration did not converge.
class TERCET_API LinAlgError : public Error {
 public:
  LinAlgError(const std::string& message, std::int64_t batch_index, std::int64_t info)
      : Error(message), batch_index_(batch_index), info_(info) {}

  /// The first matrix that failed, counted in row-major order over the batch dimensions.
  std::int64_t batch_index() const noexcept { return batch_index_; }
  /// LAPACK's `info`: the 1-based pivot, or the count of unconverged entries. Negative for
  /// non-finite input.
  std::int64_t info() const noexcept { return info_; }

 private:
  std::int64_t batch_index_;
  std::int64_t info_;
};

/// A file's content is not what its format allows.
class TERCET_API FormatError : public Error {
 public:
  using Error::Error;
};

/// The system could not open, read or write a file.
class TERCET_API FileError : public Error {
 public:
  FileError(const std::string& message, int code) : Error(message), code_(code) {}

  /// The value of `errno`.
  int code() const noexcept { return code_; }

 private:
  int code_;
};

/// An allocation does not fit the device or `memory_limit`. The device stays usable.
class TERCET_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// This machine, device or provider cannot do what was asked.
class TERCET_API Unsupported : public Error {
 public:
  using Error::Error;
};

/// The device failed, and the work queued on it is lost.
class TERCET_API DeviceLost : public Error {
 public:
  using Error::Error;
};

/// The array was made before its device was lost.
class TERCET_API StaleBuffer : public Error {
 public:
  using Error::Error;
};

/// A deadline passed.
class TERCET_API Timeout : public Error {
 public:
  using Error::Error;
};

/// A job was cancelled before it started.
class TERCET_API Cancelled : public Error {
 public:
  using Error::Error;
};

/// A bounded queue has no room.
class TERCET_API QueueFull : public Error {
 public:
  using Error::Error;
};

}  // namespace tercet
