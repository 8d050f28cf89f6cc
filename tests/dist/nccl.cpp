// The part of NCCL that Tercet calls, between emulated GPUs of threads or of processes, over
// sockets that only this machine has. A call runs the stream that it is given and no other, so a
// missing dependency gives a wrong result.

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <vector>

extern "C" int cuStreamSynchronize(std::uint64_t);  // NOLINT(readability-identifier-naming)

namespace {

using u64 = std::uint64_t;

constexpr int cuda_error = 1;
constexpr int system_error = 2;
constexpr int invalid_argument = 4;
constexpr int remote_error = 6;
constexpr int every_rank = -1;

struct Id {
  std::array<char, 128> name;
};

/// For each rank, the end at which this one writes to it and the end at which it reads from it.
struct Comm {
  int rank;
  std::vector<int> out;
  std::vector<int> in;

  int size() const { return static_cast<int>(out.size()); }
};

struct Address {
  sockaddr_un address{AF_UNIX, {}};

  // A name that starts with a zero byte needs no file.
  Address(const Id& id, int rank) {
    std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.80s-%d", id.name.data(),
                  rank);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

struct Piece {
  char* data;
  u64 bytes;
};

/// What this thread has yet to move, by socket and direction.
thread_local std::map<std::pair<int, short>, std::deque<Piece>> pending;

void post(int socket, short direction, void* data, u64 bytes) {
  pending[{socket, direction}].push_back({static_cast<char*>(data), bytes});
}

int move_pending() {
  while (!pending.empty()) {
    std::vector<pollfd> sockets;
    sockets.reserve(pending.size());
    for (const auto& [key, pieces] : pending) sockets.push_back({key.first, key.second, 0});
    poll(sockets.data(), sockets.size(), -1);
    for (const pollfd& ready : sockets) {
      if (ready.revents == 0) continue;
      std::deque<Piece>& pieces = pending[{ready.fd, ready.events}];
      auto& [data, bytes] = pieces.front();
      const ssize_t moved = ready.events == POLLOUT
                                ? send(ready.fd, data, bytes, MSG_DONTWAIT | MSG_NOSIGNAL)
                                : recv(ready.fd, data, bytes, MSG_DONTWAIT);
      if (moved < 0 && errno == EAGAIN) continue;
      if (moved <= 0) {
        pending.clear();
        return remote_error;
      }
      data += moved;
      bytes -= moved;
      if (bytes == 0) pieces.pop_front();
      if (pieces.empty()) pending.erase({ready.fd, ready.events});
    }
  }
  return 0;
}

u64 size_of(int type) { return std::array<u64, 9>{1, 1, 4, 4, 8, 8, 2, 4, 8}.at(type); }

template <class T>
void join_as(void* into, const void* terms, u64 count, int op) {
  for (u64 i = 0; i < count; ++i) {
    T& x = static_cast<T*>(into)[i];
    const T y = static_cast<const T*>(terms)[i];
    x = op == 0 ? x + y : op == 1 ? x * y : op == 2 ? std::max(x, y) : std::min(x, y);
  }
}

/// Each rank's `from`, one after another, in `all`.
int gather(const Comm& comm, void* from, u64 bytes, u64 stream, std::vector<char>& all) {
  if (cuStreamSynchronize(stream) != 0) return cuda_error;
  all.resize(comm.size() * bytes);
  for (int peer = 0; peer < comm.size(); ++peer) {
    post(comm.out[peer], POLLOUT, from, bytes);
    post(comm.in[peer], POLLIN, &all[peer * bytes], bytes);
  }
  return move_pending();
}

/// Reduces `total` elements, and gives `root` the `count` that start at `first`.
int reduce(const Comm& comm, void* from, u64 total, void* to, u64 first, u64 count, int type,
           int op, int root, u64 stream) {
  using Join = void (*)(void*, const void*, u64, int);
  const std::map<int, Join> joins = {{2, join_as<std::int32_t>}, {3, join_as<std::uint32_t>},
                                     {4, join_as<std::int64_t>}, {5, join_as<u64>},
                                     {7, join_as<float>},        {8, join_as<double>}};
  const u64 item = size_of(type);
  std::vector<char> all;
  if (const int status = gather(comm, from, total * item, stream, all)) return status;
  for (int peer = 1; peer < comm.size(); ++peer) {
    joins.at(type)(all.data(), &all[peer * total * item], total, op);
  }
  if (root == every_rank || root == comm.rank) std::memcpy(to, &all[first * item], count * item);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

const char* ncclGetErrorString(int status) {
  return status == remote_error ? "remote process exited" : "emulated error";
}

int ncclGetUniqueId(Id* id) {
  static std::atomic<int> made{0};
  std::snprintf(id->name.data(), id->name.size(), "tercet-nccl-%d-%d", getpid(), ++made);
  return 0;
}

int ncclCommInitRank(Comm** made, int size, Id id, int rank) {
  if (id.name[0] == 0) return invalid_argument;
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (bind(listener, Address(id, rank).get(), sizeof(sockaddr_un)) != 0) return system_error;
  listen(listener, size);
  Comm& comm = *(*made = new Comm{rank, std::vector<int>(size), std::vector<int>(size)});
  for (int peer = 0; peer < size; ++peer) {
    comm.out[peer] = socket(AF_UNIX, SOCK_STREAM, 0);
    while (connect(comm.out[peer], Address(id, peer).get(), sizeof(sockaddr_un)) != 0) usleep(1000);
    send(comm.out[peer], &rank, sizeof rank, MSG_NOSIGNAL);
  }
  for (int accepted = 0; accepted < size; ++accepted) {
    const int from = accept(listener, nullptr, nullptr);
    int peer = 0;
    if (recv(from, &peer, sizeof peer, MSG_WAITALL) != sizeof peer) return system_error;
    comm.in.at(peer) = from;
  }
  return close(listener);
}

int ncclCommDestroy(Comm* comm) {
  std::ranges::for_each(comm->out, close);
  std::ranges::for_each(comm->in, close);
  delete comm;
  return 0;
}

int ncclCommAbort(Comm* comm) { return ncclCommDestroy(comm); }

int ncclReduce(void* from, void* to, u64 count, int type, int op, int root, Comm* comm,
               u64 stream) {
  return reduce(*comm, from, count, to, 0, count, type, op, root, stream);
}

int ncclAllReduce(void* from, void* to, u64 count, int type, int op, Comm* comm, u64 stream) {
  return ncclReduce(from, to, count, type, op, every_rank, comm, stream);
}

int ncclReduceScatter(void* from, void* to, u64 count, int type, int op, Comm* comm, u64 stream) {
  return reduce(*comm, from, comm->size() * count, to, comm->rank * count, count, type, op,
                every_rank, stream);
}

int ncclBroadcast(void* from, void* to, u64 count, int type, int root, Comm* comm, u64 stream) {
  const u64 bytes = count * size_of(type);
  std::vector<char> all;
  const int status = gather(*comm, from, bytes, stream, all);
  if (status == 0) std::memcpy(to, &all[root * bytes], bytes);
  return status;
}

int ncclAllGather(void* from, void* to, u64 count, int type, Comm* comm, u64 stream) {
  std::vector<char> all;
  const int status = gather(*comm, from, count * size_of(type), stream, all);
  if (status == 0) std::memcpy(to, all.data(), all.size());
  return status;
}

int ncclGroupStart() { return 0; }

int ncclSend(void* from, u64 count, int type, int peer, Comm* comm, u64 stream) {
  post(comm->out.at(peer), POLLOUT, from, count * size_of(type));
  return cuStreamSynchronize(stream) != 0 ? cuda_error : 0;
}

int ncclRecv(void* to, u64 count, int type, int peer, Comm* comm, u64 stream) {
  post(comm->in.at(peer), POLLIN, to, count * size_of(type));
  return cuStreamSynchronize(stream) != 0 ? cuda_error : 0;
}

int ncclGroupEnd() { return move_pending(); }
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
