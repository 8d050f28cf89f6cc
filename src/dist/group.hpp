#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "array/storage.hpp"
#include "backend/interface/collectives.hpp"
#include "dist/transfer_watch.hpp"
#include "op/apply.hpp"
#include "tercet/dist.hpp"

namespace tercet::detail {

/// What a `Communicator` refers to. Its transfers check nothing, take contiguous arrays that may be
/// empty, and are called inside `run`. Their reductions are no `prod`.
class Group : public std::enable_shared_from_this<Group> {
 public:
  /// A group that is split from `parent` relies on that one's heartbeat.
  Group(std::shared_ptr<dist::Transport> transport, const dist::CommunicatorOptions& options,
        const Group* parent = nullptr);

  int rank() const { return rank_; }
  int size() const { return size_; }
  const Device& device() const { return options_.device; }
  Backend& on() const { return backend_of(device()); }
  /// Whether every rank's device is of one kind.
  bool uniform() const { return uniform_; }
  bool uses_nccl() const { return uses_nccl_; }
  bool has_heartbeat() const { return is_local_ || root_->pulse_ != nullptr; }
  dist::Traffic traffic() const { return {bytes_sent_, messages_, collectives_}; }

  /// Opens every public operation: takes turns with other threads, and reports a failure. Unless
  /// it is `between_two` ranks, all of them call it.
  template <class Work>
  auto run(const char* name, const Work& work, bool between_two = false) {
    const TracedCall call(name);
    const Turn turn(*this, between_two);
    try {
      require_uncaptured();
      return work();
    } catch (const std::exception& error) {
      if (depth_ == 1) report_failure(error.what());
      throw;
    }
  }
  /// Applies an operation in that way, so that the other ranks also learn of a refusal by its
  /// rules.
  template <class Op, class... Args>
  auto run_operation(const Op& op, const Args&... args) {
    return run(op.label, [&] { return apply(op, args...); });
  }
  void report_failure(std::string_view message);

  /// Throws ArgumentError unless `x` is on this rank's device.
  void require_here(std::string_view operation, const Array& x) const;
  /// Throws ArgumentError, on all ranks, unless they all pass the same text.
  void require_same(std::string_view operation, std::string_view description);

  /// As `Communicator::split`; null for a rank without a color.
  std::shared_ptr<Group> split(std::optional<i64> color, i64 key);

  // Numbers on the host.
  void all_reduce(std::span<i64> numbers, dist::Reduction op);
  void broadcast(void* data, int bytes, int root);
  /// One for each rank, and one from each.
  std::vector<i64> all_to_all(std::vector<i64> numbers);
  /// That of each rank.
  std::vector<i64> all_gather(i64 number);
  /// That in which each rank has the count that it passes.
  dist::Partition partition_of(i64 count);
  void exchange(std::span<const dist::Message> sends, std::span<const dist::Message> receives);

  // Arrays on the device; see `Collectives`.
  void all_reduce(const Array& x, dist::Reduction op);
  void reduce(const Array& x, dist::Reduction op, int root);
  void reduce_scatter(const Array& from, const Array& to, dist::Reduction op);
  void broadcast(const Array& x, int root);
  void all_gather(const Array& from, const Array& to);
  void exchange(const Array& from, std::span<const Transfer> sends, const Array& to,
                std::span<const Transfer> receives, FunctionRef<void()> meanwhile);
  void exchange(const Array& from, std::span<const Transfer> sends, const Array& to,
                std::span<const Transfer> receives) {
    exchange(from, sends, to, receives, [] {});
  }

 private:
  /// Holds the lock, and counts the steps by which the ranks tell whether they failed together.
  class Turn {
   public:
    Turn(Group& group, bool between_two)
        : group_(group), lock_(group.mutex_), steps_(++group.depth_ == 1 && !between_two ? 1 : 0) {
      group_.step_ += steps_;
    }
    ~Turn() {
      --group_.depth_;
      group_.step_ += steps_;
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

   private:
    Group& group_;
    std::scoped_lock<std::recursive_mutex> lock_;
    i64 steps_;
  };

  static void require_uncaptured();
  void start_heartbeat();
  void watch_transfers();
  /// Makes a call of `device_link_`, in which all ranks take part unless it has these messages.
  void transfer(FunctionRef<void()> call, std::span<const Transfer> sends = {},
                std::span<const Transfer> receives = {});
  /// Waits until the other ranks of that transfer have come to it.
  void await_peers(std::span<const Transfer> sends, std::span<const Transfer> receives);
  /// Leaves `device_link_` empty if NCCL is not to be used, or cannot be.
  void try_nccl(const std::optional<bool>& wanted);
  /// Runs `attempt`. Gives, on every rank, the reason of the first that found it unsupported.
  std::string first_obstacle(FunctionRef<void()> attempt);
  bool all_have(i64 number);
  std::string broadcast_text(std::string text, int root);
  void count_collective(i64 bytes);
  void count_message(int peer, i64 bytes);

  std::shared_ptr<dist::Transport> transport_;
  /// That of the group from which this one descends by splits, or its own.
  std::shared_ptr<dist::Transport> root_;
  bool is_local_;
  int rank_;
  int size_;
  dist::CommunicatorOptions options_;
  /// It outlives the link, whose end waits for what is queued.
  std::optional<TransferWatch> watch_;
  std::unique_ptr<Collectives> device_link_;
  bool uniform_ = true;
  bool uses_nccl_ = false;

  std::recursive_mutex mutex_;
  int depth_ = 0;
  i64 step_ = 0;
  std::atomic<i64> bytes_sent_{0};
  std::atomic<i64> messages_{0};
  std::atomic<i64> collectives_{0};
};

/// Throws ArgumentError unless its times make sense.
void require_valid(const char* operation, const dist::CommunicatorOptions& options);

struct DistInternals {
  static Group& group(const dist::Communicator& comm) { return *comm.group_; }
  static const RowBlock& block(const dist::Matrix& a) { return *a.block_; }
  static dist::Vector vector(const dist::Communicator& comm, const dist::Partition& partition,
                             const Array& local) {
    return {comm, partition, local};
  }
};

/// The elements in each row of `x`, which has a dimension.
inline i64 row_size(const Array& x) {
  Shape shape = x.shape();
  shape[0] = 1;
  return element_count(shape);
}

/// The shape of `x` with another count of rows.
inline Shape with_rows(const Array& x, i64 rows) {
  Shape shape = x.shape();
  shape[0] = rows;
  return shape;
}

/// Text such as "float32 rows of [3]".
std::string describe_rows(const Array& x);

inline void list_arrays(Operands& list, const dist::Vector& x) { list.add(x.local()); }

/// That of this process alone, on the samples' device.
inline dist::Communicator sample_communicator(const Samples& s) {
  return dist::Communicator(dist::alone(), {.device = s.device(), .nccl = false});
}

}  // namespace tercet::detail
