#pragma once

// A program that includes this header links MPI itself: version 3 or later, of any make. Start it
// with MPI_THREAD_FUNNELED if only the main thread uses communicators, else MPI_THREAD_MULTIPLE.

#include <mpi.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "tercet/dist.hpp"
#include "tercet/error.hpp"

namespace tercet::dist {

/// Works on duplicates of the communicator, so its messages never meet the program's.
class MpiTransport final : public Transport {
 public:
  /// Every rank of `comm` calls this.
  explicit MpiTransport(MPI_Comm comm) {
    if (!running()) throw ArgumentError("MPI is not running; call MPI_Init_thread first");
    int between_groups = 0;
    if (comm == MPI_COMM_NULL) throw ArgumentError("the MPI communicator is null");
    check(MPI_Comm_test_inter(comm, &between_groups));
    if (between_groups != 0) throw ArgumentError("an MPI intercommunicator has no single group");
    for (MPI_Comm* own : {&comm_, &failures_}) {
      check(MPI_Comm_dup(comm, own));
      check(MPI_Comm_set_errhandler(*own, MPI_ERRORS_RETURN));
    }
    check(MPI_Comm_rank(comm_, &rank_));
    check(MPI_Comm_size(comm_, &size_));
  }
  ~MpiTransport() override {
    if (!running()) return;
    MPI_Comm_free(&failures_);
    MPI_Comm_free(&comm_);
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void all_reduce(void* data, int count, DType dtype, Reduction op) override {
    check(MPI_Allreduce(MPI_IN_PLACE, data, count, type_of(dtype), op_of(op), comm_));
  }
  void reduce(void* data, int count, DType dtype, Reduction op, int root) override {
    check(MPI_Reduce(root == rank_ ? MPI_IN_PLACE : data, root == rank_ ? data : nullptr, count,
                     type_of(dtype), op_of(op), root, comm_));
  }
  void reduce_scatter(void* from, void* to, int count, DType dtype, Reduction op) override {
    check(MPI_Reduce_scatter_block(from, to, count, type_of(dtype), op_of(op), comm_));
  }
  void broadcast(void* data, int bytes, int root) override {
    check(MPI_Bcast(data, bytes, MPI_BYTE, root, comm_));
  }
  void all_gather(void* from, void* to, int bytes) override {
    check(MPI_Allgather(from, bytes, MPI_BYTE, to, bytes, MPI_BYTE, comm_));
  }
  void all_to_all(void* from, void* to, int bytes) override {
    check(MPI_Alltoall(from, bytes, MPI_BYTE, to, bytes, MPI_BYTE, comm_));
  }

  void start(std::span<const Message> sends, std::span<const Message> receives) override {
    expected_.assign(receives.begin(), receives.end());
    requests_.clear();
    for (const Message& m : receives) {
      check(MPI_Irecv(m.data, m.bytes, MPI_BYTE, m.peer, 0, comm_, &requests_.emplace_back()));
    }
    for (const Message& m : sends) {
      check(MPI_Isend(m.data, m.bytes, MPI_BYTE, m.peer, 0, comm_, &requests_.emplace_back()));
    }
  }

  void finish() override {
    statuses_.resize(requests_.size());
    check(MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), statuses_.data()));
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
    auto transport = std::make_shared<MpiTransport>(part);
    MPI_Comm_free(&part);
    return transport;
  }

  bool all_arrive(std::int64_t step, double seconds) override {
    steps_ = {step, -step};
    MPI_Request request = MPI_REQUEST_NULL;
    if (MPI_Iallreduce(MPI_IN_PLACE, steps_.data(), 2, MPI_INT64_T, MPI_MAX, failures_, &request) !=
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

  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Comm failures_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  std::vector<Message> expected_;
  std::vector<MPI_Request> requests_;
  std::vector<MPI_Status> statuses_;
  std::array<std::int64_t, 2> steps_{};
};

/// `auto comm = tc::dist::from_mpi(MPI_COMM_WORLD, {.device = gpu});` Every rank calls this.
inline Communicator from_mpi(MPI_Comm comm, const CommunicatorOptions& options = {}) {
  return Communicator(std::make_shared<MpiTransport>(comm), options);
}

}  // namespace tercet::dist
