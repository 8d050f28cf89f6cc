// `tercet.dist`: arrays and matrices that are split among processes.

#include "tercet/dist.hpp"
#include "binding/class.hpp"
#include "dist/solvers.hpp"
#include "dist/transport.hpp"
#include "modules.hpp"
#include "solvers/casters.hpp"
#include "sparse/casters.hpp"

namespace tercet::python {

using dist::Communicator;
using dist::Matrix;
using dist::Partition;
using dist::Reduction;
using dist::Vector;

template <>
inline const Words<Reduction> words<Reduction> = {{"sum", Reduction::sum},
                                                  {"max", Reduction::max},
                                                  {"min", Reduction::min},
                                                  {"prod", Reduction::prod}};

namespace {

template <class T>
Object<"bool"> is_equal(const T& self, nb::handle other) {
  const T* found = get_if<T>(other);
  if (found == nullptr) return nb::not_implemented();
  return nb::bool_(self == *found);
}

std::vector<std::int64_t> to_integers(const Argument& given, std::string_view each) {
  if (!nb::isinstance<nb::iterable>(given.object)) given.refuse("a sequence of integers");
  std::vector<std::int64_t> values;
  for (const nb::handle item : given.object) values.push_back(to_integer(item, each));
  return values;
}

Partition make_partition(const Unconverted<"collections.abc.Iterable[int]">& offsets) {
  return Partition(to_integers(offsets, "an offset"));
}

TupleOf<std::int64_t> offsets_of(const Partition& p) { return {p.offsets()}; }

Object<"slice"> range_of(const Partition& p, int rank) {
  const Slice own = p.range(rank);
  return nb::slice(to_python(own.start), to_python(own.stop), nb::none());
}

void bind_partition(nb::handle m) {
  using Self = const Partition&;
  Class<Partition>(m, "Partition", "Consecutive indices for each rank in turn.")
      .init("(self, offsets)", make_partition,
            "From where each rank's indices start, and the count of all.")
      .def_static("even(size, ranks)", Partition::even,
                  "Counts that differ by at most one, the larger ones first.")
      .property("offsets", offsets_of)
      .property("ranks", &Partition::ranks)
      .property("size", &Partition::size)
      .def("range(self, rank)", range_of, "That rank's indices, as a slice.")
      .def("owner(self, index)", &Partition::owner, "The rank that has this index.", keep_gil())
      .def("__eq__(self, other, /)", is_equal<Partition>)
      .def(
          "__hash__(self)", [](Self p) { return nb::hash(to_python(offsets_of(p))); }, nullptr,
          keep_gil())
      .def("__repr__(self)",
           [](Self p) { return nb::str("Partition({})").format(to_python(offsets_of(p))); });
}

Communicator make_communicator(nb::handle comm,
                               const Unconverted<"tercet.typing.DeviceLike | None">& where,
                               std::optional<bool> nccl, double grace, double silence,
                               double timeout) {
  const auto transport = to_transport(comm, timeout);
  // Only now does an uncaught exception end the job, and a rank may well lack its device.
  const Device device = convert<Device>(where);
  return without_gil(
      [&] { return Communicator(transport, {device, nccl, grace, silence, timeout}); });
}

std::vector<Communicator> make_local(const std::vector<Device>& devices, bool nccl, double grace,
                                     double silence, double timeout) {
  return dist::local_communicators(
      devices, {.nccl = nccl, .grace = grace, .silence = silence, .timeout = timeout});
}

/// The end of a signature that takes the times of `CommunicatorOptions`.
std::string time_parameters() {
  const dist::CommunicatorOptions defaults{.device = "cpu"};
  return "grace=" + std::to_string(defaults.grace) +
         ", silence=" + std::to_string(defaults.silence) +
         ", timeout=" + std::to_string(defaults.timeout) + ")";
}

/// Whether it is a list of arrays, rather than the nested numbers of one.
bool is_list_of_parts(nb::handle object) {
  if (!is_tuple_or_list(object) || nb::len(object) == 0) return false;
  for (const nb::handle item : object) {
    if (is_tuple_or_list(item) || is_number(item)) return false;
  }
  return true;
}

std::variant<Array, std::vector<Array>> all_to_all(
    const Communicator& comm, const Unconverted<"tercet.typing.ArrayLike">& x,
    const Unconverted<"collections.abc.Iterable[int] | None">& counts) {
  if (counts.object.is_none() && is_list_of_parts(x.object)) {
    const auto parts = convert<std::vector<Array>>(x);
    return without_gil([&] { return comm.all_to_all(parts); });
  }
  const Array& rows = convert<Array>(x);
  const auto sizes =
      counts.object.is_none() ? std::nullopt : std::optional(to_integers(counts, "a count"));
  return without_gil([&] { return comm.all_to_all(rows, sizes); });
}

Array broadcast(const Communicator& comm, const Unconverted<"tercet.typing.ArrayLike | None">& x,
                int root) {
  const auto own = root == comm.rank() ? convert<std::optional<Array>>(x) : std::nullopt;
  return without_gil([&] { return comm.broadcast(own, root); });
}

void leave(const Communicator& comm, nb::handle /*type*/, nb::handle error,
           nb::handle /*traceback*/) {
  const nb::object failure = from_python("tercet._mpi", "describe_failure")(error);
  if (failure.is_none()) return;
  const std::string message = to_text(failure, "failure");
  without_gil([&] { comm.report_failure(message); });
}

void bind_communicator(nb::handle m) {
  using C = Communicator;
  Class<dist::Traffic>(m, "Traffic", "What one rank has handed to MPI and NCCL.")
      .property("bytes_sent", &dist::Traffic::bytes_sent)
      .property("messages", &dist::Traffic::messages)
      .property("collectives", &dist::Traffic::collectives);
  Class<C>(m, "Communicator",
           "A group of ranks with a device each. In a `with` block, an exception that not "
           "every rank has ends the job.")
      .init("(self, comm, *, device=None, nccl=None, " + time_parameters(), make_communicator,
            "From a communicator of mpi4py's, or None for this process alone. `nccl` defaults to "
            "whether every rank has a CUDA device. A rank that fails waits `grace` seconds for the "
            "others to fail too. One counts as dead after `silence` seconds without a heartbeat, "
            "and no wait lasts longer than `timeout`.")
      .property("rank", &C::rank)
      .property("size", &C::size)
      .property("device", &C::device)
      .property("uses_nccl", &C::uses_nccl)
      .property("has_heartbeat", &C::has_heartbeat,
                "Whether `silence` is watched. Under MPI that needs THREAD_MULTIPLE.")
      .def("traffic(self)", &C::traffic, "What this rank has sent so far.")
      .def("all_reduce(self, x, /, op='sum')", &C::all_reduce,
           "The 'sum', 'prod', 'max' or 'min' of the ranks' arrays, element by element.")
      .def("reduce(self, x, /, op='sum', root=0)", &C::reduce,
           "`all_reduce` on the rank `root`, and None on the others.")
      .def("reduce_scatter(self, x, /, op='sum')", &C::reduce_scatter,
           "This rank's rows of `all_reduce`, under `Partition.even`.")
      .def("broadcast(self, x, /, root=0)", broadcast,
           "The array of `root`. The other ranks may pass None.")
      .def("all_gather(self, x, /)", &C::all_gather,
           "The ranks' rows one after another; their counts may differ.")
      .def("all_to_all(self, x, /, counts=None)", all_to_all,
           "Sends each rank in turn the next `counts[rank]` rows, by default as `Partition.even` "
           "has it, and gives the rows from all ranks. A list with an array for each rank gives "
           "such a list.",
           {.overloads = {"(self, x: list[tercet.Array], /) -> list[tercet.Array]",
                          "(self, x: tercet.typing.ArrayLike, /, counts: "
                          "collections.abc.Iterable[int] | None = None) -> tercet.Array"}})
      .def("split(self, color, key=0)", &C::split,
           "The communicator of the ranks that pass this `color`, numbered by `key` and then as "
           "they are here. A rank that passes None gets None.")
      .def("send(self, x, /, dest)", &C::send, "Waits until `dest` has called `receive`.")
      .def("receive(self, source)", &C::receive, "The array that `source` sends.")
      .def("send_receive(self, x, /, dest, source)", &C::send_receive,
           "Both at once, so that a ring of ranks cannot wait for itself. Its peers must call it "
           "too.")
      .def("barrier(self)", &C::barrier, "Waits for every rank.")
      .def(
          "__enter__(self)", [](Instance<C> self) { return self; }, nullptr, keep_gil())
      .def("__exit__(self, type, error, traceback, /)", leave)
      .def("__eq__(self, other, /)", is_equal<C>)
      .def("__repr__(self)", [](const C& comm) {
        return nb::str("<Communicator: rank {} of {} on {}>")
            .format(comm.rank(), comm.size(), comm.device());
      });
  def(m, "local_communicators(devices, *, nccl=False, " + time_parameters(), make_local,
      "A communicator for each device, without MPI. Use each from a thread of its own. Data goes "
      "from device to device, or by NCCL if that is asked for.");
}

/// What vectors and matrices have in common.
template <class T>
Class<T> bind_split(nb::handle m, const char* name, const char* doc) {
  return Class<T>(m, name, doc)
      .property("comm", &T::comm)
      .property("shape", &T::shape, "Of the whole.")
      .property("dtype", &T::dtype)
      .def("__repr__(self)", [name](const T& x) {
        return nb::str("<dist.{} {} of {} on {} ranks>")
            .format(name, to_python(x.shape()), to_python(x.dtype()), x.comm().size());
      });
}

void bind_vector(nb::handle m) {
  bind_split<Vector>(m, "Vector", "A vector or a block of vectors, split by rows among the ranks.")
      .init(
          "(self, comm, local)",
          [](const Communicator& comm, const Array& local) { return Vector(comm, local); },
          "From this rank's rows.")
      .property("partition", &Vector::partition)
      .property("local", &Vector::local, "This rank's rows.")
      .def("gather(self)", &Vector::gather, "All of it, on every rank.");
  def(m, "inner(x, y, /)", dist::inner, "`x.conj().T @ y`, on every rank.");
  def(m, "norm(x, /)", dist::norm, "The Euclidean or Frobenius norm, on every rank.");
  def(
      m, "qr(a, /)",
      [](const Vector& a) {
        const auto [q, r] = dist::qr(a);
        return std::tuple(q, r);
      },
      "Q, split as the tall matrix is, and R, the same on every rank.");
}

/// Host values stay on the CPU, where the rows are split.
Matrix make_matrix(const Communicator& comm,
                   const Unconverted<"tercet.typing.SparseLike">& local_rows,
                   const Unconverted<"tercet.dist.Partition | None">& columns) {
  const SparseMatrix rows = to_sparse(local_rows.object, local_rows.name, nb::cast(Array()));
  if (!columns.object.is_none() && get_if<Partition>(columns.object) == nullptr)
    columns.refuse("a Partition");
  const auto split = convert<std::optional<Partition>>(columns);
  return without_gil([&] { return Matrix(comm, rows, split); });
}

std::variant<Vector, Matrix> multiply(const Matrix& a, nb::handle other) {
  if (const auto* b = get_if<Matrix>(other))
    return without_gil([&] { return dist::matmul(a, *b); });
  if (const auto* x = get_if<Vector>(other))
    return without_gil([&] { return dist::matmul(a, *x); });
  refuse("the right operand", "a dist.Vector or dist.Matrix", other);
}

void bind_matrix(nb::handle m) {
  bind_split<Matrix>(m, "Matrix", "A sparse matrix, split by rows among the ranks.")
      .init("(self, comm, local_rows, *, columns=None)", make_matrix,
            "Copies this rank's rows, which have the columns of the whole. `columns` tells how the "
            "vectors that it multiplies are split: by default as its rows if it is square, else "
            "evenly.")
      .property("row_partition", &Matrix::row_partition)
      .property("column_partition", &Matrix::column_partition)
      .property("nnz", &Matrix::nnz, "Of the whole.")
      .property("halo_size", &Matrix::halo_size,
                "The entries of a vector that this rank fetches for a product.")
      .property("diagonal_block", &Matrix::diagonal_block,
                "This rank's rows at its own columns, from which to make a preconditioner.")
      .def("local_rows(self)", &Matrix::local_rows, "A copy of this rank's rows.")
      .def("as_operator(self)", &Matrix::as_operator,
           "The matrix on each rank's part of a vector, for the Krylov methods.")
      .def("__matmul__(self, other, /)", multiply, nullptr,
           {.overloads = {"(self, other: Vector, /) -> Vector",
                          "(self, other: Matrix, /) -> Matrix"}});
}

}  // namespace

void bind_dist(nb::handle m) {
  bind_partition(m);
  bind_communicator(m);
  bind_vector(m);
  bind_matrix(m);
  bind_dist_solvers(m);
}

}  // namespace tercet::python
