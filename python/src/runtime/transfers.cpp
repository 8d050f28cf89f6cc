// Pinned and managed arrays, and arrays shared between processes.

#include "runtime/transfers.hpp"

#include "binding/class.hpp"
#include "tercet/runtime/handle.hpp"
#include "tercet/transfers.hpp"

namespace tercet::python {

using runtime::SharedHandle;

namespace {

/// For a function of the memory itself, which a copy of a host value would not have.
using OwnArray = const Unconverted<"tercet.Array">&;

const Array& own(OwnArray given) {
  const auto* x = get_if<Array>(given.object);
  if (x == nullptr) given.refuse("a tercet.Array");
  return *x;
}

SharedHandle handle_from(const Unconverted<"bytes">& given) {
  if (!nb::isinstance<nb::bytes>(given.object)) given.refuse("a SharedHandle, or its bytes");
  const auto bytes = nb::borrow<nb::bytes>(given.object);
  return SharedHandle::from_bytes({bytes.c_str(), bytes.size()});
}

Object<"bytes"> bytes_of(const SharedHandle& self) {
  const std::string bytes = self.to_bytes();
  return nb::bytes(bytes.data(), bytes.size());
}

Array opened(const Unconverted<"tercet.runtime.SharedHandle | bytes">& given,
             const std::optional<Device>& device) {
  const auto* handle = get_if<SharedHandle>(given.object);
  const SharedHandle own_copy = handle != nullptr ? *handle : handle_from({given});
  return without_gil([&] { return runtime::open_handle(own_copy, device); });
}

}  // namespace

void bind_transfers(nb::handle m) {
  def(
      m, "empty_pinned(shape, dtype=None)",
      [](const Shape& shape, std::optional<DType> dtype) {
        return empty_pinned(shape, dtype.value_or(DType::float64));
      },
      R"(An array on the CPU, with unset values, that a CUDA GPU copies at the full speed of the bus.

`to_device` and assignment between it and a GPU do not wait: its next use on the host does. They
wait while NumPy or another library has a view of it, unless they are given `non_blocking=True`.
Raises OutOfMemory past TERCET_PINNED_LIMIT bytes, by default a quarter of the host's memory.)");
  def(m, "pinned_memory_stats()", pinned_memory_stats,
      "The bytes of the pool behind `empty_pinned`, as `memory_stats` gives a device's.");
  def(
      m, "empty_managed(shape, dtype=None, *, device=None)",
      [](const Shape& shape, std::optional<DType> dtype, const std::optional<Device>& device) {
        return empty_managed(shape, {dtype, device});
      },
      R"(An array with unset values whose pages move between a CUDA GPU and the host as they are used.

On the CPU it is an ordinary array. Raises OutOfMemory for more than the card has free.)");
  def(
      m, "prefetch(x, device=None)",
      [](OwnArray given, const std::optional<Device>& device) {
        const Array& x = own(given);
        without_gil([&] { prefetch(x, device); });
      },
      "Queues the move of a managed array's pages to the CPU, or by default to its own GPU.");
  def(
      m, "host_view(x)",
      [](OwnArray given) {
        const Array& x = own(given);
        return without_gil([&] { return host_view(x); });
      },
      "An array on the CPU over the memory of a managed one. Each use waits for the work on `x`.");

  Class<Array>()
      .property("is_pinned", is_pinned, "Whether its memory is from `empty_pinned`.")
      .property("is_managed", is_managed, "Whether it is on a GPU, in memory from `empty_managed`.")
      .def(
          "assign(self, source, /, *, non_blocking=False)",
          [](const Array& self, const Unconverted<"tercet.typing.ArrayLike">& given,
             bool non_blocking) {
            const Array source = borrow_array(given.object, self.dtype());
            without_gil([&] { non_blocking ? start_assign(self, source) : self.assign(source); });
          },
          R"(Overwrites the elements with `source`, from any device, broadcast and cast.

`non_blocking` is as for `to_device`, but a copy into ordinary host memory always waits.)");
}

void bind_handles(nb::handle m) {
  Class<SharedHandle>(
      m, "SharedHandle",
      "Stands for a CUDA array in other processes. Send it as a pickle or as bytes.")
      .init("(self, data)", handle_from)
      .property("shape", &SharedHandle::shape, "That of the array.")
      .property("dtype", &SharedHandle::dtype, "That of the array.")
      .def("__bytes__(self)", bytes_of)
      .def("__reduce__(self)",
           [](Instance<SharedHandle> self) {
             return nb::make_tuple(self.object.type(), nb::make_tuple(bytes_of(*self)));
           })
      .def("__repr__(self)", [](const SharedHandle& self) {
        return nb::str("SharedHandle(shape={}, dtype={})")
            .format(to_tuple(self.shape()), to_python(to_string(self.dtype())));
      });
  def(
      m, "share_handle(x)",
      [](OwnArray given) {
        const Array& x = own(given);
        return without_gil([&] { return runtime::share_handle(x); });
      },
      R"(A handle by which another process, or an isolated job's own, opens the CUDA array `x`.

Waits for the work queued on `x`. The memory lasts while `x`, this handle or an opened array does.)");
  def(m, "open_handle(handle, device=None)", opened,
      R"(An array over the memory of a handle, by default on this process's own device for that GPU.

Raises StaleBuffer if the array was freed, its device was lost or its process has ended.)");
}

}  // namespace tercet::python
