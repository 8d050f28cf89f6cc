// Turns the description of a launch into the text of its entry point, and the bytes of its
// argument.

#include "backend/cuda/launch.hpp"
#include <array>
#include <cstring>
#include <limits>
#include "backend/cuda/common/arguments.hpp"
#include "backend/cuda/queue.hpp"
#include "backend/interface/embedded.hpp"
#include "backend/interface/fusion.hpp"
#include "core/fail.hpp"
#include "runtime/tracer.hpp"
#include "runtime/waiting.hpp"

namespace tercet::detail::cuda {

namespace {

static_assert(most_dimensions == max_ndim);

// Enough for the key of most kernels.
constexpr std::size_t usual_key_bytes = 256;

/// The step as a type of fused.cu.
std::string type_of(const FusedStep& step) {
  const auto [a, b, c] = step.operands;
  const std::string_view type = type_name(step.dtype);
  switch (step.kind) {
    case FusedStep::input: return fmt::format("Load<&Args::input{}, {}>", a, type);
    case FusedStep::constant: return fmt::format("Given<&Args::constant{}, {}>", a, type);
    case FusedStep::cast: return fmt::format("Cast<{}, {}>", a, type);
    case FusedStep::map: return fmt::format("Apply<{}_map, {}, {}>", info_of(step.op).name, a, b);
    case FusedStep::where: return fmt::format("Choose<{}, {}, {}>", a, b, c);
    default: return fmt::format("Betainc<{}, {}, {}>", a, b, c);
  }
}

struct TemplateArgument {
  std::string operator()(DType dtype) const { return std::string(type_name(dtype)); }
  std::string operator()(MapOp op) const { return fmt::format("{}_map", info_of(op).name); }
  std::string operator()(ReduceOp op) const { return fmt::format("{}_reduction", name_of(op)); }
  std::string operator()(const Fusion* fusion) const {
    std::string chain = fmt::format("Chain<{}", fusion->shape.size());
    for (const FusedStep& step : fusion->steps) chain += ", " + type_of(step);
    return chain + '>';
  }
  std::string operator()(auto plain) const { return fmt::format("{}", plain); }
};

/// Such as "gemm<float, 64>".
std::string instance_of(const Launcher::Description& run) {
  std::string list(run.dtype ? type_name(*run.dtype) : "");
  for (const auto& [name, value, wgsl_only] : run.parameters) {
    if (!wgsl_only) list += (list.empty() ? "" : ", ") + std::visit(TemplateArgument(), value);
  }
  return fmt::format("{}<{}>", run.kernel, list);
}

/// All that the text of a kernel depends on.
std::string key_of(const Launcher::Description& run, i64 threads) {
  std::string key;
  key.reserve(usual_key_bytes);
  key.append(run.file).append(run.kernel);
  append_key(key, threads);
  key += static_cast<char>(run.resident_groups);
  if (run.dtype) append_key(key, *run.dtype);
  for (const auto& [name, value, wgsl_only] : run.parameters) {
    if (!wgsl_only) append_key(key, value);
  }
  for (const Launcher::Argument& argument : run.arguments) {
    key.append(argument.name).push_back(static_cast<char>(argument.value.index()));
  }
  return key;
}

/// The struct `Args` of a launch. Taking an operand's address orders the stream after the buffer's
/// other uses.
class Packer {
 public:
  /// With `members`, it also writes their declarations there.
  Packer(CudaBackend& on, const Launcher::Description& run, std::string* members = nullptr)
      : on_(on), queue_(on.current_queue()), members_(members) {
    for (const Launcher::Argument& argument : run.arguments) {
      argument_ = &argument;
      std::visit([this](const auto& x) { add(x); }, argument.value);
    }
    pad(alignment_);
  }

  std::span<const std::byte> bytes() const { return {bytes_.data(), size_}; }
  Queue& queue() const { return *queue_; }

 private:
  Address address(const auto& x, Access access) {
    if (x.buffer == nullptr) return 0;
    on_.order(*x.buffer, access, queue_);
    return x.buffer->address() + x.offset * itemsize(x.dtype);
  }

  void add(const Span& x) { put("SpanArg", SpanArg{address(x, argument_->access), x.size}); }
  void add(const Matrices& x) {
    put("MatrixArg", MatrixArg{address(x, argument_->access), x.batch_stride, x.row_stride,
                               x.col_stride, x.rows, x.cols, x.batch, x.conjugated});
  }
  void add(const Tensor& x, Constant constant = {}) {
    TensorArg packed{address(x, argument_->access), {}, constant};
    if (packed.data != 0) std::ranges::copy(x.strides, packed.strides);
    put("TensorArg", packed);
  }
  void add(const Input& x) { add(x.tensor, x.constant); }
  void add(const SparseRows& x) {
    put("SparseArg",
        SparseArg{address(x.offsets, Access::read), address(x.indices, argument_->index_access),
                  address(x.values, argument_->access), x.rows, x.nnz(),
                  address(x.order, Access::read)});
  }
  void add(bool x) { put("bool", x); }
  void add(int x) { put("int", x); }
  void add(i64 x) { put("i64", x); }
  void add(double x) { put("RealArg", RealArg(x)); }
  void add(const Launcher::Element& x) { put("Constant", x.value); }
  void add(const Shape& x) {
    ShapeArg sizes{};
    std::ranges::copy(x, sizes);
    put("ShapeArg", sizes);
  }
  void add(const Launcher::Bytes& x) {
    pad(x.alignment);
    if (size_ + x.bytes.size() > bytes_.size()) fail<Error>("a kernel has too many arguments");
    std::memcpy(&bytes_[size_], x.bytes.data(), x.bytes.size());
    size_ += x.bytes.size();
    alignment_ = larger(alignment_, x.alignment);
    if (members_ != nullptr) *members_ += fmt::format("  {} {};\n", x.type, argument_->name);
  }

