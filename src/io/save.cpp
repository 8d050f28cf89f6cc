// Picks a writer by the file's name.

#include "core/fail.hpp"
#include "io/matrix_market.hpp"
#include "io/npy.hpp"
#include "tercet/io.hpp"

namespace tercet::io {

using namespace detail;
using std::filesystem::path;

namespace {

struct Plan {
  explicit Plan(const path& file) : destination(file) {
    std::string name = lowercase(file.filename().string());
    gzip = name.ends_with(".gz");
    if (gzip) name.erase(name.rfind('.'));
    if (name.ends_with(".npy")) {
      format = FileFormat::npy;
    } else if (!name.ends_with(".mtx") && !destination.is_stream) {
      fail("{}: the name gives no format (end it in .mtx or .npy, with or without .gz)",
           file.string());
    }
  }

  Destination destination;
  FileFormat format = FileFormat::matrix_market;
  bool gzip = false;
};

}  // namespace

FileFormat output_format(const path& file) { return Plan(file).format; }

void save(const path& file, const Array& x) {
  const Plan plan(file);
  if (plan.format == FileFormat::matrix_market && x.ndim() != 1 && x.ndim() != 2) {
    fail("{}: Matrix Market holds a matrix or a vector, not shape {} (save it as .npy)",
         file.string(), to_string(x.shape()));
  }
  Output output(plan.destination, plan.gzip);
  if (plan.format == FileFormat::npy) {
    npy::write(output, x);
  } else {
    matrix_market::write(output, x);
  }
  output.commit();
}

void save(const path& file, const SparseMatrix& a) {
  const Plan plan(file);
  if (plan.format == FileFormat::npy) {
    fail("{}: .npy holds no sparse matrix (save it as .mtx, or make it dense with toarray)",
         file.string());
  }
  Output output(plan.destination, plan.gzip);
  matrix_market::write(output, is_blocked(a.format()) ? a.asformat(Format::csr) : a);
  output.commit();
}

}  // namespace tercet::io
