#include "backend/interface/band.hpp"
#include "core/fail.hpp"
#include "linalg/solve/growth_check.hpp"
#include "linalg/solve/implicit.hpp"
#include "tercet/factors.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/reduction.hpp"
#include "tercet/solves.hpp"

namespace tercet::linalg {

using namespace detail;

namespace {

using ops::Invocation;
using ops::Values;

/// Calls `visit(band, rows, columns)` for each row of the bands that has entries of a matrix of
/// order n, with where those lie in the matrix.
template <class Visit>
void for_each_band(Bandwidths widths, i64 n, const Visit& visit) {
  for (i64 drop = -lesser(widths.upper, n - 1); drop <= lesser(widths.lower, n - 1); ++drop) {
    const i64 top = larger<i64>(drop, 0);
    const i64 left = larger<i64>(-drop, 0);
    visit(widths.upper + drop, Slice{top, n - left}, Slice{left, n - top});
  }
}

/// A y, for `y` [..., n, k] with the whole batch.
Array multiply(Bandwidths widths, const Array& bands, const Array& y) {
  Array product = allocate_filled(owner_of(y), result_type(bands.dtype(), y.dtype()), y.shape(), 0);
  for_each_band(widths, y.shape()[-2], [&](i64 band, const Slice& rows, const Slice& columns) {
    product.slice(-2, rows) +=
        as_column(bands.select(-2, band).slice(-1, columns)) * y.slice(-2, columns);
  });
  return product;
}

/// For matrices that are not empty.
class Factors {
 public:
  Factors(Bandwidths widths, const Array& bands)
      : n_(bands.shape()[-1]),
        lower_(lesser(widths.lower, n_ - 1)),
        upper_(lesser(widths.upper, n_ - 1)) {
    Backend& on = backend_of(bands);
    const Shape batch = bands.shape().first(-2);
    columns_ = allocate_filled(on, bands.dtype(), extend(batch, {n_, 2 * lower_ + upper_ + 1}), 0);
    pivots_ = allocate(on, DType::int32, extend(batch, {1, n_}));
    info_ = allocate(on, DType::int32, batch);
    copy_into(bands.slice(-2, {widths.upper - upper_, widths.upper + lower_ + 1}).mT(),
              columns_.slice(-1, {.start = lower_}));
    on.run(EliminateBand{{matrices_of(columns_), matrices_of(pivots_), lower_, upper_},
                         span_of(info_)});
  }

  const Array& info() const { return info_; }
  Pivots pivots() const { return {columns_.select(-1, lower_ + upper_)}; }

  /// Overwrites the right-hand sides.
  void substitute(const RightHandSides& x) const {
    if (x.columns().size() == 0) return;
    const Array vectors = contiguous(x.columns().mT());
    backend_of(vectors).run(SubstituteBand{
        {matrices_of(x.repeated(columns_)), matrices_of(x.repeated(pivots_)), lower_, upper_},
        matrices_of(vectors).transposed()});
    if (!overlaps(vectors, x.columns())) copy_into(vectors.mT(), x.columns());
  }

