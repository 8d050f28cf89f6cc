#pragma once

// What the launches of neural-network kernels share.

#include <initializer_list>

#include "backend/gpu/common/teams.hpp"
#include "backend/gpu/nn/sizes.hpp"
#include "backend/interface/nn.hpp"

namespace tercet::detail {

/// The elements that a thread moves at once: up to 16 bytes, which divide each of `counts` and to
/// which each of `spans` is aligned.
int run_width(const Gpu& on, DType dtype, std::initializer_list<i64> counts,
              std::initializer_list<Span> spans);

/// The quickest that the device has for this dtype.
Multiplier multiplier_for(const Gpu& on, DType dtype);

/// Gives a kernel each member of both axes, as `y_in`, `x_stride` and so on.
Launcher& pass_windows(Launcher& kernel, const Windows& windows);

/// The outputs, one below another, that a thread of a kernel on windows.cuh owns.
int rows_per_thread(const Gpu& on, const Windows& windows);
/// Passes the windows, and compiles the kernel for their size, stride and dilation.
Launcher& fix_windows(Launcher& kernel, const Windows& windows, int rows);
/// Runs such a kernel on so many planes of outputs.
void run_on_outputs(Gpu& on, Launcher& kernel, const Windows& windows, i64 planes);

/// The place of a kernel's sums, of which it writes one set for each split.
class SplitSums {
 public:
  SplitSums(Gpu& on, const Span& out, i64 splits);

  /// [splits, out.size].
  const Span& shares() const { return shares_; }
  /// Adds them up in `out`.
  void join() const;

 private:
  Gpu& on_;
  Workspace workspace_;
  Span out_;
  Span shares_;
};

}  // namespace tercet::detail
