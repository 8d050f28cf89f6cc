// DLPack capsules, in the 1.x form and the legacy one. `tercet._convert` negotiates an import.
//
// NumPy, PyTorch, CuPy and JAX from 0.12 all have the 1.x form. The legacy form is here for the
// newest JAX that runs on Python 3.11 (0.10), which gives and takes no other. It can go when Tercet
// drops that Python.

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <type_traits>

#include "binding/class.hpp"
#include "modules.hpp"
#include "tercet/creation.hpp"
#include "tercet/interop/guest.hpp"

namespace tercet::python {

namespace {

using Tensor = nb::dlpack::dltensor;

/// The standard's DLManagedTensor.
struct Legacy {
  static constexpr const char* name = "dltensor";
  static constexpr const char* used_name = "used_dltensor";

  Tensor tensor{};
  void* context = nullptr;
  void (*deleter)(Legacy*) = nullptr;
};

/// The standard's DLManagedTensorVersioned.
struct Versioned {
  static constexpr const char* name = "dltensor_versioned";
  static constexpr const char* used_name = "used_dltensor_versioned";
  static constexpr std::uint64_t read_only = 1;
  static constexpr std::uint64_t is_copied = 2;

  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  void* context = nullptr;
  void (*deleter)(Versioned*) = nullptr;
  std::uint64_t flags = 0;
  Tensor tensor{};
};

// Values of `stream` that are not addresses.
constexpr std::int64_t no_ordering = -1;
constexpr std::int64_t legacy_default_stream = 1;

nb::dlpack::dtype encode(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = is_complex(dtype) ? Code::Complex : Code::Float;
  if (is_integer(dtype)) code = is_signed_integer(dtype) ? Code::Int : Code::UInt;
  if (dtype == DType::bool_) code = Code::Bool;
  if (dtype == DType::bfloat16) code = Code::Bfloat;
  if (dtype == DType::float8_e4m3fn) code = Code::Float8_E4M3FN;
  if (dtype == DType::float8_e5m2) code = Code::Float8_E5M2;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

DType decode(nb::dlpack::dtype given) {
  for (int i = 0; i < dtype_count; ++i) {
    if (encode(static_cast<DType>(i)) == given) return static_cast<DType>(i);
  }
  throw Unsupported("from_dlpack: Tercet has no dtype with DLPack code " +
                    std::to_string(given.code) + ", " + std::to_string(given.bits) + " bits and " +
                    std::to_string(given.lanes) + " lanes");
}

nb::dlpack::device encode(const Device& device) {
  if (device.kind() == DeviceKind::cpu) return {nb::device::cpu::value, 0};
  if (device.kind() == DeviceKind::cuda && !device.isolated())
    return {nb::device::cuda::value, device.index()};
  throw nb::buffer_error(("DLPack cannot share the memory of " + device.name()).c_str());
}

Device decode(nb::dlpack::device given) {
  const int type = given.device_type;
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return "cpu";
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) {
    return without_gil([&] { return Device("cuda:" + std::to_string(given.device_id)); });
  }
  throw nb::buffer_error(("Tercet has no device of DLPack type " + std::to_string(type)).c_str());
}

nb::dlpack::device to_dlpack_device(nb::handle pair) {
  const Shape values = to_shape(pair, "a DLPack device");
  if (values.size() != 2) refuse("a DLPack device", "a pair (type, index)", pair);
  return {static_cast<int>(values[0]), static_cast<int>(values[1])};
}

/// What a consumer holds until it calls the deleter, from any thread and without the GIL.
template <class Managed>
struct Export {
  Managed managed{};
  std::shared_ptr<void> storage{};
  std::array<std::int64_t, max_ndim> shape{};
  std::array<std::int64_t, max_ndim> strides{};
};

template <class Managed>
void free_unless_consumed(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Managed::name) == 0) return;
  const nb::error_scope pending_error;
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::name));
  managed->deleter(managed);
}

template <class Managed>
nb::object make_capsule(const interop::Memory& memory, bool copied = false) {
  auto held = std::make_unique<Export<Managed>>();
  held->storage = memory.storage;
  std::ranges::copy(memory.shape, held->shape.begin());
  std::ranges::copy(memory.strides, held->strides.begin());
  Managed& managed = held->managed;
  const bool empty = std::ranges::count(memory.shape, 0) > 0;
  managed.tensor = {.data = empty ? nullptr : static_cast<void*>(memory.data),
                    .device = encode(memory.device),
                    .ndim = memory.shape.size(),
                    .dtype = encode(memory.dtype),
                    .shape = held->shape.data(),
                    .strides = held->strides.data()};
  managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->context); };
  if constexpr (std::is_same_v<Managed, Versioned>) {
    managed.flags =
        (memory.read_only ? Versioned::read_only : 0) | (copied ? Versioned::is_copied : 0);
  }
  PyObject* capsule = PyCapsule_New(&managed, Managed::name, free_unless_consumed<Managed>);
  if (capsule == nullptr) throw nb::python_error();
  managed.context = held.release();
  return nb::steal(capsule);
}