 private:
  i64 n_;
  i64 lower_;
  i64 upper_;
  Array columns_;
  Array pivots_;
  Array info_;
};

void banded_shape(OpContext& call, const Array& bands, const Array& b, Bandwidths widths,
                  const SolveOptions& /*options*/) {
  require_matrices(call.name(), bands);
  if (widths.lower < 0 || widths.upper < 0 ||
      bands.shape()[-2] - 1 - widths.lower != widths.upper) {
    fail("solve_banded: {} diagonals below the main one and {} above do not go with bands {}",
         widths.lower, widths.upper, bands.shape());
  }
  const i64 n = bands.shape()[-1];
  call.gives(solution_shape(call.name(), extend(bands.shape().first(-2), {n, n}), b.shape()));
}

Array run_banded(const OpContext& call, const Array& given, const Array& b, Bandwidths widths,
                 const SolveOptions& options) {
  const Array bands = given.astype(call.dtype());
  if (widths.lower == 1 && widths.upper == 1) {
    return solve_tridiagonal(bands.select(-2, 2).slice(-1, {.stop = -1}), bands.select(-2, 1),
                             bands.select(-2, 0).slice(-1, {.start = 1}), b, options);
  }
  const RightHandSides x(bands, b);
  if (bands.size() == 0) return x.result();
  const Factors factors(widths, bands);
  factors.substitute(x);
  const auto equations = [&](const Pick& pick) -> Equations {
    const Array some = pick(bands);
    return {pick(x.columns()), pick(x.given()),
            [=](const Array& y) { return multiply(widths, some, y); },
            [=](const Array& y) { return multiply(widths, abs(some), y); },
            [=](const Array& y) {
              const RightHandSides solution(some, y);
              Factors(widths, some).substitute(solution);
              return solution.result();
            }};
  };
  require_solved({call.name(), x.columns(), call.dtype(), equations, /*compact=*/true},
                 check_growth(x, growth_limit(bands.shape()[-2], call.dtype()), factors.pivots()),
                 options.check, [&] { require_regular(call.name(), factors.info()); });
  return x.result();
}

constexpr LinearEquation banded{
    .sides = 1,
    .solve =
        [](const Invocation& call, const Array& y, bool adjoint) {
          const Array& bands = *array_at(call.operands, 0);
          const auto widths = option_of<Bandwidths>(call);
          if (!adjoint) return solve_banded(widths, bands, y, {.check = false});
          const Array mirrored = allocate_filled(owner_of(bands), bands.dtype(), bands.shape(), 0);
          for_each_band(widths, y.shape()[-2],
                        [&](i64 band, const Slice& rows, const Slice& columns) {
                          mirrored.select(-2, -1 - band)
                              .slice(-1, rows)
                              .assign(conjugated(bands.select(-2, band).slice(-1, columns)));
                        });
          return solve_banded({widths.upper, widths.lower}, mirrored, y, {.check = false});
        },
    .gradients = [](const Invocation& call, const Array& y, const Array& x) -> Values {
      const auto widths = option_of<Bandwidths>(call);
      const i64 n = y.shape()[-2];
      const Array found =
          allocate_filled(owner_of(y), y.dtype(),
                          extend(y.shape().first(-2), {widths.lower + widths.upper + 1, n}), 0);
      for_each_band(widths, n, [&](i64 band, const Slice& rows, const Slice& columns) {
        found.select(-2, band)
            .slice(-1, columns)
            .assign(sum(y.slice(-2, rows) * conjugated(x.slice(-2, columns)), {Axes{-1}}));
      });
      return {found};
    },
    .subtract_change =
        [](const Invocation& call, const Values& tangents, const Array& x, Sum& sides) {
          const Array* change = array_at(tangents, 0);
          if (change != nullptr) sides.subtract(multiply(option_of<Bandwidths>(call), *change, x));
        }};

const Primitive banded_op(
    "linalg.solve_banded", {.dtypes = takes::full_floats, .vendor = Vendor::missing, .waits = true},
    banded_shape, run_banded,
    [](Samples& s) {
      const Array a = s.regular({4, 4});
      // The dominant entries go to the main diagonal, in the second row.
      const Array bands = triu(tril(a, 2), -1).astype(factor_dtype(s.dtype()));
      bands[1].assign(diagonal(a));
      diagonal(bands).slice(0, {.start = 2}).fill(0);
      solve_banded({2, 1}, bands, s.matrix(4, 2));
    },
    implicit_derivative<banded>);

}  // namespace

Array solve_banded(Bandwidths widths, const Array& bands, const Array& b,
                   const SolveOptions& options) {
  return apply(banded_op, bands, b, widths, options);
}

}  // namespace tercet::linalg
