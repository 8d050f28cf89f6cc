#pragma once

// A program that includes this header links MPI itself: version 3 or later, of any make. Start it
// with MPI_THREAD_MULTIPLE. MPI_THREAD_FUNNELED serves if only the main thread uses communicators,
// but then there is no heartbeat, and a dead rank is noticed only at the `timeout`.

#include <mpi.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <limits>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "tercet/dist.hpp"
#include "tercet/dist_wire.hpp"
#include "tercet/error.hpp"

namespace tercet::dist {

/// Works on duplicates of the communicator, so its messages never meet the program's.
class MpiTransport final : public Transport {
 public:
  /// Every rank of `comm` calls this, within `timeout` seconds.
  explicit MpiTransport(MPI_Comm comm, double timeout = CommunicatorOptions{}.timeout)
      : Transport(timeout), comm_(comm) {
    if (!running()) throw ArgumentError("MPI is not running; call MPI_Init_thread first");
    int between_groups = 0;
    if (comm == MPI_COMM_NULL) throw ArgumentError("the MPI communicator is null");
    check(MPI_Comm_test_inter(comm, &between_groups));
    if (between_groups != 0) throw ArgumentError("an MPI intercommunicator has no single group");
    check(MPI_Comm_rank(comm, &rank_));
    check(MPI_Comm_size(comm, &size_));
    complete(MPI_Ibarrier(comm, &request_), 0);
    for (MPI_Comm* own : {&comm_, &aside_}) {
      check(MPI_Comm_dup(comm, own));
      check(MPI_Comm_set_errhandler(*own, MPI_ERRORS_RETURN));
    }
  }
  ~MpiTransport() override {
    if (!running()) return;
    if (pulse_key_ != MPI_KEYVAL_INVALID) {
      MPI_Comm_delete_attr(MPI_COMM_SELF, pulse_key_);
      MPI_Comm_free_keyval(&pulse_key_);
    }
    MPI_Comm_free(&aside_);
    MPI_Comm_free(&comm_);
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  // These poll, since MPI's own waits spin and have no time limit.

  void all_reduce(void* data, int count, DType dtype, Reduction op) override {
    if (all_reduce_by(wire_, data, count, dtype, op)) return;
    const std::int64_t bytes = count * itemsize(dtype);
    run_either(MPI_Allreduce, MPI_Iallreduce, bytes, MPI_IN_PLACE, data, count, type_of(dtype),
               op_of(op));
  }
  void reduce(void* data, int count, DType dtype, Reduction op, int root) override {
    const bool is_root = root == rank_;
    run_either(MPI_Reduce, MPI_Ireduce, count * itemsize(dtype), is_root ? MPI_IN_PLACE : data,
               is_root ? data : nullptr, count, type_of(dtype), op_of(op), root);
  }
  void reduce_scatter(void* from, void* to, int count, DType dtype, Reduction op) override {
    run_either(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block,
               std::int64_t{size_} * count * itemsize(dtype), from, to, count, type_of(dtype),
               op_of(op));
  }
  void broadcast(void* data, int bytes, int root) override {
    run_either(MPI_Bcast, MPI_Ibcast, bytes, data, bytes, MPI_BYTE, root);
  }
  void all_gather(void* from, void* to, int bytes) override {
    complete(MPI_Iallgather(from, bytes, MPI_BYTE, to, bytes, MPI_BYTE, comm_, &request_),
             std::int64_t{size_} * bytes);
  }
  void all_to_all(void* from, void* to, int bytes) override {
    complete(MPI_Ialltoall(from, bytes, MPI_BYTE, to, bytes, MPI_BYTE, comm_, &request_),
             std::int64_t{size_} * bytes);
  }

  void start(std::span<const Message> sends, std::span<const Message> receives) override {
    expected_.assign(receives.begin(), receives.end());
    requests_.clear();
    started_bytes_ = 0;
    for (const Message& m : receives) {
      started_bytes_ += m.bytes;
      check(MPI_Irecv(m.data, m.bytes, MPI_BYTE, m.peer, 0, comm_, &requests_.emplace_back()));
    }
    for (const Message& m : sends) {
      started_bytes_ += m.bytes;
      check(MPI_Isend(m.data, m.bytes, MPI_BYTE, m.peer, 0, comm_, &requests_.emplace_back()));
    }
  }

  void finish() override {
    statuses_.resize(requests_.size());
    const auto all_done = [this] {
      int done = 0;
      check(MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done,
                        statuses_.data()));
      return done != 0;
    };
    wait_until(all_done, started_bytes_);
    for (std::size_t i = 0; i < expected_.size(); ++i) {
      int bytes = 0;
      check(MPI_Get_count(&statuses_[i], MPI_BYTE, &bytes));
      if (bytes == expected_[i].bytes) continue;
      throw Error("rank " + std::to_string(expected_[i].peer) +
                  " sent a message of another size; every rank must make the same calls");
    }
  }

