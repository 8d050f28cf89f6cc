#include "backend/cuda/compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backend/interface/embedded.hpp"
#include "core/fail.hpp"
#include "platform/library.hpp"
#include "runtime/kernel_cache.hpp"
#include "runtime/nvidia_libraries.hpp"
#include "runtime/settings.hpp"
#include "runtime/tracer.hpp"
#include "tercet/runtime/kernel.hpp"

namespace tercet::detail::cuda {

namespace {

// The first NVRTC that compiles C++20.
constexpr int oldest_major = 12;

// Turing: the kernels need its independent lanes, and 64 KiB of shared memory.
constexpr int oldest_architecture = 75;

/// A driver loads the output of its own major version and of older ones.
std::vector<std::string> candidates(int driver_major) {
  if (const auto chosen = environment("TERCET_NVRTC")) return {*chosen};
  std::vector<std::string> names;
  for (int major = driver_major; major >= oldest_major; --major) {
    const std::string file = fmt::format("libnvrtc.so.{}", major);
    const std::string wheel = major == 12 ? "cuda_nvrtc" : fmt::format("cu{}", major);
    for (std::string& name : nvidia_library_paths(file, wheel)) names.push_back(std::move(name));
  }
  return names;
}

/// The options that find NVIDIA's headers: those that came with this NVRTC, or else a toolkit's.
std::vector<std::string> toolkit_includes(const std::filesystem::path& nvrtc) {
  namespace fs = std::filesystem;
  std::vector<std::string> options;
  const fs::path folder = nvrtc.parent_path();
  for (const fs::path& root : {folder / "..", folder / "../../cuda_runtime",
                               fs::path(environment("CUDA_HOME").value_or("/usr/local/cuda"))}) {
    std::error_code error;
    if (!root.is_absolute() || !fs::exists(root / "include/cuda_fp16.h", error)) continue;
    options.push_back("-I" + (root / "include").string());
    options.push_back("-I" + (root / "include/cccl").string());
  }
  return options;
}

bool has_option(const std::vector<std::string>& options,
                std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(options, [&](const std::string& option) {
    return std::ranges::any_of(starts, [&](auto start) { return option.starts_with(start); });
  });
}

}  // namespace

struct Compiler::Api {
  using Program = void*;

  int (*version)(int*, int*) = nullptr;
  int (*architecture_count)(int*) = nullptr;
  int (*architectures)(int*) = nullptr;
  int (*create)(Program*, const char*, const char*, int, const char* const*,
                const char* const*) = nullptr;
  int (*destroy)(Program*) = nullptr;
  int (*compile)(Program, int, const char* const*) = nullptr;
  int (*log_size)(Program, u64*) = nullptr;
  int (*log)(Program, char*) = nullptr;
  int (*module_size)(Program, u64*) = nullptr;
  int (*module)(Program, char*) = nullptr;
  int (*add_name)(Program, const char*) = nullptr;
  int (*lowered_name)(Program, const char*, const char**) = nullptr;
  int major = 0;
  int minor = 0;
  std::string file;

  explicit Api(const SharedLibrary& library) : file(library.name()) {
    library.bind(version, "nvrtcVersion");
    library.bind(architecture_count, "nvrtcGetNumSupportedArchs");
    library.bind(architectures, "nvrtcGetSupportedArchs");
    library.bind(create, "nvrtcCreateProgram");
    library.bind(destroy, "nvrtcDestroyProgram");
    library.bind(compile, "nvrtcCompileProgram");
    library.bind(log_size, "nvrtcGetProgramLogSize");
    library.bind(log, "nvrtcGetProgramLog");
    library.bind(module_size, "nvrtcGetCUBINSize");
    library.bind(module, "nvrtcGetCUBIN");
    library.bind(add_name, "nvrtcAddNameExpression");
    library.bind(lowered_name, "nvrtcGetLoweredName");
    version(&major, &minor);
    // NVRTC opens this by name, and would not find it in a folder off the loader's path.
    std::string ignored;
    SharedLibrary::open(
        std::filesystem::path(library.name())
            .replace_filename(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor)),
        ignored);
  }

  bool builds_for(int architecture) const {
    int count = 0;
    architecture_count(&count);
    std::vector<int> known(count);
    architectures(known.data());
    return std::ranges::find(known, architecture) != known.end();
  }
};

Compiler::Compiler(const Hardware& hardware)
    : options_{"--std=c++20", fmt::format("--gpu-architecture=sm_{}{}", hardware.architecture,
                                          hardware.architecture == hopper ? "a" : "")} {
  if (hardware.architecture < oldest_architecture) {
    fail<Unsupported>("Tercet needs sm_{} (Turing) or later", oldest_architecture);
  }
  const int driver_major = hardware.driver_version / 1000;
  if (driver_major < oldest_major) {
    fail<Unsupported>("the NVIDIA driver is for CUDA {}; install one for CUDA {} or later",
                      driver_major, oldest_major);
  }
  std::string problem = "NVRTC, which compiles the kernels, was not found";
  for (const std::string& name : candidates(driver_major)) {
    std::string error;
    const auto library = SharedLibrary::open(name, error);
    if (!library) continue;
    api_ = std::make_shared<Api>(*library);
    if (api_->builds_for(hardware.architecture)) return;
    problem = fmt::format("NVRTC {} cannot compile for sm_{}", version(), hardware.architecture);
  }
  fail<Unsupported>(
      "{}; run `pip install '{}'`, install the CUDA {} toolkit, or name the library in "
      "TERCET_NVRTC",
      problem, driver_major == 12 ? "nvidia-cuda-nvrtc-cu12" : "tercet[cuda]", driver_major);
}

