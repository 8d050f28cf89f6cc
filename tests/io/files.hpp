#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <complex>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "tercet/interrupt.hpp"
#include "tercet/tercet.hpp"

namespace tercet::test {

namespace fs = std::filesystem;

using Reals = std::vector<double>;
using Complexes = std::vector<std::complex<double>>;

inline constexpr std::string_view five_text = "%%MatrixMarket matrix array real general\n1 1\n5\n";

inline Array five() { return asarray({5.0}, {1, 1}); }

/// Gives each test a folder of its own.
class Files : public testing::Test {
 protected:
  void SetUp() override {
    do {
      folder_ = fs::temp_directory_path() / ("tercet-io-" + std::to_string(std::random_device()()));
    } while (!fs::create_directory(folder_));
  }
  void TearDown() override { fs::remove_all(folder_); }

  fs::path at(std::string_view name) const { return folder_ / name; }
  auto file_count() const { return std::distance(fs::directory_iterator(folder_), {}); }

  fs::path file(std::string_view content, std::string_view name = "a.mtx") const {
    std::ofstream(at(name), std::ios::binary) << content;
    return at(name);
  }

  static std::string content_of(const fs::path& path) {
    std::ifstream stream(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

 private:
  fs::path folder_;
};

/// Stops this thread's calls after a moment.
class Deadline {
  using Clock = InterruptScope::Clock;

  Clock::time_point end_ = Clock::now() + std::chrono::milliseconds(100);
  InterruptScope scope_{[this] {
    if (Clock::now() > end_) throw Cancelled("past the deadline");
  }};
};

/// Passes if `call` throws an `E` whose message holds `part`.
template <class E, class Call>
testing::AssertionResult throws(std::string_view part, const Call& call) {
  try {
    call();
  } catch (const E& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "'" << error.what() << "' lacks '" << part << "'";
  }
  return testing::AssertionFailure() << "nothing was thrown; expected '" << part << "'";
}

}  // namespace tercet::test
