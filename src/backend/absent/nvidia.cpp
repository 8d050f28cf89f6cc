// Takes the place of NVIDIA's libraries in a build without them.

#include "backend/vendor/cudnn.hpp"
#include "backend/vendor/cufft.hpp"
#include "backend/vendor/curand.hpp"
#include "backend/vendor/cusparse.hpp"
#include "backend/vendor/dense_libraries.hpp"
#include "backend/vendor/nccl.hpp"

namespace tercet::detail {

namespace {

[[noreturn]] void refuse() {
  throw Unsupported(
      "Tercet was built without NVIDIA's libraries; configure it with "
      "-DTERCET_WITH_NVIDIA_LIBRARIES=ON");
}

}  // namespace

namespace cuda {

// The driver calls these on its own objects.
// NOLINTBEGIN(readability-convert-member-functions-to-static)
void DenseLibraries::load(DenseRoutine /*routine*/) { refuse(); }
i64 DenseLibraries::run(const DenseCall& /*call*/) { refuse(); }
void DenseLibraries::forget(u64 /*stream*/) {}

void Cudnn::load() { refuse(); }
i64 Cudnn::run(const LayerCall& /*call*/) { refuse(); }
void Cudnn::forget(u64 /*stream*/) {}

void Cusparse::load() { refuse(); }
u64 Cusparse::begin(const SparseCall& /*call*/) { refuse(); }
SparseNeed Cusparse::step(u64 /*task*/, const SparseRoom& /*room*/) { refuse(); }
void Cusparse::end(u64 /*task*/) {}
void Cusparse::forget(u64 /*stream*/) {}

void Curand::run(const RandomCall& /*call*/) { refuse(); }
void Curand::forget(u64 /*stream*/) {}

void Cufft::load() { refuse(); }
i64 Cufft::run(const FourierCall& /*call*/) { refuse(); }
Cufft::Plan::~Plan() {}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace cuda

namespace nccl {

void load() { refuse(); }
Id new_id(Backend& /*on*/) { refuse(); }
std::unique_ptr<Collectives> join(Backend& /*on*/, const Id& /*id*/, int /*rank*/, int /*size*/) {
  refuse();
}

}  // namespace nccl

}  // namespace tercet::detail
