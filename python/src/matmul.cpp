// `matmul`, `linear` and the operator `@`, for dense and sparse operands.

#include "tercet/matmul.hpp"

#include "binding/habits.hpp"
#include "modules.hpp"
#include "sparse/shared.hpp"
#include "tercet/linear.hpp"
#include "tercet/sparse_2_4.hpp"

namespace tercet::python {

template <>
inline const Words<Activation> words<Activation> = {
    {"none", Activation::none}, {"relu", Activation::relu},       {"gelu", Activation::gelu},
    {"silu", Activation::silu}, {"sigmoid", Activation::sigmoid}, {"tanh", Activation::tanh}};
template <>
inline constexpr auto parser<Activation> = parse_activation;

namespace {

using sparse::Compressed24;
using Factor = std::variant<Array, SparseMatrix>;
using Given = Unconverted<"tercet.typing.MatrixLike | tercet.sparse.Compressed24">;

Factor to_factor(const Argument& given) {
  if (const auto* x = get_if<Array>(given.object)) return *x;
  if (const auto* a = get_if<Compressed24>(given.object)) {
    return computed<Compressed24, &Compressed24::csr_view>(*a);
  }
  if (is_sparse(given.object)) return to_matrix(given.object, given.call.placed());
  return convert<Array>(given);
}

bool is_sparse_factor(nb::handle object) {
  if (get_if<Array>(object) != nullptr) return false;
  return get_if<Compressed24>(object) != nullptr || is_sparse(object);
}

nb::object multiply(const Argument& a, const Argument& b, const MatmulOptions& options = {}) {
  const auto product = [&]<class A, class B>(const A& x, const B& y) {
    if constexpr (std::is_same_v<A, SparseMatrix> && std::is_same_v<B, SparseMatrix>) {
      return to_python(without_gil([&] { return matmul(x, y); }));
    } else {
      return to_python(without_gil([&] { return matmul(x, y, options); }));
    }
  };
  const auto* packed = get_if<Compressed24>(a.object);
  if (packed != nullptr && is_dense_operand(b.object) && options.semiring == Semiring::plus_times) {
    return product(*packed, convert<Array>(b));
  }
  const Factor left = to_factor(a);
  return std::visit(product, left, to_factor(b));
}

nb::object general_product(
    Given a, Given b,
    Unconverted<"tercet.Array | tercet.SparseMatrix | numpy.typing.NDArray[typing.Any] | None"> out,
    Scalar alpha, Scalar beta, Semiring semiring,
    Unconverted<"tercet.typing.SparseLike | None"> mask, bool complement,
    const std::optional<Device>& device) {
  nb::object result;
  if (is_sparse_factor(a.object) && is_sparse_factor(b.object)) {
    const auto x = std::get<SparseMatrix>(to_factor(a));
    const auto y = std::get<SparseMatrix>(to_factor(b));
    SparseMatmulOptions options{{}, alpha, beta, semiring, {}, complement, device};
    if (!out.object.is_none()) options.out = convert<SparseOutput>(out).matrix;
    options.mask = convert<std::optional<SparseOnly>>(mask);
    result = to_python(without_gil([&] { return matmul(x, y, options); }));
  } else if (!mask.object.is_none() || complement || device) {
    throw ArgumentError(
        "matmul: mask, complement and device need two sparse operands; for two dense ones, see "
        "sparse.sddmm");
  } else {
    MatmulOptions options{{}, alpha, beta, semiring};
    if (!out.object.is_none()) {
      options.out = to_target(out.object, to_device(device_of(out.call.placed())));
    }
    result = multiply(a, b, options);
    if (options.out) return finish(*options.out, out.object);
  }
  return out.object.is_none() ? result : nb::borrow(out.object);
}

template <bool Reflected>
nb::object matmul_operator(Other self, Other other) {
  if (!is_matrix_operand(other.object)) return nb::not_implemented();
  return Reflected ? multiply(other, self) : multiply(self, other);
}

Object<"typing.Self"> in_place(Other self, Other other) {
  if (!is_matrix_operand(other.object)) return nb::not_implemented();
  multiply(self, other, {.out = *convert<Output>(self)});
  return nb::borrow(self.object);
}

}  // namespace

void def_matmul_operators(nb::handle type) {
  const std::string with_sparse = type.is(nb::type<Array>()) ? "Array" : "SparseMatrix";
  const DefOptions options{
      .overloads = {"(self, other: tercet.typing.SparseLike) -> tercet." + with_sparse,
                    "(self, other: tercet.typing.ArrayLike) -> tercet.Array"}};
  def(type, "__matmul__(self, other)", matmul_operator<false>, nullptr, options);
  def(type, "__rmatmul__(self, other)", matmul_operator<true>, nullptr, options);
}

void bind_matmul(nb::handle m) {
  def_matmul_operators(nb::type<Array>());
  Class<Array>().def("__imatmul__(self, other)", in_place);
  def(m,
      "matmul(a, b, /, *, out=None, alpha=1, beta=0, semiring='plus_times', mask=None, "
      "complement=False, device=None)",
      general_product,
      R"(`alpha a @ b + beta out`, for dense or sparse operands on one device. Dtypes promote.

Args:
    out: Takes the result. For two sparse operands, a sparse matrix whose pattern holds the
        product's.
    semiring: The sum and the product, such as "min_plus". Any but "plus_times" takes no `alpha`
        or `beta`.
    mask: For two sparse operands, keeps only the entries at which this sparse matrix stores one.
    complement: Keeps those at which `mask` stores none, instead.
    device: For two sparse operands, sends the result there in chunks of rows.)");
  def(
      m, "linear(a, b, /, bias=None, *, activation='none', residual=None)",
      [](const Array& a, const Array& b, const std::optional<Array>& bias, Activation activation,
         const std::optional<Array>& residual) {
        return linear(a, b, {bias, activation, residual});
      },
      R"(`activation(a @ b + bias)` for dense floating operands, in the pass that writes the product.

Args:
    bias: Broadcasts to the result.
    activation: Any but "none" needs a real dtype. "gelu" is the tanh form.
    residual: Is added after the activation, and broadcasts to the result.)");
}

}  // namespace tercet::python
