#ifndef _WIN32

#include <sys/wait.h>
#include <unistd.h>

#include "support.hpp"

namespace tercet::test {
namespace {

TEST(Fork, ChildMultipliesOnTheCpuAndRefusesAGpu) {
  const auto scope = options({.threads = 3});
  const auto multiplies = [](const Device& on, i64 n) {
    const Array a = ones({n, n}, {float64, on});
    return static_cast<bool>(matches(matmul(a, a), Host({n, n}, static_cast<double>(n))));
  };
  ASSERT_TRUE(multiplies("cpu", 200) && multiplies(device(), 7));
  const pid_t child = fork();
  ASSERT_NE(child, -1);
  if (child == 0) {
    alarm(60);
    bool refused = false;
    try {
      multiplies(device(), 7);
    } catch (const Unsupported&) {
      refused = true;
    }
    _exit(multiplies("cpu", 200) && refused == (device().kind() != DeviceKind::cpu) ? 0 : 1);
  }
  EXPECT_TRUE(multiplies("cpu", 200) && multiplies(device(), 7));
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tercet::test

#endif
