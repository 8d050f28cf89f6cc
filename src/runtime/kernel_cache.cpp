// An entry is a line with a checksum, then the kernel. It is written under another name and
// renamed, so processes may share the folder.

#include "runtime/kernel_cache.hpp"

#include <atomic>
#include <fstream>
#include <iterator>
#include <random>

#include "core/fail.hpp"
#include "core/hash.hpp"
#include "platform/system.hpp"
#include "runtime/settings.hpp"

namespace tercet::detail {

namespace fs = std::filesystem;

namespace {

/// The file's name is the hash of the key. This one tells damage, and keys whose hashes are equal.
std::string header_for(const std::string& key, const std::string& kernel) {
  return fmt::format("tercet kernel {} {} {:016x}", key.size(), kernel.size(),
                     hash_of(key + kernel));
}

bool store(const fs::path& path, const std::string& key, const std::string& kernel) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  const fs::path temporary = fmt::format("{}.{:08x}", path.string(), std::random_device()());
  std::ofstream file(temporary, std::ios::binary);
  file << header_for(key, kernel) << '\n' << kernel;
  file.close();
  if (file) fs::rename(temporary, path, error);
  if (file && !error) return true;
  fs::remove(temporary, error);
  return false;
}

}  // namespace

fs::path kernel_cache_directory() {
  if (const auto chosen = environment("TERCET_CACHE_DIR")) return *chosen;
  if (const auto caches = environment("XDG_CACHE_HOME")) return fs::path(*caches) / "tercet";
  const fs::path caches = user_cache_directory();
  return caches.empty() ? caches : caches / "tercet";
}

std::string cached_kernel(const std::string& key, Counters& counters,
                          FunctionRef<std::string()> compile) {
  const Stopwatch::Lap lap(counters.compiling);
  const auto compile_counted = [&] {
    ++counters.kernels_compiled;
    return compile();
  };
  const fs::path directory = kernel_cache_directory();
  if (directory.empty()) return compile_counted();
  const fs::path path = directory / fmt::format("{:016x}.kernel", hash_of(key));
  std::ifstream file(path, std::ios::binary);
  if (std::string header; std::getline(file, header)) {
    std::string stored(std::istreambuf_iterator<char>(file), {});
    if (header == header_for(key, stored)) {
      ++counters.kernels_on_disk;
      return stored;
    }
  }
  std::string kernel = compile_counted();
  static std::atomic<bool> warned{false};
  if (!store(path, key, kernel) && !warned.exchange(true)) {
    warn(fmt::format(
        "cannot write to {}, so kernels are compiled again in each process; set TERCET_CACHE_DIR",
        directory.string()));
  }
  return kernel;
}

}  // namespace tercet::detail
