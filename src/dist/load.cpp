// Each rank reads its own rows of one file.

#include <fmt/ranges.h>

#include "core/fail.hpp"
#include "dist/agreement.hpp"
#include "io/read.hpp"
#include "tercet/dist_solvers.hpp"

namespace tercet::dist {

using namespace detail;
using std::filesystem::path;

namespace {

Partition partition_for(const char* name, const Communicator& comm, const path& file, i64 rows,
                        const LoadOptions& options) {
  if (options.rows) {
    if (options.rows->ranks() == comm.size() && options.rows->size() == rows) return *options.rows;
    fail("{}: the partition splits {} rows among {} ranks, but {} has {} rows for {}", name,
         options.rows->size(), options.rows->ranks(), file.string(), rows, comm.size());
  }
  if (options.block_size < 1 || rows % options.block_size != 0) {
    fail("{}: block_size must be at least 1 and divide the {} rows of {}, not {}", name, rows,
         file.string(), options.block_size);
  }
  std::vector<i64> offsets = Partition::even(rows / options.block_size, comm.size()).offsets();
  for (i64& offset : offsets) offset *= options.block_size;
  return Partition(std::move(offsets));
}

/// This rank's rows, by `read(file, options, choice)`.
template <class Rows>
Rows read_own(const char* name, const Communicator& comm, const path& file,
              const LoadOptions& options, const Device& device,
              Rows (*read)(const path&, const io::LoadOptions&, const RowChoice&)) {
  Group& group = DistInternals::group(comm);
  io::LoadOptions reading = options.file;
  reading.device = device;
  reading.format = Format::csr;
  std::optional<Partition> split;
  std::optional<Rows> own;
  fail_together(group, [&] {
    own = read(file, reading, [&](i64 rows) {
      split = partition_for(name, comm, file, rows, options);
      return KeptRows{split->first(comm.rank()), split->count(comm.rank())};
    });
  });
  group.require_same(name, fmt::format("rows split at {}", fmt::join(split->offsets(), " ")));
  return *own;
}

}  // namespace

Matrix load_sparse(const Communicator& comm, const path& file, const LoadOptions& options) {
  constexpr const char* name = "dist.load_sparse";
  return DistInternals::group(comm).run(name, [&] {
    return Matrix(comm, read_own(name, comm, file, options, "cpu", load_sparse_rows));
  });
}

Vector load_dense(const Communicator& comm, const path& file, const LoadOptions& options) {
  constexpr const char* name = "dist.load_dense";
  return DistInternals::group(comm).run(name, [&] {
    return Vector(comm, read_own(name, comm, file, options, comm.device(), load_dense_rows));
  });
}

}  // namespace tercet::dist