/// The stream on which the consumer will use memory of `device`.
std::optional<Stream> consumer_stream(const Device& device, nb::handle stream) {
  const auto given = unless_none(to_integer, stream, "stream");
  if (device.kind() == DeviceKind::cpu) {
    if (given && *given != no_ordering) refuse("stream", "None for memory on the CPU", stream);
    return std::nullopt;
  }
  const std::int64_t handle = given.value_or(legacy_default_stream);
  if (handle == 0 || handle < no_ordering) {
    refuse("stream", "-1, 1 (legacy default), 2 (per-thread default) or a CUDA stream", stream);
  }
  return without_gil([&] {
    const Stream current = Stream::current(device);
    const auto address = static_cast<std::uintptr_t>(handle);
    return handle == no_ordering || address == current.handle() ? current : Stream(device, address);
  });
}

using MaybePair = Object<"tuple[int, int] | None">;

nb::object export_capsule(const Array& self, const nb::object& stream, const MaybePair& max_version,
                          const MaybePair& dl_device, std::optional<bool> copies) {
  const Device device = dl_device.is_none() ? self.device() : decode(to_dlpack_device(dl_device));
  if (!dl_device.is_none() &&
      to_dlpack_device(dl_device).device_type != encode(device).device_type) {
    throw nb::buffer_error("Tercet exports neither pinned nor managed memory");
  }
  const bool moves = device != self.device();
  if (moves && copies == false) {
    throw nb::buffer_error("copy=False, but the array is on another device than dl_device");
  }
  const bool copied = moves || copies == true;
  const bool versioned = !max_version.is_none() && to_shape(max_version, "max_version")[0] >= 1;
  if (self.read_only() && !copied && !versioned) {
    throw nb::buffer_error("DLPack before 1.0 cannot mark an array as read-only; pass a copy");
  }
  encode(device);  // refuses a device whose memory cannot be shared
  std::optional<Stream> consumer = consumer_stream(device, stream);
  Array x = self;
  const interop::Memory memory = without_gil([&] {
    if (copied) x = moves ? x.to_device(device) : x.copy();
    return interop::share(x, std::exchange(consumer, std::nullopt));
  });
  return versioned ? make_capsule<Versioned>(memory, copied) : make_capsule<Legacy>(memory, copied);
}

interop::Memory describe(const Tensor& tensor) {
  interop::Memory memory{.data = static_cast<char*>(tensor.data) + tensor.byte_offset,
                         .dtype = decode(tensor.dtype),
                         .device = decode(tensor.device)};
  for (int d = 0; d < tensor.ndim; ++d) memory.shape.push_back(tensor.shape[d]);
  memory.strides = memory.shape;
  std::uint64_t packed = 1;  // without strides, the layout is row-major
  for (int d = tensor.ndim - 1; d >= 0; --d) {
    memory.strides[d] =
        tensor.strides != nullptr ? tensor.strides[d] : static_cast<std::int64_t>(packed);
    packed *= static_cast<std::uint64_t>(tensor.shape[d]);
  }
  return memory;
}

template <class Managed>
Array consume(nb::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
  bool read_only = false;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != 1) throw nb::buffer_error("Tercet reads DLPack up to version 1.x");
    read_only = (managed->flags & Versioned::read_only) != 0;
  }
  interop::Memory memory = describe(managed->tensor);
  memory.read_only = read_only;
  if (PyCapsule_SetName(capsule.ptr(), Managed::used_name) != 0) throw nb::python_error();
  const std::shared_ptr<void> owner(managed, [](Managed* self) {
    // The producer's deleter may need the interpreter.
    if (self->deleter != nullptr && nb::is_alive()) self->deleter(self);
  });
  return without_gil([&] { return interop::wrap(memory, owner); });
}

Array import_capsule(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Versioned::name) != 0) return consume<Versioned>(capsule);
  if (PyCapsule_IsValid(capsule.ptr(), Legacy::name) != 0) return consume<Legacy>(capsule);
  refuse("the result of __dlpack__", "a DLPack capsule that has not been used", capsule);
}

/// Leaves the capsule unused, so that its producer frees it.
Array borrow_capsule(nb::handle capsule, bool read_only) {
  interop::Memory memory;
  if (PyCapsule_IsValid(capsule.ptr(), Legacy::name) != 0) {
    memory =
        describe(static_cast<Legacy*>(PyCapsule_GetPointer(capsule.ptr(), Legacy::name))->tensor);
  } else if (void* managed = PyCapsule_GetPointer(capsule.ptr(), Versioned::name)) {
    memory = describe(static_cast<Versioned*>(managed)->tensor);
  } else {
    throw nb::python_error();
  }
  memory.read_only = read_only;
  return interop::borrow(memory);
}

nb::object hand_over(const Array& x) {
  return make_capsule<Legacy>(without_gil([&] { return interop::hand_over(x); }));
}

}  // namespace

void bind_dlpack(nb::handle m) {
  def(m, "_borrow(capsule, read_only=True)", borrow_capsule);
  def(m, "_hand_over(x)", hand_over);
  def(m, "_import_capsule(capsule)", import_capsule);
  def(m, "_dlpack_device(pair)", [](nb::handle pair) { return decode(to_dlpack_device(pair)); });
  Class<Array>()
      .def("__dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None)",
           export_capsule)
      .def(
          "__dlpack_device__(self)",
          [](const Array& x) {
            const nb::dlpack::device device = encode(x.device());
            return std::tuple(device.device_type, device.device_id);
          },
          nullptr, keep_gil());
}

}  // namespace tercet::python
