// Turns the description of a launch into the declarations of its shader, and into dispatches.

#include <algorithm>
#include <array>
#include <cstring>
#include "backend/gpu/launcher.hpp"
#include "backend/webgpu/arrays/fusion_text.hpp"
#include "backend/webgpu/backend.hpp"
#include "backend/webgpu/elements.hpp"
#include "backend/webgpu/work.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"

namespace tercet::detail::webgpu {

namespace {

// Enough for the key of most kernels.
constexpr std::size_t usual_key_bytes = 512;

/// A vector as one row, and a loop nest's operand as its first element.
Matrices as_operand(const Span& x) { return {x.buffer, x.offset, x.dtype, 1, 1, x.size, 0, 0, 1}; }
Matrices as_operand(const Tensor& x) { return {x.buffer, x.offset, x.dtype}; }

/// Writes one parameter into the definitions of a shader.
struct Definer {
  Definitions& definitions;
  std::string name;

  void operator()(i64 number) const { definitions[name] = std::to_string(number); }
  void operator()(bool flag) const { definitions[name] = flag ? "1" : "0"; }
  void operator()(std::string_view text) const { definitions[name] = text; }
  void operator()(DType dtype) const { define_traits(definitions, name + "_", dtype); }
  void operator()(MapOp op) const {
    definitions[name] = info_of(op).wgsl;
    definitions[std::string(library_of(group_of(op)))] = "1";
  }
  void operator()(ReduceOp op) const {
    definitions[name] = info_of(join_of(op)).wgsl;
    definitions["LARGEST"] = op == ReduceOp::max_abs ? "1" : "0";
  }
  void operator()(const Fusion* /*fusion*/) const {}
};

/// The bindings and the uniform words of one launch, and what its shader declares of them.
class Dispatch {
 public:
  Dispatch(WebgpuBackend& on, const Launcher::Description& run)
      : on_(on), session_(on.session()), run_(run), dtype_(run.dtype.value_or(DType::uint32)) {
    words_.reserve(most_argument_bytes / sizeof(u32));
    key_.reserve(usual_key_bytes);
    key_.append(run.file).append(run.kernel);
    append_key(key_, dtype_);
    for (const Launcher::Parameter& parameter : run.parameters) {
      append_key(key_.append(parameter.name), parameter.value);
    }
    for (const Launcher::Argument& argument : run.arguments) {
      argument_ = &argument;
      key_.append(argument.name).push_back(static_cast<char>(argument.value.index()));
      std::visit([this](const auto& x) { add(x); }, argument.value);
    }
  }

  void run(i64 groups, i64 threads) {
    // `zero` is a constant that the compiler cannot see.
    add_number("zero", 0);
    add_number("groups", groups);
    add_number("first_group", 0);
    add_number("end_group", groups);
    if (on_.adapter().software) buffers_.push_back({session_->loop_report()});
    append_key(key_, threads);
    const Handle pipeline = session_->pipeline(key_, [&] { return compile(threads); });

    const bool stated = run_.thread_steps > 0 || run_.total_steps > 0;
    const i64 steps = groups * threads * (plain_thread_steps + run_.thread_steps) +
                      (stated ? run_.total_steps : 2 * term_steps(dtype_) * elements_);
    const auto [slices, seconds] =
        plan_slices(on_, *session_, static_cast<double>(steps), groups, threads);
    for (i64 slice = 0; slice < slices; ++slice) {
      const i64 first = groups * slice / slices;
      const i64 end = groups * (slice + 1) / slices;
      words_.resize(words_.size() - 2);
      push(first);
      push(end);
      const auto height = static_cast<u32>(ceil_div(end - first, widest_dispatch));
      const auto width = static_cast<u32>(ceil_div(end - first, height));
      session_->dispatch(
          run_.kernel,
          {pipeline, buffers_, words_, {width, height, 1}, seconds, /*can_idle=*/true});
    }
  }

 private:
  struct Name {
    std::string_view stem;
    std::string_view suffix{};

    std::string text() const { return std::string(stem).append(suffix); }
  };
  struct Operand {
    Name name;
    DType dtype;
    Use use;
    bool written;
    /// -1 for a constant.
    int binding;
  };
  struct Field {
    Name name;
    std::string_view type;
    /// If not 0, the field is an array of so many.
    i64 length = 0;
  };

