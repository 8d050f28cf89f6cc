// A user's CUDA C++ or binary. The compiler itself tells the kernel's parameters: text after the
// source turns their types into letters in a global variable, which is then found in the module.

#include "runtime/program.hpp"

#include <cstring>

#include "backend/cuda/binary.hpp"
#include "backend/cuda/queue.hpp"
#include "core/fail.hpp"
#include "core/hash.hpp"
#include "tercet/runtime/kernel.hpp"

namespace tercet::detail::cuda {

namespace {

constexpr std::string_view marker = "<TERCET(";
// Each argument has eight bytes.
constexpr i64 argument_step = 8;
constexpr std::array<i64, 3> most_blocks = {(i64{1} << 31) - 1, 65535, 65535};
constexpr std::array<i64, 3> most_threads = {1024, 1024, 64};

// Three letters for each parameter: s, r or w for a scalar, or a pointer that is read or written;
// b, i, u, f, v or x for bool, signed, unsigned, floating, void or any other type; and its size.
// The template parameters have names that a user's macros are unlikely to have.
constexpr std::string_view signature_text = R"(
#line 1 "signature"
namespace tercet_signature {{
template <class Type_, class Other_> constexpr bool same = false;
template <class Type_> constexpr bool same<Type_, Type_> = true;
template <class Type_, class... Other_> constexpr bool among = (same<Type_, Other_> || ...);
template <class Type_> struct Element {{
  static constexpr char access = 'w';
  static constexpr char kind =
      same<Type_, bool> ? 'b' : among<Type_, float, double> ? 'f'
      : among<Type_, char, signed char, short, int, long, long long> ? 'i'
      : among<Type_, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long> ? 'u'
      : 'x';
  static constexpr char size = sizeof(Type_) < 127 ? sizeof(Type_) : 127;
}};
template <> struct Element<void> {{ static constexpr char access = 'w', kind = 'v', size = 0; }};
template <class Type_> struct Element<const Type_> : Element<Type_> {{ static constexpr char access = 'r'; }};
template <class Type_> struct Element<volatile Type_> : Element<Type_> {{}};
template <class Type_> struct Element<const volatile Type_> : Element<const Type_> {{}};
template <class Type_> struct Parameter : Element<Type_> {{ static constexpr char access = 's'; }};
template <class Type_> struct Parameter<Type_*> : Element<Type_> {{}};
template <class Kernel> struct Text;
template <class... Each_> struct Text<void (*)(Each_...)> {{
  char start[8] = {{'<', 'T', 'E', 'R', 'C', 'E', 'T', '('}};
  char letters[sizeof...(Each_) + 1][3] = {{
      {{Parameter<Each_>::access, Parameter<Each_>::kind, Parameter<Each_>::size}}..., {{')', '>', 0}}}};
}};
}}
__device__ tercet_signature::Text<decltype(&{})> tercet_parameters{{}};
)";

std::optional<DType> dtype_for(char kind, i64 size) {
  if (kind == 'b') return DType::bool_;
  if (kind == 'f') return size == 4 ? DType::float32 : DType::float64;
  if (kind != 'i' && kind != 'u') return std::nullopt;
  const DType narrowest = kind == 'i' ? DType::int8 : DType::uint8;
  return static_cast<DType>(static_cast<int>(narrowest) + std::countr_zero(static_cast<u64>(size)));
}

std::vector<ProgramParameter> read_parameters(std::string_view image, const std::string& name) {
  using Kind = ProgramParameter::Kind;
  const std::size_t start = image.find(marker);
  if (start == std::string_view::npos) {
    fail("kernel {}: NVRTC gave no machine code; an option must not ask for another form", name);
  }
  std::vector<ProgramParameter> parameters;
  for (auto rest = image.substr(start + marker.size()); rest.at(0) != ')'; rest.remove_prefix(3)) {
    const Kind kind = rest[0] == 's' ? Kind::scalar : rest[0] == 'r' ? Kind::input : Kind::output;
    const i64 size = static_cast<u8>(rest.at(2));
    parameters.push_back({kind, dtype_for(rest[1], size), size});
    if (kind == Kind::scalar && !parameters.back().dtype) {
      fail("kernel {}: parameter {} is neither a pointer, an integer, a bool nor a float", name,
           parameters.size());
    }
  }
  return parameters;
}

i64 size_of(const ProgramParameter& p) {
  using Kind = ProgramParameter::Kind;
  return p.kind == Kind::input || p.kind == Kind::output ? argument_step : p.itemsize;
}

class CudaProgram final : public Program {
 public:
  CudaProgram(CudaBackend& on, std::string name, Compiler::Module module)
      : on_(on),
        name_(std::move(name)),
        module_(std::move(module)),
        key_(fmt::format("\n{}\n{} {:x}", module_.symbol, module_.image.size(),
                         hash_of(module_.image))) {}

  const std::string& image() const { return module_.image; }
  const std::vector<ProgramParameter>& parameters() const override { return parameters_; }

  void set_parameters(std::vector<ProgramParameter> parameters) {
    if (std::ssize(parameters) > most_argument_bytes / argument_step) {
      fail("kernel {} has more than {} parameters", name_, most_argument_bytes / argument_step);
    }
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const i64 size = size_of(parameters[i]);
      if (size > argument_step || !std::has_single_bit(static_cast<u64>(size))) {
        fail("kernel {}: parameter {} is neither a pointer nor a number", name_, i + 1);
      }
    }
    parameters_ = std::move(parameters);
  }

