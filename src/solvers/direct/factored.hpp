#pragma once

// What every factor object holds, and the checks that their operations share.

#include <memory>
#include <string_view>

#include "op/apply.hpp"
#include "tercet/direct.hpp"

namespace tercet::detail::direct {

inline bool is_single(DType dtype) { return real_dtype(dtype) == DType::float32; }

/// The factors of one matrix. Those of a batch count as the factors of a block-diagonal matrix.
class Solver : public std::enable_shared_from_this<Solver> {
 public:
  /// `operation` is the public one that made it, for messages.
  Solver(const char* operation, const Shape& shape, DType dtype, Device device);
  virtual ~Solver() = default;

  const char* name() const { return name_; }
  const Shape& shape() const { return shape_; }
  /// That of the matrix, as a full floating type.
  DType dtype() const { return dtype_; }
  const Device& device() const { return device_; }

  /// See `Factorization`. The shape of `b` has been checked.
  virtual Array solve(const Array& b, const solvers::FactorSolveOptions& options) const = 0;
  virtual bool lacks_rank() const { return false; }

  /// If the matrix was being differentiated: a copy of it in CSR, which the differentiation saw
  /// being made. It is an operand of every call on the factors, and nothing writes to it.
  const std::optional<SparseMatrix>& followed() const { return followed_; }
  void follow(const SparseMatrix& copy) { followed_ = copy; }

 private:
  const char* name_;
  Shape shape_;
  DType dtype_;
  Device device_;
  std::optional<SparseMatrix> followed_;
};

class Factored : public Solver {
 public:
  Factored(const char* operation, const SparseMatrix& a);

  // See `Factorization`.
  virtual i64 nnz() const = 0;
  virtual solvers::Ordering ordering() const = 0;
  virtual std::string_view method() const = 0;
};

/// Factors as the argument of an operation that has derivative rules.
struct Followed {
  explicit Followed(const Solver& own) : factors(own.shared_from_this()), matrix(own.followed()) {}
  /// With another array for the matrix, or with none.
  Followed(const Solver& own, const SparseMatrix* factored) : factors(own.shared_from_this()) {
    if (factored != nullptr) matrix = *factored;
  }

  DType dtype() const { return factors->dtype(); }
  const Device& device() const { return factors->device(); }

  /// For the operation's `run`. To use the factors is to read the matrix.
  template <class Kind = Solver>
  const Kind& use() const {
    if (matrix) note_use(matrix->data());
    return static_cast<const Kind&>(*factors);
  }

  std::shared_ptr<const Solver> factors;
  std::optional<SparseMatrix> matrix;
};

inline void list_arrays(Operands& list, const Followed& f) {
  if (f.matrix) list.add(*f.matrix);
}

/// `apply` finds no arrays in a factor object.
template <class Kind>
void list_arrays(Operands& /*list*/, const std::shared_ptr<Kind>& /*factors*/) {}

/// Right-hand sides may be on another device than the factors.
inline constexpr Facts direct_facts{
    .dtypes = takes::full_floats, .vendor = Vendor::missing, .any_device = true, .waits = true};

constexpr Facts without_rules(Facts facts, NoDerivative reason) {
  facts.no_derivative = reason;
  return facts;
}

/// Of an operation that makes a factor object.
inline constexpr Facts factoring_facts = without_rules(
    direct_facts, {"it gives no array, and what is computed from its factors has the rules", true});

/// Of one that gives out a triangular factor.
inline constexpr Facts triangle_facts{
    .waits = true,
    .no_derivative = "the entries of a sparse factor have no rule; differentiate solve or slogdet"};

/// Throws Unsupported if the matrix of the factors is being differentiated.
void require_constant(const Solver& f, std::string_view member, std::string_view reason);

/// A shape rule's part: checks that `b` has `from` rows, and declares a result with `to`.
void gives_sides(OpContext& call, const Array& b, const Solver& f, i64 from, i64 to);

/// Throws LinAlgError: "{name}: the matrix {cause}".
[[noreturn]] void refuse(const char* name, i64 info, std::string_view cause);
/// Waits, and throws LinAlgError, naming the entry, unless `a` is finite.
void require_finite_entries(const char* name, const SparseMatrix& a);
/// Throws ArgumentError unless the two have the same pattern. Both are in CSR. It waits only if
/// they do not share their pattern.
void require_same_pattern(const char* name, const SparseMatrix& a, const SparseMatrix& analysed);

/// Allocates the entries of factors. If they do not fit, the OutOfMemory gives their size.
Array allocate_factors(const char* name, const Shape& shape, DType dtype, const Device& device);

}  // namespace tercet::detail::direct
