// Gives a layer of cuDNN its memory from the pool.

#include "backend/interface/nn_vendor.hpp"

#include <array>

#include "backend/cuda/obstacle.hpp"
#include "backend/cuda/workspace_call.hpp"
#include "backend/vendor/cudnn.hpp"
#include "runtime/recording.hpp"

namespace tercet::detail::cuda {

std::string layer_obstacle(Backend& on) {
  // A worker loads the library for itself, and finds it wherever another does.
  static auto* obstacles = new std::array<Obstacle, 2>;
  return (*obstacles)[on.capabilities().isolated ? 1 : 0].find(static_cast<CudaBackend&>(on),
                                                               &Driver::load_layers);
}

void run_layer(Backend& on, const VendorLayer& job) {
  refuse_capture("it calls cuDNN");
  auto& gpu = static_cast<CudaBackend&>(on);
  run_with_workspace(
      gpu, "cuDNN", &Driver::run_layer,
      LayerCall{.problem = job.problem,
                .eps = job.eps,
                .first = gpu.address(job.first, Access::read),
                .second = job.second.present() ? gpu.address(job.second, Access::read) : 0,
                .out = gpu.address(job.out, Access::write)});
}

}  // namespace tercet::detail::cuda
