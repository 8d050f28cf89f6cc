// The distributed matrix and its products.

#include "autodiff/rules.hpp"
#include "core/fail.hpp"
#include "dist/agreement.hpp"
#include "dist/derivative.hpp"
#include "dist/row_block.hpp"
#include "linalg/factorization.hpp"
#include "sparse/formats/pattern.hpp"
#include "tercet/creation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/sparse_operations.hpp"

namespace tercet::dist {

using namespace detail;

inline void list_arrays(Operands& list, const Matrix& a) { list.add(a.diagonal_block()); }

namespace {

std::string describe(const Partition& partition) {
  std::string text;
  for (const i64 offset : partition.offsets()) text += fmt::format(" {}", offset);
  return text;
}

/// Throws ArgumentError unless the rows of the right operand suit the columns of `a`.
void require_conforming(const Matrix& a, const Communicator& comm, const Partition& rows) {
  const Partition& columns = a.column_partition();
  if (comm != a.comm()) fail("matmul: the operands have different communicators");
  if (rows.size() != columns.size()) {
    fail("matmul: inner sizes {} and {} differ", columns.size(), rows.size());
  }
  if (rows == columns) return;
  int rank = 0;
  while (rows.count(rank) == columns.count(rank)) ++rank;
  fail(
      "matmul: rank {} has {} of the matrix's columns but {} of the other operand's rows; give the "
      "matrix that operand's partition as its columns",
      rank, columns.count(rank), rows.count(rank));
}

// The diagonal blocks and the local rows stand first, for the rules on devices and dtypes.

void times_vector_shape(OpContext& call, const SparseMatrix& block, const Array& local,
                        const Matrix& /*a*/, bool transposes) {
  call.gives(with_rows(local, transposes ? block.cols() : block.rows()));
}

Array times_vector(const OpContext& call, const SparseMatrix& /*block*/, const Array& local,
                   const Matrix& a, bool transposes) {
  Array y = call.allocate();
  const RowBlock& block = DistInternals::block(a);
  transposes ? block.multiply_transposed(contiguous(local), y)
             : block.multiply(contiguous(local), y);
  return y;
}

/// This rank's rows of `a x`, or of `aᵀ x`.
Array multiply_local(const Matrix& a, const Array& local, bool transposes);

constexpr const char* constant_entries =
    "a distributed matrix keeps its entries in parts that carry no derivative";

void require_constant(const char* operation, bool is_variable) {
  if (!is_variable) return;
  fail<Unsupported>(
      "{} cannot be differentiated: {}. To take them for constants, pass it stop_gradient(a)",
      operation, constant_entries);
}

/// The product by the vector, which is the call's second operand.
Array multiply_derivative(const ops::Invocation& call, const Array& given, bool transposes) {
  const auto& a = option_of<Matrix>(call);
  meet_at_rule(a.comm(), call);
  return DistInternals::group(a.comm()).run(
      "matmul", [&] { return multiply_local(a, given, transposes != option_of<bool>(call)); });
}

constexpr Derivative times_vector_derivative{
    [](const ops::Invocation& call, const ops::Values& cotangents) {
      const Array g = conjugated(*array_at(cotangents, 0));
      return ops::Values{{}, conjugated(multiply_derivative(call, g, /*transposes=*/true))};
    },
    [](const ops::Invocation& call, const ops::Values& tangents) {
      require_constant("dist.matmul",
                       data_of(tangents[0]) != nullptr || array_at(tangents, 1) == nullptr);
      return ops::Values{multiply_derivative(call, *array_at(tangents, 1), /*transposes=*/false)};
    },
    reads::nothing};

void times_matrix_shape(OpContext& call, const SparseMatrix& first, const SparseMatrix& second,
                        const Matrix& a, const Matrix& b) {
  require_conforming(a, b.comm(), b.row_partition());
  call.gives_sparse({first.rows(), second.cols()}, call.dtype());
}

Matrix times_matrix(const OpContext& /*call*/, const SparseMatrix& /*first*/,
                    const SparseMatrix& /*second*/, const Matrix& a, const Matrix& b) {
  const RowBlock& left = DistInternals::block(a);
  const auto needed_rows = [&] {
    const SparseMatrix own = b.local_rows();
    const SparseMatrix ghosts = left.halo().fetch(sparse::select(own, left.halo().shared()));
    const i64 before = left.halo().ghosts_before();
    return sparse::vstack({sparse::select(ghosts, Slice{.stop = before}), own,
                           sparse::select(ghosts, Slice{.start = before})});
  };
  const SparseMatrix product = tercet::matmul(left.compact_rows(), needed_rows());
  return {a.comm(), product, b.column_partition()};
}

const Primitive times_vector_op(
    "dist.matmul", {.aliases = "dist_matmul", .waits = true}, times_vector_shape, times_vector,
    [](Samples& s) {
      const Matrix a(sample_communicator(s), s.sparse());
      matmul(a, Vector(a.comm(), s.matrix(6, 2)));
      matmul(a, a);
    },
    times_vector_derivative);
const Primitive times_matrix_op("dist.matmul", {.waits = true, .no_derivative = constant_entries},
                                times_matrix_shape, times_matrix);

Array multiply_local(const Matrix& a, const Array& local, bool transposes) {
  require_constant("dist.matmul", is_differentiated(a.diagonal_block().data()));
  return apply(times_vector_op, a.diagonal_block(), local, a, transposes);
}

}  // namespace

Matrix::Matrix(const Communicator& comm, const SparseMatrix& local_rows,
               const std::optional<Partition>& columns) {
  constexpr const char* name = "dist.Matrix";
  Group& group = DistInternals::group(comm);
  block_ = group.run(name, [&] {
    require_constant(name, is_differentiated(local_rows.data()));
    const i64 cols = local_rows.cols();
    group.require_same(name, fmt::format("{} columns of {}{}", cols, local_rows.dtype(),
                                         columns ? ", split at" + describe(*columns) : ""));
    const Partition rows = group.partition_of(local_rows.rows());
    const Partition split =
        columns.value_or(rows.size() == cols ? rows : Partition::even(cols, comm.size()));
    if (split.ranks() != comm.size() || split.size() != cols) {
      fail("{}: the partition splits {} columns among {} ranks, not {} among {}", name,
           split.size(), split.ranks(), cols, comm.size());
    }
    const i64 first = split.first(comm.rank());
    return std::make_shared<RowBlock>(
        comm, rows, split,
        RowBlock::Parts::of(local_rows, first, first + split.count(comm.rank()), comm.device()));
  });
}

const Communicator& Matrix::comm() const { return block_->comm(); }
const Partition& Matrix::row_partition() const { return block_->rows(); }
const Partition& Matrix::column_partition() const { return block_->columns(); }
i64 Matrix::nnz() const { return block_->nnz(); }
SparseMatrix Matrix::local_rows() const { return block_->full_rows(); }
const SparseMatrix& Matrix::diagonal_block() const { return block_->diagonal(); }
i64 Matrix::halo_size() const { return std::ssize(block_->halo().ghosts()); }

solvers::LinearOperator Matrix::as_operator() const {
  require_one_kind("as_operator", comm());
  const solvers::Product forward = [block = block_](const Array& x, const Array& y) {
    DistInternals::group(block->comm()).run("matmul", [&] { block->multiply(x, y); });
  };
  const solvers::Product backward = [block = block_](const Array& x, const Array& y) {
    DistInternals::group(block->comm()).run("matmul", [&] {
      if (!is_complex(x.dtype())) return block->multiply_transposed(x, y);
      block->multiply_transposed(conj(x), y);
      y.assign(conj(y));
    });
  };
  return solvers::LinearOperator(solvers::OperatorFunctions{.shape = diagonal_block().shape(),
                                                            .dtype = factor_dtype(dtype()),
                                                            .device = comm().device(),
                                                            .matvec = forward,
                                                            .matmat = forward,
                                                            .rmatvec = backward,
                                                            .rmatmat = backward,
                                                            .sum_over_ranks = rank_sum_of(comm())});
}

Vector matmul(const Matrix& a, const Vector& x) {
  Group& group = DistInternals::group(a.comm());
  return group.run("matmul", [&] {
    require_conforming(a, x.comm(), x.partition());
    return DistInternals::vector(a.comm(), a.row_partition(),
                                 multiply_local(a, x.local(), /*transposes=*/false));
  });
}

Matrix matmul(const Matrix& a, const Matrix& b) {
  return DistInternals::group(a.comm()).run_operation(times_matrix_op, a.diagonal_block(),
                                                      b.diagonal_block(), a, b);
}

}  // namespace tercet::dist

namespace tercet::solvers {

LinearOperator::LinearOperator(const dist::Matrix& matrix) : LinearOperator(matrix.as_operator()) {}

}  // namespace tercet::solvers
