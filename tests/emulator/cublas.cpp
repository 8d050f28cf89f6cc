// The parts of cuBLAS and cuBLASLt that Tercet calls, with the requirements that NVIDIA documents.

#include <array>
#include <numbers>

#include "dense.hpp"

using namespace emulator;

namespace {

constexpr int invalid_value = 7;
constexpr int not_supported = 15;
constexpr std::size_t workspace_bytes = 256;

struct Operand {
  void* memory;
  int type;
  i64 leading;
  i64 stride = 0;
  int turn = 0;

  Dense matrix(i64 index, i64 rows, i64 cols) const {
    return {static_cast<char*>(memory) + index * stride * size_of(type),
            type,
            rows,
            cols,
            leading,
            turn};
  }
};

/// Gives matrix `index` of alpha a b + beta c, not yet written.
Dense multiply(i64 index, i64 m, i64 n, i64 k, const void* alpha, const Operand& a,
               const Operand& b, const void* beta, const Operand& c, int compute) {
  const bool wide = c.type == f64 || c.type == c128;
  const bool complex = c.type == c64 || c.type == c128;
  require(compute == (wide ? 70 : 68));
  require(a.type >= e4m3 ||
          (a.type == b.type && (c.type == a.type || (size_of(a.type) == 2 && c.type == f32))));
  const int scale_type = size_of(c.type) == 2 ? f32 : c.type;
  const auto times = [&](Number x, Number y) { return complex ? x * y : x.real() * y.real(); };
  Dense left = a.matrix(index, m, k);
  Dense right = b.matrix(index, k, n);
  Dense result = c.matrix(index, m, n);
  for (i64 j = 0; j < n; ++j) {
    for (i64 i = 0; i < m; ++i) {
      Number sum = 0;
      for (i64 p = 0; p < k; ++p) sum += times(left(i, p), right(p, j));
      const Number kept = load(beta, scale_type);
      result(i, j) =
          times(load(alpha, scale_type), sum) + (kept == 0.0 ? 0 : times(kept, result(i, j)));
    }
  }
  return result;
}

void solve(int type, int side, int upper, int turn, int unit, int m, int n, const void* alpha,
           void* a, int lda, void* b, int ldb) {
  const int order = side == 0 ? m : n;
  Dense triangle(a, type, order, order, lda);
  Dense x(b, type, m, n, ldb);
  const Number scale = load(alpha, type);
  lapack("ztrsm_", &"LR"[side], &"LU"[upper], &"NTC"[turn], &"NU"[unit], &m, &n, &scale,
         triangle.data(), &order, x.data(), &m);
  x.write();
}

/// The attributes of any of cuBLASLt's descriptors, by number.
struct Attributes {
  std::array<i64, 16> at{};

  int set(int attribute, const void* value, std::size_t bytes, std::size_t expected) {
    if (bytes != expected) return invalid_value;
    std::memcpy(&at.at(attribute), value, bytes);
    return 0;
  }
};

enum ProductAttribute : std::uint8_t { compute_type = 0, turn_a = 3, turn_b, epilogue = 7, bias };
enum LayoutAttribute : std::uint8_t { type = 0, rows = 2, cols, leading, batch, stride };

struct Heuristic {
  std::array<std::uint64_t, 8> algorithm;
  std::size_t workspace;
};

double activated(double x, i64 bits) {
  if ((bits & 2) != 0) return x < 0 ? 0 : x;
  if ((bits & 32) == 0) return x;
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

}  // namespace

// NOLINTBEGIN(readability-*, misc-use-internal-linkage, misc-unused-parameters)
extern "C" {

const char* cublasGetStatusString(int status) {
  return status == not_supported ? "not supported" : "invalid value";
}
int cublasCreate_v2(Handle** handle) { return create(handle); }
int cublasDestroy_v2(Handle* handle) { return destroy(handle); }
int cublasSetMathMode(Handle*, int mode) { return mode % 16 == 0 ? 0 : invalid_value; }
int cublasSetStream_v2(Handle* handle, std::uint64_t stream) {
  handle->stream = stream;
  return 0;
}

int cublasGemmStridedBatchedEx(Handle* handle, int ta, int tb, int m, int n, int k,
                               const void* alpha, void* a, int a_type, int lda, i64 a_stride,
                               void* b, int b_type, int ldb, i64 b_stride, const void* beta,
                               void* c, int c_type, int ldc, i64 c_stride, int count, int compute,
                               int) {
  return in_order(handle->stream, invalid_value, [&] {
    for (int i = 0; i < count; ++i) {
      multiply(i, m, n, k, alpha, {a, a_type, lda, a_stride, ta}, {b, b_type, ldb, b_stride, tb},
               beta, {c, c_type, ldc, c_stride}, compute)
          .write();
    }
  });
}

int cublasGemmEx(Handle* handle, int ta, int tb, int m, int n, int k, const void* alpha, void* a,
                 int a_type, int lda, void* b, int b_type, int ldb, const void* beta, void* c,
                 int c_type, int ldc, int compute, int algorithm) {
  return cublasGemmStridedBatchedEx(handle, ta, tb, m, n, k, alpha, a, a_type, lda, 0, b, b_type,
                                    ldb, 0, beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

#define TYPED(letter, dtype)                                                                      \
  int cublas##letter##trsmBatched(Handle* handle, int side, int upper, int turn, int unit, int m, \
                                  int n, const void* alpha, void** a, int lda, void** b, int ldb, \
                                  int count) {                                                    \
    return in_order(handle->stream, invalid_value, [&] {                                          \
      for (int i = 0; i < count; ++i) {                                                           \
        solve(dtype, side, upper, turn, unit, m, n, alpha, a[i], lda, b[i], ldb);                 \
      }                                                                                           \
    });                                                                                           \
  }                                                                                               \
  int cublas##letter##trsm_v2(Handle* handle, int side, int upper, int turn, int unit, int m,     \
                              int n, const void* alpha, void* a, int lda, void* b, int ldb) {     \
    return cublas##letter##trsmBatched(handle, side, upper, turn, unit, m, n, alpha, &a, lda, &b, \
                                       ldb, 1);                                                   \
  }                                                                                               \
  int cublas##letter##getrfBatched(Handle* handle, int n, void** a, int lda, int* pivots,         \
                                   int* info, int count) {                                        \
    return in_order(handle->stream, invalid_value, [&] {                                          \
      for (int i = 0; i < count; ++i) {                                                           \
        std::ranges::copy(factor_lu({a[i], dtype, n, n, lda}, info + i), pivots + i * n);         \
      }                                                                                           \
    });                                                                                           \
  }                                                                                               \
  int cublas##letter##geqrfBatched(Handle* handle, int m, int n, void** a, int lda, void** taus,  \
                                   int* info, int count) {                                        \
    return in_order(handle->stream, invalid_value, [&] {                                          \
      for (int i = 0; i < count; ++i) factor_qr({a[i], dtype, m, n, lda}, taus[i], info);         \
    });                                                                                           \
  }