  std::shared_ptr<Transport> split(int color, int key) override {
    MPI_Comm part = MPI_COMM_NULL;
    check(MPI_Comm_split(comm_, color < 0 ? MPI_UNDEFINED : color, key, &part));
    if (part == MPI_COMM_NULL) return nullptr;
    auto transport = std::make_shared<MpiTransport>(part, std::numeric_limits<double>::infinity());
    MPI_Comm_free(&part);
    return transport;
  }

  std::shared_ptr<Pulse> pulse() override {
    int level = 0;
    check(MPI_Query_thread(&level));
    if (level != MPI_THREAD_MULTIPLE || own_pulse_) return own_pulse_;
    own_pulse_ = std::make_shared<Pulse>(rank_, size_, wire_);
    // MPI_Finalize starts by deleting the attributes of MPI_COMM_SELF.
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close_pulse, &pulse_key_, nullptr));
    check(MPI_Comm_set_attr(MPI_COMM_SELF, pulse_key_, own_pulse_.get()));
    return own_pulse_;
  }

  bool all_arrive(std::int64_t step, double seconds) override {
    steps_ = {step, -step};
    MPI_Request request = MPI_REQUEST_NULL;
    if (MPI_Iallreduce(MPI_IN_PLACE, steps_.data(), 2, MPI_INT64_T, MPI_MAX, aside_, &request) !=
        MPI_SUCCESS) {
      return false;
    }
    int done = 0;
    for (const double end = MPI_Wtime() + seconds;
         MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0 &&
         MPI_Wtime() < end;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return done != 0 && steps_[0] == -steps_[1];
  }

  void abort(const std::string& message) override {
    std::fprintf(stderr, "tercet: %s\n", message.c_str());
    MPI_Abort(comm_, 1);
  }

 private:
  static bool running() {
    int started = 0;
    int ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started != 0 && ended == 0;
  }

  static int close_pulse(MPI_Comm /*comm*/, int /*key*/, void* pulse, void* /*state*/) {
    static_cast<Pulse*>(pulse)->close();
    return MPI_SUCCESS;
  }

  /// Waits for the collective whose start gave this code.
  void complete(int code, std::int64_t bytes) {
    check(code);
    wait_until([this] { return is_done(request_); }, bytes);
  }

  template <class Blocking, class Starting, class... Arguments>
  void run_either(Blocking* blocking, Starting* starting, std::int64_t bytes,
                  Arguments... arguments) {
    if (meet_to_block(bytes)) return check(blocking(arguments..., comm_));
    complete(starting(arguments..., comm_, &request_), bytes);
  }

  static bool is_done(MPI_Request& request) {
    int done = 0;
    check(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    return done != 0;
  }

  Wire make_wire() {
    return {.send =
                [this](int slot, const Message& m, int tag) {
                  check(MPI_Isend(m.data, m.bytes, MPI_BYTE, m.peer, tag, aside_, &slots_[slot]));
                },
            .receive =
                [this](int slot, const Message& m, int tag) {
                  check(MPI_Irecv(m.data, m.bytes, MPI_BYTE, m.peer, tag, aside_, &slots_[slot]));
                },
            .test = [this](int slot) { return is_done(slots_[slot]); },
            .abort = [this](const std::string& message) { abort(message); }};
  }

  static void check(int code) {
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    throw Error(std::string("MPI: ") + text.data());
  }

  static MPI_Datatype type_of(DType dtype) {
    switch (dtype) {
      case DType::int32: return MPI_INT32_T;
      case DType::int64: return MPI_INT64_T;
      case DType::uint32: return MPI_UINT32_T;
      case DType::uint64: return MPI_UINT64_T;
      case DType::float32: return MPI_FLOAT;
      default: return MPI_DOUBLE;
    }
  }

  static MPI_Op op_of(Reduction op) {
    return op == Reduction::sum ? MPI_SUM : op == Reduction::max ? MPI_MAX : MPI_MIN;
  }

  MPI_Comm comm_;
  /// For `all_arrive` and the wire.
  MPI_Comm aside_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::int64_t started_bytes_ = 0;
  std::vector<Message> expected_;
  std::vector<MPI_Request> requests_;
  std::vector<MPI_Status> statuses_;
  std::array<std::int64_t, 2> steps_{};
  std::array<MPI_Request, Wire::slots> slots_{};
  Wire wire_ = make_wire();
  std::shared_ptr<Pulse> own_pulse_;
  int pulse_key_ = MPI_KEYVAL_INVALID;
};

/// `auto comm = tc::dist::from_mpi(MPI_COMM_WORLD, {.device = gpu});` Every rank calls this.
inline Communicator from_mpi(MPI_Comm comm, const CommunicatorOptions& options = {}) {
  return Communicator(std::make_shared<MpiTransport>(comm, options.timeout), options);
}

}  // namespace tercet::dist
