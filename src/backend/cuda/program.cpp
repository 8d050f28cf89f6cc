// A user's CUDA C++. The compiler itself tells the kernel's parameters: text after the source
// turns their types into letters in a global variable, which is then found in the module.

#include "runtime/program.hpp"

#include <cstring>

#include "backend/cuda/queue.hpp"
#include "core/fail.hpp"

namespace tercet::detail::cuda {

namespace {

constexpr std::string_view marker = "<TERCET(";
constexpr i64 most_argument_bytes = 4096;
constexpr std::array<i64, 3> most_blocks = {(i64{1} << 31) - 1, 65535, 65535};
constexpr std::array<i64, 3> most_threads = {1024, 1024, 64};

// Three letters for each parameter: s, r or w for a scalar, or a pointer that is read or written;
// b, i, u, f, v or x for bool, signed, unsigned, floating, void or any other type; and its size.
constexpr std::string_view signature_text = R"(
#line 1 "signature"
namespace tercet_signature {{
template <class T, class U> constexpr bool same = false;
template <class T> constexpr bool same<T, T> = true;
template <class T, class... U> constexpr bool among = (same<T, U> || ...);
template <class T> struct Element {{
  static constexpr char access = 'w';
  static constexpr char kind =
      same<T, bool> ? 'b' : among<T, float, double> ? 'f'
      : among<T, char, signed char, short, int, long, long long> ? 'i'
      : among<T, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long> ? 'u'
      : 'x';
  static constexpr char size = sizeof(T) < 127 ? sizeof(T) : 127;
}};
template <> struct Element<void> {{ static constexpr char access = 'w', kind = 'v', size = 0; }};
template <class T> struct Element<const T> : Element<T> {{ static constexpr char access = 'r'; }};
template <class T> struct Element<volatile T> : Element<T> {{}};
template <class T> struct Element<const volatile T> : Element<const T> {{}};
template <class T> struct Parameter : Element<T> {{ static constexpr char access = 's'; }};
template <class T> struct Parameter<T*> : Element<T> {{}};
template <class Kernel> struct Text;
template <class... P> struct Text<void (*)(P...)> {{
  char start[8] = {{'<', 'T', 'E', 'R', 'C', 'E', 'T', '('}};
  char letters[sizeof...(P) + 1][3] = {{
      {{Parameter<P>::access, Parameter<P>::kind, Parameter<P>::size}}..., {{')', '>', 0}}}};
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
  if (start == std::string_view::npos) fail<Error>("kernel {}: NVRTC gave no signature", name);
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
  if (std::ssize(parameters) > most_argument_bytes / 8) {
    fail("kernel {} has more than {} parameters", name, most_argument_bytes / 8);
  }
  return parameters;
}

class CudaProgram final : public Program {
 public:
  CudaProgram(CudaBackend& on, const std::string& source, const std::string& name)
      : on_(on),
        name_(name),
        key_(name + "\n" + source),
        module_(on.compiler().compile_user(source + fmt::format(signature_text, name), name,
                                           on.counters())),
        parameters_(read_parameters(module_.image, name)) {}

  const std::vector<ProgramParameter>& parameters() const override { return parameters_; }

  void launch(const ProgramGrid& grid, std::span<const ProgramArgument> arguments) override {
    if (!grid.threads) fail("kernel {}: a CUDA launch needs `threads`", name_);
    if (grid.shared_bytes > on_.hardware().shared_bytes) {
      fail("kernel {}: shared_bytes is {}, and a block of {} has {}", name_, grid.shared_bytes,
           on_.name(), on_.hardware().shared_bytes);
    }
    const auto session = on_.session();
    const std::shared_ptr<Queue>& queue = on_.current_queue();
    // Each argument has eight bytes.
    std::vector<u64> words(larger<std::size_t>(arguments.size(), 1));
    std::vector<u32> offsets;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const ProgramArgument& x = arguments[i];
      if (i > 0) offsets.push_back(i * sizeof(u64));
      words[i] = x.buffer != nullptr ? x.buffer->address() + x.offset : x.scalar.as<u64>();
      const bool written = parameters_[i].kind == ProgramParameter::Kind::output;
      if (x.buffer != nullptr) on_.order(*x.buffer, written ? Access::write : Access::read, queue);
    }
    const Handle kernel = session->kernel(
        key_, [&] { return session->command(&Driver::load, module_.image, module_.symbol); });
    session->launch(name_,
                    {.kernel = kernel,
                     .stream = stream_of(*queue, *session),
                     .blocks = narrow_extents(name_, "groups", grid.groups, most_blocks),
                     .threads = narrow_extents(name_, "threads", *grid.threads, most_threads),
                     .shared_bytes = static_cast<u32>(grid.shared_bytes),
                     .arguments = std::as_bytes(std::span(words)),
                     .offsets = offsets},
                    /*trusted=*/false);
  }

 private:
  CudaBackend& on_;
  std::string name_;
  std::string key_;
  Compiler::Module module_;
  std::vector<ProgramParameter> parameters_;
};

}  // namespace

std::unique_ptr<Program> CudaBackend::compile(const std::string& source, const std::string& name) {
  return std::make_unique<CudaProgram>(*this, source, name);
}

}  // namespace tercet::detail::cuda
