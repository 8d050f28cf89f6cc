#pragma once

// The emulator cannot run PTX. Its own ends with a comment that has the host's code in hexadecimal.

#include <cstring>
#include <string>

namespace emulator {

inline constexpr const char* host_code_mark = "\n// host code: ";

inline std::string comment_for(const std::string& image) {
  std::string text = host_code_mark;
  for (const unsigned char byte : image) {
    text += "0123456789abcdef"[byte / 16];
    text += "0123456789abcdef"[byte % 16];
  }
  return text;
}

/// Empty if it has no such comment.
inline std::string image_in_ptx(const char* ptx) {
  std::string image;
  const char* digits = std::strstr(ptx, host_code_mark);
  if (digits == nullptr) return image;
  const auto value = [](char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; };
  for (digits += std::strlen(host_code_mark); digits[0] != 0 && digits[1] != 0; digits += 2) {
    image += static_cast<char>(value(digits[0]) * 16 + value(digits[1]));
  }
  return image;
}

}  // namespace emulator
