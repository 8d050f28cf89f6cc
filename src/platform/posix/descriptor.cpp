#include "platform/descriptor.hpp"

#include <unistd.h>

namespace tercet::detail {

bool Descriptor::close() { return !is_open() || ::close(std::exchange(number_, -1)) == 0; }

}  // namespace tercet::detail
