#include "runtime/call.hpp"

namespace tercet::detail {

namespace {

thread_local const char* current = nullptr;

}  // namespace

Call::Call(const char* name) : outermost_(current == nullptr) {
  if (outermost_) current = name;
}

Call::~Call() {
  if (outermost_) current = nullptr;
}

const char* Call::outermost() { return current; }

}  // namespace tercet::detail
