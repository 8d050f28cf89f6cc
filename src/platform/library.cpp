#include "platform/library.hpp"

#include "core/fail.hpp"

namespace tercet::detail {

std::optional<SharedLibrary> SharedLibrary::open_first(const std::vector<std::string>& names,
                                                       std::string& error) {
  for (const std::string& name : names) {
    if (auto library = open(name, error)) return library;
  }
  return std::nullopt;
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = address_of(symbol);
  if (address == nullptr) fail<Unsupported>("{} is too old: it lacks {}", name_, symbol);
  return address;
}

}  // namespace tercet::detail
