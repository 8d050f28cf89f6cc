// The launches of `FactorKernels`.

#include "backend/cuda/factor_kernels.hpp"
#include "backend/cuda/kernels/pivoted_arguments.hpp"
#include "backend/cuda/launcher.hpp"

namespace tercet::detail::cuda {

void CudaFactor::determinant(const Determinant& job) {
  Launcher launcher(on_);
  launcher.launch(kernel("determinant", "determinant<{}>", type_name(job.lu.dtype)),
                  grid_of(job.lu.batch),
                  DeterminantArgs{launcher.read(job.lu), job.lu.batch, launcher.read(job.swaps),
                                  launcher.write(job.value), launcher.write(job.logarithm)});
}

}  // namespace tercet::detail::cuda
