#include <fmt/format.h>

#include "checks.hpp"
#include "commands.hpp"
#include "lu_parts.hpp"
#include "random.hpp"
#include "tasks.hpp"
#include "tercet/tercet.hpp"
#include "timing.hpp"

namespace tercet::cli {

namespace {

// The sparse matrix has this many rows for each row of a dense one, and this many entries in each.
constexpr std::int64_t sparse_rows_per_size = 16;
constexpr std::int64_t entries_per_row = 8;

DType demo_dtype(const Arguments& arguments) {
  const DType dtype = arguments.dtype.empty() ? DType::float64 : parse_dtype(arguments.dtype);
  if (is_floating(dtype) && itemsize(dtype) >= 4) return dtype;
  throw ArgumentError("the demo runs in float32, float64, complex64 or complex128, not " +
                      arguments.dtype);
}

/// Makes input on the CPU, so that the device runs only what is being shown.
class Demo {
 public:
  explicit Demo(const Arguments& arguments)
      : device_(chosen_or_best_device(arguments)),
        dtype_(demo_dtype(arguments)),
        size_(arguments.size) {}

  Report run() {
    report_.text = fmt::format("{} on {}\n\n{:<18}{:<28}{:>10}{:>12}\n", to_string(dtype_),
                               device_.name(), "operation", "input", "residual", "time");
    add_products();
    add_conversions();
    add_factorizations();
    add_spectrum();
    // The last has the most kernels to compile, so it starts first.
    if (device_.kind() != DeviceKind::cpu)
      run_side_by_side({rehearsals_.rbegin(), rehearsals_.rend()});
    for (const auto& show : shows_) show();
    report_.add("device", device_.name());
    report_.add("dtype", to_string(dtype_));
    report_.add("operations", Value::list(operations_));
    report_.add("passed", report_.failure.empty());
    return report_;
  }

 private:
  void add_products() {
    const SparseMatrix a = sparse_matrix(sparse_rows_per_size * size_).to_device(device_);
    const Array x = random_.array({ceil_part(4), a.rows()}, dtype_).to_device(device_);
    add(
        "sparse x sparse", fmt::format("{}, nnz {}", to_string(a.shape()), a.nnz()),
        [=] { return matmul(a, a); },
        [=](const SparseMatrix& c) { return check_product(a, a, c); });
    add(
        "dense x sparse", to_string(x.shape()) + " x the same", [=] { return matmul(x, a); },
        [=](const Array& c) { return check_product(x, a, c); });
  }

  void add_conversions() {
    const SparseMatrix expected = sparse_matrix(size_);
    const Array entries = expected.toarray();
    const auto exact = [=](const Matrix& result) {
      const Array error = to_dense(to_device(result, "cpu")) - entries;
      return Check{(linalg::norm(error) / linalg::norm(entries)).item<double>(), 0};
    };
    const Array x = entries.to_device(device_);
    const SparseMatrix a = expected.to_device(device_);
    const std::string input = fmt::format("{}, nnz {}", to_string(a.shape()), a.nnz());
    add("dense to sparse", input, [=] { return sparse::from_dense(x); }, exact);
    add("sparse to dense", input, [=] { return a.toarray(); }, exact);
  }

  void add_factorizations() {
    const Array a = random_.array({size_, size_}, dtype_).to_device(device_);
    const Array definite = gram_matrix(size_).to_device(device_);
    const std::string input = to_string(a.shape());
    add(
        "lu", input, [=] { return linalg::lu_factor(a); },
        [=](const linalg::LuFactors& f) {
          return check_lu(f.permute(a), lower_factor(f), upper_factor(f));
        });
    add(
        "cholesky", input, [=] { return linalg::cholesky(definite); },
        [=](const Array& l) { return check_cholesky(definite, l); });
    add(
        "qr", input, [=] { return linalg::qr(a); },
        [=](const linalg::QrResult& factors) { return check_qr(a, factors); });
  }

  void add_spectrum() {
    const Array a = gram_matrix(ceil_part(2)).to_device(device_);
    add(
        "eigh", to_string(a.shape()), [=] { return linalg::eigh(a); },
        [=](const linalg::EighResult& spectrum) { return check_eigh(a, spectrum); });
  }

  /// The timed run of `work` follows another, which fills the memory pool.
  template <class Work, class Judge>
  void add(const char* name, const std::string& input, const Work& work, const Judge& judge) {
    rehearsals_.emplace_back([=] { judge(work()); });
    shows_.emplace_back([=, this] {
      work();
      const auto [result, seconds] = timed(device_, work);
      record(name, input, seconds, judge(result));
    });
  }

  void record(const char* name, const std::string& input, double seconds, const Check& check) {
    Report row;
    row.add("operation", name);
    row.add("input", input);
    row.add("seconds", seconds);
    add_check(row, check);
    operations_.push_back(Value::object(row.fields));
    report_.text += fmt::format("{:<18}{:<28}{:>10.1e}{:>9.3f} ms{}\n", name, input, check.residual,
                                1e3 * seconds, check.passed() ? "" : "  FAILED");
    if (report_.failure.empty() && !check.passed()) {
      report_.failure = fmt::format("{}: {}", name, row.failure);
    }
  }

  std::int64_t ceil_part(std::int64_t parts) const { return (size_ + parts - 1) / parts; }

  SparseMatrix sparse_matrix(std::int64_t n) {
    const std::int64_t count = n * entries_per_row;
    std::vector<std::int64_t> rows(count);
    std::vector<std::int64_t> cols(count);
    for (std::int64_t i = 0; i < count; ++i) {
      rows[i] = i / entries_per_row;
      cols[i] = random_.below(n);
    }
    const ArrayOptions on_cpu{.device = "cpu"};
    return sparse::coo_array(random_.array({count}, dtype_), asarray(rows, {count}, on_cpu),
                             asarray(cols, {count}, on_cpu), {n, n})
        .asformat(Format::csr);
  }

  /// Hermitian and safely positive definite.
  Array gram_matrix(std::int64_t n) {
    const Array x = random_.array({n, n}, dtype_);
    return matmul(x, conj(x).mT()) + n * eye(n, n, {dtype_, "cpu"});
  }

  Device device_;
  DType dtype_;
  std::int64_t size_;
  Random random_;
  Report report_;
  std::vector<Value> operations_;
  Tasks rehearsals_;
  Tasks shows_;
};

}  // namespace

Report run_demo(const Arguments& arguments) { return Demo(arguments).run(); }

}  // namespace tercet::cli