  template <class T>
  void put(std::string_view type, const T& x) {
    add(Launcher::Bytes{type, std::as_bytes(std::span(&x, 1)), alignof(T)});
  }
  void pad(std::size_t alignment) {
    while ((size_ & (alignment - 1)) != 0) bytes_[size_++] = {};
  }

  CudaBackend& on_;
  const std::shared_ptr<Queue>& queue_;
  std::string* members_;
  const Launcher::Argument* argument_ = nullptr;
  std::size_t size_ = 0;
  std::size_t alignment_ = 1;
  std::array<std::byte, most_argument_bytes> bytes_;
};

Handle compile(CudaBackend& on, CudaSession& session, const Launcher::Description& run,
               i64 threads) {
  std::string members;
  const std::size_t size = Packer(on, run, &members).bytes().size();
  const std::string name = fmt::format("tercet_{}", run.kernel);
  const std::string bounds = run.resident_groups > 0
                                 ? fmt::format("{}, {}", threads, run.resident_groups)
                                 : std::to_string(threads);
  const std::string text = fmt::format(
      "namespace tercet::detail::cuda {{\n"
      "struct Args {{\n{}}};\n"
      "static_assert(sizeof(Args) == {});\n"
      "extern \"C\" __global__ void __launch_bounds__({})\n"
      "{}(const __grid_constant__ Args args) {{ {}(args); }}\n"
      "}}\n",
      members, size, bounds, name, instance_of(run));
  const char* path = embedded_file(run.file, ".cu").path;
  return session.command(&Driver::load, on.compiler().compile(path, text, on.counters()), name);
}

}  // namespace

std::string_view type_name(DType dtype) {
  constexpr std::array<std::string_view, dtype_count> names = {
      "bool", "i8",   "i16",   "i32",    "i64", "u8",   "u16",     "u32",    "u64",
      "f16",  "bf16", "float", "double", "c64", "c128", "f8_e4m3", "f8_e5m2"};
  return names[static_cast<int>(dtype)];
}

DType CudaBackend::bits_dtype(DType dtype) const {
  // A complex number is aligned as its parts are.
  if (is_complex(dtype)) return dtype;
  constexpr std::array types = {DType::uint8, DType::uint16, DType::float32, DType::float64};
  return types[std::countr_zero(static_cast<u64>(itemsize(dtype)))];
}

Boxes CudaBackend::boxes_of(const Matrices& x, int rows) {
  const bool batched = x.batch > 1 && x.batch_stride != 0;
  const auto unsigned_of = [](i64 value) { return static_cast<u64>(value); };
  const BoxedMatrices boxed{
      first_address(x),
      {unsigned_of(x.cols), unsigned_of(x.rows), unsigned_of(batched ? x.batch : 1)},
      {unsigned_of(2 * x.row_stride), unsigned_of(2 * (batched ? x.batch_stride : x.row_stride))},
      static_cast<u32>(rows)};
  return session()->command(&Driver::describe, boxed);
}

void CudaBackend::launch(const Launcher& launcher, i64 groups, i64 threads) {
  launch_kernel(*this, *session(), launcher, groups, threads);
}

void launch_kernel(CudaBackend& on, CudaSession& session, const Launcher& launcher, i64 blocks,
                   i64 threads) {
  const Launcher::Description& run = launcher.description();
  const Packer args(on, run);
  if (blocks > std::numeric_limits<i32>::max()) {
    fail<Unsupported>("{} needs {} blocks, more than one CUDA launch holds; split the work",
                      instance_of(run), blocks);
  }
  // Each poll of a worker would be a round trip.
  if (!on.capabilities().isolated) note_launch(static_cast<double>(blocks * threads));
  const Handle kernel = on.with_room([&] {
    return session.kernel(key_of(run, threads), [&] { return compile(on, session, run, threads); });
  });
  const std::string instance = Tracer::running() ? instance_of(run) : "";
  session.launch(instance.empty() ? run.kernel : instance,
                 {.kernel = kernel,
                  .stream = stream_of(args.queue(), session),
                  .blocks = {static_cast<u32>(blocks), 1, 1},
                  .threads = {static_cast<u32>(threads), 1, 1},
                  .shared_bytes = static_cast<u32>(run.shared_bytes),
                  .cooperative = run.cooperative,
                  .cluster = {run.cluster, 1, 1},
                  .early = run.early,
                  .arguments = args.bytes()});
}

}  // namespace tercet::detail::cuda
