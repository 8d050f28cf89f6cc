// A kernel is compiled at its first launch, so this runs the common operations once, and then again
// to tell what the compiling cost.

#include <algorithm>

#include "commands.hpp"
#include "operands.hpp"
#include "tasks.hpp"
#include "tercet/tercet.hpp"
#include "timing.hpp"

namespace tercet::cli {

namespace {

// Enough matrices for the kernels that take a batch.
constexpr std::int64_t batch = 64;
constexpr std::int64_t largest_batched = 256;
constexpr std::int64_t sparse_order = 4096;

void add_dense(Tasks& tasks, const Array& x) {
  const std::int64_t n = x.shape()[-1];
  const auto definite = [=] {
    return matmul(x, conj(x).mT()) + n * eye(n, n, {x.dtype(), x.device()});
  };
  tasks.insert(tasks.end(), {[=] { linalg::solve(definite(), x); },
                             [=] { linalg::cholesky(definite()); }, [=] { linalg::qr(x); },
                             [=] { linalg::eigh(definite()); }, [=] { linalg::svd(x); }});
}

void add_sparse(Tasks& tasks, const SparseMatrix& a, const Array& x) {
  tasks.insert(tasks.end(),
               {[=] { matmul(a, a); }, [=] { matmul(a, x); }, [=] { matmul(x.mT(), a); },
                [=] { matmul(a, x.select(1, 0).copy()); }, [=] { sparse::from_dense(a.toarray()); },
                [=] { sparse::add(a, a.T().asformat(Format::csr)); }});
}

void add_solvers(Tasks& tasks, const Array& b) {
  const auto number = [&](double value) { return full({}, value, {b.dtype(), b.device()}); };
  const SparseMatrix a =
      sparse::diags_array({number(-1), number(4), number(-1)}, {-1, 0, 1}, {b.size(), b.size()});
  tasks.insert(tasks.end(),
               {[=] { solvers::cg(a, b, {.preconditioner = solvers::multigrid(a)}); },
                [=] { solvers::gmres(a, b, {.preconditioner = solvers::jacobi(a)}); }});
}

Tasks tasks_for(const Device& device, const std::vector<DType>& dtypes,
                const std::vector<std::int64_t>& orders) {
  random::Generator numbers(0, {.device = "cpu"});
  Tasks tasks;
  for (const DType dtype : dtypes) {
    const auto array = [&](const Shape& shape) {
      return asarray(numbers.normal(0, 1, {.shape = shape}), {dtype, device});
    };
    for (const std::int64_t n : orders) {
      add_dense(tasks, array({n, n}));
      if (n <= largest_batched) add_dense(tasks, array({batch, n, n}));
    }
    for (const double row_length : {5.0, 50.0}) {
      const SparseMatrix a =
          sparse::random_array({sparse_order, sparse_order}, row_length / sparse_order, 0,
                               {.dtype = dtype, .device = "cpu"});
      add_sparse(tasks, a.to_device(device), array({sparse_order, 64}));
    }
    add_solvers(tasks, array({sparse_order}));
  }
  return tasks;
}

/// Empty for a device whose kernels Tercet does not keep on disk.
std::string cache_of(const Device& device) {
  for (const DeviceInfo& info : device_report()) {
    for (const auto& [name, value] : info.properties) {
      if (info.name == device.name() && name == "kernel_cache") return value;
    }
  }
  return {};
}

std::int64_t kernels_in(const std::string& folder) {
  std::error_code absent;
  const std::filesystem::directory_iterator files(folder, absent);
  return std::count_if(begin(files), end(files),
                       [](const auto& file) { return file.path().extension() == ".kernel"; });
}

std::vector<DType> dtypes_for(const Arguments& arguments, const Device& device) {
  if (arguments.dtype.empty()) {
    if (!supports("matmul", DType::float64, device)) return {DType::float32};
    return {DType::float32, DType::float64};
  }
  const DType dtype = parse_dtype(arguments.dtype);
  if (is_floating(dtype) && itemsize(dtype) >= 4) return {dtype};
  throw ArgumentError("warm takes float32, float64, complex64 or complex128, not " +
                      arguments.dtype);
}

}  // namespace

Report run_warm(const Arguments& arguments) {
  const Device device = chosen_or_best_device(arguments);
  const std::vector<DType> dtypes = dtypes_for(arguments, device);
  Report report;
  report.add("device", device.name());
  if (device.kind() == DeviceKind::cpu) {
    report.add("compiled", std::int64_t{0});
    report.text = "The CPU's kernels are built in, so there is nothing to compile.\n";
    return report;
  }
  const std::string cache = cache_of(device);
  const std::int64_t before = kernels_in(cache);
  const Tasks tasks = tasks_for(device, dtypes, arguments.orders);
  const auto run = [&] {
    run_side_by_side(tasks);
    return std::ssize(tasks);
  };
  const auto [count, first] = timed(device, run);
  report.add("operations", count);
  if (!cache.empty()) {
    report.add("cache", cache);
    report.add("compiled", kernels_in(cache) - before);
  }
  report.add("first_seconds", first);
  report.add("again_seconds", timed(device, run).seconds);
  return report;
}

}  // namespace tercet::cli
