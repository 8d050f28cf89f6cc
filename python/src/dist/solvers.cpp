#include "dist/solvers.hpp"

#include "binding/class.hpp"
#include "binding/path.hpp"
#include "sparse/casters.hpp"
#include "tercet/dist_solvers.hpp"

namespace tercet::python {

using dist::Communicator;
using dist::Matrix;
using dist::Partition;
using dist::Renumbering;
using dist::Vector;

namespace {

template <auto Load>
auto load(const Communicator& comm, const std::filesystem::path& file,
          const std::optional<Partition>& rows, std::int64_t block_size, std::optional<DType> dtype,
          bool zero_based, const std::optional<std::string>& member) {
  return Load(comm, file,
              {rows, block_size, {.dtype = dtype, .zero_based = zero_based, .member = member}});
}

std::variant<Vector, Matrix> apply(const Renumbering& self, nb::handle x) {
  if (const auto* a = get_if<Matrix>(x)) return without_gil([&] { return self.apply(*a); });
  if (const auto* v = get_if<Vector>(x)) return without_gil([&] { return self.apply(*v); });
  refuse("x", "a dist.Vector or dist.Matrix", x);
}

}  // namespace

void bind_dist_solvers(nb::handle m) {
  Class<Matrix>().placed_by([](const Matrix& a) { return a.comm().device(); });

  const std::string reading =
      "(comm, file, *, rows=None, block_size=1, dtype=None, zero_based=False, member=None)";
  def(m, "load_sparse" + reading, load<dist::load_sparse>,
      R"(A matrix from a file that every rank can open. Each keeps only its own rows.

Args:
    rows: How the rows are split; evenly by default.
    block_size: The default split keeps nodes of this many consecutive rows whole.
    dtype, zero_based, member: As for `tercet.io.load`.)");
  def(m, "load_dense" + reading, load<dist::load_dense>,
      "As `load_sparse`, for a vector or a block of vectors.");

  Class<Renumbering>(m, "Renumbering", "New numbers and ranks for the unknowns of a square matrix.")
      .property("partition", &Renumbering::partition, "Of the new numbers.")
      .property("old_numbers", &Renumbering::old_numbers, "Of this rank's new rows.")
      .def("apply(self, x, /)", apply,
           "A vector with its rows, or a matrix with its rows and columns, in the new order.",
           {.overloads = {"(self, x: Vector, /) -> Vector", "(self, x: Matrix, /) -> Matrix"}})
      .def("restore(self, x, /)", &Renumbering::restore,
           "A vector in the old order and on the old ranks.");
  def(m, "partition_graph(a, /, *, block_size=1)", dist::partition_graph,
      R"(A `Renumbering` that gives the ranks like counts of rows and small halos, by METIS.

Nodes of `block_size` consecutive rows stay whole. Rank 0 gathers their graph, without values.)");
}

}  // namespace tercet::python
