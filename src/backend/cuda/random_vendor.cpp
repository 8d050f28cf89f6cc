// Hands a draw to cuRAND.

#include "backend/cuda/backend.hpp"
#include "backend/cuda/queue.hpp"
#include "backend/interface/random.hpp"
#include "backend/vendor/curand.hpp"

namespace tercet::detail::cuda {

namespace {

RandomCall::Law law_of(Distribution distribution) {
  switch (distribution) {
    case Distribution::bits: return RandomCall::bits;
    case Distribution::normal: return RandomCall::normal;
    case Distribution::lognormal: return RandomCall::lognormal;
    default: return RandomCall::uniform;
  }
}

}  // namespace

void draw_with_vendor(Backend& on, const Draw& draw) {
  refuse_capture("it calls cuRAND");
  auto& gpu = static_cast<CudaBackend&>(on);
  const std::shared_ptr<CudaSession> session = gpu.session();
  // cuRAND has no position, so each draw has a seed of its own.
  const Words key = draw.stream.block(0);
  const RandomCall call{.law = law_of(draw.distribution),
                        .dtype = draw.out.dtype,
                        .seed = u64{key.y} << 32 | key.x,
                        .mean = draw.shift,
                        .deviation = draw.scale,
                        .out = gpu.address(draw.out, Access::write),
                        .count = static_cast<u64>(draw.out.size),
                        .stream = stream_of(*gpu.current_queue(), *session)};
  session->traced("cuRAND", call.stream,
                  [&] { gpu.with_room([&] { session->command(&Driver::run_random, call); }); });
}

}  // namespace tercet::detail::cuda
