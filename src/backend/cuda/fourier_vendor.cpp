// Gives a transform of cuFFT its memory from the pool.

#include "backend/cuda/obstacle.hpp"
#include "backend/cuda/vendors.hpp"
#include "backend/cuda/workspace_call.hpp"
#include "backend/interface/fourier.hpp"
#include "backend/vendor/cufft.hpp"
#include "runtime/recording.hpp"

namespace tercet::detail::cuda {

namespace {

class CudaFourierVendor final : public FourierVendor {
 public:
  explicit CudaFourierVendor(CudaBackend& on) : on_(on) {}

  std::string obstacle() override { return obstacle_.find(on_, &Driver::load_fourier); }

  void run(const VendorTransform& job) override {
    refuse_capture("it calls cuFFT");
    const Access reading = is_complex(job.out.dtype) ? Access::read : Access::write;
    run_with_workspace(on_, "cuFFT", &Driver::run_fourier,
                       FourierCall{.problem = {job.length, job.batch, job.in.dtype, job.out.dtype},
                                   .inverse = job.inverse,
                                   .in = on_.address(job.in, reading),
                                   .out = on_.address(job.out, Access::write)});
  }

 private:
  CudaBackend& on_;
  Obstacle obstacle_;
};

}  // namespace

std::shared_ptr<FourierVendor> make_fourier_vendor(CudaBackend& on) {
  return std::make_shared<CudaFourierVendor>(on);
}

}  // namespace tercet::detail::cuda
