// Passes the library's calls of MPI to `tercet._mpi`, which makes them through mpi4py.

#include "dist/transport.hpp"

#include "binding/arguments.hpp"
#include "binding/calls.hpp"

namespace tercet::python {

namespace {

using dist::Message;
using dist::Reduction;

nb::object view(void* data, std::int64_t bytes) {
  PyObject* memory = PyMemoryView_FromMemory(static_cast<char*>(data), bytes, PyBUF_WRITE);
  if (memory == nullptr) throw nb::python_error();
  return nb::steal(memory);
}

nb::list views(std::span<const Message> messages) {
  nb::list list;
  for (const Message& m : messages) list.append(nb::make_tuple(m.peer, view(m.data, m.bytes)));
  return list;
}

class PythonTransport final : public dist::Transport {
 public:
  explicit PythonTransport(nb::handle object)
      : object_(keep(object)),
        rank_(nb::cast<int>(object.attr("rank"))),
        size_(nb::cast<int>(object.attr("size"))) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(void* data, int count, DType dtype, Reduction op) override {
    const WithGil gil;
    method("all_reduce")(view(data, count * itemsize(dtype)), to_string(dtype).data(),
                         static_cast<int>(op));
  }
  void reduce(void* data, int count, DType dtype, Reduction op, int root) override {
    const WithGil gil;
    method("reduce")(view(data, count * itemsize(dtype)), to_string(dtype).data(),
                     static_cast<int>(op), root);
  }
  void reduce_scatter(void* from, void* to, int count, DType dtype, Reduction op) override {
    const std::int64_t bytes = count * itemsize(dtype);
    const WithGil gil;
    method("reduce_scatter")(view(from, size_ * bytes), view(to, bytes), to_string(dtype).data(),
                             static_cast<int>(op));
  }
  void broadcast(void* data, int bytes, int root) override {
    const WithGil gil;
    method("broadcast")(view(data, bytes), root);
  }
  void all_gather(void* from, void* to, int bytes) override {
    const WithGil gil;
    method("all_gather")(view(from, bytes), view(to, std::int64_t{size_} * bytes));
  }
  void all_to_all(void* from, void* to, int bytes) override {
    const std::int64_t total = std::int64_t{size_} * bytes;
    const WithGil gil;
    method("all_to_all")(view(from, total), view(to, total));
  }
  void start(std::span<const Message> sends, std::span<const Message> receives) override {
    const WithGil gil;
    method("start")(views(sends), views(receives));
  }
  void finish() override {
    const WithGil gil;
    method("finish")();
  }
  std::shared_ptr<dist::Transport> split(int color, int key) override {
    const WithGil gil;
    const nb::object part = method("split")(color, key);
    return part.is_none() ? nullptr : std::make_shared<PythonTransport>(part);
  }
  bool all_arrive(std::int64_t step, double seconds) override {
    const WithGil gil;
    return nb::cast<bool>(method("all_arrive")(step, seconds));
  }
  void abort(const std::string& message) override {
    const WithGil gil;
    method("abort")(nb::bytes(message.data(), message.size()));
  }

 private:
  nb::object method(const char* name) const { return object_->attr(name); }

  std::shared_ptr<const nb::object> object_;
  int rank_;
  int size_;
};

}  // namespace

std::shared_ptr<dist::Transport> to_transport(nb::handle comm) {
  if (comm.is_none()) return dist::alone();
  return std::make_shared<PythonTransport>(from_python("tercet._mpi", "Transport")(comm));
}

}  // namespace tercet::python
