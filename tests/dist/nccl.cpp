// The part of NCCL that Tercet calls, between the emulated GPUs of MPI's ranks. A call runs the
// stream that it is given and no other, so a missing dependency gives a wrong result.

#include <mpi.h>

#include <array>
#include <cstdint>
#include <vector>

extern "C" int cuStreamSynchronize(std::uint64_t);  // NOLINT(readability-identifier-naming)

namespace {

using u64 = std::uint64_t;

constexpr int cuda_error = 1;
constexpr int invalid_argument = 4;
constexpr char id_mark = 42;

struct Id {
  std::array<char, 128> bytes;
};

MPI_Datatype type_of(int type) {
  const std::array types = {MPI_INT8_T,   MPI_UINT8_T,       MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,
                            MPI_UINT64_T, MPI_DATATYPE_NULL, MPI_FLOAT,   MPI_DOUBLE};
  return types.at(type);
}

MPI_Op op_of(int op) { return std::array{MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN}.at(op); }

template <class Call>
int on_stream(u64 stream, const Call& call) {
  return cuStreamSynchronize(stream) != 0 ? cuda_error : call();
}

std::vector<MPI_Request> group;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

const char* ncclGetErrorString(int /*status*/) { return "emulated error"; }

int ncclGetUniqueId(Id* id) {
  id->bytes.fill(id_mark);
  return 0;
}

int ncclCommInitRank(MPI_Comm** comm, int /*size*/, Id id, int rank) {
  if (id.bytes.back() != id_mark) return invalid_argument;
  *comm = new MPI_Comm;
  return MPI_Comm_split(MPI_COMM_WORLD, 0, rank, *comm);
}

int ncclCommDestroy(MPI_Comm* comm) {
  const int status = MPI_Comm_free(comm);
  delete comm;
  return status;
}

int ncclCommAbort(MPI_Comm* comm) { return ncclCommDestroy(comm); }

int ncclAllReduce(void* from, void* to, u64 count, int type, int op, MPI_Comm* comm, u64 stream) {
  return on_stream(stream, [&] {
    return MPI_Allreduce(from == to ? MPI_IN_PLACE : from, to, static_cast<int>(count),
                         type_of(type), op_of(op), *comm);
  });
}

int ncclReduce(void* from, void* to, u64 count, int type, int op, int /*root*/, MPI_Comm* comm,
               u64 stream) {
  return ncclAllReduce(from, to, count, type, op, comm, stream);
}

int ncclReduceScatter(void* from, void* to, u64 count, int type, int op, MPI_Comm* comm,
                      u64 stream) {
  return on_stream(stream, [&] {
    return MPI_Reduce_scatter_block(from, to, static_cast<int>(count), type_of(type), op_of(op),
                                    *comm);
  });
}

int ncclBroadcast(void* from, void* to, u64 count, int type, int root, MPI_Comm* comm, u64 stream) {
  if (from != to) return invalid_argument;
  return on_stream(
      stream, [&] { return MPI_Bcast(to, static_cast<int>(count), type_of(type), root, *comm); });
}

int ncclAllGather(void* from, void* to, u64 count, int type, MPI_Comm* comm, u64 stream) {
  const auto share = static_cast<int>(count);
  return on_stream(stream, [&] {
    return MPI_Allgather(from, share, type_of(type), to, share, type_of(type), *comm);
  });
}

int ncclGroupStart() {
  group.clear();
  return 0;
}

int ncclSend(void* from, u64 count, int type, int peer, MPI_Comm* comm, u64 stream) {
  return on_stream(stream, [&] {
    return MPI_Isend(from, static_cast<int>(count), type_of(type), peer, 0, *comm,
                     &group.emplace_back());
  });
}

int ncclRecv(void* to, u64 count, int type, int peer, MPI_Comm* comm, u64 stream) {
  return on_stream(stream, [&] {
    return MPI_Irecv(to, static_cast<int>(count), type_of(type), peer, 0, *comm,
                     &group.emplace_back());
  });
}

int ncclGroupEnd() {
  return MPI_Waitall(static_cast<int>(group.size()), group.data(), MPI_STATUSES_IGNORE);
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
