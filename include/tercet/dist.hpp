#pragma once

// Arrays and sparse matrices that are split by rows among ranks: processes, or threads of one.
//
// Unless a function says otherwise, every rank calls it, in the same order. An error that all
// ranks meet is thrown on all. One that only some meet would leave the others waiting, so it is
// shown and ends the job, or is thrown on the other ranks if they are threads.

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "tercet/dist_transport.hpp"
#include "tercet/operator.hpp"
#include "tercet/sparse.hpp"

namespace tercet {

namespace detail {
class Group;
class RowBlock;
struct DistInternals;
}  // namespace detail

namespace dist {

/// Consecutive indices for each rank in turn. It does not communicate.
class TERCET_API Partition {
 public:
  /// Where each rank's indices start, from 0, and the count of all. A rank may have none.
  explicit Partition(std::vector<std::int64_t> offsets);
  /// Counts that differ by at most one, the larger ones first.
  static Partition even(std::int64_t size, int ranks);

  const std::vector<std::int64_t>& offsets() const { return *offsets_; }
  int ranks() const { return static_cast<int>(offsets().size()) - 1; }
  std::int64_t size() const { return offsets().back(); }
  std::int64_t first(int rank) const;
  std::int64_t count(int rank) const;
  /// For `Array::slice` and `sparse::select`.
  Slice range(int rank) const { return {first(rank), first(rank) + count(rank)}; }
  /// The rank that has this index.
  int owner(std::int64_t index) const;

  friend bool operator==(const Partition& a, const Partition& b) {
    return a.offsets_ == b.offsets_ || a.offsets() == b.offsets();
  }

 private:
  std::shared_ptr<const std::vector<std::int64_t>> offsets_;
};

struct CommunicatorOptions {
  /// Where this rank's arrays are.
  Device device{};
  /// True needs NCCL, and false leaves it alone. By default it is taken if every rank has a CUDA
  /// device, and a warning says why if it then cannot be.
  std::optional<bool> nccl{};
  /// The seconds that a rank which has failed waits for the others to fail too.
  double grace = 5;
  /// The seconds without a sign of life after which a rank counts as dead. A process sends a
  /// heartbeat, even while it computes. Threads count as alive while their process does any work.
  double silence = 30;
  /// The most seconds that a rank waits for one that is alive. Either may be infinite.
  double timeout = 1800;
};

/// What one rank has handed to MPI and NCCL. Of a collective, its own share is counted once.
struct Traffic {
  std::int64_t bytes_sent = 0;
  /// From this rank to one other.
  std::int64_t messages = 0;
  std::int64_t collectives = 0;
};

/// A group of ranks with a device each. Copies share it.
///
/// Operands are on that device and may have any strides; results are new arrays. The ranks first
/// compare their calls, and any difference is an ArgumentError. NCCL then queues the transfer on
/// the current stream. MPI waits for it, and takes a GPU's data through host memory. With NCCL,
/// the ranks must also release it together.
class TERCET_API Communicator {
 public:
  /// See `from_mpi` in interop/mpi.hpp, `local_communicators` and `alone`.
  explicit Communicator(std::shared_ptr<Transport> transport,
                        const CommunicatorOptions& options = {});

  // These six do not communicate.
  int rank() const;
  int size() const;
  const Device& device() const;
  bool uses_nccl() const;
  /// Whether `silence` is watched. Under MPI that needs MPI_THREAD_MULTIPLE on every rank; without
  /// it only `timeout` ends a wait.
  bool has_heartbeat() const;
  /// What this rank has sent so far.
  Traffic traffic() const;

  /// Joins the ranks' arrays element by element, in their dtype; half types are joined in float32.
  /// `max` and `min` take no complex values, and give NaN if any rank has one.
  Array all_reduce(const Array& x, Reduction op = Reduction::sum) const;
  /// `all_reduce` on the rank `root`, and nothing on the others.
  std::optional<Array> reduce(const Array& x, Reduction op = Reduction::sum, int root = 0) const;
  /// This rank's rows of `all_reduce`, under `Partition::even`.
  Array reduce_scatter(const Array& x, Reduction op = Reduction::sum) const;
  /// The array of `root`. Those of the other ranks are not read, and may be absent.
  Array broadcast(const std::optional<Array>& x, int root = 0) const;
  /// The ranks' rows one after another; their counts may differ. A number counts as one row.
  Array all_gather(const Array& x) const;
  /// Sends each rank in turn the next `counts[rank]` rows of `x`, by default as `Partition::even`
  /// has it. Gives the rows that the ranks sent to this one, one after another.
  Array all_to_all(const Array& x,
                   const std::optional<std::vector<std::int64_t>>& counts = {}) const;
  /// Sends `parts[rank]` to each rank, and gives the part from each. Their counts of rows may
  /// differ.
  std::vector<Array> all_to_all(const std::vector<Array>& parts) const;

