#include "dist/agreement.hpp"

#include <array>

#include "core/fail.hpp"
#include "sparse/formats/pattern.hpp"

namespace tercet::detail {

namespace {

enum class Kind : std::uint8_t { argument, numerical, format, file, unsupported, memory };

/// An error as it travels, ahead of its message.
struct RankFailure {
  Kind kind{};
  int length = 0;
  /// The `info` of a LinAlgError, or the `code` of a FileError.
  i64 number = 0;

  [[noreturn]] void raise(const std::string& message) const {
    switch (kind) {
      case Kind::numerical: throw LinAlgError(message, 0, number);
      case Kind::format: throw FormatError(message);
      case Kind::file: throw FileError(message, static_cast<int>(number));
      case Kind::unsupported: throw Unsupported(message);
      case Kind::memory: throw OutOfMemory(message);
      default: throw ArgumentError(message);
    }
  }
};

}  // namespace

void fail_together(Group& group, FunctionRef<void()> work) {
  RankFailure failure;
  std::string message;
  std::array<i64, 1> first = {group.size()};
  const auto note = [&](Kind kind, const Error& error, i64 number = 0) {
    message = error.what();
    failure = {kind, static_cast<int>(message.size()), number};
    first[0] = group.rank();
  };
  try {
    work();
  } catch (const ArgumentError& error) {
    note(Kind::argument, error);
  } catch (const LinAlgError& error) {
    note(Kind::numerical, error, error.info());
  } catch (const FormatError& error) {
    note(Kind::format, error);
  } catch (const FileError& error) {
    note(Kind::file, error, error.code());
  } catch (const Unsupported& error) {
    note(Kind::unsupported, error);
  } catch (const OutOfMemory& error) {
    note(Kind::memory, error);
  }
  group.all_reduce(first, dist::Reduction::min);
  const auto root = static_cast<int>(first[0]);
  if (root == group.size()) return;
  group.broadcast(&failure, sizeof failure, root);
  message.resize(failure.length);
  group.broadcast(message.data(), failure.length, root);
  failure.raise(message);
}

void require_one_kind(std::string_view operation, const dist::Communicator& comm) {
  if (DistInternals::group(comm).uniform()) return;
  fail<Unsupported>("{}: the solvers need one kind of device on every rank", operation);
}

void require_whole_nodes(std::string_view operation, const dist::Partition& rows, i64 block_size) {
  if (block_size < 1) fail("{}: block_size must be at least 1, not {}", operation, block_size);
  for (int rank = 0; rank < rows.ranks(); ++rank) {
    if (rows.count(rank) % block_size == 0) continue;
    fail("{}: block_size must divide the rows of every rank, but it is {} and rank {} has {}",
         operation, block_size, rank, rows.count(rank));
  }
}

void require_split_alike(std::string_view operation, const dist::Matrix& a) {
  require_square(operation, a.shape());
  if (a.row_partition() == a.column_partition()) return;
  fail("{}: the matrix's columns must be split as its rows are, which is the default", operation);
}

solvers::RankSum rank_sum_of(const dist::Communicator& comm) {
  return {comm.rank(), comm.size(), [comm](const Array& partial) {
            Group& group = DistInternals::group(comm);
            group.run("all_reduce", [&] { group.all_reduce(partial, dist::Reduction::sum); });
          }};
}

}  // namespace tercet::detail
