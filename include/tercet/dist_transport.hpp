#pragma once

// What Tercet asks of MPI. The library links none: `interop/mpi.hpp` makes these calls from the
// user's program, and the Python package through mpi4py, so any implementation of MPI serves.

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>

#include "tercet/dtype.hpp"

namespace tercet::detail {
class Group;
}  // namespace tercet::detail

namespace tercet::dist {

class Pulse;
struct Wire;

enum class Reduction : std::uint8_t { sum, max, min, prod };

/// Host memory that goes to one rank or comes from it.
struct Message {
  int peer;
  void* data;
  int bytes;
};

/// A group of processes, with MPI's operations of the same names on host memory. Sizes are those
/// of one rank's share, and reductions take real numbers of 32 or 64 bits. None is a `prod`.
class TERCET_API Transport {
 public:
  Transport() = default;
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual void all_reduce(void* data, int count, DType dtype, Reduction op) = 0;
  virtual void reduce_scatter(void* from, void* to, int count, DType dtype, Reduction op) = 0;
  virtual void broadcast(void* data, int bytes, int root) = 0;
  virtual void all_gather(void* from, void* to, int bytes) = 0;
  virtual void all_to_all(void* from, void* to, int bytes) = 0;
  /// Does not wait. Messages between two ranks arrive in order.
  virtual void start(std::span<const Message> sends, std::span<const Message> receives) = 0;
  /// Waits for what was started. Throws if a message has another size than was expected.
  virtual void finish() = 0;

  /// Whether every rank calls this within that time, with the same `step`. Its messages must not
  /// meet those of the functions above, in which the other ranks may be waiting.
  virtual bool all_arrive(std::int64_t step, double seconds) = 0;
  /// Shows the message and ends every process. If NCCL hangs, another thread calls it.
  virtual void abort(const std::string& message) = 0;

  // A subclass may leave these out.

  /// Only the root needs the result. By default it is `all_reduce`.
  virtual void reduce(void* data, int count, DType dtype, Reduction op, int root);
  /// The group of the ranks with this `color`, in the order of their keys; null if it is negative.
  /// By default it throws Unsupported.
  virtual std::shared_ptr<Transport> split(int color, int key);
  /// Null, as by default, if no second thread may send messages. See dist_wire.hpp.
  virtual std::shared_ptr<Pulse> pulse();

 protected:
  /// With the `timeout` that holds until a communicator sets its own.
  explicit Transport(double timeout) {
    if (timeout > 0) timeout_ = timeout;
  }

  /// Polls `done` for a transfer of about this size, busily at first and then between naps. Calls
  /// `abort` after the communicator's `timeout`.
  void wait_until(const std::function<bool()>& done, std::int64_t bytes);
  /// `all_reduce` in log2(size) steps, where MPI's that does not wait may take twice as many. Does
  /// nothing and gives false if the data is so long that bandwidth counts.
  bool all_reduce_by(const Wire& wire, void* data, int count, DType dtype, Reduction op);
  /// Whether a reduction or broadcast of this size should block, which MPI does several times as
  /// fast. If so, all ranks have now come to it, and the heartbeat notices one that dies in it.
  bool meet_to_block(std::int64_t bytes);

 private:
  friend class detail::Group;
  double silence_ = std::numeric_limits<double>::infinity();
  double timeout_ = std::numeric_limits<double>::infinity();
  /// Whether it has a pulse, or was split from one that has.
  bool has_heartbeat_ = false;
  /// Null unless it beats.
  std::shared_ptr<Pulse> pulse_;
};

/// A group of this process alone, which needs no MPI.
TERCET_API std::shared_ptr<Transport> alone();

}  // namespace tercet::dist
