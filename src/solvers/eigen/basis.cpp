// Classical Gram-Schmidt on the fused passes of the Krylov kernels. A pass subtracts what the last
// one measured and measures again, so a Lanczos step reads the whole basis once, and then only the
// vectors along which more than rounding was left.

#include "solvers/eigen/basis.hpp"

#include <cmath>

#include "array/storage.hpp"
#include "backend/interface/krylov.hpp"
#include "core/fail.hpp"
#include "solvers/krylov/engine.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/reduction.hpp"

namespace tercet::detail::eigen {

namespace {

// Daniel, Gragg, Kaufman and Stewart: a pass that keeps half the squared length needs no other.
constexpr double enough_kept = 0.5;
constexpr int most_passes = 5;
// In units of eps, a loss of orthogonality that is not worth reading a vector to remove.
constexpr double negligible = 2;
// Random starts that must all lie in the basis before it counts as exhausted.
constexpr int start_attempts = 3;
// Products whose size is within this factor of 1 have squares, and noise, in range of a float32.
constexpr double safe_size = 0x1p12;

// The scalars that a pass reads.
constexpr int one_place = free_place;
constexpr int scale_place = free_place + 1;
constexpr int factors_place = free_place + 2;

void push(VectorProgram& pass, VectorOp op, i64 vector, i64 scalar, i64 count = 1) {
  pass.steps[pass.size++] = {op, static_cast<i32>(vector), static_cast<i32>(scalar),
                             static_cast<i32>(count)};
}

VectorProgram starting_with(i64 vector) {
  VectorProgram pass{};
  push(pass, VectorOp::set, vector, one_place);
  return pass;
}

double squared_length(const std::vector<Number>& values) {
  double sum = 0;
  for (const Number value : values) sum += std::norm(value);
  return sum;
}

std::optional<krylov::Band> band_of(const LinearOperator& op) {
  const SparseMatrix* a = op.sparse();
  return a != nullptr && a->format() == Format::csr ? krylov::Band::of(*a) : std::nullopt;
}

}  // namespace

Basis::Basis(const KrylovProblem& problem, const Outliers& outliers, i64 capacity, u64 seed)
    : problem_(problem),
      outliers_(outliers),
      band_(band_of(problem.op)),
      capacity_(capacity),
      eps_(epsilon(problem.op.dtype())),
      rows_(krylov::allocate_rows(backend_of(problem.op.device()), problem.op.dtype(),
                                  capacity + (problem.inner ? 2 : 1), problem.op.rows())),
      h_(capacity + 1, capacity),
      random_(problem.ranks.random(seed)),
      partial_sums_(empty({most_sums * KrylovJob::most_parts(larger<i64>(problem.op.rows(), 1))},
                          {rows_.dtype(), rows_.device()})) {
  fill_with(rows_, 0);
}

void Basis::run(const VectorProgram& pass, const BandView& band) const {
  backend_of(rows_).run(KrylovJob{.vectors = matrices_of(rows_),
                                  .band = band,
                                  .scalars = span_of(scalars_),
                                  .partial_sums = span_of(partial_sums_),
                                  .pass = pass});
}

void Basis::measure(VectorProgram pass, i64 source, i64 end, Projection& result) {
  for (i64 first = result.first; first < end; first += most_sums, pass = starting_with(source)) {
    pass.sums = static_cast<i32>(lesser<i64>(most_sums, end - first));
    push(pass, VectorOp::dot, first, 0, pass.sums);
    run(pass);
    const Array sums = problem_.ranks.sum(scalars_.slice(0, {sums_place, sums_place + pass.sums}));
    for (const Number sum : sums.to_device("cpu").to_vector<Number>()) result.along.push_back(sum);
  }
  result.square = result.along.back().real();
  result.along.pop_back();
  require_finite(problem_.name, result.square);
}

void Basis::sweep(i64 j, const Projection& part, double scale, Projection* next) {
  Small scalars(1, factors_place + capacity_);
  scalars(0, one_place) = 1;
  scalars(0, scale_place) = scale;
  VectorProgram pass = starting_with(j);
  for (i64 i = part.first; i < part.first + std::ssize(part.along); ++i) {
    scalars(0, factors_place + i) = part.along[i - part.first];
    if (part.along[i - part.first] == 0.0) continue;
    // A run grows over zeros too once the program has room only for its last three steps.
    VectorStep& last = pass.steps[pass.size - 1];
    if (pass.size > 1 && (last.vector + last.count == i || pass.size == most_vector_steps - 3)) {
      last.count = static_cast<i32>(i + 1 - last.vector);
    } else {
      push(pass, VectorOp::subtract, i, factors_place + i);
    }
  }
  scalars_ = contiguous(scalars.to_array(rows_.dtype(), rows_.device())[0]);
  if (scale != 1) push(pass, VectorOp::scale, 0, scale_place);
  if (pass.size > 1) push(pass, VectorOp::store, j, 0);
  if (next == nullptr || problem_.inner) run(pass);
  if (next == nullptr) return;
  if (!problem_.inner) return measure(pass, j, j + 1, *next);

  const i64 spare = capacity_ + 1;
  problem_.inner->apply(rows_[j], rows_[spare]);
  measure(starting_with(spare), spare, j + 1, *next);
  if (next->square < 0 &&
      -next->square > std::sqrt(eps_) * length(rows_[j]) * length(rows_[spare])) {
    throw LinAlgError(
        fmt::format("{}: M (under buckling, A) is not positive definite", problem_.name), 0, 1);
  }
}

double Basis::orthonormalize(i64 j, i64 near, std::vector<Number>& along) {
  Projection part{near};
  sweep(j, {}, 1, &part);
  const double noise = eps_ * eps_ * part.square;
  for (int pass = 0; pass < most_passes && part.square > noise; ++pass) {
    for (i64 i = part.first; i < j; ++i) along[i] += part.along[i - part.first];
    const double rest = part.square - squared_length(part.along);
    if (part.first == 0 && rest >= enough_kept * part.square) {
      const double size = std::sqrt(rest);
      for (Number& factor : part.along) {
        if (std::abs(factor) <= negligible * eps_ * size) factor = 0;
      }
      sweep(j, part, 1 / size, nullptr);
      outliers_.remove_from(rows_[j]);
      return size;
    }
    Projection next;
    sweep(j, part, 1, &next);
    part = std::move(next);
  }
  return 0;
}

bool Basis::adopt(i64 j) {
  outliers_.remove_from(rows_[j]);
  const double size = length(rows_[j]);
  require_finite(problem_.name, size);
  rows_[j] *= unit_scale(size);
  std::vector<Number> along(j);
  const double rest = orthonormalize(j, 0, along);
  return rest > 0 && rest > static_cast<double>(j) * eps_ * std::sqrt(squared_length(along));
}

void Basis::replace_at_random(i64 j) {
  const i64 n = problem_.op.rows();
  exhausted_ = true;
  for (int attempt = 0; attempt < start_attempts && exhausted_ && j < dimension(); ++attempt) {
    rows_[j].assign(random_.next(n, rows_.dtype(), rows_.device()));
    exhausted_ = !adopt(j) || !bring_into_range(j);
  }
}

bool Basis::bring_into_range(i64 j) {
  return !(problem_.inverted && problem_.inner) || multiply(j, 0);
}

bool Basis::multiply(i64 j, double shift) {
  rows_[j].assign(problem_.op.apply(rows_[j]) - rows_[j] * shift);
  ++products_;
  return adopt(j);
}

void Basis::start(i64 count, const std::optional<Array>& vector) {
  const Small kept = h_.block(0, 0, count, count);
  h_ = Small(capacity_ + 1, capacity_);
  h_.set_block(0, 0, kept);
  size_ = arrow_ = count;
  scale_ = 0;
  exhausted_ = false;
  if (vector) rows_[count].assign(*vector / length(*vector));
  if (!vector || !adopt(count) || !bring_into_range(count)) replace_at_random(count);
}

void Basis::purify(double shift) {
  for (i64 j = 0; j < size_; ++j) {
    const Array before = rows_[j].copy();
    if (multiply(j, shift)) continue;
    rows_[j].assign(before);
    if (!adopt(j)) replace_at_random(j);
  }
}

void Basis::apply(i64 j) {
  ++products_;
  if (!band_) return problem_.op.apply(rows_[j], rows_[j + 1]);
  VectorProgram pass{};
  push(pass, VectorOp::product, j, 0);
  push(pass, VectorOp::store, j + 1, 0);
  run(pass, band_->view());
}

void Basis::step() {
  const i64 j = size_++;
  const Array product = rows_[j + 1];
  apply(j);
  outliers_.remove_from(product);
  if (scale_ == 0) {
    const double size = length(product) / length(rows_[j]);
    scale_ = size > 1 / safe_size && size < safe_size ? 1 : unit_scale(size);
  }
  if (scale_ != 1) product *= scale_;

  std::vector<Number> along(j + 1);
  const double rest = orthonormalize(j + 1, problem_.hermitian && j > arrow_ ? j - 1 : 0, along);
  if (problem_.hermitian) {
    h_(j, j) = along[j].real() / scale_;
  } else {
    for (i64 i = 0; i <= j; ++i) h_(i, j) = along[i] / scale_;
  }
  if (rest > 0 && size_ < dimension()) {
    h_(j + 1, j) = rest / scale_;
  } else {
    // The space is invariant.
    scale_ = 0;
    replace_at_random(j + 1);
  }
}

void Basis::extend(i64 count, const solvers::EigenHooks& hooks) {
  while (size_ < count && !full()) {
    check_interrupt(problem_.name, problem_.ranks, hooks);
    step();
  }
}

void Basis::truncate(const Schur& form, i64 still, i64 count) {
  const Small turn = form.q.block(still, still, size_ - still, count - still);
  rows_.slice(0, {still, count})
      .assign(matmul(turn.to_array(rows_.dtype(), rows_.device()).mT(),
                     rows_.slice(0, {still, size_})));
  if (count < size_) rows_[count].assign(rows_[size_]);
  const double last = residual();
  h_ = Small(capacity_ + 1, capacity_);
  h_.set_block(0, 0, form.t.block(0, 0, count, count));
  for (i64 j = 0; j < count; ++j) h_(count, j) = last * form.q(size_ - 1, j);
  size_ = arrow_ = count;
}

Array Basis::columns(i64 count) const { return rows_.slice(0, {0, count}).mT().copy(); }

Array Basis::columns(const Small& factor) const {
  const DType dtype = result_type(rows_.dtype(), DType::complex64);
  return matmul(rows_.slice(0, {0, factor.rows()}).astype(dtype).mT(),
                factor.to_array(dtype, rows_.device()));
}

Array Basis::sum(i64 first, i64 end) const {
  return tercet::sum(rows_.slice(0, {first, end}), {.axis = Axes{0}});
}

}  // namespace tercet::detail::eigen
