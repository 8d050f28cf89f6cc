#pragma once

#include <complex>

#include "tercet/dtype.hpp"
#include "tercet/shape.hpp"

namespace tercet {

/// What `a(i, j)` gives, for a dense or sparse `Owner`. It reads as a double or a complex number,
/// and can be assigned to. Each use is a call into the library, and a read waits for a GPU.
///
/// `auto x = a(i, j)` stays a reference, and sees later writes; `double x = a(i, j)` is a value.
// NOLINTBEGIN(misc-unconventional-assign-operator,cppcoreguidelines-c-copy-assignment-signature)
template <class Owner>
class ElementRef {
 public:
  ElementRef(const Owner& owner, const Shape& index) : owner_(owner), index_(index) {}
  ElementRef(const ElementRef&) = default;
  ~ElementRef() = default;

  /// As an array without dimensions, which stays on the device.
  auto array() const { return owner_.at(index_); }
  /// As any type; an integer past 2^53 needs this.
  template <Element E>
  E item() const {
    return array().template item<E>();
  }
  operator double() const { return item<double>(); }
  template <class Real>
  operator std::complex<Real>() const {
    return item<std::complex<Real>>();
  }

  void operator=(Scalar value) && { owner_.set(index_, value); }
  void operator=(const ElementRef& other) && { owner_.set(index_, other.array()); }
  template <class Other>
  void operator=(const ElementRef<Other>& other) && {
    owner_.set(index_, other.array());
  }
  /// From an array without dimensions.
  template <class Value>
    requires requires(const Value& value) { value.strides(); }
  void operator=(const Value& value) && {
    owner_.set(index_, value);
  }

  void operator+=(const auto& value) && { owner_.set(index_, array() + value); }
  void operator-=(const auto& value) && { owner_.set(index_, array() - value); }
  void operator*=(const auto& value) && { owner_.set(index_, array() * value); }
  void operator/=(const auto& value) && { owner_.set(index_, array() / value); }

 private:
  Owner owner_;
  Shape index_;
};
// NOLINTEND(misc-unconventional-assign-operator,cppcoreguidelines-c-copy-assignment-signature)

}  // namespace tercet
