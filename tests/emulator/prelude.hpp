#pragma once

// CUDA's built-in names for the host compiler: those that Tercet's kernels use.

#include "interface.hpp"

namespace emulator {

inline const Host* host;

inline char* shared_memory() { return host->current->shared_memory; }
/// The same place in the shared memory of another block of the cluster.
template <class T>
T* in_block(unsigned rank, T* own) {
  return reinterpret_cast<T*>(host->cluster_memory(rank) +
                              (reinterpret_cast<char*>(own) - shared_memory()));
}
inline unsigned lane() { return host->current->thread.x % 32; }

template <class Test>
unsigned lanes_where(const unsigned* values, Test test) {
  unsigned mask = 0;
  for (unsigned lane = 0; lane < 32; ++lane) mask |= unsigned{test(values[lane])} << lane;
  return mask;
}

/// Threads take turns, so any update is atomic.
template <class T>
T replace(T* at, T value) {
  const T old = *at;
  *at = value;
  return old;
}

/// `mma.sp.m16n8k32` on a half type with sparsity selector 0, from the fragment layouts of the PTX
/// ISA. `widen` gives the value of 16 bits.
template <class Widen>
void mma_sp(const unsigned (&a)[4], const unsigned (&b)[4], unsigned metadata, float (&c)[4],
            Widen widen) {
  unsigned all[9][32];
  for (int r = 0; r < 9; ++r) {
    const unsigned own = r < 4 ? a[r] : r < 8 ? b[r - 4] : metadata;
    const unsigned* values = host->exchange(own);
    for (int other = 0; other < 32; ++other) all[r][other] = values[other];
  }
  for (unsigned r = 0; r < 4; ++r) {
    const unsigned row = lane() / 4 + 8 * (r / 2);
    const unsigned column = lane() % 4 * 2 + r % 2;
    for (unsigned chunk = 0; chunk < 8; ++chunk) {
      const unsigned pair = all[row / 8 + 2 * (chunk / 4)][row % 8 * 4 + chunk % 4];
      const unsigned places = all[8][row % 8 * 4 + chunk / 4] >> (row / 8 * 16 + chunk % 4 * 4);
      // The hardware's result is undefined unless the two positions ascend.
      if (places % 4 >= places / 4 % 4) __builtin_trap();
      for (unsigned half = 0; half < 2; ++half) {
        const unsigned k = 4 * chunk + (places >> 2 * half) % 4;
        const unsigned factors = all[4 + k / 8][column * 4 + k % 8 / 2];
        c[r] += widen(pair >> 16 * half) * widen(factors >> 16 * (k % 2));
      }
    }
  }
}

/// `mma.m16n8k8` on doubles, or `mma.m16n8k16` on a half type T with two values in each word, from
/// the fragment layouts of the PTX ISA.
template <class T, class Word, class Sum>
void mma(const Word (&a)[4], const Word (&b)[2], Sum (&c)[4]) {
  // Like `__shared__`, this is not for a cooperative launch.
  static Word all[32][32][6];
  Word(&words)[32][6] = all[host->current->thread.x / 32];
  for (int r = 0; r < 6; ++r) words[lane()][r] = r < 4 ? a[r] : b[r - 4];
  host->exchange(0);
  for (unsigned r = 0; r < 4; ++r) {
    const unsigned column = lane() % 4 * 2 + r % 2;
    for (unsigned k = 0; k < 8; ++k) {
      T x[sizeof(Word) / sizeof(T)];
      T y[sizeof(Word) / sizeof(T)];
      __builtin_memcpy(x, &words[lane() / 4 * 4 + k % 4][r / 2 + k / 4 * 2], sizeof(Word));
      __builtin_memcpy(y, &words[column * 4 + k % 4][4 + k / 4], sizeof(Word));
      for (unsigned e = 0; e < sizeof(Word) / sizeof(T); ++e) c[r] += Sum(x[e]) * Sum(y[e]);
    }
  }
  host->exchange(0);
}

/// An `mbarrier`.
struct PhaseBarrier {
  int bytes;
  unsigned char arrivals;
  unsigned char missing;
  unsigned char phase;

  void start(unsigned char count) { *this = {0, count, count, 0}; }

