#include "core/fail.hpp"
#include "tercet/dist_transport.hpp"

namespace tercet::dist {

void Transport::reduce(void* data, int count, DType dtype, Reduction op, int /*root*/) {
  all_reduce(data, count, dtype, op);
}

std::shared_ptr<Transport> Transport::split(int /*color*/, int /*key*/) {
  detail::fail<Unsupported>("split: this communicator's transport does not override `split`");
}

std::shared_ptr<Pulse> Transport::pulse() { return nullptr; }

}  // namespace tercet::dist
