#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tercet::cli {

struct Report;

/// The command line. A string that was not given is empty.
struct Arguments {
  Report (*command)(const Arguments&) = nullptr;
  std::vector<std::string> inputs;
  std::string output;
  std::string device;
  std::string dtype;
  std::string method = "lu";
  std::int64_t size = 256;
  bool check = false;
  bool json = false;
  bool zero_based = false;
  bool dense = false;
  bool sparse = false;
};

/// Nothing if the line asked for help or the version, which has then been printed. Throws
/// ArgumentError for bad usage.
std::optional<Arguments> parse_arguments(int argc, const char* const* argv);

}  // namespace tercet::cli
