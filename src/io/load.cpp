// Gives what was read the dtype, device and format asked for.

#include "core/fail.hpp"
#include "io/numpy/npz.hpp"
#include "io/read.hpp"
#include "io/text/text.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/io.hpp"
#include "tercet/reduction.hpp"

namespace tercet::io {

using namespace detail;
using std::filesystem::path;

namespace {

void check_options(const LoadOptions& options) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail("load: the decimal mark must be '.' or ',', not {}", excerpt({&*options.decimal, 1}));
  }
  constexpr std::string_view delimiters = " \t,;:|~^!@&/\\*=_";
  if (options.delimiter && delimiters.find(*options.delimiter) == std::string_view::npos) {
    fail("load: {} cannot stand between numbers", excerpt({&*options.delimiter, 1}));
  }
  if (options.skip_rows.value_or(0) < 0 || options.skip_columns.value_or(0) < 0)
    fail("load: a count to skip is negative");
  if (options.zero_based && options.one_based) fail("load: indices cannot start at both 0 and 1");
}

Contents read(const path& file, const LoadOptions& options, const RowChoice& choice = {}) {
  check_options(options);
  if (std::error_code ignored; choice && std::filesystem::is_other(file, ignored)) {
    fail("{}: several ranks can only read a plain file", file.string());
  }
  Input input(file);
  if (choice && !options.member && is_zip(input)) {
    if (const auto a = npz::read_rows(file, choice)) return *a;
  }
  return read_contents(input, options, choice);
}

/// Whether `cast` holds `values`, rounding aside.
bool preserves(const Array& values, const Array& cast) {
  if (is_floating(cast.dtype())) return all(equal(isfinite(values), isfinite(cast))).item<bool>();
  // The largest 64-bit integer rounds up, so it would pass for the power of two that it replaced.
  const double limit = cast.dtype() == DType::uint64 ? 0x1p64 : 0x1p63;
  if (is_floating(values.dtype()) && any(greater_equal(values, limit)).item<bool>()) return false;
  // The second test finds a change of sign, which the trip back would undo.
  return all(equal(cast.astype(values.dtype()), values) * equal(cast, values)).item<bool>();
}

Array checked_cast(const path& file, const Array& values, std::optional<DType> dtype) {
  if (!dtype || *dtype == values.dtype()) return values;
  if (is_complex(values.dtype()) && !is_complex(*dtype)) {
    fail("{}: complex values cannot be read as {} (ask for complex64 or complex128)", file.string(),
         *dtype);
  }
  Array cast = values.astype(*dtype);
  if (*dtype != DType::bool_ && !preserves(values, cast)) {
    fail("{}: it holds values that {} cannot (ask for a wider dtype, or keep the file's {})",
         file.string(), *dtype, values.dtype());
  }
  return cast;
}

Array deliver(const path& file, const Array& x, const LoadOptions& options) {
  return checked_cast(file, x, options.dtype)
      .to_device(options.device ? *options.device : Device());
}

SparseMatrix deliver(const path& file, const SparseMatrix& given, const LoadOptions& options) {
  const SparseMatrix a = summed(given);
  const SparseMatrix cast = a.with_values(checked_cast(file, a.data(), options.dtype));
  const Format format = options.format;
  return (is_blocked(format) ? cast.asformat(format) : view_as(cast, format))
      .to_device(options.device ? *options.device : Device());
}

}  // namespace

Contents load(const path& file, const LoadOptions& options) {
  return std::visit([&](const auto& x) -> Contents { return deliver(file, x, options); },
                    read(file, options));
}

SparseMatrix load_sparse(const path& file, const LoadOptions& options) {
  return load_sparse_rows(file, options, {});
}

Array load_dense(const path& file, const LoadOptions& options) {
  return load_dense_rows(file, options, {});
}

NamedArrays load_arrays(const path& file, const std::optional<Device>& device) {
  Input input(file);
  NamedArrays arrays = read_arrays(input);
  for (auto& named : arrays) named.second = deliver(file, named.second, {.device = device});
  return arrays;
}

}  // namespace tercet::io

namespace tercet::detail {

using std::filesystem::path;

SparseMatrix load_sparse_rows(const path& file, const io::LoadOptions& options,
                              const RowChoice& choice) {
  const io::Contents contents = io::read(file, options, choice);
  if (const auto* a = std::get_if<SparseMatrix>(&contents)) return io::deliver(file, *a, options);
  const auto& x = std::get<Array>(contents);
  if (x.ndim() != 2) {
    fail("{}: an array of shape {} is not a matrix, so it cannot be sparse", file.string(),
         x.shape());
  }
  return io::deliver(file, sparse::from_dense(x, {.format = options.format}), options);
}

Array load_dense_rows(const path& file, const io::LoadOptions& options, const RowChoice& choice) {
  const io::Contents contents = io::read(file, options, choice);
  if (const auto* x = std::get_if<Array>(&contents)) return io::deliver(file, *x, options);
  return io::deliver(file, std::get<SparseMatrix>(contents), options).toarray();
}

}  // namespace tercet::detail
