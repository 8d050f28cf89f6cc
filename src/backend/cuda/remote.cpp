// The CUDA driver across a worker's channel.

#include "backend/cuda/driver.hpp"
#include "backend/interface/registry.hpp"
#include "backend/vendor/cudnn.hpp"
#include "backend/vendor/cufft.hpp"
#include "backend/vendor/curand.hpp"
#include "backend/vendor/dense_call.hpp"
#include "core/interrupt.hpp"
#include "runtime/thread_pool.hpp"
#include "worker/protocol.hpp"

namespace tercet::detail::cuda {

namespace {

using enum Pace;
using Commands = Protocol<
    Driver,  //
    Remote<&Driver::hardware, quick>, Remote<&Driver::allocate, slow>, Remote<&Driver::free, slow>,
    Remote<&Driver::upload, slow>, Remote<&Driver::download, slow>, Remote<&Driver::load, slow>,
    Remote<&Driver::launch, posted>, Remote<&Driver::try_launch, quick>,
    Remote<&Driver::create_stream, quick>, Remote<&Driver::destroy_stream, posted>,
    Remote<&Driver::synchronize_stream, slow>, Remote<&Driver::synchronize, slow>,
    Remote<&Driver::record, quick>, Remote<&Driver::destroy_event, posted>,
    Remote<&Driver::wait, posted>, Remote<&Driver::query, quick>,
    Remote<&Driver::synchronize_event, slow>, Remote<&Driver::seconds_between, slow>,
    Remote<&Driver::create_graph, quick>, Remote<&Driver::extend_graph, quick>,
    Remote<&Driver::finish_graph, slow>, Remote<&Driver::launch_graph, posted>,
    Remote<&Driver::destroy_graph, posted>, Remote<&Driver::load_sparse, slow>,
    Remote<&Driver::begin_sparse, slow>, Remote<&Driver::step_sparse, slow>,
    Remote<&Driver::load_layers, slow>, Remote<&Driver::run_layer, slow>,
    Remote<&Driver::end_sparse, posted>, Remote<&Driver::load_dense, slow>,
    Remote<&Driver::run_dense, slow>, Remote<&Driver::load_fourier, slow>,
    Remote<&Driver::run_fourier, slow>, Remote<&Driver::run_random, slow>,
    Remote<&Driver::describe, quick>, Remote<&Driver::try_load, slow>,
    Remote<&Driver::parameter_sizes, quick>, Remote<&Driver::update_graph, quick>,
    Remote<&Driver::allocate_managed, slow>, Remote<&Driver::is_managed, quick>,
    Remote<&Driver::prefetch, slow>, Remote<&Driver::identity, quick>,
    Remote<&Driver::key_of, quick>, Remote<&Driver::map, slow>, Remote<&Driver::unmap, slow>>;

/// As `in_pieces`, on a few threads, each of which has a slot and a thread of the worker.
template <class Byte>
void in_parallel_pieces(std::span<Byte> bytes, const auto& send) {
  constexpr i64 least_share = sizeof(Slot::request);
  const i64 total = std::ssize(bytes);
  const i64 threads = std::clamp<i64>(total / least_share, 1, Channel::busy_slots);
  const i64 share = ceil_div(total, threads);
  const Uninterrupted whole;
  parallel_for(threads, [&](i64 i) {
    const i64 first = i * share;
    in_pieces(bytes.subspan(first, lesser(share, total - first)),
              [&](i64 at, auto part) { send(first + at, part); });
  });
}

class RemoteDriver final : public Driver {
 public:
  explicit RemoteDriver(std::shared_ptr<Worker> worker) : worker_(std::move(worker)) {}

  Hardware hardware() override { return send<&Driver::hardware>(); }
  u64 allocate(i64 bytes) override { return send<&Driver::allocate>(bytes); }
  void free(u64 address) override { send<&Driver::free>(address); }
  void upload(Handle stream, u64 to, std::span<const std::byte> from) override {
    in_parallel_pieces(from,
                       [&](i64 at, auto part) { send<&Driver::upload>(stream, to + at, part); });
  }
  void download(Handle stream, u64 from, std::span<std::byte> to) override {
    in_parallel_pieces(
        to, [&](i64 at, auto part) { send<&Driver::download>(stream, from + at, part); });
  }

