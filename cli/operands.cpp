#include "operands.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "checks.hpp"
#include "tercet/tercet.hpp"

namespace tercet::cli {

Shape shape_of(const Matrix& a) {
  return std::visit([](const auto& x) -> Shape { return x.shape(); }, a);
}

const Array& values_of(const Matrix& a) {
  const auto* sparse = std::get_if<SparseMatrix>(&a);
  return sparse != nullptr ? sparse->data() : std::get<Array>(a);
}

Matrix with_values(const Matrix& a, const Array& values) {
  if (const auto* sparse = std::get_if<SparseMatrix>(&a)) return sparse->with_values(values);
  return values;
}

Matrix to_device(const Matrix& a, const Device& device) {
  return std::visit([&](const auto& x) -> Matrix { return x.to_device(device); }, a);
}

Array to_dense(const Matrix& a) {
  const auto* sparse = std::get_if<SparseMatrix>(&a);
  return sparse != nullptr ? sparse->toarray() : std::get<Array>(a);
}

Matrix product(const Matrix& a, const Matrix& b) {
  return std::visit([](const auto& x, const auto& y) -> Matrix { return matmul(x, y); }, a, b);
}

void describe(Report& report, const Matrix& a) {
  const bool sparse = std::holds_alternative<SparseMatrix>(a);
  report.add("storage", sparse ? "sparse" : "dense");
  report.add("shape", shape_of(a));
  report.add("dtype", to_string(values_of(a).dtype()));
  if (sparse) report.add("nnz", values_of(a).size());
}

Device chosen_device(const Arguments& arguments) {
  return arguments.device.empty() ? Device() : Device(arguments.device);
}

Matrix load(const Arguments& arguments, const std::string& file, Format format) {
  io::LoadOptions options{
      .device = chosen_device(arguments), .format = format, .zero_based = arguments.zero_based};
  if (!arguments.dtype.empty()) options.dtype = parse_dtype(arguments.dtype);
  return io::load(file == "-" ? "/dev/stdin" : file, options);
}

Array load_dense(const Arguments& arguments, const std::string& file) {
  const Array x = to_dense(load(arguments, file));
  const DType dtype =
      is_floating(x.dtype()) ? result_type(x.dtype(), DType::float32) : DType::float64;
  if (!arguments.dtype.empty() && dtype != x.dtype()) {
    throw ArgumentError(fmt::format(
        "cannot factor in {}; use float32, float64, complex64 or complex128", arguments.dtype));
  }
  require_finite(file, x);
  return x.astype(dtype);
}

void require_finite(const std::string& what, const Array& x) {
  const Array finite = isfinite(x);
  if (all(finite).item<bool>()) return;
  const auto flags = finite.to_vector<std::uint8_t>();
  std::int64_t rest = std::ranges::find(flags, 0) - flags.begin();
  Shape position = x.shape();
  for (int d = x.ndim() - 1; d >= 0; --d) {
    position[d] = rest % x.shape()[d] + 1;
    rest /= x.shape()[d];
  }
  throw LinAlgError(fmt::format("{} is not finite: entry {}, counted from 1, is NaN or infinite",
                                what, to_string(position)),
                    /*batch_index=*/0, /*info=*/-1);
}

void require_matrices(const std::string& file, const Array& a) {
  if (a.ndim() >= 2) return;
  throw ArgumentError(
      fmt::format("{} holds no matrix: its shape is {}", file, to_string(a.shape())));
}

void require_square(const std::string& file, const Array& a) {
  require_matrices(file, a);
  if (a.shape()[-2] == a.shape()[-1]) return;
  throw ArgumentError(fmt::format("{} is not square: its shape is {}", file, to_string(a.shape())));
}

void require_hermitian(const std::string& file, const Array& a) {
  require_square(file, a);
  const Check symmetry = check_hermitian(a);
  if (symmetry.passed()) return;
  const bool complex = is_complex(a.dtype());
  throw ArgumentError(fmt::format(
      "{} is not {}: it differs from its {}transpose by {:.3g} of its norm (if the file lists one "
      "triangle, its banner should not say general)",
      file, complex ? "Hermitian" : "symmetric", complex ? "conjugate " : "", symmetry.residual));
}

}  // namespace tercet::cli