  Handle kernel(CudaSession& session) const {
    try {
      return session.kernel(
          key_, [&] { return session.command(&Driver::try_load, module_.image, module_.symbol); });
    } catch (const CompileError& error) {  // only its log comes back from a worker
      throw CompileError("kernel " + name_ + " cannot be loaded", error.log());
    }
  }

  i64 scalar_offset(std::size_t parameter) const override {
    return static_cast<i64>(parameter) * argument_step;
  }

  void launch(const ProgramGrid& grid, std::span<const ProgramArgument> arguments) override {
    if (!grid.threads) fail("kernel {}: a CUDA launch needs `threads`", name_);
    if (grid.shared_bytes > on_.hardware().shared_bytes) {
      fail("kernel {}: shared_bytes is {}, and a block of {} has {}", name_, grid.shared_bytes,
           on_.name(), on_.hardware().shared_bytes);
    }
    const auto session = on_.session();
    const std::shared_ptr<Queue>& queue = on_.current_queue();
    std::vector<u64> words(larger<std::size_t>(arguments.size(), 1));
    std::vector<u32> offsets;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const ProgramArgument& x = arguments[i];
      if (i > 0) offsets.push_back(scalar_offset(i));
      words[i] = x.buffer != nullptr ? x.buffer->address() + x.offset : x.scalar.as<u64>();
      if (x.buffer != nullptr)
        on_.order(*x.buffer, x.written ? Access::write : Access::read, queue);
    }
    session->launch(name_,
                    {.kernel = kernel(*session),
                     .stream = stream_of(*queue, *session),
                     .blocks = narrow_extents(name_, "groups", grid.groups, most_blocks),
                     .threads = narrow_extents(name_, "threads", *grid.threads, most_threads),
                     .shared_bytes = static_cast<u32>(grid.shared_bytes),
                     .cooperative = grid.cooperative,
                     .cluster = checked_cluster(grid.cluster),
                     .arguments = std::as_bytes(std::span(words)),
                     .offsets = offsets},
                    /*trusted=*/false);
  }

 private:
  std::array<u32, 3> checked_cluster(const std::array<i64, 3>& given) const {
    const i64 most = on_.hardware().cluster_blocks;
    if (most == 1 && std::ranges::max(given) > 1) {
      fail<Unsupported>("kernel {}: {} has no clusters, which came with Hopper", name_, on_.name());
    }
    const auto cluster = narrow_extents(name_, "groups of a cluster", given, {most, most, most});
    if (given[0] * given[1] * given[2] > most) {
      fail("kernel {}: a cluster of {} has at most {} groups", name_, on_.name(), most);
    }
    return cluster;
  }

  CudaBackend& on_;
  std::string name_;
  Compiler::Module module_;
  std::string key_;
  std::vector<ProgramParameter> parameters_;
};

}  // namespace

std::unique_ptr<Program> CudaBackend::compile(const std::string& source, const std::string& name) {
  return compile(source, name, {});
}

std::unique_ptr<Program> CudaBackend::compile(const std::string& source, const std::string& name,
                                              const runtime::CompileOptions& options) {
  const std::string text = source + fmt::format(signature_text, name);
  auto program = std::make_unique<CudaProgram>(
      *this, name, compiler().compile_user(text, name, options, counters()));
  program->set_parameters(read_parameters(program->image(), name));
  return program;
}

std::unique_ptr<Program> CudaBackend::load(const std::string& binary, const std::string& name,
                                           const std::optional<std::string>& signature) {
  if (binary.empty() || !is_whole_binary(binary)) {
    throw CompileError("kernel " + name + " cannot be loaded", "the binary is empty or cut short");
  }
  auto program = std::make_unique<CudaProgram>(*this, name, Compiler::Module{name, binary});
  const auto now = session();
  const Handle kernel = [&] {
    const Stopwatch::Lap lap(counters().compiling);  // the driver compiles PTX
    return program->kernel(*now);
  }();
  auto found = parameters_in_ptx(binary, name);
  constexpr int first_with_sizes = 12040;
  if (!found && (!signature || hardware_.driver_version >= first_with_sizes)) {
    found.emplace();
    for (const char size : now->command(&Driver::parameter_sizes, kernel)) {
      found->push_back({ProgramParameter::Kind::untyped, {}, static_cast<u8>(size)});
    }
  }
  if (signature) {
    const std::string stub = fmt::format("__global__ void signature({}) {{}}", *signature);
    const std::vector<ProgramParameter> given = compile(stub, "signature")->parameters();
    const auto agree = [](const ProgramParameter& ours, const ProgramParameter& theirs) {
      return size_of(ours) == size_of(theirs) && (!theirs.dtype || ours.dtype == theirs.dtype);
    };
    if (found && !std::ranges::equal(given, *found, agree)) {
      fail("kernel {}: the signature ({}) is not that of the binary, which has {} parameters", name,
           *signature, found->size());
    }
    found = given;
  }
  program->set_parameters(found.value_or(std::vector<ProgramParameter>()));
  return program;
}

}  // namespace tercet::detail::cuda
