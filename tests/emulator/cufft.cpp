// The parts of cuFFT that Tercet calls, with the requirements that NVIDIA documents.

#include <atomic>
#include <map>
#include <mutex>
#include <numbers>

#include "dense.hpp"

using namespace emulator;

namespace {

constexpr int invalid_value = 4;
constexpr std::size_t workspace_bytes = 256;

enum Kind : std::uint8_t { c2c = 0x29, r2c = 0x2a, c2r = 0x2c, in_double = 0x40 };

struct Plan {
  int type = 0;
  i64 length = 0;
  i64 batch = 0;
  bool allocates = true;
  void* workspace = nullptr;
  std::uint64_t stream = 1;
};

/// Never destroyed, since plans may be until the process ends.
Plan& plan_at(int handle) {
  static auto* mutex = new std::mutex;
  static auto* plans = new std::map<int, Plan>;
  const std::scoped_lock lock(*mutex);
  return (*plans)[handle];
}

int execute(int handle, int type, void* in, void* out, int sign) {
  const Plan& plan = plan_at(handle);
  const int kind = type % in_double;
  const int real = type > in_double ? f64 : f32;
  const int complex = real + c64;
  const auto misaligned = [&](void* x) {
    return reinterpret_cast<std::uintptr_t>(x) % size_of(complex) != 0;
  };
  if (plan.type != type || plan.allocates || plan.workspace == nullptr || std::abs(sign) != 1 ||
      misaligned(in) || misaligned(out)) {
    return invalid_value;
  }
  cuStreamSynchronize(plan.stream);
  std::memset(plan.workspace, 0xff, workspace_bytes);
  const i64 n = plan.length;
  const i64 terms_in = kind == c2r ? n / 2 + 1 : n;
  const i64 terms_out = kind == r2c ? n / 2 + 1 : n;
  for (i64 b = 0; b < plan.batch; ++b) {
    std::vector<Number> x(n);
    for (i64 j = 0; j < n; ++j) {
      x[j] = j < terms_in ? load(in, kind == r2c ? real : complex, b * terms_in + j)
                          : std::conj(x[n - j]);
      // The result is undefined unless the input is Hermitian.
      if (kind == c2r && 2 * j % n == 0 && x[j].imag() != 0) return invalid_value;
    }
    for (i64 k = 0; k < terms_out; ++k) {
      Number sum = 0;
      for (i64 j = 0; j < n; ++j) {
        const double turns = static_cast<double>(j * k % n) / static_cast<double>(n);
        sum += x[j] * std::polar(1.0, sign * 2 * std::numbers::pi * turns);
      }
      store(out, kind == c2r ? real : complex, b * terms_out + k, sum);
    }
  }
  if (kind == c2r) std::memset(in, 0xff, plan.batch * terms_in * size_of(complex));
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cufftCreate(int* handle) {
  static std::atomic<int> count;
  *handle = ++count;
  return 0;
}

int cufftDestroy(int handle) {
  plan_at(handle) = {};
  return 0;
}

int cufftSetAutoAllocation(int handle, int allocates) {
  plan_at(handle).allocates = allocates != 0;
  return 0;
}

int cufftMakePlanMany64(int handle, int rank, const i64* n, const i64* in_embed, i64 /*stride*/,
                        i64 /*distance*/, const i64* out_embed, i64 /*stride*/, i64 /*distance*/,
                        int type, i64 batch, std::size_t* bytes) {
  if (rank != 1 || *n < 1 || batch < 1 || in_embed != nullptr || out_embed != nullptr) {
    return invalid_value;
  }
  Plan& plan = plan_at(handle);
  plan.type = type;
  plan.length = *n;
  plan.batch = batch;
  *bytes = workspace_bytes;
  return 0;
}

int cufftSetWorkArea(int handle, void* workspace) {
  plan_at(handle).workspace = workspace;
  return 0;
}

int cufftSetStream(int handle, std::uint64_t stream) {
  plan_at(handle).stream = stream;
  return 0;
}

int cufftExecC2C(int plan, void* in, void* out, int sign) {
  return execute(plan, c2c, in, out, sign);
}
int cufftExecZ2Z(int plan, void* in, void* out, int sign) {
  return execute(plan, c2c + in_double, in, out, sign);
}
int cufftExecR2C(int plan, void* in, void* out) { return execute(plan, r2c, in, out, -1); }
int cufftExecD2Z(int plan, void* in, void* out) {
  return execute(plan, r2c + in_double, in, out, -1);
}
int cufftExecC2R(int plan, void* in, void* out) { return execute(plan, c2r, in, out, 1); }
int cufftExecZ2D(int plan, void* in, void* out) {
  return execute(plan, c2r + in_double, in, out, 1);
}
}
// NOLINTEND(readability-identifier-naming)
