#pragma once

// A .npz file is a zip archive of .npy files. SciPy stores a sparse matrix as arrays of fixed
// names.

#include "io/archive/archive.hpp"
#include "io/kept_rows.hpp"

namespace tercet::detail::npz {

/// Whether SciPy gives this name to a member.
bool is_sparse_part(std::string_view path);
/// Reads a member into `arrays`. The string that names SciPy's format becomes its characters.
void add_member(io::NamedArrays& arrays, const std::string& path, Input& content, bool of_scipy);
/// The matrix that these are the parts of, if they are SciPy's.
std::optional<SparseMatrix> sparse_of(const io::NamedArrays& parts, const std::string& file);
/// Some rows of such a matrix, with memory for those alone. Nothing if the archive does not have
/// the parts of a format that allows that.
std::optional<SparseMatrix> read_rows(const std::filesystem::path& file, const RowChoice& choice);

void write(Output& output, const io::NamedArrays& arrays, bool compressed);
void write(Output& output, const SparseMatrix& a, bool compressed);

}  // namespace tercet::detail::npz
