#include "binding/calls.hpp"

#include <cstring>
#include <exception>
#include <utility>

#include "binding/arguments.hpp"
#include "tercet/indexing.hpp"
#include "tercet/options.hpp"

namespace tercet::python {

namespace {

thread_local std::vector<std::string>* held_messages = nullptr;

/// A message may quote a file, and so need not be UTF-8.
nb::object decoded(const char* text) {
  const auto length = static_cast<Py_ssize_t>(std::strlen(text));
  return nb::steal(PyUnicode_DecodeUTF8(text, length, "backslashreplace"));
}

void warn(const std::string& message) {
  from_python("tercet._errors", "warn")(decoded(message.c_str()));
}

void handle_warning(std::string_view message) {
  if (held_messages != nullptr) {
    held_messages->emplace_back(message);
    return;
  }
  if (!nb::is_alive()) return;
  const WithGil gil;
  try {
    warn(std::string(message));
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("a warning from Tercet");
  }
}

template <class... Arguments>
void set_error(const char* name, const Arguments&... arguments) {
  const nb::object error = from_python("tercet._errors", name)(arguments...);
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

template <class Kind>
bool is(const Error& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

const char* class_name(const Error& error) {
  if (is<IndexError>(error)) return "BadIndex";
  if (is<BadType>(error)) return "BadType";
  if (is<NotSquare>(error)) return "NotSquare";
  if (is<ArgumentError>(error)) return "ArgumentError";
  if (is<FormatError>(error)) return "FormatError";
  if (is<OutOfMemory>(error)) return "OutOfMemory";
  if (is<Unsupported>(error)) return "Unsupported";
  if (is<DeviceLost>(error)) return "DeviceLost";
  if (is<StaleBuffer>(error)) return "StaleBuffer";
  if (is<Timeout>(error)) return "Timeout";
  if (is<QueueFull>(error)) return "QueueFull";
  return "Error";
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  if (!thrown) sleep_for_ever();  // it is no C++ exception: Python is ending this thread
  try {
    std::rethrow_exception(thrown);
  } catch (const LinAlgError& error) {
    set_error("LinAlgError", decoded(error.what()), error.batch_index(), error.info());
  } catch (const CompileError& error) {
    set_error("CompileError", decoded(error.what()), decoded(error.log().c_str()));
  } catch (const FileError& error) {
    set_error("FileError", error.code(), decoded(error.what()));
  } catch (const Error& error) {
    try {
      std::rethrow_if_nested(error);
      set_error(class_name(error), decoded(error.what()));
    } catch (nb::python_error& original) {  // a callback's, which the library was given as its own
      original.restore();
    }
  }
}

}  // namespace

HeldWarnings::HeldWarnings() : outer_(std::exchange(held_messages, &messages_)) {}

HeldWarnings::~HeldWarnings() { held_messages = outer_; }

void HeldWarnings::issue() const {
  // By position, since a warning's handler may call the library and so add another.
  for (std::size_t i = 0; i < messages_.size(); ++i) {
    warn(messages_[i]);
  }
}

void forward_errors_and_warnings() {
  nb::register_exception_translator(translate);
  set_log_handler(handle_warning);
}

}  // namespace tercet::python