  /// The communicator of the ranks that pass this `color`, which is not negative; nothing for a
  /// rank that passes none. They are numbered by `key`, and then as they are here.
  std::optional<Communicator> split(std::optional<std::int64_t> color, std::int64_t key = 0) const;

  /// Only the two ranks take part. Waits until the other has called `receive`.
  void send(const Array& x, int to) const;
  Array receive(int from) const;
  /// Both at once, so that a ring of ranks cannot wait for itself. `to` and `from` must call it
  /// too.
  Array send_receive(const Array& x, int to, int from) const;

  void barrier() const;

  /// Says that this rank cannot go on. Returns if every rank does so within `grace`, between the
  /// same two calls; otherwise it ends the job.
  void report_failure(std::string_view message) const;
  /// Runs the program's own `work`, and reports an exception before passing it on.
  template <class Work>
  decltype(auto) guard(Work&& work) const {
    try {
      return work();
    } catch (const std::exception& error) {
      report_failure(error.what());
      throw;
    }
  }

  friend bool operator==(const Communicator&, const Communicator&) = default;

 private:
  friend struct detail::DistInternals;
  explicit Communicator(detail::Group& group);

  std::shared_ptr<detail::Group> group_;
};

/// A communicator for each of `devices`, which may repeat, without MPI. Use each from a thread of
/// its own. Data goes from device to device, and by NCCL only if `options.nccl` is true.
/// `options.device` is not read.
TERCET_API std::vector<Communicator> local_communicators(const std::vector<Device>& devices,
                                                         const CommunicatorOptions& options = {});

/// A vector [n], or a block of vectors [n, k], of which each rank has consecutive rows.
class TERCET_API Vector {
 public:
  /// From this rank's rows, which it shares.
  Vector(const Communicator& comm, const Array& local);

  const Communicator& comm() const { return comm_; }
  const Partition& partition() const { return partition_; }
  const Array& local() const { return local_; }
  /// Of the whole.
  Shape shape() const;
  DType dtype() const { return local_.dtype(); }

  /// All of it, on every rank.
  Array gather() const { return comm_.all_gather(local_); }

 private:
  friend struct detail::DistInternals;
  Vector(Communicator comm, Partition partition, Array local);

  Communicator comm_;
  Partition partition_;
  Array local_;
};

/// A sparse matrix of which each rank has consecutive rows. Beside them a rank keeps only the
/// lists of what it exchanges with its neighbours, and two partitions. Copies share it.
class TERCET_API Matrix {
 public:
  /// Copies this rank's rows, which have the columns of the whole matrix and may be on any device.
  /// `columns` tells how the vectors that it multiplies are split; by default as its rows are if
  /// it is square, and evenly if not. Waits.
  Matrix(const Communicator& comm, const SparseMatrix& local_rows,
         const std::optional<Partition>& columns = {});

  // None of these communicates.
  const Communicator& comm() const;
  const Partition& row_partition() const;
  const Partition& column_partition() const;
  /// Of the whole.
  Shape shape() const { return {row_partition().size(), column_partition().size()}; }
  std::int64_t nnz() const;
  DType dtype() const { return diagonal_block().dtype(); }
  /// A copy of this rank's rows, in CSR.
  SparseMatrix local_rows() const;
  /// This rank's rows at its own columns, in CSR. A preconditioner of it is a block-Jacobi
  /// preconditioner of the whole.
  const SparseMatrix& diagonal_block() const;
  /// The entries of a vector that this rank fetches for a product.
  std::int64_t halo_size() const;

  /// The matrix and its adjoint on each rank's part of a vector, for the Krylov methods, whose
  /// inner products it sums over the ranks. The ranks' devices must be of one kind.
  solvers::LinearOperator as_operator() const;

 private:
  friend struct detail::DistInternals;
  std::shared_ptr<const detail::RowBlock> block_;
};

/// a x, where `x` is split as the columns of `a` are. The entries of other ranks travel while the
/// diagonal block is multiplied. With NCCL it does not wait.
TERCET_API Vector matmul(const Matrix& a, const Vector& x);
/// a b, where the rows of `b` are split as the columns of `a` are. A rank fetches the rows of `b`
/// that it needs, and gets the bits of the product on one device. Waits.
TERCET_API Matrix matmul(const Matrix& a, const Matrix& b);

/// xᴴ y, on every rank: a number for vectors, and a matrix for blocks.
TERCET_API Array inner(const Vector& x, const Vector& y);
/// The Euclidean or Frobenius norm, on every rank, without overflow in between.
TERCET_API Array norm(const Vector& x);

struct QrResult {
  /// Split as the operand is.
  Vector Q;
  /// The same on every rank.
  Array R;
};

/// The reduced QR factorization of a tall `a` [m, n], by Householder reflections on each rank and
/// then up a binary tree, along which only triangles travel. A rank may have any count of rows.
TERCET_API QrResult qr(const Vector& a);

}  // namespace dist
}  // namespace tercet
