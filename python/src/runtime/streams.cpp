// Streams, events and options.

#include "binding/class.hpp"
#include "modules.hpp"
#include "runtime/transfers.hpp"
#include "tercet/options.hpp"

namespace tercet::python {

template <>
inline const Words<Provider> words<Provider> = {
    {"auto", Provider::auto_}, {"native", Provider::native}, {"vendor", Provider::vendor}};
template <>
inline constexpr auto parser<Provider> = parse_provider;
template <>
inline const Words<Fallback> words<Fallback> = {
    {"allow", Fallback::allow}, {"warn", Fallback::warn}, {"error", Fallback::error}};
template <>
inline constexpr auto parser<Fallback> = parse_fallback;

namespace {

using MaybeStream = const Unconverted<"tercet.Stream | None">&;

std::optional<Stream> to_stream(MaybeStream given) {
  if (given.object.is_none()) return std::nullopt;
  if (const auto* stream = get_if<Stream>(given.object)) return *stream;
  given.refuse("a tercet.Stream (Stream(device, handle=...) wraps another library's)");
}

Stream make_stream(const Device& device, const Unconverted<"int | None">& handle) {
  const auto foreign = convert<std::optional<std::int64_t>>(handle);
  if (foreign && *foreign < 0) handle.refuse("the address of a CUDA stream");
  return without_gil([&] { return foreign ? Stream(device, *foreign) : Stream(device); });
}

Event make_event(MaybeStream given) {
  std::optional<Stream> stream = to_stream(given);
  return without_gil([&] {
    if (!stream) stream = current_options().stream;
    return (stream ? *stream : Stream::current()).record();
  });
}

void open_scope(nb::handle owner, std::optional<Provider> provider, std::optional<int> threads,
                MaybeStream stream, std::optional<std::int64_t> memory_limit,
                std::optional<Fallback> fallback) {
  open_options(owner, {provider, threads, to_stream(stream), memory_limit, fallback});
}

/// For an option that `current_options` always sets.
template <auto Member>
auto value_of(const Options& options) {
  return (options.*Member).value();
}

}  // namespace

void bind_streams(nb::handle m) {
  Class<Stream>(m, "Stream",
                "A queue of work that runs in order; `with stream:` selects it. With `handle`, "
                "wraps another library's CUDA stream, which must outlive it.")
      .init("(self, device=None, handle=None)", make_stream)
      .def_static("current(device=None)", Stream::current,
                  "The stream that calls use now on the device.")
      .property("device", &Stream::device)
      .property("handle", &Stream::handle,
                "The CUDA stream (1 for the legacy default stream); 0 on other devices.")
      .def("record(self)", &Stream::record, "An event that marks the work queued so far.")
      .def("wait(self, event)", &Stream::wait,
           "Makes later work on this stream wait for the event.")
      .def("synchronize(self)", &Stream::synchronize,
           "Waits for the work queued so far; raises if it failed.")
      .def(
          "__enter__(self)",
          [](Instance<Stream> self) {
            open_options(self.object, {.stream = *self});
            return self;
          },
          nullptr, keep_gil())
      .def("__exit__(self, *error)",
           [](nb::handle self, const nb::tuple& /*error*/) { close_options(self); })
      .def("__repr__(self)", [](const Stream& self) {
        return nb::str("Stream('{}', handle={:#x})").format(self.device(), self.handle());
      });

  Class<Event>(m, "Event",
               "Marks the work queued so far on a stream: by default the one that `with stream:` "
               "has selected, else the default device's.")
      .init("(self, stream=None)", make_event)
      .property("device", &Event::device)
      .def("done(self)", &Event::done, "Whether the marked work has finished. Does not wait.")
      .def("synchronize(self)", &Event::synchronize,
           "Waits for the marked work; raises if it failed.")
      .def("elapsed_time(self, end)", &Event::elapsed_time,
           "The milliseconds from this event to `end`, of the same device. Waits for both.");
  bind_transfers(m);

  def(m, "_open_scope(owner, provider, threads, stream, memory_limit, fallback)", open_scope);
  def(m, "_close_scope(owner)", close_options);
  def_result<Options, value_of<&Options::provider>, value_of<&Options::threads>, &Options::stream,
             &Options::memory_limit, value_of<&Options::fallback>>(
      m, "Options(provider, threads, stream, memory_limit, fallback)",
      "The settings of a thread, or of an `asyncio` task.");
  def(m, "current_options()", current_options,
      "The options in force on this thread, or in this `asyncio` task.");
}

}  // namespace tercet::python
