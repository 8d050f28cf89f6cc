#pragma once

// The instructions of sm_90 and later by which the blocks of a cluster write to each other's shared
// memory, and by which a launch overlaps the one before.

#include "backend/cuda/common/device.cuh"

namespace tercet::detail::cuda {

/// Lets the next launch start, if it is an early one, once every block has come here.
TERCET_INLINE void allow_next_launch() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// In an early launch, waits until the one before is done and its writes can be seen.
TERCET_INLINE void wait_for_last_launch() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// For a launch that has clusters. Counts the bytes that reach a block, round after round. It lies
/// in `shared_memory()`, and so at the same place in each block, as do the values that it counts.
class alignas(8) Arrivals {
 public:
#ifdef __CUDACC_RTC__
#if __CUDA_ARCH__ >= 900
#define TERCET_CLUSTER_ASM(...) asm volatile(__VA_ARGS__ : "memory")
#else
#define TERCET_CLUSTER_ASM(...) __trap()
#endif
  /// For one thread, before `sync_cluster`.
  TERCET_INLINE void open() {
    TERCET_CLUSTER_ASM(
        "mbarrier.init.shared::cta.b64 [%0], 1;\n"
        "fence.mbarrier_init.release.cluster;" ::"r"(place_of(this)));
  }

  static TERCET_INLINE void sync_cluster() {
    TERCET_CLUSTER_ASM("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::);
  }

  /// For one thread in each round. The bytes may have come already.
  TERCET_INLINE void expect([[maybe_unused]] int bytes) {
    TERCET_CLUSTER_ASM(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(place_of(this)), "r"(bytes));
  }

  TERCET_INLINE void wait([[maybe_unused]] int round) const {
    TERCET_CLUSTER_ASM(
        "{\n.reg .pred done;\nagain:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again;\n}" ::"r"(place_of(this)),
        "r"(round % 2));
  }

  /// Writes a value of 8 bytes, or a multiple of 16, to block `rank`, and counts it there.
  template <class T>
  TERCET_INLINE void send([[maybe_unused]] int rank, [[maybe_unused]] T* to, const T& value) {
#define TERCET_SEND(form, operands)                                                 \
  "{\n.reg .b32 to, count;\n"                                                       \
  "mapa.shared::cluster.u32 to, %0, %2;\nmapa.shared::cluster.u32 count, %1, %2;\n" \
  "st.async.shared::cluster.mbarrier::complete_tx::bytes" form " [to], " operands ", [count];\n}"
    [[maybe_unused]] const auto words = from_bits<Line<u64, sizeof(T) / 8>>(value);
    if constexpr (sizeof(T) == 8) {
      TERCET_CLUSTER_ASM(TERCET_SEND(".b64", "%3")::"r"(place_of(to)), "r"(place_of(this)),
                         "r"(rank), "l"(words[0]));
    } else {
#pragma unroll
      for (int w = 0; w < int{sizeof(T) / 8}; w += 2) {
        TERCET_CLUSTER_ASM(TERCET_SEND(".v2.b64", "{%3, %4}")::"r"(place_of(to) + 8 * w),
                           "r"(place_of(this)), "r"(rank), "l"(words[w]), "l"(words[w + 1]));
      }
    }
#undef TERCET_SEND
  }
#undef TERCET_CLUSTER_ASM

  static TERCET_INLINE u32 place_of(const void* own) {
    return static_cast<u32>(__cvta_generic_to_shared(own));
  }
#else
  void open() { *this = {}; }
  static void sync_cluster() { emulator::host->cluster_barrier(); }
  void expect(int bytes) {
    expected_ = true;
    count(bytes);
  }
  void wait(int round) const {
    while (odd_ == (round % 2 == 1)) __nanosleep(0);
  }
  template <class T>
  void send(int rank, T* to, const T& value) {
    *emulator::in_block(rank, to) = value;
    emulator::in_block(rank, this)->count(-int{sizeof(T)});
  }

  void count(int bytes) {
    missing_ += bytes;
    if (missing_ != 0 || !expected_) return;
    expected_ = false;
    odd_ = !odd_;
  }
#endif

 private:
  // The emulator's state, in the room of the hardware's.
  i32 missing_;
  bool expected_;
  bool odd_;
};

}  // namespace tercet::detail::cuda