TYPED(S, f32)
TYPED(D, f64)
TYPED(C, c64)
TYPED(Z, c128)

int cublasLtCreate(Handle** handle) { return create(handle); }
int cublasLtDestroy(Handle* handle) { return destroy(handle); }
int cublasLtMatmulDescDestroy(Attributes* product) { return destroy(product); }
int cublasLtMatrixLayoutDestroy(Attributes* layout) { return destroy(layout); }
int cublasLtMatmulPreferenceCreate(Attributes** preference) { return create(preference); }
int cublasLtMatmulPreferenceDestroy(Attributes* preference) { return destroy(preference); }

int cublasLtMatmulDescCreate(Attributes** product, int compute, int scale_type) {
  *product = new Attributes{{compute, scale_type}};
  return 0;
}
int cublasLtMatrixLayoutCreate(Attributes** layout, int dtype, i64 height, i64 width, i64 pitch) {
  *layout = new Attributes{{dtype, 0, height, width, pitch, 1}};
  return 0;
}

int cublasLtMatmulDescSetAttribute(Attributes* of, int which, const void* value,
                                   std::size_t bytes) {
  return of->set(which, value, bytes, which == bias ? 8 : 4);
}
int cublasLtMatrixLayoutSetAttribute(Attributes* of, int which, const void* value,
                                     std::size_t bytes) {
  return of->set(which, value, bytes, which == stride ? 8 : 4);
}
int cublasLtMatmulPreferenceSetAttribute(Attributes* of, int which, const void* value,
                                         std::size_t bytes) {
  return of->set(which, value, bytes, which == 1 ? 8 : 4);
}

int cublasLtMatmulAlgoGetHeuristic(Handle*, Attributes* product, Attributes* a, Attributes* b,
                                   Attributes* c, Attributes*, Attributes* preference, int,
                                   Heuristic* best, int* found) {
  if ((c->at[type] == c64 || c->at[type] == c128) && product->at[epilogue] != 1)
    return not_supported;
  if (a->at[type] >= e4m3) {
    const bool aligned = std::ranges::all_of(
        std::array{5, 6, 7, 8}, [&](int operand) { return preference->at[operand] >= 16; });
    if (!aligned || product->at[turn_a] != 1 || product->at[turn_b] != 0 || a->at[rows] % 16 != 0 ||
        (a->at[type] == e5m2 && b->at[type] == e5m2)) {
      return not_supported;
    }
  }
  *best = {{}, workspace_bytes};
  *found = 1;
  return 0;
}

int cublasLtMatmul(Handle*, Attributes* product, const void* alpha, void* a, Attributes* of_a,
                   void* b, Attributes* of_b, const void* beta, void* c, Attributes* of_c, void* d,
                   Attributes*, const void*, void* workspace, std::size_t bytes,
                   std::uint64_t stream) {
  const auto operand = [](void* memory, const Attributes* layout, i64 turn) {
    return Operand{memory, static_cast<int>(layout->at[type]), layout->at[leading],
                   layout->at[stride], static_cast<int>(turn)};
  };
  return in_order(stream, invalid_value, [&] {
    require(c == d && bytes >= workspace_bytes);
    std::memset(workspace, 1, workspace_bytes);
    const i64 bits = product->at[epilogue];
    const i64 k = of_a->at[product->at[turn_a] == 0 ? cols : rows];
    for (i64 index = 0; index < of_c->at[batch]; ++index) {
      Dense result =
          multiply(index, of_c->at[rows], of_c->at[cols], k, alpha,
                   operand(a, of_a, product->at[turn_a]), operand(b, of_b, product->at[turn_b]),
                   beta, operand(c, of_c, 0), static_cast<int>(product->at[compute_type]));
      for (i64 e = 0; bits != 1 && e < std::ssize(result.values); ++e) {
        Number& x = result.values[e];
        if ((bits & 4) != 0)
          x += load(reinterpret_cast<void*>(product->at[bias]), result.type, e % result.rows);
        x = activated(x.real(), bits);
      }
      result.write();
    }
  });
}

}  // extern "C"
// NOLINTEND(readability-*, misc-use-internal-linkage, misc-unused-parameters)
