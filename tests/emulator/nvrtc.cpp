// NVRTC's interface over the host compiler. If EMULATOR_NVRTC names the real NVRTC, that compiles
// each program too, and its failure is this one's.

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <iterator>
#include <string>
#include <vector>

#include "architecture.hpp"
#include "ptx.hpp"
#include "temporary_folder.hpp"

namespace {

namespace fs = std::filesystem;

constexpr int compilation_failed = 6;

struct Program {
  std::string source;
  std::string file;
  std::vector<const char*> texts;
  std::vector<const char*> paths;
  /// Set for a user's kernel.
  std::string name{};
  std::string log{};
  std::string image{};
  /// The real NVRTC's, if that has run.
  std::string ptx{};

  /// As if each plain function were extern "C".
  const char* symbol() const {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    return std::ranges::all_of(name, is_plain) ? name.c_str() : "user";
  }
};

std::string read_file(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

template <class... Args>
int call(void* library, const char* name, Args... args) {
  return reinterpret_cast<int (*)(Args...)>(dlsym(library, name))(args...);
}

bool compile_for_gpu(Program& program, int option_count, const char* const* options) {
  const char* name = std::getenv("EMULATOR_NVRTC");
  if (name == nullptr) return true;
  void* nvrtc = dlopen(name, RTLD_NOW);
  if (nvrtc == nullptr) {
    program.log = dlerror();
    return false;
  }
  void* real = nullptr;
  call(nvrtc, "nvrtcCreateProgram", &real, program.source.c_str(), program.file.c_str(),
       static_cast<int>(program.paths.size()), program.texts.data(), program.paths.data());
  if (!program.name.empty()) call(nvrtc, "nvrtcAddNameExpression", real, program.name.c_str());
  const int result = call(nvrtc, "nvrtcCompileProgram", real, option_count, options);
  std::size_t size = 0;
  call(nvrtc, "nvrtcGetProgramLogSize", real, &size);
  program.log.resize(size);
  call(nvrtc, "nvrtcGetProgramLog", real, program.log.data());
  if (result == 0 && !program.name.empty() && call(nvrtc, "nvrtcGetPTXSize", real, &size) == 0) {
    program.ptx.resize(size);
    call(nvrtc, "nvrtcGetPTX", real, program.ptx.data());
    program.ptx.resize(std::strlen(program.ptx.c_str()));
  }
  call(nvrtc, "nvrtcDestroyProgram", &real);
  // Warnings fail too.
  return result == 0 && program.log.find("warning") == std::string::npos;
}

std::string host_text(const Program& program) {
  const std::string visible = R"(extern "C" [[gnu::visibility("default")]] const emulator::)";
  const std::string exported = visible + "Kernel ";
  if (!program.name.empty()) {
    return "#include \"" + (fs::path(PRELUDE).parent_path() / "user_kernels.hpp").string() +
           "\"\n" + program.source + "\n" + exported + program.symbol() +
           "_emulated = emulator::Spread<&" + program.name + ">::describe();\n" + visible +
           "Sizes<decltype(&" + program.name + ")> " + program.symbol() + "_sizes{};\n";
  }
  const std::size_t start = program.source.rfind("\ntercet_") + 1;
  const std::string name = program.source.substr(start, program.source.find('(', start) - start);
  return program.source + exported + name +
         "_emulated = emulator::describe<tercet::detail::cuda::" + name + ">();\n";
}

bool compile_for_host(Program& program, int option_count, const char* const* options) {
  const emulator::TemporaryFolder folder;
  for (std::size_t i = 0; i < program.paths.size(); ++i) {
    const fs::path path = folder.path() / program.paths[i];
    fs::create_directories(path.parent_path());
    std::ofstream(path) << program.texts[i];
  }
  std::ofstream(folder.path() / "kernel.cpp") << host_text(program);
  // The host compiler gets a user's macros and folders, but not NVIDIA's headers.
  std::ofstream passed(folder.path() / "options");
  for (const std::string option : std::vector(options, options + option_count)) {
    const bool own_folder = option.starts_with("-I") && !option.ends_with("/cccl") &&
                            !fs::exists(option.substr(2) + "/cuda_fp16.h");
    if (option.starts_with("-D") || own_folder) passed << std::quoted(option) << '\n';
  }
  passed.close();
  // A misaligned access is a fault on a GPU, so it traps here.
  const std::string command =
      "cd '" + folder.path().string() +
      "' && '" HOST_COMPILER
      "' -std=c++20 -Og -fPIC -fvisibility=hidden -fwrapv -w -pipe"
      " -fno-strict-aliasing -fno-exceptions -fno-threadsafe-statics -fsanitize=alignment "
      "-fsanitize-undefined-trap-on-error"
      " -shared -nostdlib -I. @options -include '" PRELUDE
      "' kernel.cpp -lgcc -lm -o kernel.so >log 2>&1";
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  program.log = read_file(folder.path() / "log");
  const std::string library = read_file(folder.path() / "kernel.so");
  const std::uint64_t size = library.size();
  program.image = std::string(reinterpret_cast<const char*>(&size), sizeof size) + library;
  return status == 0;
}

int give_size(const std::string& text, std::size_t* size) {
  *size = text.size() + 1;
  return 0;
}

int give_text(const std::string& text, char* to) {
  std::memcpy(to, text.c_str(), text.size() + 1);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

/// No real NVRTC has version 0, so a shared kernel cache cannot mix up their modules. The rest
/// tells the cache whether the real one has seen a kernel, and with which prelude it was built.
int nvrtcVersion(int* major, int* minor) {
  const std::size_t prelude = std::hash<std::string>()(read_file(PRELUDE));
  *major = 0;
  *minor = static_cast<int>(prelude % 100000) * 2 + int{std::getenv("EMULATOR_NVRTC") != nullptr};
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = 1;
  return 0;
}

int nvrtcGetSupportedArchs(int* architectures) {
  *architectures = emulator::architecture();
  return 0;
}

int nvrtcCreateProgram(Program** program, const char* source, const char* file, int count,
                       const char* const* texts, const char* const* paths) {
  *program = new Program{source, file, {texts, texts + count}, {paths, paths + count}};
  return 0;
}

int nvrtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int nvrtcAddNameExpression(Program* program, const char* name) {
  program->name = name;
  return 0;
}

int nvrtcGetLoweredName(Program* program, const char* /*name*/, const char** lowered) {
  *lowered = program->symbol();
  return 0;
}

int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  return compile_for_gpu(*program, count, options) && compile_for_host(*program, count, options)
             ? 0
             : compilation_failed;
}

int nvrtcGetProgramLogSize(Program* program, std::size_t* size) {
  return give_size(program->log, size);
}
int nvrtcGetProgramLog(Program* program, char* log) { return give_text(program->log, log); }
int nvrtcGetCUBINSize(Program* program, std::size_t* size) {
  return give_size(program->image, size);
}
int nvrtcGetCUBIN(Program* program, char* image) { return give_text(program->image, image); }
int nvrtcGetPTXSize(Program* program, std::size_t* size) {
  return give_size(program->ptx + emulator::comment_for(program->image), size);
}
int nvrtcGetPTX(Program* program, char* text) {
  return give_text(program->ptx + emulator::comment_for(program->image), text);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
