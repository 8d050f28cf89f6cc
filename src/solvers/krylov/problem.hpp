#pragma once

// A method's operands: their checks, and the scaling that keeps inner products in range.

#include <initializer_list>
#include <optional>
#include <string_view>

#include "solvers/krylov/band.hpp"
#include "solvers/krylov/engine.hpp"
#include "solvers/operands.hpp"

namespace tercet::detail {

inline void list_arrays(Operands& list, const solvers::SolveOptions& x) {
  list.add(x.x0, x.preconditioner);
}
inline void list_arrays(Operands& list, const solvers::SolveResult& result) { list.add(result.x); }

}  // namespace tercet::detail

namespace tercet::detail::krylov {

/// Checked operands. The operator has the dtype in which the work is done.
struct Problem {
  LinearOperator a;
  Array b;
  std::optional<Array> x0;
  /// The unknowns, over all ranks.
  i64 size = 0;
};

using Preconditioners = std::initializer_list<std::optional<LinearOperator>>;

/// The facts of a method. Its arguments start with A and b.
inline constexpr Facts krylov_facts{
    .dtypes = takes::floats, .promoted = {0, 1}, .waits = true, .captures = true};

/// Checks the operands, for any shape of `a`, and declares x.
void gives_solution(OpContext& call, const LinearOperator& a, const Array& b,
                    const std::optional<Array>& x0, Preconditioners preconditioners = {});
/// The same for a square `a`, with the rest of `options`.
void gives_square_solution(OpContext& call, const LinearOperator& a, const Array& b,
                           const solvers::SolveOptions& options,
                           const std::optional<LinearOperator>& second_preconditioner = {});
/// The shape rule of a method that has nothing else to check.
inline constexpr auto square_system_shape =
    [](OpContext& call, const LinearOperator& a, const Array& b,
       const solvers::SolveOptions& options) { gives_square_solution(call, a, b, options); };

/// For a call whose x has been declared.
Problem pose(const OpContext& call, const LinearOperator& a, const Array& b,
             const std::optional<Array>& x0);

void require_vector(std::string_view name, std::string_view role, const Array& x, i64 length,
                    const LinearOperator& a);
/// Throws ArgumentError on every rank of a distributed operator unless all its parts are square.
void require_square_parts(std::string_view name, const LinearOperator& a);
void require_tolerance(std::string_view name, std::string_view option, double value);
void require_at_least(std::string_view name, std::string_view option, i64 value, i64 least);
void require_adjoint(std::string_view name, std::string_view role, const LinearOperator& a);

/// 0 if products of several numbers of this size stay in range; else the power of two that brings
/// it near 1.
int balancing_exponent(double size, DType dtype);
/// x 2^exponent, in new memory.
Array times_power(const Array& x, int exponent);
/// Rounds `x` as `times_power` will, should that overflow or underflow.
void round_as_scaled(const Vector& x, int exponent);
/// to = from 2^exponent.
void load(const Array& from, int exponent, const Vector& to);
/// Fills `x` with the same signs on every run.
void draw_signs(const Vector& x);

/// An operator on the engine's vectors, 2^exponent (A − shift I), or the identity.
class Map {
 public:
  Map() = default;
  Map(Engine& engine, const std::optional<LinearOperator>& a, double shift = 0);
  /// One whose products are `InnerSolves`.
  static Map preconditioner(Engine& engine, const std::optional<LinearOperator>& m);

  bool is_identity() const { return !a_; }
  int exponent() const { return exponent_; }
  Map adjoint() const;

  /// The product with `x`, which it writes to `y`; the identity gives `x` itself.
  Vector operator()(const Vector& x, const Vector& y) const;

  /// A lower bound on the norm, from the product with `x` and, if that one looks extreme, with a
  /// random vector. Overwrites `spare`, which is like `x`, and `y`. Waits.
  double probe(const Vector& x, const Vector& spare, const Vector& y) const;
  void scale(int exponent);

 private:
  Engine* engine_ = nullptr;
  std::optional<LinearOperator> a_;
  std::optional<Band> band_;
  std::optional<Value> shift_;
  std::optional<Value> scale_;
  int exponent_ = 0;
  bool preconditions_ = false;
};

}  // namespace tercet::detail::krylov
