#pragma once

// Python objects as the library's arguments: the conversions on which the casters rest. A wrong
// object gets an ArgumentError that names it.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tercet/array.hpp"
#include "tercet/creation.hpp"
#include "tercet/error.hpp"

namespace tercet::python {

namespace nb = nanobind;

/// The C++ object inside `object`, or null if it is of another class.
template <class T>
T* get_if(nb::handle object) {
  static const nb::handle type = nb::type<T>();
  const bool found = PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()));
  return found && nb::inst_ready(object) ? nb::inst_ptr<T>(object) : nullptr;
}

/// Python gets it as a TypeError too.
class BadType : public ArgumentError {
 public:
  using ArgumentError::ArgumentError;
};

/// A few words for a wrong argument.
std::string describe(nb::handle object);
/// Throws ArgumentError: "`name` must be `wanted`, not `object`".
[[noreturn]] void refuse(std::string_view name, std::string_view wanted, nb::handle object);

/// `convert(object, more...)`, or nothing for None.
template <class Convert, class... More>
auto unless_none(Convert convert, nb::handle object, const More&... more) {
  return object.is_none() ? std::nullopt : std::optional(convert(object, more...));
}

/// Whether it holds several values: not a string, nor an array without dimensions.
bool is_sequence(nb::handle object);

inline bool is_tuple_or_list(nb::handle object) {
  return nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object);
}

bool to_flag(nb::handle object);
std::int64_t to_integer(nb::handle object, std::string_view name);
int to_int(nb::handle object, std::string_view name);
double to_real(nb::handle object, std::string_view name);
std::string to_text(nb::handle object, std::string_view name);
/// From an integer or a sequence of them.
Shape to_shape(nb::handle object, std::string_view name);
Slice to_slice(nb::handle index);
/// The bytes of `os.fsencode`.
std::string to_file_name(nb::handle object, std::string_view name);
/// From any two values, neither of which is None.
nb::tuple to_pair(nb::handle object, std::string_view name);
/// From "C" or "F"; None is "C".
Order to_order(nb::handle object);
DType to_dtype(nb::handle object);
/// From a Device or its name; None is the default device.
Device to_device(nb::handle object);

/// The value that the string `object` stands for.
template <class T>
T to_choice(nb::handle object, std::string_view name,
            std::initializer_list<std::pair<std::string_view, T>> choices) {
  if (nb::isinstance<nb::str>(object)) {
    const std::string given = to_text(object, name);
    for (const auto& [word, value] : choices) {
      if (word == given) return value;
    }
  }
  std::string wanted;
  for (const auto& choice : choices) {
    wanted.append(wanted.empty() ? "'" : " or '").append(choice.first).append("'");
  }
  refuse(name, wanted, object);
}

/// The value of a Python number. NumPy's scalars have a dtype, and count as arrays.
std::optional<Scalar> python_number(nb::handle object);
/// From a Python or NumPy number, or an array without dimensions.
Scalar to_scalar(nb::handle object, std::string_view name);

/// An Array as it is; anything else is copied to the device of `beside`, if that has one, else to
/// where `asarray` puts it.
Array to_array(nb::handle object, nb::handle beside = nb::none());
/// Whether `object` is a number of Python's or NumPy's, or an array without dimensions.
bool is_number(nb::handle object);
/// `tercet.asarray`.
Array convert_array(nb::handle object, const ArrayOptions& options);
/// An array over `object` where it is, for a call that makes its own copy. Python's numbers are
/// read as `dtype`.
Array borrow_array(nb::handle object, std::optional<DType> dtype = {});
/// An array that a result is written to, and that therefore cannot be a copy.
Array& to_output(nb::handle object, std::string_view name);
/// Declares that the objects of a class live on a device.
void register_placed(nb::handle type, Device (*device)(nb::handle object));
/// Whether `object` is of such a class, as an Array and a SparseMatrix are.
bool has_device(nb::handle object);
/// The device of such an object, else None.
nb::object device_of(nb::handle object);
/// Whether an operator should take `object` as a dense operand rather than defer to it.
bool is_dense_operand(nb::handle object);
/// As `is_dense_operand`, or sparse.
bool is_matrix_operand(nb::handle object);
/// Whether `object` is a sparse matrix of SciPy's.
bool is_scipy(nb::handle object);

/// Finds the dtype objects, once, when the module is imported.
void load_dtypes();
nb::object dtype_object(DType dtype);
nb::tuple to_tuple(const Shape& shape);

}  // namespace tercet::python
