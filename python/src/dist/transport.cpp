// Passes the library's calls of MPI to `tercet._mpi`, which makes them through mpi4py.

#include "dist/transport.hpp"

#include <array>
#include <cstdio>
#include <limits>
#include <optional>

#include "binding/arguments.hpp"
#include "binding/calls.hpp"
#include "tercet/dist_wire.hpp"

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

void check(int code) {
  if (code != 0) throw Error("MPI: error " + std::to_string(code));
}

/// From the result of `Transport.native_calls`. A handle of MPI's is an int or a pointer, depending
/// on its make. Either travels in one register, and fits in one word.
std::optional<dist::Wire> to_wire(nb::handle found) {
  if (found.is_none()) return std::nullopt;
  using Handle = std::uintptr_t;
  using Post = int (*)(void*, int, Handle, int, int, Handle, Handle*);
  const auto word = [&](int i) { return nb::cast<Handle>(found[i]); };
  const auto test = reinterpret_cast<int (*)(Handle*, int*, void*)>(word(2));
  const auto abort = reinterpret_cast<int (*)(Handle, int)>(word(3));
  const Handle comm = word(4);
  const Handle byte = word(5);
  const auto requests = std::make_shared<std::array<Handle, dist::Wire::slots>>();
  const auto posting = [&](Handle address) {
    return [=](int slot, const Message& m, int tag) {
      check(reinterpret_cast<Post>(address)(m.data, m.bytes, byte, m.peer, tag, comm,
                                            &(*requests)[slot]));
    };
  };
  return dist::Wire{.send = posting(word(0)),
                    .receive = posting(word(1)),
                    .test =
                        [=](int slot) {
                          std::array<Handle, 16> status{};  // larger than any MPI_Status
                          int done = 0;
                          check(test(&(*requests)[slot], &done, status.data()));
                          return done != 0;
                        },
                    .abort =
                        [=](const std::string& message) {
                          std::fprintf(stderr, "tercet: %s\n", message.c_str());
                          abort(comm, 1);
                        }};
}

class PythonTransport final : public dist::Transport {
 public:
  /// Needs the GIL.
  PythonTransport(nb::handle comm, double timeout)
      : Transport(timeout),
        object_(keep(from_python("tercet._mpi", "Transport")(comm))),
        rank_(nb::cast<int>(object_->attr("rank"))),
        size_(nb::cast<int>(object_->attr("size"))) {
    {
      const nb::gil_scoped_release released;
      complete(0);
    }
    method("open")();
    wire_ = to_wire(method("native_calls")());
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(void* data, int count, DType dtype, Reduction op) override {
    if (wire_ && all_reduce_by(*wire_, data, count, dtype, op)) return;
    const std::int64_t bytes = count * itemsize(dtype);
    const bool blocks = meet_to_block(bytes);
    run(bytes, [&] {
      method("all_reduce")(view(data, bytes), to_string(dtype).data(), static_cast<int>(op),
                           blocks);
    });
  }
  void reduce(void* data, int count, DType dtype, Reduction op, int root) override {
    const std::int64_t bytes = count * itemsize(dtype);
    const bool blocks = meet_to_block(bytes);
    run(bytes, [&] {
      method("reduce")(view(data, bytes), to_string(dtype).data(), static_cast<int>(op), blocks,
                       root);
    });
  }
  void reduce_scatter(void* from, void* to, int count, DType dtype, Reduction op) override {
    const std::int64_t bytes = count * itemsize(dtype);
    const bool blocks = meet_to_block(size_ * bytes);
    run(size_ * bytes, [&] {
      method("reduce_scatter")(view(from, size_ * bytes), view(to, bytes), to_string(dtype).data(),
                               static_cast<int>(op), blocks);
    });
  }
  void broadcast(void* data, int bytes, int root) override {
    const bool blocks = meet_to_block(bytes);
    run(bytes, [&] { method("broadcast")(view(data, bytes), root, blocks); });
  }
  void all_gather(void* from, void* to, int bytes) override {
    const std::int64_t total = std::int64_t{size_} * bytes;
    run(total, [&] { method("all_gather")(view(from, bytes), view(to, total)); });
  }
  void all_to_all(void* from, void* to, int bytes) override {
    const std::int64_t total = std::int64_t{size_} * bytes;
    run(total, [&] { method("all_to_all")(view(from, total), view(to, total)); });
  }
  void start(std::span<const Message> sends, std::span<const Message> receives) override {
    started_bytes_ = 0;
    for (const auto messages : {sends, receives}) {
      for (const Message& m : messages) started_bytes_ += m.bytes;
    }
    const WithGil gil;
    method("start")(views(sends), views(receives));
  }
  void finish() override { complete(started_bytes_); }
  std::shared_ptr<dist::Pulse> pulse() override {
    const WithGil gil;
    if (!wire_ || !nb::cast<bool>(object_->attr("takes_threads"))) return nullptr;
    auto pulse = std::make_shared<dist::Pulse>(rank_, size_, *wire_);
    method("before_closing")(nb::cpp_function([pulse] { pulse->close(); }));
    return pulse;
  }
  std::shared_ptr<dist::Transport> split(int color, int key) override {
    const WithGil gil;
    const nb::object part = method("split")(color, key);
    if (part.is_none()) return nullptr;
    auto transport =
        std::make_shared<PythonTransport>(part, std::numeric_limits<double>::infinity());
    part.attr("Free")();
    return transport;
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

  template <class Start>
  void run(std::int64_t bytes, const Start& start) {
    {
      const WithGil gil;
      start();
    }
    complete(bytes);
  }

  void complete(std::int64_t bytes) {
    const auto is_done = [this] {
      const WithGil gil;
      return nb::cast<bool>(method("done")());
    };
    wait_until(is_done, bytes);
  }

  std::shared_ptr<const nb::object> object_;
  int rank_;
  int size_;
  std::optional<dist::Wire> wire_;
  std::int64_t started_bytes_ = 0;
};

}  // namespace

std::shared_ptr<dist::Transport> to_transport(nb::handle comm, double timeout) {
  if (comm.is_none()) return dist::alone();
  return std::make_shared<PythonTransport>(comm, timeout);
}

}  // namespace tercet::python
