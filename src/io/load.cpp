// Picks a reader by the file's content, then gives the result the dtype, device and format asked
// for.

#include "core/fail.hpp"
#include "io/matrix_market.hpp"
#include "io/npy.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/io.hpp"
#include "tercet/reduction.hpp"

namespace tercet::io {

using namespace detail;
using std::filesystem::path;

namespace {

Contents read(const path& file, const LoadOptions& options) {
  Input input(file);
  const auto starts_with = [&](std::string_view magic) {
    return input.peek(std::ssize(magic)) == magic;
  };
  if (starts_with(npy::magic)) return npy::read(input);
  if (starts_with("PK\x03\x04")) {
    fail<FormatError>("{}: a zip or .npz archive is not read (unpack it, and name a file in it)",
                      input.name());
  }
  return matrix_market::read(input, options.zero_based);
}

/// Whether `cast` holds `values`, rounding aside.
bool preserves(const Array& values, const Array& cast) {
  if (is_floating(cast.dtype())) return all(equal(isfinite(values), isfinite(cast))).item<bool>();
  // The second test finds a change of sign, which the trip back would undo.
  return all(equal(cast.astype(values.dtype()), values) * equal(cast, values)).item<bool>();
}

Array checked_cast(const path& file, const Array& values, std::optional<DType> dtype) {
  if (!dtype || *dtype == values.dtype()) return values;
  if (is_complex(values.dtype()) && !is_complex(*dtype)) {
    fail("{}: complex values cannot be read as {} (ask for complex64 or complex128)", file.string(),
         to_string(*dtype));
  }
  Array cast = values.astype(*dtype);
  if (*dtype != DType::bool_ && !preserves(values, cast)) {
    fail("{}: it holds values that {} cannot (ask for a wider dtype, or keep the file's {})",
         file.string(), to_string(*dtype), to_string(values.dtype()));
  }
  return cast;
}

Array deliver(const path& file, const Array& x, const LoadOptions& options) {
  return checked_cast(file, x, options.dtype)
      .to_device(options.device ? *options.device : Device());
}

SparseMatrix deliver(const path& file, const SparseMatrix& a, const LoadOptions& options) {
  return a.with_values(checked_cast(file, a.data(), options.dtype))
      .asformat(options.format)
      .to_device(options.device ? *options.device : Device());
}

}  // namespace

Contents load(const path& file, const LoadOptions& options) {
  return std::visit([&](const auto& x) -> Contents { return deliver(file, x, options); },
                    read(file, options));
}

SparseMatrix load_sparse(const path& file, const LoadOptions& options) {
  const Contents contents = read(file, options);
  if (const auto* a = std::get_if<SparseMatrix>(&contents)) return deliver(file, *a, options);
  const auto& x = std::get<Array>(contents);
  if (x.ndim() != 2) {
    fail("{}: an array of shape {} is not a matrix, so it cannot be sparse", file.string(),
         to_string(x.shape()));
  }
  return deliver(file, sparse::from_dense(x, {.format = options.format}), options);
}

Array load_dense(const path& file, const LoadOptions& options) {
  const Contents contents = read(file, options);
  if (const auto* x = std::get_if<Array>(&contents)) return deliver(file, *x, options);
  return deliver(file, std::get<SparseMatrix>(contents), options).toarray();
}

}  // namespace tercet::io
