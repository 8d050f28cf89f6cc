#pragma once

// The arguments and results of commands as bytes. Both sides run one build of the library, so
// values have the host's layout. Each starts at a multiple of 8. A struct lists its members in a
// function `fields`, and a `std::span<std::byte>` is room that the worker fills.

#include <algorithm>
#include <cstring>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "core/fail.hpp"
#include "core/number.hpp"

namespace tercet::detail {

class MalformedMessage : public Error {
 public:
  using Error::Error;
};

template <class T>
concept HasFields = requires(T value) { T::fields(value); };
template <class T>
concept ConstSpan = std::same_as<T, std::span<const typename T::value_type>>;

inline std::size_t padded(std::size_t bytes) { return (bytes + 7) / 8 * 8; }

class Writer {
 public:
  explicit Writer(std::span<std::byte> room) : room_(room) {}

  std::span<const std::byte> written() const { return room_.first(used_); }

  template <class T>
  void put(const T& value) {
    if constexpr (HasFields<T>) {
      std::apply([&](const auto&... field) { (put(field), ...); }, T::fields(value));
    } else if constexpr (std::same_as<T, std::span<std::byte>>) {
      put(value.size());
      landing_ = take(value.size());
      target_ = value;
    } else if constexpr (std::same_as<T, std::string> || ConstSpan<T>) {
      const auto bytes = std::as_bytes(std::span(value));
      put(value.size());
      // GCC 12's `ranges::copy` would move these a byte at a time.
      std::copy_n(bytes.data(), bytes.size(), take(bytes.size()));
    } else {
      static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>);
      std::memcpy(take(sizeof value), &value, sizeof value);
    }
  }

  /// Copies what the worker has filled in to where the caller wants it.
  void land() const { std::copy_n(landing_, target_.size(), target_.data()); }

 private:
  std::byte* take(std::size_t bytes) {
    if (padded(bytes) > room_.size() - used_) {
      fail<Unsupported>("{} is too much for one command to a worker",
                        format_bytes(static_cast<double>(bytes)));
    }
    return room_.data() + std::exchange(used_, used_ + padded(bytes));
  }

  std::span<std::byte> room_;
  std::size_t used_ = 0;
  const std::byte* landing_ = nullptr;
  std::span<std::byte> target_;
};

/// Throws MalformedMessage rather than read outside the message. Spans point into it.
class Reader {
 public:
  explicit Reader(std::span<std::byte> message) : rest_(message) {}

  template <class T>
  T get() {
    T value{};
    if constexpr (HasFields<T>) {
      std::apply([&]<class... F>(F&... field) { ((field = get<F>()), ...); }, T::fields(value));
    } else if constexpr (std::same_as<T, std::string>) {
      const auto text = get<std::span<const char>>();
      value.assign(text.begin(), text.end());
    } else if constexpr (std::same_as<T, std::span<std::byte>> || ConstSpan<T>) {
      using Element = typename T::element_type;
      const auto count = get<std::size_t>();
      if (count > rest_.size() / sizeof(Element)) fail_short();
      value = {reinterpret_cast<Element*>(take(count * sizeof(Element))), count};
    } else if constexpr (std::same_as<T, bool>) {
      const auto byte = get<u8>();
      if (byte > 1) fail<MalformedMessage>("a flag is {}", byte);
      value = byte == 1;
    } else {
      std::memcpy(&value, take(sizeof value), sizeof value);
    }
    return value;
  }

  void require_end() const {
    if (!rest_.empty()) fail<MalformedMessage>("it has {} bytes too many", rest_.size());
  }

 private:
  [[noreturn]] static void fail_short() { throw MalformedMessage("it ends too early"); }

  std::byte* take(std::size_t bytes) {
    if (padded(bytes) > rest_.size()) fail_short();
    return std::exchange(rest_, rest_.subspan(padded(bytes))).data();
  }

  std::span<std::byte> rest_;
};

/// An answer starts with one of these. A result follows `done`, and a message the others.
enum class Verdict : u8 { done, error, argument_error, compile_error, out_of_memory, unsupported };

}  // namespace tercet::detail
