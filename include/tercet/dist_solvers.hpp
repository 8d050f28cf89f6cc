#pragma once

// Getting a distributed system ready to solve: reading it, and renumbering it.
// `solvers::multigrid`, the Krylov methods and the eigensolvers then take the `dist::Matrix`
// itself.
//
// Every rank makes these calls, which wait, and all get the same errors.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "tercet/dist.hpp"
#include "tercet/io.hpp"

namespace tercet {

namespace detail {
struct RowMoves;
}

namespace dist {

struct LoadOptions {
  /// How the rows are split; evenly by default.
  std::optional<Partition> rows{};
  /// The default split keeps nodes of this many consecutive rows whole.
  std::int64_t block_size = 1;
  /// Its `device` and `format` are not used.
  io::LoadOptions file{};
};

/// Reads a file that every rank can open, as `io::load_sparse` does. Each rank goes through all of
/// it. Of Matrix Market, .npy and SciPy's .npz in CSR, CSC, COO or BSR, it holds only its own rows;
/// any other file is whole in each rank's memory for a moment.
TERCET_API Matrix load_sparse(const Communicator& comm, const std::filesystem::path& file,
                              const LoadOptions& options = {});
/// Likewise for a vector or a block of vectors.
TERCET_API Vector load_dense(const Communicator& comm, const std::filesystem::path& file,
                             const LoadOptions& options = {});

/// New numbers and ranks for the unknowns of a square matrix. Values are moved, bit for bit, and
/// cannot be differentiated. Copies share it.
class TERCET_API Renumbering {
 public:
  // These two do not communicate.
  /// Of the new numbers.
  const Partition& partition() const;
  /// int64: the old number of each of this rank's new rows. They ascend.
  Array old_numbers() const;

  /// Both take what is split as the first matrix was. Rows and columns get the new order.
  Matrix apply(const Matrix& a) const;
  Vector apply(const Vector& x) const;
  /// Back to the old order and the old ranks.
  Vector restore(const Vector& x) const;

 private:
  friend struct detail::RowMoves;
  explicit Renumbering(std::shared_ptr<const detail::RowMoves> moves) : moves_(std::move(moves)) {}

  std::shared_ptr<const detail::RowMoves> moves_;
};

/// Gives the ranks like counts of rows and small halos, by METIS on the graph of A + Aᵀ. Nodes of
/// `block_size` consecutive rows stay whole. METIS is serial: rank 0 gathers the graph of the
/// nodes, without values, and it must have fewer than 2³¹ entries.
TERCET_API Renumbering partition_graph(const Matrix& a, std::int64_t block_size = 1);

}  // namespace dist
}  // namespace tercet
