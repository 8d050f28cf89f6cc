#pragma once

#include "backend/cpu/backend.hpp"

namespace tercet::detail::cpu {

/// The CPU as the library uses it: each kernel also joins the graph that is being captured. It
/// overrides them all, so that a new kernel cannot be left out of graphs unnoticed.
class RecordingCpu final : public CpuBackend {
 public:
  std::unique_ptr<Recording> new_recording() override;

  TERCET_OVERRIDE_KERNELS;
  void eigh_small(const SmallEigh& job) override;
};

}  // namespace tercet::detail::cpu
