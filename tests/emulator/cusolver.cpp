// The part of cuSOLVER that Tercet calls. It refuses a missing workspace, a wide matrix for the
// SVD, and NaN in an iteration, and its batched Cholesky spoils the other triangle.

#include "dense.hpp"

using namespace emulator;

namespace {

constexpr int invalid_value = 3;
constexpr int workspace_size = 320;

struct Room {
  void* device;
  std::size_t device_bytes;
  void* host;
  std::size_t host_bytes;
};

int ask(std::size_t* device_bytes, std::size_t* host_bytes) {
  *device_bytes = *host_bytes = workspace_size;
  return 0;
}

template <class Work>
int run(const Handle* handle, const Room& room, const Work& work) {
  return in_order(handle->stream, invalid_value, [&] {
    require(std::min(room.device_bytes, room.host_bytes) >= workspace_size);
    for (void* memory : {room.device, room.host}) std::memset(memory, 1, workspace_size);
    work();
  });
}

/// For the routines that count their workspace in elements.
Room room_of(void* work, int elements, int type) {
  const std::size_t bytes = elements * size_of(type);
  return {work, bytes, work, bytes};
}

void* shifted(void* memory, int type, i64 elements) {
  return static_cast<char*>(memory) + elements * size_of(type);
}

void require_finite(const Dense& a) {
  require(std::ranges::all_of(a.values, [](Number x) { return std::isfinite(std::abs(x)); }));
}

void cholesky(Dense a, int upper, int* info, bool spoils) {
  require(upper == 0);
  lapack("zpotrf_", "L", &a.rows, a.data(), &a.rows, info);
  for (i64 j = 1; spoils && j < a.cols; ++j) std::fill_n(&a(0, j), j, std::nan(""));
  a.write();
}

void form_q(Dense a, int count, void* taus, int* info) {
  require(a.rows >= a.cols && a.cols >= count);
  Dense tau(taus, a.type, count, 1, count);
  std::vector<Number> work(a.cols);
  lapack("zung2r_", &a.rows, &a.cols, &count, a.data(), &a.rows, tau.data(), work.data(), info);
  a.write();
}

void eigh(Dense a, int vectors, int upper, void* w, int* info) {
  require_finite(a);
  const int size = 3 * a.rows;
  std::vector<double> values(a.rows);
  std::vector<double> reals(size);
  std::vector<Number> work(size);
  lapack("zheev_", &"NV"[vectors], &"LU"[upper], &a.rows, a.data(), &a.rows, values.data(),
         work.data(), &size, reals.data(), info);
  a.write();
  for (i64 i = 0; i < a.rows; ++i) store(w, a.type % 4, i, values[i]);
}

/// With `gives_v`, `vh` gets V.
void svd(Dense a, char job_u, char job_vh, void* s, void* u, i64 ldu, void* vh, i64 ldvh,
         bool gives_v, int* info) {
  require(a.rows >= a.cols);
  require_finite(a);
  const int size = 5 * a.rows;
  std::vector<double> values(a.cols);
  std::vector<double> reals(size);
  std::vector<Number> work(size);
  std::vector<Number> left(a.values.size() / a.cols * (job_u == 'A' ? a.rows : a.cols));
  std::vector<Number> right(i64{a.cols} * a.cols);
  lapack("zgesvd_", &job_u, &job_vh, &a.rows, &a.cols, a.data(), &a.rows, values.data(),
         left.data(), &a.rows, right.data(), &a.cols, work.data(), &size, reals.data(), info);
  a.write();
  for (i64 i = 0; i < a.cols; ++i) store(s, a.type % 4, i, values[i]);
  for (i64 e = 0; job_u != 'N' && e < std::ssize(left); ++e) {
    store(u, a.type, e % a.rows + e / a.rows * ldu, left[e]);
  }
  for (i64 e = 0; job_vh != 'N' && e < std::ssize(right); ++e) {
    const i64 i = e % a.cols;
    const i64 j = e / a.cols;
    store(vh, a.type, i + j * ldvh, gives_v ? std::conj(right[j + i * a.cols]) : right[e]);
  }
}

}  // namespace

#define START Handle *handle, Handle *
#define MATRIX int type, void *a, i64 lda
#define SIZES std::size_t *device_bytes, std::size_t *host_bytes
#define ROOM void *device, std::size_t device_bytes, void *host, std::size_t host_bytes, int *info
#define RUN(...) return run(handle, {device, device_bytes, host, host_bytes}, [&] { __VA_ARGS__; })

