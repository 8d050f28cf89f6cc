#pragma once

// What the registry knows of each operation that `operations()` lists. This is for tools that work
// on all of them at once: tests, tables, and bridges to other frameworks.

#include <any>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tercet/array.hpp"
#include "tercet/sparse.hpp"

namespace tercet::detail {
class Operation;
}

namespace tercet::ops {

enum class Kind : std::uint8_t {
  /// Runs kernels, and has a shape rule of its own.
  primitive,
  /// Calls other operations, from which its shapes and derivatives follow.
  composite,
  /// Shows the memory of its operand in another layout, where the strides allow that.
  view,
};

struct Description {
  /// The public name, such as "linalg.cholesky".
  std::string name;
  Kind kind = Kind::composite;
  /// Whether it may wait for a GPU, to learn a size or a status.
  bool waits = false;
  /// Whether it takes a GPU's operands to the CPU, under the option `fallback`.
  bool cpu_only = false;
  /// Whether the provider `vendor` has a routine for it.
  bool has_vendor = false;
  /// Whether `vjp` and `jvp` take its invocations.
  bool has_derivative = false;
  /// For a primitive without those rules, why not. A composite or a view needs none.
  std::string no_derivative;
  /// How many of its first results the operands determine. Later ones, such as eigenvectors, may
  /// differ from one device to another.
  int determined_results = 0;
};

/// Takes any name that `supports` does; throws ArgumentError for another.
TERCET_API Description describe(std::string_view operation);

/// An operand or a result. It is empty for an optional one that is absent, and for a derivative
/// that is zero.
using Value = std::variant<std::monostate, Array, SparseMatrix, Scalar>;
using Values = std::vector<Value>;

/// Stands for a size that depends on the data.
inline constexpr std::int64_t unknown_size = -1;

/// What is known of a result before it is computed.
struct ResultShape {
  Shape shape;
  DType dtype;
  /// The count of a sparse matrix's entries is never known.
  bool sparse;
};

/// An array that is being differentiated, and that a function of the user's read inside a
/// primitive.
struct Captured {
  /// All the memory behind the array, as a real vector.
  Array memory;
  /// Its `write_count` at the time.
  std::uint64_t writes;
};

/// One finished call of an operation. Its arrays share their memory with the caller's.
struct Invocation {
  const detail::Operation* operation = nullptr;
  std::string_view name;
  Kind kind = Kind::composite;
  /// How many composites enclose the call.
  int depth = 0;
  /// In the order of the arguments, with those inside a list or a struct of options. The
  /// memory of each of `captured` comes last.
  Values operands{};
  /// Likewise. An operation that only writes gives its targets.
  Values results{};
  /// The operands that it wrote to.
  std::vector<Array> written{};
  /// Of the results; for a primitive, as its shape rule gave them.
  std::vector<ResultShape> shapes{};
  /// Copies of the other arguments, if the operation has derivative rules.
  std::vector<std::any> options{};
  /// What the operation kept for those rules, such as the factors of a solve.
  std::any saved{};
  std::vector<Captured> captured{};
  /// The operands whose gradients `vjp` is to give; all, if this is empty.
  std::vector<bool> wanted{};
};

/// Runs `work`, and gives each call that it made on this thread, in the order in which they ended.
/// The calls inside a composite are among them, and those inside a primitive are not.
TERCET_API std::vector<Invocation> record(const std::function<void()>& work);

/// Rises with each operation that writes to `x`, or to another view of its memory. Writes by
/// another library are not counted.
TERCET_API std::uint64_t write_count(const Array& x);

/// Whether the two show the same elements of the same memory.
TERCET_API bool is_same_view(const Array& a, const Array& b);

/// Whether a differentiation on this thread follows `x`.
TERCET_API bool carries_derivative(const Array& x);

/// An array without memory, for `infer_shapes`. Any use of its values throws Unsupported.
TERCET_API Array placeholder(const Shape& shape, DType dtype, const Device& device = {});

/// The results of the last operation that `work` calls, found without reading or computing any
/// value. The arguments are checked as usual, and each result is a placeholder. `work` ends at a
/// result that cannot be one: a sparse matrix, a factor object, or an array with an `unknown_size`.
/// Throws Unsupported if a composite needs such a result, or a value, to go on.
TERCET_API std::vector<ResultShape> infer_shapes(const std::function<void()>& work);

struct SampleOptions {
  DType dtype = DType::float64;
  Device device{};
  /// Moves floating operands this far along a fixed direction, keeping any symmetry and pattern.
  double shift = 0;
  /// Only infers the shapes of the results, as `infer_shapes` does.
  bool infer = false;
  /// Is shown each floating input in turn, and gives the array that is used in its place.
  std::function<Array(const Array&)> replace{};
};

/// Calls an operation on its small sample inputs, which are the same on every device.
TERCET_API std::vector<Invocation> run_samples(std::string_view operation,
                                               const SampleOptions& options = {});

// Both throw Unsupported for an operation without derivative rules. Complex values follow PyTorch:
// `vjp` is the adjoint of `jvp` under the real part of the inner product.

/// The gradient of each operand, in its shape and dtype, from a cotangent of each result.
TERCET_API Values vjp(const Invocation& call, const Values& cotangents);
/// The tangent of each result, from a tangent of each operand.
TERCET_API Values jvp(const Invocation& call, const Values& tangents);

}  // namespace tercet::ops
