#pragma once

// What the stand-ins for cuBLAS and cuSOLVER share. They compute in complex<double> with the
// system's LAPACK, on copies of the emulated GPU's memory.

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

extern "C" int cuStreamSynchronize(std::uint64_t);  // NOLINT(readability-identifier-naming)

namespace emulator {

using i64 = std::int64_t;
using Number = std::complex<double>;

/// `cudaDataType`.
enum Type : std::uint8_t {
  f32 = 0,
  f64 = 1,
  f16 = 2,
  c64 = 4,
  c128 = 5,
  bf16 = 14,
  e4m3 = 28,
  e5m2 = 29
};

inline i64 size_of(int type) {
  if (type >= e4m3) return 1;
  if (type == f16 || type == bf16) return 2;
  return (type % 4 == f64 ? 8 : 4) * (type >= c64 ? 2 : 1);
}

/// A float of one or two bytes.
struct Narrow {
  int fraction;
  int bias;
  unsigned sign;

  explicit Narrow(int type)
      : fraction(type == f16    ? 10
                 : type == bf16 ? 7
                 : type == e4m3 ? 3
                                : 2),
        bias(type == bf16   ? 127
             : type == e4m3 ? 7
                            : 15),
        sign(type >= e4m3 ? 0x80 : 0x8000) {}

  unsigned infinity() const { return (sign - 1) >> fraction << fraction; }

  double value(unsigned bits) const {
    const unsigned rest = bits & (sign - 1);
    const int exponent = std::max(static_cast<int>(rest >> fraction), 1);
    double size = std::ldexp(rest - ((exponent - 1U) << fraction), exponent - bias - fraction);
    const bool has_infinity = fraction != 3;
    if (has_infinity ? rest > infinity() : rest == sign - 1) size = std::nan("");
    if (has_infinity && rest == infinity()) size = HUGE_VAL;
    return (bits & sign) != 0 ? -size : size;
  }

  unsigned bits(double x) const {
    if (std::isnan(x)) return sign - 1;
    const int exponent = std::clamp(std::ilogb(x), 1 - bias, bias);
    const double steps = std::nearbyint(std::ldexp(std::abs(x), fraction - exponent));
    const double rest = std::min<double>(steps + ((exponent + bias - 1) << fraction), infinity());
    return static_cast<unsigned>(rest) | (std::signbit(x) ? sign : 0);
  }
};

inline Number load(const void* from, int type, i64 i = 0) {
  switch (type) {
    case f32: return static_cast<const float*>(from)[i];
    case f64: return static_cast<const double*>(from)[i];
    case c64: return static_cast<const std::complex<float>*>(from)[i];
    case c128: return static_cast<const Number*>(from)[i];
    case f16:
    case bf16: return Narrow(type).value(static_cast<const std::uint16_t*>(from)[i]);
    default: return Narrow(type).value(static_cast<const std::uint8_t*>(from)[i]);
  }
}

inline void store(void* to, int type, i64 i, Number x) {
  switch (type) {
    case f32: static_cast<float*>(to)[i] = static_cast<float>(x.real()); break;
    case f64: static_cast<double*>(to)[i] = x.real(); break;
    case c64: static_cast<std::complex<float>*>(to)[i] = std::complex<float>(x); break;
    case c128: static_cast<Number*>(to)[i] = x; break;
    default: static_cast<std::uint16_t*>(to)[i] = Narrow(type).bits(x.real());
  }
}

/// A copy of a matrix that is stored by columns.
struct Dense {
  void* memory;
  int type;
  int rows;
  int cols;
  i64 leading;
  std::vector<Number> values;

  /// With a `turn` of 1 or 2, the memory holds the transpose or the adjoint.
  Dense(void* from, int dtype, i64 height, i64 width, i64 pitch, int turn = 0)
      : memory(from),
        type(dtype),
        rows(static_cast<int>(height)),
        cols(static_cast<int>(width)),
        leading(pitch),
        values(height * width) {
    if (from == nullptr || rows < 1 || cols < 1 || leading < (turn == 0 ? rows : cols)) {
      throw std::invalid_argument("not a matrix");
    }
    for (i64 j = 0; j < cols; ++j) {
      for (i64 i = 0; i < rows; ++i) {
        const Number x = load(from, type, turn == 0 ? i + j * leading : j + i * leading);
        (*this)(i, j) = turn == 2 ? std::conj(x) : x;
      }
    }
  }

  Number& operator()(i64 i, i64 j) { return values[i + j * rows]; }
  Number* data() { return values.data(); }
  void write() {
    for (i64 j = 0; j < cols; ++j) {
      for (i64 i = 0; i < rows; ++i) store(memory, type, i + j * leading, (*this)(i, j));
    }
  }
};

/// Every argument is a pointer; the lengths of up to four letters follow them.
template <class... Args>
void lapack(const char* name, Args*... args) {
  static void* const library = dlopen("liblapack.so.3", RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw std::runtime_error(std::string("the emulator needs ") + name);
  reinterpret_cast<void (*)(Args*..., i64, i64, i64, i64)>(function)(args..., 1, 1, 1, 1);
}

/// A handle of either library.
struct Handle {
  std::uint64_t stream = 1;
};

/// Lets the stream's earlier work run, and then `work`. Gives 0, or else `refusal`.
template <class Work>
int in_order(std::uint64_t stream, int refusal, const Work& work) {
  try {
    if (cuStreamSynchronize(stream) != 0) return refusal;
    work();
    return 0;
  } catch (const std::invalid_argument&) {
    return refusal;
  }
}

inline void require(bool condition) {
  if (!condition) throw std::invalid_argument("a requirement of the library");
}

template <class Object>
int create(Object** object) {
  *object = new Object;
  return 0;
}

template <class Object>
int destroy(Object* object) {
  delete object;
  return 0;
}

/// Gives the pivots, counted from 1.
inline std::vector<int> factor_lu(Dense a, int* info) {
  std::vector<int> pivots(std::min(a.rows, a.cols));
  lapack("zgetrf_", &a.rows, &a.cols, a.data(), &a.rows, pivots.data(), info);
  a.write();
  return pivots;
}

inline void factor_qr(Dense a, void* taus, int* info) {
  Dense tau(taus, a.type, std::min(a.rows, a.cols), 1, a.rows);
  std::vector<Number> work(a.cols);
  lapack("zgeqr2_", &a.rows, &a.cols, a.data(), &a.rows, tau.data(), work.data(), info);
  a.write();
  tau.write();
}

}  // namespace emulator
