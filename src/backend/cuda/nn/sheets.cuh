#pragma once

// Matrices in shared memory, and the ring of stages through which slices of the operands pass.

#include "backend/cuda/common/tensor_cores.cuh"
#include "backend/cuda/common/warpgroups.cuh"
#include "backend/gpu/nn/sizes.hpp"

namespace tercet::detail::cuda {

/// The elements in 16 bytes.
template <class T>
inline constexpr int run_length = 16 / sizeof(T);
template <class T>
using Run = Line<T, run_length<T>>;

/// Starts the copy of a run, or of zeros unless it is `inside`.
template <bool Again = false, class T>
TERCET_INLINE void start_run(T& to, const T* from, bool inside) {
  start_copy<Again>(reinterpret_cast<Run<T>*>(&to), reinterpret_cast<const Run<T>*>(from),
                    inside ? 16 : 0);
}

/// `warp_id`, in a form from which the compiler sees that all lanes agree.
TERCET_INLINE int uniform_warp_id() { return from_lane(warp_id(), 0) & (warp_size - 1); }

/// The shared memory from its first multiple of `swizzle_bytes` on.
template <class T>
TERCET_INLINE T* sheet_memory() {
  const u32 skipped = -shared_address(shared_memory()) % swizzle_bytes;
  return reinterpret_cast<T*>(shared_memory() + skipped);
}

/// A matrix laid out so that lanes do not meet on a bank. A half type lies in boxes, as the copy
/// engine would leave it, and the rows of the others are padded.
template <class T, int Rows, int Cols>
struct Sheet {
  using Element = T;
  static constexpr int pitch = sheet_row_bytes(Cols, sizeof(T)) / sizeof(T);
  static constexpr int size = Rows * pitch;
  static constexpr int box_width = box_row_bytes / 2;

  T* data;

  TERCET_INLINE T& operator()(u32 i, u32 j) const {
    if constexpr (sizeof(T) == 2) {
      return data[static_cast<int>(box_place(i, j / box_width * box_width)) +
                  static_cast<int>(j % box_width ^ i % 8 * 8)];
    } else {
      return data[static_cast<int>(i) * pitch + static_cast<int>(j)];
    }
  }

  /// The rows from a multiple of 8 on, whose places the compiler sees to be a constant further.
  TERCET_INLINE Sheet from_row(int i) const { return {&(*this)(i, 0)}; }

  /// The part from row `i`, a multiple of 8, and column `j` on, for `multiply_boxes`.
  TERCET_INLINE u64 operand(u32 i, u32 j) const {
    return box_operand(shared_address(data) + 2 * box_place(i, j), Rows * box_row_bytes);
  }

  /// Before the runs of a row are permuted.
  static TERCET_INLINE u32 box_place(u32 i, u32 j) {
    return (j / box_width * Rows + i) * box_width + j % box_width;
  }
};

/// A warp's operand: the rows of a sheet from `first` on, or if `Across` its columns.
template <class S, bool Across>
struct Factor {
  using Element = typename S::Element;
  static constexpr bool across = Across;

  S sheet;
  int first;

  TERCET_INLINE const Element& operator()(int row, int k) const {
    return Across ? sheet(k, first + row) : sheet(first + row, k);
  }

  /// The 16 depths from `k` on, of the rows that this warp's group shares.
  TERCET_INLINE u64 operand(int k) const {
    const u32 shared = static_cast<u32>(first) / 64 * 64;
    // A description ends in its address, which counts in 16 bytes.
    return Across ? sheet.operand(0, shared) + S::box_place(k, 0) / 8
                  : sheet.operand(shared, 0) + S::box_place(0, k) / 8;
  }
};

template <class S>
TERCET_INLINE Factor<S, false> rows_of(S sheet, int first = 0) {
  return {sheet, first};
}
template <class S>
TERCET_INLINE Factor<S, true> columns_of(S sheet, int first = 0) {
  return {sheet, first};
}

/// Passes `count` slices through a ring of stages. `start(slice, stage)` starts a slice's copies.
/// `use(slice, stage, refill)` works on it, and calls `refill()` once, which starts those of a
/// later one. Shared memory may still be being read on return.
template <Multiplier Way, int Stages>
TERCET_INLINE void each_slice(int count, const auto& start, const auto& use) {
#pragma unroll
  for (int slice = 0; slice < Stages - 1; ++slice) {
    if (slice < count) start(slice, slice);
    close_copies();
  }
#pragma unroll 1
  for (int slice = 0, stage = 0; slice < count;
       ++slice, stage = stage + 1 == Stages ? 0 : stage + 1) {
    wait_for_copies<Stages - 2>();
    if constexpr (Way == Multiplier::warpgroups) show_to_products();
    __syncthreads();
    use(slice, stage, [&] {
      const int later = slice + Stages - 1;
      if (later < count) start(later, stage == 0 ? Stages - 1 : stage - 1);
      close_copies();
    });
  }
}

}  // namespace tercet::detail::cuda
