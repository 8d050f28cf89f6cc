#pragma once

#include "io/kept_rows.hpp"
#include "io/stream/input.hpp"

namespace tercet::detail {

/// Picks a reader by the content, and reads to the end. The result is on the host, in the file's
/// dtype and any format.
io::Contents read_contents(Input& input, const io::LoadOptions& options, const RowChoice& choice);
io::NamedArrays read_arrays(Input& input);

/// As `io::load_sparse` and `io::load_dense`, for some of the rows.
SparseMatrix load_sparse_rows(const std::filesystem::path& file, const io::LoadOptions& options,
                              const RowChoice& choice);
Array load_dense_rows(const std::filesystem::path& file, const io::LoadOptions& options,
                      const RowChoice& choice);

}  // namespace tercet::detail
