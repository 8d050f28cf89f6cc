// The decoder of a worker's messages must refuse any bytes that it cannot read within bounds, and
// what it accepts must encode to a message of the same length.

#include <cstdlib>
#include <vector>

#include "backend/cuda/driver.hpp"
#include "backend/vendor/cufft.hpp"
#include "backend/vendor/curand.hpp"
#include "backend/vendor/dense_call.hpp"
#include "backend/webgpu/driver.hpp"
#include "worker/wire.hpp"

namespace {

using namespace tercet::detail;

template <class... Parameters>
void decode(std::span<std::byte> message) {
  Reader reader(message);
  const std::tuple<Parameters...> arguments{reader.get<Parameters>()...};
  reader.require_end();
  std::vector<std::byte> room(message.size());
  Writer writer(room);
  std::apply([&](const auto&... x) { (writer.put(x), ...); }, arguments);
  if (writer.written().size() != message.size()) std::abort();
}

// Every kind of argument list and answer that the two drivers have.
constexpr void (*decoders[])(std::span<std::byte>) = {
    decode<cuda::Launch>,
    decode<cuda::Hardware>,
    decode<cuda::SparseCall>,
    decode<u64, cuda::SparseRoom>,
    decode<cuda::SparseNeed>,
    decode<cuda::RandomCall>,
    decode<DenseCall>,
    decode<cuda::FourierCall>,
    decode<webgpu::Command>,
    decode<webgpu::Adapter>,
    decode<u64, bool>,
    decode<Verdict, std::string>,
    decode<u64, u64, std::span<const std::byte>>,
    decode<u64, u64, std::span<std::byte>>,
    decode<std::string, std::string, std::span<const u8>>};

}  // namespace

// The first byte chooses the command.
extern "C" int LLVMFuzzerTestOneInput(const u8* data, std::size_t size) {
  if (size == 0) return 0;
  const auto bytes = std::as_bytes(std::span(data + 1, size - 1));
  std::vector<std::byte> message(bytes.begin(), bytes.end());
  try {
    decoders[data[0] % std::size(decoders)](message);
  } catch (const MalformedMessage&) {
    return 0;
  }
  return 0;
}
