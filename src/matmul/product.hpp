#pragma once

// What dense and sparse products share.

#include "op/apply.hpp"
#include "tercet/matmul.hpp"

namespace tercet::detail {

/// The dtype in which a product of `dtype` is summed: half types in float32, integers and bool
/// in int64.
DType product_dtype(DType dtype);

/// Throws ArgumentError unless the inner sizes of the two shapes agree.
void require_inner_sizes(const Shape& a, const Shape& b, std::string_view operation = "matmul");

inline Shape batch_of(const Shape& shape) { return shape.first(larger(shape.size() - 2, 0)); }

/// The shape of the dense `a @ b`.
Shape product_shape(const char* operation, const Shape& a, const Shape& b);

/// Throws ArgumentError unless the two can scale a product of `dtype` and its `out`.
void require_scales(std::string_view operation, DType dtype, const Scalar& alpha,
                    const Scalar& beta, bool has_out);

/// Throws ArgumentError unless `options` suit a dense product of this shape, dtype and device.
void require_matmul_options(const MatmulOptions& options, const Shape& shape, DType dtype,
                            const Backend& on);

inline void list_arrays(Operands& list, const MatmulOptions& options) { list.add(options.out); }

extern const Derivative matmul_derivative;

/// `alpha product + beta out` as `dtype`, in `out` if there is one. May overwrite `product`.
Array finish_product(const Array& product, DType dtype, const MatmulOptions& options);

}  // namespace tercet::detail
