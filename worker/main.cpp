// The program that owns a device for an isolated supervisor. It runs the very library that started
// it, so the two sides of the channel are always of one version.

#include <dirent.h>
#include <dlfcn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace {

/// The standard three, and the channel.
constexpr int descriptors_given = 4;

/// A socket that the parent closes must not stay open here.
void close_inherited_descriptors() {
  DIR* folder = opendir("/proc/self/fd");
  if (folder == nullptr) return;
  while (const dirent* entry = readdir(folder)) {
    const long number = std::strtol(entry->d_name, nullptr, 10);
    if (number >= descriptors_given && number != dirfd(folder)) close(static_cast<int>(number));
  }
  closedir(folder);
}

}  // namespace

// The arguments are the library, the device and the parent's process.
int main(int count, char** arguments) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (count != 4 || std::strtol(arguments[3], nullptr, 10) != getppid()) {
    std::fputs("tercet-worker is started by the Tercet library, not by hand\n", stderr);
    return 2;
  }
  // A kernel's printf reaches the terminal, though this process is not in its foreground.
  std::signal(SIGTTOU, SIG_IGN);
  close_inherited_descriptors();
  void* library = dlopen(arguments[1], RTLD_NOW);
  void* serve = library != nullptr ? dlsym(library, "tercet_serve") : nullptr;
  if (serve == nullptr) {
    std::fprintf(stderr, "tercet-worker: %s\n", dlerror());
    return 2;
  }
  return reinterpret_cast<int (*)(const char*, int)>(serve)(arguments[2], getppid());
}