  Handle load(const std::string& module, const std::string& name) override {
    return send<&Driver::load>(module, name);
  }
  void launch(const Launch& launch) override { send<&Driver::launch>(launch); }
  void try_launch(const Launch& launch) override { send<&Driver::try_launch>(launch); }

  Boxes describe(const BoxedMatrices& x) override { return send<&Driver::describe>(x); }

  Handle create_stream() override { return send<&Driver::create_stream>(); }
  void destroy_stream(Handle stream) override { send<&Driver::destroy_stream>(stream); }
  void synchronize_stream(Handle stream) override { send<&Driver::synchronize_stream>(stream); }
  void synchronize() override { send<&Driver::synchronize>(); }

  Handle record(Handle stream, bool timed) override { return send<&Driver::record>(stream, timed); }
  void destroy_event(Handle event) override { send<&Driver::destroy_event>(event); }
  void wait(Handle stream, Handle event) override { send<&Driver::wait>(stream, event); }
  bool query(Handle event) override { return send<&Driver::query>(event); }
  void synchronize_event(Handle event) override { send<&Driver::synchronize_event>(event); }
  double seconds_between(Handle first, Handle second) override {
    return send<&Driver::seconds_between>(first, second);
  }

  Handle create_graph() override { return send<&Driver::create_graph>(); }
  void extend_graph(Handle graph, const Launch& launch) override {
    send<&Driver::extend_graph>(graph, launch);
  }
  void finish_graph(Handle graph) override { send<&Driver::finish_graph>(graph); }
  void launch_graph(Handle graph, Handle stream) override {
    send<&Driver::launch_graph>(graph, stream);
  }
  void destroy_graph(Handle graph) override { send<&Driver::destroy_graph>(graph); }

  void load_sparse() override { send<&Driver::load_sparse>(); }
  Handle begin_sparse(const SparseCall& call) override { return send<&Driver::begin_sparse>(call); }
  SparseNeed step_sparse(Handle task, const SparseRoom& room) override {
    return send<&Driver::step_sparse>(task, room);
  }
  void end_sparse(Handle task) override { send<&Driver::end_sparse>(task); }

  void load_layers() override { send<&Driver::load_layers>(); }
  i64 run_layer(const LayerCall& call) override { return send<&Driver::run_layer>(call); }
  void run_random(const RandomCall& call) override { send<&Driver::run_random>(call); }

  void load_dense(DenseRoutine routine) override { send<&Driver::load_dense>(routine); }
  i64 run_dense(const DenseCall& call) override { return send<&Driver::run_dense>(call); }
  void load_fourier() override { send<&Driver::load_fourier>(); }
  i64 run_fourier(const FourierCall& call) override { return send<&Driver::run_fourier>(call); }

  Handle try_load(const std::string& module, const std::string& name) override {
    return send<&Driver::try_load>(module, name);
  }
  std::string parameter_sizes(Handle kernel) override {
    return send<&Driver::parameter_sizes>(kernel);
  }
  void update_graph(Handle graph, i64 node, const Launch& launch) override {
    send<&Driver::update_graph>(graph, node, launch);
  }

  u64 allocate_managed(i64 bytes) override { return send<&Driver::allocate_managed>(bytes); }
  bool is_managed(u64 address) override { return send<&Driver::is_managed>(address); }
  void prefetch(Handle stream, u64 address, i64 bytes, bool to_host) override {
    send<&Driver::prefetch>(stream, address, bytes, to_host);
  }

  GpuIdentity identity() override { return send<&Driver::identity>(); }
  BlockKey key_of(u64 address) override { return send<&Driver::key_of>(address); }
  u64 map(const BlockKey& key) override { return send<&Driver::map>(key); }
  void unmap(u64 address) override { send<&Driver::unmap>(address); }

 private:
  template <auto Member, class... Args>
  Commands::Result<Member> send(const Args&... arguments) {
    return Commands::send<Member>(*worker_, arguments...);
  }

  std::shared_ptr<Worker> worker_;
};

}  // namespace

std::unique_ptr<Driver> connect_driver(std::shared_ptr<Worker> worker) {
  return std::make_unique<RemoteDriver>(std::move(worker));
}

void serve(Server& server, int index) {
  require_index("cuda", index, std::ssize(find_hardware()));
  Commands::serve(server, *open_driver(index, server.busy_slots()));
}

}  // namespace tercet::detail::cuda
