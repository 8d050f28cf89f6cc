// The part of cuSPARSE that Tercet calls, in plain loops on the emulated GPU's memory. It refuses
// steps that come out of order or lack their workspace, and reads C even when beta is 0.

#include <algorithm>
#include <complex>
#include <cstdint>
#include <cstring>
#include <map>
#include <vector>

extern "C" int cuStreamSynchronize(std::uint64_t);  // NOLINT(readability-identifier-naming)

namespace {

using i64 = std::int64_t;
using Number = std::complex<double>;
using Row = std::map<i64, Number>;

constexpr int invalid_value = 3;
constexpr std::size_t workspace_bytes = 200;

Number load(const void* from, int type, i64 i) {
  switch (type) {
    case 0: return static_cast<const float*>(from)[i];
    case 1: return static_cast<const double*>(from)[i];
    case 4: return static_cast<const std::complex<float>*>(from)[i];
    default: return static_cast<const Number*>(from)[i];
  }
}

struct Matrix {
  i64 rows;
  i64 cols;
  void* values;
  int type;
  i64 row_stride = 0;
  i64 col_stride = 0;
  i64 nnz = 0;
  void* offsets = nullptr;
  void* indices = nullptr;
  bool wide = false;
  /// Whether it is upper, and whether its diagonal is unit.
  int attributes[2] = {};
  /// The entries that are counted and not yet written.
  std::vector<Row> found{};

  Number get(i64 p) const { return load(values, type, p); }
  void set(i64 p, Number x) const {
    if (type == 0) static_cast<float*>(values)[p] = static_cast<float>(x.real());
    if (type == 1) static_cast<double*>(values)[p] = x.real();
    if (type == 4) static_cast<std::complex<float>*>(values)[p] = std::complex<float>(x);
    if (type == 5) static_cast<Number*>(values)[p] = x;
  }
  i64 at(i64 i, i64 j) const { return i * row_stride + j * col_stride; }
  Number times(Number x, Number y) const { return type < 4 ? x.real() * y.real() : x * y; }

  i64 index(const void* in, i64 p) const {
    return wide ? static_cast<const i64*>(in)[p] : static_cast<const int*>(in)[p];
  }
  void set_index(void* in, i64 p, i64 x) const {
    if (wide) static_cast<i64*>(in)[p] = x;
    if (!wide) static_cast<int*>(in)[p] = static_cast<int>(x);
  }
  Row row(i64 i) const {
    Row entries;
    for (i64 p = index(offsets, i); p < index(offsets, i + 1); ++p) {
      entries[index(indices, p)] = get(p);
    }
    return entries;
  }

  void count(std::vector<Row> entries) {
    found = std::move(entries);
    for (const Row& one : found) nnz += std::ssize(one);
  }
  int write_found() const {
    if (found.empty() || values == nullptr) return invalid_value;
    i64 p = 0;
    for (i64 i = 0; i < rows; ++i) {
      set_index(offsets, i, p);
      for (const auto& [j, x] : found[i]) {
        set_index(indices, p, j);
        set(p++, x);
      }
    }
    set_index(offsets, rows, p);
    return 0;
  }
};

struct Context {
  std::uint64_t stream = 1;
};

int ask(std::size_t* bytes) {
  *bytes = workspace_bytes;
  return 0;
}

/// Lets the stream's earlier work run, and uses the workspace.
bool start(const Context* context, void* workspace) {
  if (workspace == nullptr || cuStreamSynchronize(context->stream) != 0) return false;
  std::memset(workspace, 1, workspace_bytes);
  return true;
}

int multiply(const Context* context, const void* alpha, const Matrix* a, const Matrix* b,
             const void* beta, const Matrix* c, void* workspace) {
  if (!start(context, workspace) || a->cols != b->rows || a->rows != c->rows ||
      b->cols != c->cols) {
    return invalid_value;
  }
  const auto update = [&](i64 p, Number sum) {
    c->set(p, (load(alpha, c->type, 0) == 1.0 ? sum : 0) + load(beta, c->type, 0) * c->get(p));
  };
  for (i64 i = 0; i < c->rows; ++i) {
    const Row left = a->offsets != nullptr ? a->row(i) : Row();
    for (i64 j = 0; c->offsets == nullptr && j < c->cols; ++j) {
      Number sum = 0;
      for (const auto& [k, x] : left) sum += c->times(x, b->get(b->at(k, j)));
      update(c->at(i, j), sum);
    }
    if (c->offsets == nullptr) continue;
    for (i64 p = c->index(c->offsets, i); p < c->index(c->offsets, i + 1); ++p) {
      Number sum = 0;
      for (i64 k = 0; k < a->cols; ++k) {
        sum += c->times(a->get(a->at(i, k)), b->get(b->at(k, c->index(c->indices, p))));
      }
      update(p, sum);
    }
  }
  return 0;
}

template <class T>
int create(T** made, T value = {}) {
  *made = new T(std::move(value));
  return 0;
}

template <class T>
int destroy(T* object) {
  delete object;
  return 0;
}

}  // namespace

