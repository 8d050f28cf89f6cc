// Kernels of the user's own, graphs and traces.

#include "binding/class.hpp"
#include "binding/path.hpp"
#include "modules.hpp"
#include "runtime/transfers.hpp"
#include "tercet/runtime/graph.hpp"
#include "tercet/runtime/kernel.hpp"
#include "tercet/runtime/trace.hpp"

namespace tercet::python {

using namespace runtime;

namespace {

void launch(const Kernel& self, const std::vector<Object<"tercet.Array | complex">>& given,
            const Shape& groups, const std::optional<Shape>& threads, std::int64_t shared_bytes,
            bool cooperative, const std::optional<Shape>& cluster) {
  std::vector<Kernel::Argument> arguments;
  for (const nb::handle argument : given) {
    if (const auto* array = get_if<Array>(argument)) {
      arguments.emplace_back(*array);
    } else {
      const std::string which = "argument " + std::to_string(arguments.size() + 1);
      arguments.emplace_back(to_scalar(argument, which + ", unless it is a tercet.Array,"));
    }
  }
  without_gil(
      [&] { self.launch({groups, threads, shared_bytes, cooperative, cluster}, arguments); });
}

Kernel compiled(const Device& device, const std::string& source, const std::string& name,
                const std::optional<std::vector<std::string>>& options,
                const Unconverted<"collections.abc.Mapping[str, str] | None">& headers) {
  CompileOptions given{.options = options.value_or(std::vector<std::string>())};
  if (!headers.object.is_none()) {
    if (!nb::hasattr(headers.object, "items")) headers.refuse("a dict from names to texts");
    for (const nb::handle item : headers.object.attr("items")()) {
      given.headers[to_text(item[0], "a header's name")] = to_text(item[1], "a header's text");
    }
  }
  return without_gil([&] { return Kernel(device, source, name, given); });
}

using Binary = const Unconverted<"tercet.typing.PathLike | bytearray | memoryview">&;

std::string contents_of(Binary given) {
  nb::object data = nb::borrow(given.object);
  if (nb::isinstance<nb::str>(data)) return to_text(data, "binary");
  if (nb::hasattr(data, "__fspath__"))
    data = from_python("pathlib", "Path")(data).attr("read_bytes")();
  if (PyObject_CheckBuffer(data.ptr()) == 0) given.refuse("bytes, the text of PTX, or a Path");
  const nb::bytes bytes(data);
  return {bytes.c_str(), bytes.size()};
}

Kernel loaded(const Device& device, Binary binary, const std::string& name,
              const std::optional<std::string>& signature) {
  const std::string contents = contents_of(binary);
  return without_gil([&] { return Kernel::from_binary(device, contents, name, signature); });
}

/// `work` is a function without arguments, which finds the scalars in `given`.
Graph captured(const Device& device, const Callback& work, const std::vector<Scalar>& values,
               const std::vector<std::optional<DType>>& dtypes, nb::handle given) {
  std::vector<GraphScalar> scalars;
  scalars.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) scalars.push_back({values[i], dtypes.at(i)});
  return without_gil([&] {
    return Graph(device, scalars, [&](const std::vector<Array>& arrays) {
      {
        const nb::gil_scoped_acquire gil;
        given.attr("extend")(to_python(arrays));
      }
      work();
    });
  });
}

}  // namespace

void bind_launching(nb::handle m) {
  Class<Kernel>(m, "Kernel",
                R"(A kernel of your own: the function `name` of CUDA C++ or WGSL `source`.

It is compiled here, or read from the kernel cache, and outlives the losses of its device. Raises
CompileError with the compiler's log. For CUDA, `options` lists NVRTC's, such as "-DTILE=32", and
`headers` gives the text of each header by the name under which it is included.)")
      .init("(self, device, source, name, *, options=None, headers=None)", compiled)
      .def_static("from_binary(device, binary, name, *, signature=None)", loaded,
                  R"(Loads the kernel with the symbol `name` from PTX, a CUBIN or a fat binary.

`signature` lists its parameters, as in "float, const float*, float*", so that launches are checked
as those of a source are. Without it a number goes as an integer or a float of its parameter's size,
whichever it is: write 2.0 for a float.)")
      .def(
          "launch(self, *arguments, groups, threads=None, shared_bytes=0, cooperative=False, "
          "cluster=None)",
          launch,
          R"(Queues it on contiguous arrays and numbers, which are checked against its parameters.

`groups` counts CUDA's blocks or WebGPU's workgroups, in one to three dimensions. The rest is
CUDA's alone. With `cooperative` all blocks run at once, and `cluster` counts those of a cluster.)")
      .property("device", &Kernel::device)
      .property("name", &Kernel::name);

  Class<Graph>(m, "_Graph", "What `tercet.runtime.Graph` records.")
      .init("(self, device, work, values, dtypes, given)", captured)
      .def("replay(self, scalars)",
           [](const Graph& self, const std::vector<std::optional<Scalar>>& scalars) {
             self.replay(scalars);
           })
      .def("to_dot(self)", &Graph::to_dot)
      .property("size", &Graph::size);

  Class<Trace>(m, "_Trace", "What `tercet.runtime.trace` records.")
      .init("(self)", [] { return Trace(); })
      .def("save(self, path)", &Trace::save);
  bind_handles(m);
}

}  // namespace tercet::python
