#pragma once

#include "backend/cpu/host_views.hpp"
#include "backend/interface/precondition.hpp"

namespace tercet::detail::cpu {

template <class T>
RelaxedRows<T> relaxed_rows(const Relaxation& job) {
  using R = Real<T>;
  return {pointer<T>(job.b),        pointer<T>(job.scale),     pointer<T>(job.y),
          pointer<T>(job.z),        pointer<T>(job.out),       static_cast<R>(job.gain),
          static_cast<R>(job.keep), static_cast<R>(job.recall)};
}

/// Does the job a block at a time, if there is a kernel for its blocks, and gives whether there is.
bool relax_blocks(const Relaxation& job);

}  // namespace tercet::detail::cpu
