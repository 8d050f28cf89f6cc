// Takes the place of the worker in a build without it. None can be made, so the rest is not
// reached.

#include "worker/worker.hpp"
#include "backend/cuda/driver.hpp"
#include "backend/webgpu/driver.hpp"
#include "tercet/error.hpp"

namespace tercet::detail {

namespace {

[[noreturn]] void refuse() {
  throw Unsupported(
      "Tercet was built without its worker, which needs Linux and -DTERCET_WITH_WORKER=ON; "
      "make `isolated` false");
}

}  // namespace

// NOLINTBEGIN(performance-unnecessary-value-param, readability-convert-member-functions-to-static)
Process::Process(const std::string& /*device*/, Seconds /*patience*/,
                 std::function<void(const std::string&)> /*ended*/) {
  refuse();
}
Process::~Process() = default;
void Process::stop() {}
void UnmapChannel::operator()(Channel* /*channel*/) const {}

Worker::Worker(const std::string& device, Seconds patience) : process_(device, patience, {}) {}
void Worker::on_end(std::function<void(const std::string&)> /*listener*/) {}

std::unique_ptr<cuda::Driver> cuda::connect_driver(std::shared_ptr<Worker> /*worker*/) { refuse(); }
std::unique_ptr<webgpu::Driver> webgpu::connect_driver(std::shared_ptr<Worker> /*worker*/) {
  refuse();
}
// NOLINTEND(performance-unnecessary-value-param, readability-convert-member-functions-to-static)

}  // namespace tercet::detail
