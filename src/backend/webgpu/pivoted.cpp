// The launches of `FactorKernels`.

#include "backend/webgpu/factor_kernels.hpp"
#include "backend/webgpu/launcher.hpp"

namespace tercet::detail::webgpu {

void WebgpuFactor::determinant(const Determinant& job) {
  Launcher(on_, "determinant", "determinant", job.lu.dtype)
      .define("LOGARITHM", i64{job.logarithm.buffer != nullptr})
      .read("lu", job.lu)
      .read("swaps", job.swaps, Use::indices)
      .write("value", job.value)
      .write("logarithm", job.logarithm)
      .run_threads(job.lu.batch);
}

}  // namespace tercet::detail::webgpu
