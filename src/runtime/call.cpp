#include "runtime/call.hpp"

namespace tercet::detail {

namespace {

thread_local const char* current = nullptr;

}  // namespace

Call::Call(const char* name) {
  if (current != nullptr) return;
  traced_.emplace("call", name);
  current = name;
}

Call::~Call() {
  if (traced_) current = nullptr;
}

const char* Call::outermost() { return current; }

}  // namespace tercet::detail