// NOLINTBEGIN(readability-*, misc-use-internal-linkage, misc-unused-parameters)
extern "C" {

int cusolverDnCreate(Handle** handle) { return create(handle); }
int cusolverDnDestroy(Handle* handle) { return destroy(handle); }
int cusolverDnCreateParams(Handle** options) { return create(options); }
int cusolverDnDestroyParams(Handle* options) { return destroy(options); }
int cusolverDnCreateGesvdjInfo(Handle** options) { return create(options); }
int cusolverDnDestroyGesvdjInfo(Handle* options) { return destroy(options); }
int cusolverDnSetDeterministicMode(Handle*, int mode) { return mode == 1 ? 0 : invalid_value; }
int cusolverDnSetStream(Handle* handle, std::uint64_t stream) {
  handle->stream = stream;
  return 0;
}

int cusolverDnXpotrf_bufferSize(Handle*, Handle*, int, i64, int, void*, i64, int, SIZES) {
  return ask(device_bytes, host_bytes);
}
int cusolverDnXpotrf(START, int upper, i64 n, MATRIX, int, ROOM) {
  RUN(cholesky({a, type, n, n, lda}, upper, info, /*spoils=*/false));
}

int cusolverDnXgetrf_bufferSize(Handle*, Handle*, i64, i64, int, void*, i64, int, SIZES) {
  return ask(device_bytes, host_bytes);
}
int cusolverDnXgetrf(START, i64 m, i64 n, MATRIX, i64* pivots, int, ROOM) {
  RUN(std::ranges::copy(factor_lu({a, type, m, n, lda}, info), pivots));
}

int cusolverDnXgeqrf_bufferSize(Handle*, Handle*, i64, i64, int, void*, i64, int, void*, int,
                                SIZES) {
  return ask(device_bytes, host_bytes);
}
int cusolverDnXgeqrf(START, i64 m, i64 n, MATRIX, int, void* taus, int, ROOM) {
  RUN(factor_qr({a, type, m, n, lda}, taus, info));
}

int cusolverDnXsyevd_bufferSize(Handle*, Handle*, int, int, i64, int, void*, i64, int, void*, int,
                                SIZES) {
  return ask(device_bytes, host_bytes);
}
int cusolverDnXsyevd(START, int vectors, int upper, i64 n, MATRIX, int w_type, void* w, int, ROOM) {
  RUN(require(w_type == type % 4); eigh({a, type, n, n, lda}, vectors, upper, w, info));
}

int cusolverDnXsyevBatched_bufferSize(Handle*, Handle*, int, int, i64, int, void*, i64, int, void*,
                                      int, SIZES, i64) {
  return ask(device_bytes, host_bytes);
}
int cusolverDnXsyevBatched(START, int vectors, int upper, i64 n, MATRIX, int w_type, void* w, int,
                           ROOM, i64 count) {
  return run(handle, {device, device_bytes, host, host_bytes}, [&] {
    for (i64 i = 0; i < count; ++i) {
      eigh({shifted(a, type, i * lda * n), type, n, n, lda}, vectors, upper,
           shifted(w, w_type, i * n), info + i);
    }
  });
}

int cusolverDnXgesvd_bufferSize(Handle*, Handle*, char, char, i64, i64, int, void*, i64, int, void*,
                                int, void*, i64, int, void*, i64, int, SIZES) {
  return ask(device_bytes, host_bytes);
}
int cusolverDnXgesvd(START, char job_u, char job_vh, i64 m, i64 n, MATRIX, int, void* s, int,
                     void* u, i64 ldu, int, void* vh, i64 ldvh, int, ROOM) {
  RUN(svd({a, type, m, n, lda}, job_u, job_vh, s, u, ldu, vh, ldvh, /*gives_v=*/false, info));
}

#define TYPED(letter, orgqr, type)                                                                 \
  int cusolverDn##letter##potrfBatched(Handle* handle, int upper, int n, void** a, int lda,        \
                                       int* info, int count) {                                     \
    return in_order(handle->stream, invalid_value, [&] {                                           \
      for (int i = 0; i < count; ++i) cholesky({a[i], type, n, n, lda}, upper, info + i, true);    \
    });                                                                                            \
  }                                                                                                \
  int cusolverDn##letter##orgqr##_bufferSize(Handle*, int, int, int, void*, int, void*,            \
                                             int* size) {                                          \
    *size = workspace_size;                                                                        \
    return 0;                                                                                      \
  }                                                                                                \
  int cusolverDn##letter##orgqr(Handle* handle, int m, int n, int k, void* a, int lda, void* taus, \
                                void* work, int size, int* info) {                                 \
    return run(handle, room_of(work, size, type),                                                  \
               [&] { form_q({a, type, m, n, lda}, k, taus, info); });                              \
  }                                                                                                \
  int cusolverDn##letter##gesvdjBatched_bufferSize(Handle*, int, int, int, void*, int, void*,      \
                                                   void*, int, void*, int, int* size, Handle*,     \
                                                   int) {                                          \
    *size = workspace_size;                                                                        \
    return 0;                                                                                      \
  }                                                                                                \
  int cusolverDn##letter##gesvdjBatched(Handle* handle, int vectors, int m, int n, void* a,        \
                                        int lda, void* s, void* u, int ldu, void* v, int ldv,      \
                                        void* work, int size, int* info, Handle*, int count) {     \
    return run(handle, room_of(work, size, type), [&] {                                            \
      require(m <= 32 && u != nullptr && v != nullptr);                                            \
      for (i64 i = 0; i < count; ++i) {                                                            \
        svd({shifted(a, type, i * lda * n), type, m, n, lda}, "NA"[vectors], "NA"[vectors],        \
            shifted(s, type % 4, i* n), shifted(u, type, i* ldu* m), ldu,                          \
            shifted(v, type, i* ldv* n), ldv, /*gives_v=*/true, info + i);                         \
      }                                                                                            \
    });                                                                                            \
  }
TYPED(S, orgqr, f32)
TYPED(D, orgqr, f64)
TYPED(C, ungqr, c64)
TYPED(Z, ungqr, c128)

}  // extern "C"
// NOLINTEND(readability-*, misc-use-internal-linkage, misc-unused-parameters)
