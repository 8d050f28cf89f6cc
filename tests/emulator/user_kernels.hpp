#pragma once

// Follows the prelude for a user's kernel, which has any number of parameters of up to 8 bytes.

#define __device__ [[gnu::used]]

/// The host's cycles.
inline long long clock64() {
#ifdef __aarch64__
  long long ticks = 0;
  long long rate = 0;
  asm volatile("mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(ticks), "=r"(rate));
  return ticks * (2'000'000'000 / rate);
#else
  return __builtin_ia32_rdtsc();
#endif
}

namespace emulator {

template <auto Function, class = decltype(Function), unsigned... I>
struct Spread;

template <auto Function, class... P, unsigned... I>
struct Spread<Function, void (*)(P...), I...> {
  static constexpr Kernel describe() {
    if constexpr (sizeof...(I) < sizeof...(P)) {
      return Spread<Function, void (*)(P...), I..., sizeof...(I)>::describe();
    } else {
      return {
          [](const Host* running, const void* argument) {
            host = running;
            Function(*reinterpret_cast<const P*>(static_cast<const char*>(argument) + 8 * I)...);
          },
          8 * sizeof...(P),
          [](void* const* parameters, char* argument) {
            (__builtin_memcpy(argument + 8 * I, parameters[I], sizeof(P)), ...);
          }};
    }
  }
};

/// The size of each parameter, and then 0.
template <class Function>
struct Sizes;

template <class... P>
struct Sizes<void (*)(P...)> {
  char each[sizeof...(P) + 1] = {static_cast<char>(sizeof(P))..., 0};
};

}  // namespace emulator