std::string Compiler::version() const { return fmt::format("{}.{}", api_->major, api_->minor); }

std::string Compiler::key(const std::vector<std::string>& options) const {
  return fmt::format("NVRTC {}\n{}\n", version(), fmt::join(options, "\n"));
}

std::string Compiler::compile(std::string_view path, const std::string& text,
                              Counters& counters) const {
  const std::string source = fmt::format("#include \"{}\"\n{}", path, text);
  std::vector<std::string> options = options_;
  options.emplace_back("--device-as-default-execution-space");
  std::string whole = key(options) + source;
  for (const EmbeddedFile& file : embedded_files()) {
    const std::string_view name = file.path;
    if (name == path || name.ends_with(".cuh") || name.ends_with(".hpp")) whole += file.text;
  }
  return cached_kernel(whole, counters,
                       [&] { return run(source, options, embedded_files(), {}).image; });
}

Compiler::Module Compiler::compile_user(const std::string& source, const std::string& kernel,
                                        const runtime::CompileOptions& given,
                                        Counters& counters) const {
  std::vector<std::string> options;
  if (!has_option(given.options, {"--std", "-std"})) options.push_back(options_[0]);
  if (!has_option(given.options, {"--gpu-architecture", "-arch"})) options.push_back(options_[1]);
  options.insert(options.end(), given.options.begin(), given.options.end());
  for (std::string& option : toolkit_includes(api_->file)) options.push_back(std::move(option));

  std::string whole = key(options) + kernel + "\n" + source;
  std::vector<EmbeddedFile> headers;
  for (const auto& [path, text] : given.headers) {
    headers.push_back({path.c_str(), text.c_str()});
    whole.append(1, '\0').append(path).append(1, '\0').append(text);
  }
  const auto build = [&] {
    const Module made = run(source, options, headers, kernel);
    return made.symbol + "\n" + made.image;
  };
  const auto build_anew = [&] {
    const Stopwatch::Lap lap(counters.compiling);
    ++counters.kernels_compiled;
    return build();
  };
  const bool reads_files =
      has_option(given.options, {"-I", "--include-path", "-include", "--pre-include"});
  const std::string stored = reads_files ? build_anew() : cached_kernel(whole, counters, build);
  const std::size_t end = stored.find('\n');
  return {stored.substr(0, end), stored.substr(end + 1)};
}

Compiler::Module Compiler::run(const std::string& source, const std::vector<std::string>& options,
                               std::span<const EmbeddedFile> headers,
                               const std::string& kernel) const {
  const Traced traced("compile", "compile");
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const EmbeddedFile& file : headers) {
    paths.push_back(file.path);
    texts.push_back(file.text);
  }
  std::vector<const char*> flags;
  flags.reserve(options.size());
  for (const std::string& option : options) flags.push_back(option.c_str());

  // NVRTC also looks for headers beside the source. The cache's key would not cover one that a
  // user's kernel found in the working folder.
  const char* file = kernel.empty() ? "kernel.cu" : "/kernel.cu";
  Api::Program program = nullptr;
  int result = api_->create(&program, source.c_str(), file, static_cast<int>(paths.size()),
                            texts.data(), paths.data());
  if (result != 0) fail<Error>("NVRTC could not start a compilation (error {})", result);
  const std::unique_ptr<Api::Program, int (*)(Api::Program*)> owner(&program, api_->destroy);
  const auto fetch = [&](auto size_of, auto content_of) {
    u64 size = 0;
    size_of(program, &size);
    std::string content(size, '\0');
    if (size > 0) content_of(program, content.data());
    return content;
  };
  if (!kernel.empty()) api_->add_name(program, kernel.c_str());
  result = api_->compile(program, static_cast<int>(flags.size()), flags.data());
  if (result != 0) {
    const std::string log = fetch(api_->log_size, api_->log);
    const std::string_view text = std::string_view(log).substr(0, log.find('\0'));
    if (!kernel.empty())
      throw CompileError("kernel " + kernel + " does not compile", std::string(text));
    fail<Error>("NVRTC {} failed (error {}) on\n{}\n{}", version(), result, source, text);
  }
  const char* symbol = "";
  if (!kernel.empty()) api_->lowered_name(program, kernel.c_str(), &symbol);
  return {symbol, fetch(api_->module_size, api_->module)};
}

}  // namespace tercet::detail::cuda
