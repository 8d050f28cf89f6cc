#pragma once
#include <cstdlib>
inline long knob(const char* name, long usual) {
  static const bool on = std::getenv("KNOBS") != nullptr;
  const char* text = on ? std::getenv(name) : nullptr;
  return text != nullptr ? std::atol(text) : usual;
}