  void arrive(int threads, int more_bytes) {
    missing -= threads;
    bytes += more_bytes;
    if (missing != 0 || bytes != 0) return;
    missing = arrivals;
    phase ^= 1;
  }

  void wait(unsigned parity) const {
    while (static_cast<const volatile unsigned char&>(phase) == parity) host->yield();
  }
};

/// The element at an address of shared memory, under the swizzle of 128 bytes.
template <class T>
T& swizzled(unsigned address) {
  return *reinterpret_cast<T*>(shared_memory() + (address ^ address / 128 % 8 * 16));
}

/// `cp.async.bulk.tensor`, which ends at once. Gives the count of bytes.
inline unsigned copy_box(unsigned to, const void* from, unsigned matrix, unsigned row,
                         unsigned col) {
  const auto& map = *static_cast<const TensorMap*>(from);
  if (matrix >= map.batch) __builtin_trap();
  for (unsigned e = 0; e < map.box_rows * 64; ++e) {
    const unsigned i = row + e / 64;
    const unsigned j = col + e % 64;
    const auto* line = reinterpret_cast<const unsigned short*>(
        map.address + matrix * map.batch_bytes + i * map.row_bytes);
    swizzled<unsigned short>(to + 2 * e) = i < map.rows && j < map.cols ? line[j] : 0;
  }
  return map.box_rows * 128;
}

template <class Argument>
Argument argument_of(void (*)(Argument));

template <auto Function>
constexpr Kernel describe() {
  using Argument = decltype(argument_of(Function));
  return {[](const Host* running, const void* argument) {
            host = running;
            Argument aligned;
            __builtin_memcpy(&aligned, argument, sizeof aligned);
            Function(aligned);
          },
          sizeof(Argument)};
}

}  // namespace emulator

#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
// Blocks run one at a time, except in a cooperative launch or a cluster, whose kernels must not use
// this.
#define __shared__ static
#define threadIdx (emulator::host->current->thread)
#define blockIdx (emulator::host->current->block)
#define blockDim (emulator::host->current->block_size)

inline void __syncthreads() { emulator::host->barrier(false); }
inline int __syncthreads_count(bool value) { return emulator::host->barrier(value); }
inline int __syncthreads_or(bool value) { return int{emulator::host->barrier(value) > 0}; }
inline void __syncwarp() { emulator::host->exchange(0); }
inline void __threadfence() { asm volatile("" ::: "memory"); }
inline void __nanosleep(unsigned /*time*/) { emulator::host->yield(); }

inline unsigned __shfl_sync(unsigned /*mask*/, unsigned value, int source, int width) {
  return emulator::host->exchange(value)[(emulator::lane() & -width) | (source & (width - 1))];
}
inline unsigned __shfl_xor_sync(unsigned /*mask*/, unsigned value, int bits) {
  return emulator::host->exchange(value)[emulator::lane() ^ bits];
}
inline unsigned __ballot_sync(unsigned /*mask*/, bool value) {
  return emulator::lanes_where(emulator::host->exchange(value), [](unsigned x) { return x != 0; });
}
inline bool __any_sync(unsigned mask, bool value) { return __ballot_sync(mask, value) != 0; }
inline unsigned __match_any_sync(unsigned /*mask*/, unsigned value) {
  return emulator::lanes_where(emulator::host->exchange(value),
                               [=](unsigned x) { return x == value; });
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (1ULL * a * b) >> 32; }

template <class T>
T __ldg(const T* at) {
  return *at;
}
template <class T, class V>
T atomicAdd(T* at, V value) {
  return emulator::replace<T>(at, *at + value);
}
template <class T, class V>
T atomicOr(T* at, V value) {
  return emulator::replace<T>(at, *at | value);
}
template <class T, class V>
T atomicMin(T* at, V value) {
  return emulator::replace<T>(at, value < *at ? value : *at);
}
template <class T, class V>
T atomicMax(T* at, V value) {
  return emulator::replace<T>(at, value > *at ? value : *at);
}
template <class T>
T atomicCAS(T* at, T expected, T value) {
  return emulator::replace<T>(at, *at == expected ? value : *at);
}