  void add(const Span& x) { add(as_operand(x)); }
  void add(const Matrices& x) {
    if (argument_->use != Use::layout) return add_operand("", x, argument_->access);
    key_ += '#';
    add_view({argument_->name}, x);
  }
  void add(const Tensor& x) {
    if (x.buffer == nullptr) return;
    add(as_operand(x));
    add_dimensions("_strides", x.strides);
  }
  void add(const Input& x) {
    if (x.tensor.buffer != nullptr) return add(x.tensor);
    operands_.push_back({{argument_->name}, x.tensor.dtype, Use::values, false, -1});
    add(Launcher::Element{x.constant, x.tensor.dtype});
  }
  void add(const SparseRows& x) {
    add_operand("_offsets", as_operand(x.offsets), Access::read);
    add_operand("_indices", as_operand(x.indices), argument_->index_access);
    add_operand("_values", as_operand(x.values), argument_->access);
    add_operand("_order", as_operand(x.order), Access::read);
  }
  void add(std::integral auto number) { add_number(argument_->name, number); }
  void add(double number) {
    add(Launcher::Element{to_constant(number, real_dtype(dtype_)), real_dtype(dtype_)});
  }
  void add(const Launcher::Element& x) {
    add_field({{argument_->name}, value_type(x.dtype)});
    append_key(key_, x.dtype);
    const auto words = as_value(x.value, x.dtype).as<std::array<u32, 4>>();
    words_.insert(words_.end(), words.begin(),
                  words.begin() + larger<i64>(itemsize(x.dtype) / 4, 1));
  }
  void add(const Shape& shape) { add_dimensions("", shape); }
  void add(const Launcher::Bytes& x) {
    const i64 length = ceil_div(std::ssize(x.bytes), 16);
    add_field({{argument_->name}, "vec4i", length});
    append_key(key_, length);
    const std::size_t start = words_.size();
    words_.resize(start + 4 * length);
    std::memcpy(&words_[start], x.bytes.data(), x.bytes.size());
  }

  void add_operand(std::string_view suffix, const Matrices& x, Access access) {
    if (!x.present()) return;
    // Operands in one buffer share a binding: WebGPU forbids two that alias if either is written.
    const Binding handle{session_->use(*x.buffer, access)};
    const Use use = argument_->use;
    const std::string_view type = stored_type(x.dtype, use);
    int binding = 0;
    while (binding < std::ssize(buffers_) &&
           (buffers_[binding] != handle || stored_types_[binding] != type)) {
      ++binding;
    }
    if (binding == std::ssize(buffers_)) {
      buffers_.push_back(handle);
      stored_types_.push_back(type);
    }
    const Name name{argument_->name, suffix};
    operands_.push_back({name, x.dtype, use, access == Access::write, binding});
    const auto first_alias = std::ranges::find(buffers_, handle) - buffers_.begin();
    key_.append(suffix) += {'@',
                            static_cast<char>(x.dtype),
                            static_cast<char>(use),
                            static_cast<char>(access),
                            static_cast<char>(binding),
                            static_cast<char>(first_alias)};
    add_view(name, x);
  }

  void add_view(Name name, const Matrices& x) {
    elements_ += x.batch * x.rows * x.cols;
    add_field({name, "View"});
    for (const i64 number : {x.offset, x.batch_stride, x.row_stride, x.col_stride, x.batch, x.rows,
                             x.cols, i64{x.conjugated}}) {
      push(number);
    }
  }

  void add_dimensions(std::string_view suffix, const Shape& values) {
    add_field({{argument_->name, suffix}, "vec4i", max_ndim / 4});
    for (int d = 0; d < max_ndim; ++d) push(d < values.size() ? values[d] : 0);
  }

  void add_number(std::string_view name, i64 number) {
    fields_.push_back({{name}, {}});
    push(number);
  }

  /// Every field but a plain number starts on 16 bytes.
  void add_field(const Field& field) {
    words_.resize(round_up(std::ssize(words_), 4));
    fields_.push_back(field);
  }

  void push(i64 number) {
    if (number != static_cast<i32>(number)) {
      fail<Unsupported>("{}: a size or stride of {} passes the 32-bit indices of {}", run_.kernel,
                        number, on_.name());
    }
    words_.push_back(static_cast<u32>(number));
  }