// `ready` counts the steps that a routine has taken.
#define SPMV                                                                                   \
  Context *context, int, const void *alpha, Matrix *a, Matrix *b, const void *beta, Matrix *c, \
      int, int
#define SPMM                                                                             \
  Context *context, int, int, const void *alpha, Matrix *a, Matrix *b, const void *beta, \
      Matrix *c, int, int
#define SPSM \
  Context *context, int, int, const void *, Matrix *a, Matrix *b, Matrix *c, int, int, int *ready
#define CONVERT Context *context, Matrix *a, Matrix *c, int

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(readability-*, misc-use-internal-linkage, misc-unused-parameters)
extern "C" {

const char* cusparseGetErrorString(int) { return "emulated error"; }
int cusparseCreate(Context** context) { return create(context); }
int cusparseDestroy(Context* context) { return destroy(context); }
int cusparseDestroySpMat(Matrix* a) { return destroy(a); }
int cusparseDestroyDnMat(Matrix* a) { return destroy(a); }
int cusparseDestroyDnVec(Matrix* a) { return destroy(a); }
int cusparseSpGEMM_createDescr(int** ready) { return create(ready); }
int cusparseSpGEMM_destroyDescr(int* ready) { return destroy(ready); }
int cusparseSpSM_createDescr(int** ready) { return create(ready); }
int cusparseSpSM_destroyDescr(int* ready) { return destroy(ready); }

int cusparseSetStream(Context* context, std::uint64_t stream) {
  context->stream = stream;
  return 0;
}

int cusparseCreateCsr(Matrix** a, i64 rows, i64 cols, i64 nnz, void* offsets, void* indices,
                      void* values, int index_type, int, int, int type) {
  return create(a, {rows, cols, values, type, 0, 0, nnz, offsets, indices, index_type == 3});
}

int cusparseCreateDnMat(Matrix** a, i64 rows, i64 cols, i64 leading, void* values, int type,
                        int order) {
  const bool by_rows = order == 2;
  if (leading < (by_rows ? cols : rows)) return invalid_value;
  return create(a, {rows, cols, values, type, by_rows ? leading : 1, by_rows ? 1 : leading});
}

int cusparseCreateDnVec(Matrix** a, i64 size, void* values, int type) {
  return create(a, {size, 1, values, type, 1, 1});
}

int cusparseSpMatGetSize(Matrix* a, i64* rows, i64* cols, i64* nnz) {
  std::tie(*rows, *cols, *nnz) = std::tie(a->rows, a->cols, a->nnz);
  return 0;
}

int cusparseCsrSetPointers(Matrix* a, void* offsets, void* indices, void* values) {
  std::tie(a->offsets, a->indices, a->values) = std::tie(offsets, indices, values);
  return 0;
}

int cusparseSpMatSetAttribute(Matrix* a, int which, void* value, std::size_t bytes) {
  std::memcpy(&a->attributes[which], value, bytes);
  return 0;
}

int cusparseSpMV_bufferSize(SPMV, std::size_t* bytes) { return ask(bytes); }
int cusparseSpMM_bufferSize(SPMM, std::size_t* bytes) { return ask(bytes); }
int cusparseSDDMM_bufferSize(SPMM, std::size_t* bytes) { return ask(bytes); }
int cusparseSpSM_bufferSize(SPSM, std::size_t* bytes) { return ask(bytes); }
int cusparseSparseToDense_bufferSize(CONVERT, std::size_t* bytes) { return ask(bytes); }
int cusparseDenseToSparse_bufferSize(CONVERT, std::size_t* bytes) { return ask(bytes); }

int cusparseSpMM_preprocess(SPMM, void* room) { return start(context, room) ? 0 : invalid_value; }
int cusparseSpMV(SPMV, void* room) { return multiply(context, alpha, a, b, beta, c, room); }
int cusparseSpMM(SPMM, void* room) { return multiply(context, alpha, a, b, beta, c, room); }
int cusparseSDDMM(SPMM, void* room) { return multiply(context, alpha, a, b, beta, c, room); }

int cusparseSpGEMM_workEstimation(SPMM, int* ready, std::size_t* bytes, void* room) {
  if (room == nullptr) return ask(bytes);
  *ready = 1;
  return start(context, room) ? 0 : invalid_value;
}

int cusparseSpGEMM_compute(SPMM, int* ready, std::size_t* bytes, void* room) {
  if (*ready != 1) return invalid_value;
  if (room == nullptr) return ask(bytes);
  if (!start(context, room)) return invalid_value;
  std::vector<Row> sums(a->rows);
  for (i64 i = 0; i < a->rows; ++i) {
    for (const auto& [k, x] : a->row(i)) {
      for (const auto& [j, y] : b->row(k)) sums[i][j] += c->times(x, y);
    }
  }
  c->count(std::move(sums));
  return 0;
}

int cusparseSpGEMM_copy(SPMM, int* ready) {
  return cuStreamSynchronize(context->stream) == 0 ? c->write_found() : invalid_value;
}

int cusparseSpSM_analysis(SPSM, void* room) {
  *ready = 1;
  return start(context, room) ? 0 : invalid_value;
}

int cusparseSpSM_solve(SPSM) {
  const auto [upper, unit] = a->attributes;
  for (i64 step = 0; step < a->rows; ++step) {
    const i64 i = upper != 0 ? a->rows - 1 - step : step;
    Row entries = a->row(i);
    for (i64 j = 0; j < c->cols; ++j) {
      Number rest = b->get(b->at(i, j));
      for (const auto& [k, x] : entries) {
        if (upper != 0 ? k > i : k < i) rest -= c->times(x, c->get(c->at(k, j)));
      }
      c->set(c->at(i, j), unit != 0 ? rest : rest / entries[i]);
    }
  }
  return *ready == 1 ? 0 : invalid_value;
}

int cusparseSparseToDense(CONVERT, void* room) {
  if (!start(context, room)) return invalid_value;
  for (i64 i = 0; i < a->rows; ++i) {
    for (const auto& [j, x] : a->row(i)) c->set(c->at(i, j), x);
  }
  return 0;
}

int cusparseDenseToSparse_analysis(CONVERT, void* room) {
  if (!start(context, room)) return invalid_value;
  std::vector<Row> kept(a->rows);
  for (i64 i = 0; i < a->rows; ++i) {
    for (i64 j = 0; j < a->cols; ++j) {
      if (const Number x = a->get(a->at(i, j)); x != 0.0) kept[i][j] = x;
    }
  }
  c->count(std::move(kept));
  return 0;
}

int cusparseDenseToSparse_convert(CONVERT, void* room) {
  return start(context, room) ? c->write_found() : invalid_value;
}

}  // extern "C"
// NOLINTEND(readability-*, misc-use-internal-linkage, misc-unused-parameters)
