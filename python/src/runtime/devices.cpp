// Devices, and reports on them.

#include "binding/class.hpp"
#include "modules.hpp"
#include "tercet/device.hpp"

namespace tercet::python {

template <>
inline const Words<DeviceKind> words<DeviceKind> = {
    {"cpu", DeviceKind::cpu}, {"cuda", DeviceKind::cuda}, {"webgpu", DeviceKind::webgpu}};

namespace {

/// A pickle gives an isolated device's full name, and loads onto the plain device.
Device to_plain_device(const Object<"tercet.typing.DeviceLike | None">& name) {
  if (!nb::isinstance<nb::str>(name)) return to_device(name);
  return to_device(nb::object(name.attr("partition")("/isolated")[0]));
}

Object<"bool"> is_same(const Device& self, nb::handle other) {
  if (const auto* device = get_if<Device>(other)) return nb::bool_(self == *device);
  return to_python(self.name()).attr("__eq__")(other);
}

Object<"dict[str, str]"> properties_of(const DeviceInfo& info) {
  return from_python("builtins", "dict")(to_python(info.properties));
}

}  // namespace

void bind_devices(nb::handle m) {
  using Self = const Device&;
  Class<Device>(m, "Device", "Where an array lives: 'cpu', 'cuda' or 'cuda:1'.")
      .init("(self, name=None)", to_plain_device)
      .property("name", &Device::name, "'cpu', or a name with its index, such as 'cuda:0'.")
      .property("kind", &Device::kind, "'cpu', 'cuda' or 'webgpu'.")
      .property("index", &Device::index, "Its number among the devices of its kind, from 0.")
      .property("isolated", &Device::isolated, "Whether a worker process owns it.")
      .property("generation", &Device::generation, "Rises each time the device is lost.")
      .def("__eq__(self, other, /)", is_same)
      .def(
          "__hash__(self)", [](Self d) { return nb::hash(to_python(d.name())); }, nullptr,
          keep_gil())
      .def("__str__(self)", &Device::name, nullptr, keep_gil())
      .def("__repr__(self)",
           [](Self d) { return nb::str("Device('{}')").format(d.name().c_str()); })
      .def(
          "__copy__(self)", [](Self d) { return d; }, nullptr, keep_gil())
      .def("__deepcopy__(self, memo, /)", [](Self d, nb::handle /*memo*/) { return d; })
      .def("__reduce__(self)", [](Self d) {
        return nb::make_tuple(nb::type<Device>(), nb::make_tuple(d.name().c_str()));
      });

  def(m, "devices()", devices, "Every usable device, the CPU first.");
  def(
      m, "best_device(dtype=None)",
      [](std::optional<DType> dtype) { return best_device(dtype.value_or(DType::float64)); },
      "The first usable GPU that holds the dtype (float64), else the CPU.");
  def_result<DeviceInfo, &DeviceInfo::name, &DeviceInfo::available, &DeviceInfo::description,
             &DeviceInfo::memory_bytes, properties_of, &DeviceInfo::software>(
      m, "DeviceInfo(name, available, description, memory_bytes, properties, software)",
      R"(What was found when looking for a device.

`description` names the hardware or, if it is not available, says why and how to get it.
`software` marks a GPU that the CPU imitates.)");
  def(m, "device_report()", device_report,
      "Every device, and an entry with the reason for each kind of which none is usable.");
  def_result<MemoryStats, &MemoryStats::in_use, &MemoryStats::cached, &MemoryStats::peak>(
      m, "MemoryStats(in_use, cached, peak)", "Bytes held by a device's memory pool.");
  def(m, "memory_stats(device=None)", memory_stats,
      "The pool's bytes; `peak` is the highest `in_use` since `reset_peak_memory`.");
  def(m, "reset_peak_memory(device=None)", reset_peak_memory,
      "Lowers `memory_stats(device).peak` to the bytes now in use.");
  def(m, "empty_cache(device=None)", empty_cache,
      "Gives the memory pool's unused memory back to the system.");
  def(m, "synchronize(device=None)", synchronize,
      "Waits for all work on the device, on every stream; raises if any of it failed.");
  def(m, "operations()", operations, "The names that `supports` knows.");
  def(m, "supports(operation, dtype, device=None)", supports,
      "Whether the operation runs on the device for that dtype, without a detour to the CPU.");
}

}  // namespace tercet::python