  /// The uniform struct, and the functions that read its sizes and strides.
  std::string declare_arguments() const {
    std::string text = "struct Args {\n";
    for (const auto& [name, type, length] : fields_) {
      text += type.empty()  ? fmt::format("  {}: i32,\n", name.text())
              : length == 0 ? fmt::format("  @align(16) {}: {},\n", name.text(), type)
                            : fmt::format("  {}: array<{}, {}>,\n", name.text(), type, length);
    }
    text += "}\n@group(0) @binding(0) var<uniform> args: Args;\n";
    for (const auto& [name, type, length] : fields_) {
      if (length == 0) continue;
      const std::string reader = std::string(name.stem) + (name.suffix.empty() ? "_at" : "_stride");
      text += fmt::format("fn {}(d: i32) -> i32 {{ return args.{}[u32(d) / 4][u32(d) % 4]; }}\n",
                          reader, name.text());
    }
    return text;
  }

  /// The bindings and accessors. It clears `writable` for the bindings that are only read.
  std::string declare_operands(bool publishes, std::vector<u8>& writable) const {
    std::string text;
    for (int b = 0; b < std::ssize(stored_types_); ++b) {
      writable[b] = std::ranges::any_of(operands_, [&](const Operand& x) {
        return x.binding >= 0 && buffers_[x.binding] == buffers_[b] &&
               (x.written || stored_types_[x.binding].starts_with("atomic"));
      });
      const Operand& first = *std::ranges::find(operands_, b, &Operand::binding);
      text += fmt::format("@group(0) @binding({}) var<storage, {}> buffer{}: array<{}>;\n", b + 1,
                          writable[b] != 0 ? "read_write" : "read", b,
                          stored_type(first.dtype, first.use, publishes && writable[b] != 0));
    }
    for (const Operand& x : operands_) {
      text += x.binding >= 0 ? accessors(x.name.text(), fmt::format("buffer{}", x.binding), x.dtype,
                                         x.use, x.written, publishes && writable[x.binding] != 0)
                             : fmt::format(
                                   "fn {0}_get(i: i32) -> T {{ return args.{0}; }}\n"
                                   "fn {0}_stride(d: i32) -> i32 {{ return 0; }}\n",
                                   x.name.stem);
    }
    return text;
  }

  Handle compile(i64 threads) const {
    const Adapter& adapter = on_.adapter();
    Definitions definitions;
    definitions["THREADS"] = std::to_string(threads);
    definitions[adapter.software ? "SOFTWARE" : "REFINE"] = "1";
    definitions["REPORT"] = std::to_string(buffers_.size());
    std::string body;
    for (const Launcher::Parameter& parameter : run_.parameters) {
      if (const auto* fusion = std::get_if<const Fusion*>(&parameter.value)) {
        body = fusion_text(**fusion, definitions);
      }
    }
    for (const Launcher::Parameter& parameter : run_.parameters) {
      std::visit(Definer{definitions, std::string(parameter.name)}, parameter.value);
    }
    for (const Field& field : fields_) definitions[field.name.text()] = "1";
    define_traits(definitions, "", dtype_);
    body += expand_shader(run_.file, run_.kernel, std::move(definitions));

    const bool publishes = !adapter.coherent && body.find("storageBarrier") != std::string::npos;
    std::vector<u8> writable(buffers_.size(), 1);
    const std::string text = fmt::format("alias T = {};\nalias R = {};\n{}{}{}", value_type(dtype_),
                                         value_type(real_dtype(dtype_)), declare_arguments(),
                                         declare_operands(publishes, writable), body);
    return session_->command(&Driver::compile, text, "main", writable);
  }

  WebgpuBackend& on_;
  std::shared_ptr<WebgpuSession> session_;
  const Launcher::Description& run_;
  DType dtype_;
  const Launcher::Argument* argument_ = nullptr;
  /// All that the text depends on.
  std::string key_;
  std::vector<Operand> operands_;
  std::vector<Field> fields_;
  std::vector<u32> words_;
  std::vector<Binding> buffers_;
  std::vector<std::string_view> stored_types_;
  i64 elements_ = 0;
};

}  // namespace

DType WebgpuBackend::bits_dtype(DType dtype) const { return webgpu::bits_dtype(dtype); }

void WebgpuBackend::launch(const Launcher& launcher, i64 groups, i64 threads) {
  Dispatch(*this, launcher.description()).run(groups, threads);
}

}  // namespace tercet::detail::webgpu
