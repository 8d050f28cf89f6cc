#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>
#include "backend/gpu/gpu.hpp"
#include "backend/gpu/work.hpp"
#include "backend/interface/arrays.hpp"

namespace tercet::detail {

struct Fusion;

/// How WGSL sees an operand. A CUDA kernel chooses its own types.
enum class Use : u8 {
  /// As values of its dtype.
  values,
  /// As i32, whether it is int32 or int64.
  indices,
  /// As i32 that can be added to.
  counters,
  /// Only its sizes and strides.
  layout,
};

/// One run of a kernel. It names the kernel's arguments, and their declarations in CUDA and in WGSL
/// are written from that, so the two sides cannot disagree. Names must outlive it.
///
/// Each argument is `args.<name>`. A CUDA kernel is a function template that takes
/// `const auto& args`, whose members have the types of cuda/common/arguments.hpp. A WGSL kernel is
/// a
/// `#kernel` section, which reaches an operand through the accessors of webgpu/elements.hpp, and
/// sees what another thread of its group wrote to one before a `storageBarrier`.
class Launcher {
 public:
  /// `file` is such as "arrays/elementwise". `dtype` is the kernel's T, which is also its first
  /// template argument on CUDA.
  Launcher(Gpu& on, std::string_view file, std::string_view kernel,
           std::optional<DType> dtype = {});

  /// The next template argument on CUDA, and `$<name>` in WGSL. Each value is compiled apart.
  /// - A DType is a type; in WGSL, its traits after "<name>_".
  /// - A MapOp or a ReduceOp is its struct of the elementwise table; in WGSL, its formula.
  /// - A Fusion is a `Chain` of arrays/fused.cu; in WGSL, the function `a_get`.
  using Setting = std::variant<bool, i64, DType, MapOp, ReduceOp, std::string_view, const Fusion*>;
  Launcher& parameter(std::string_view name, Setting value);
  /// The same for WGSL alone, which has no constant expressions for its `#if` and `#for`.
  Launcher& define(std::string_view name, Setting value = true);

  // On CUDA an absent operand has the address 0. WGSL lacks it, and can ask `#if <name>`.

  using View = std::variant<Span, Matrices, Tensor>;
  Launcher& read(std::string_view name, const View& x, Use use = Use::values);
  Launcher& write(std::string_view name, const View& x, Use use = Use::values);
  /// An operand of a loop nest, or a constant that is read as one.
  Launcher& read(std::string_view name, const Input& x);
  /// In WGSL, the operands `<name>_offsets`, `_indices`, `_values` and `_order`.
  Launcher& read(std::string_view name, const SparseRows& x);
  /// Writes the values, and perhaps the indices; reads the rest.
  Launcher& write(std::string_view name, const SparseRows& x, bool indices = false);

  /// It keeps its type on CUDA. In WGSL it is an i32, and Unsupported if it does not fit.
  Launcher& value(std::string_view name, std::variant<bool, int, i64> number);
  /// A number in the precision of T.
  Launcher& real(std::string_view name, double number);
  Launcher& constant(std::string_view name, Constant element, DType dtype);
  /// `args.count`, `args.rank` and `args.shape`, which in WGSL is read by `shape_at(d)`.
  Launcher& loops(const Shape& shape);
  /// Plain data, which must outlive the launcher. CUDA sees the type of that name, and WGSL an
  /// array of vec4i.
  template <class Data>
  Launcher& data(std::string_view name, std::string_view type, const Data& data) {
    return add(name, Bytes{type, std::as_bytes(std::span(&data, 1)), alignof(Data)});
  }

  // The steps of work.hpp that the kernel takes, in each thread and shared among all. With
  // neither, it is taken to read and write each element of its operands once.
  Launcher& thread_work(i64 steps);
  Launcher& total_work(i64 steps);

  /// The size of `shared_memory()` on CUDA. WGSL declares its own.
  Launcher& shared_bytes(i64 bytes);
  /// Whether all groups must be resident at once; see `GpuTraits::groups_wait`.
  Launcher& cooperative(bool needed);
  /// Runs each `groups` neighbouring groups as a cluster; see `GpuTraits::cluster_groups`.
  Launcher& cluster(int groups);
  /// Lets a GPU with clusters start the groups while the launch before still runs. The kernel must
  /// call `wait_for_last_launch` before it touches anything that earlier launches may still use.
  Launcher& early(bool wanted);
  /// On CUDA, limits a thread's registers so that this many groups fit a multiprocessor.
  Launcher& resident_groups(int count);

  void run_groups(i64 groups, i64 threads = group_threads) const {
    on_.launch(*this, groups, threads);
  }
  void run_threads(i64 threads) const { run_groups(ceil_div(threads, group_threads)); }

  // What a back end reads.

  struct Parameter {
    std::string_view name;
    Setting value;
    bool wgsl_only;
  };
  struct Element {
    Constant value;
    DType dtype;
  };
  struct Bytes {
    std::string_view type;
    std::span<const std::byte> bytes;
    std::size_t alignment;
  };
  struct Argument {
    using Value = std::variant<Span, Matrices, Tensor, Input, SparseRows, bool, int, i64, double,
                               Element, Shape, Bytes>;
    std::string_view name;
    Value value;
    Access access = Access::read;
    Use use = Use::values;
    /// Of the indices of a sparse matrix.
    Access index_access = Access::read;
  };
  struct Description {
    std::string_view file;
    std::string_view kernel;
    std::optional<DType> dtype;
    std::vector<Parameter> parameters{};
    std::vector<Argument> arguments{};
    i64 thread_steps = 0;
    i64 total_steps = 0;
    i64 shared_bytes = 0;
    bool cooperative = false;
    u8 cluster = 1;
    bool early = false;
    int resident_groups = 0;
  };
  const Description& description() const { return run_; }

 private:
  Launcher& add(std::string_view name, const Argument::Value& value, Access access = Access::read,
                Use use = Use::values);

  Gpu& on_;
  Description run_;
};

/// Appends to `key` what tells a setting from the others of its name.
void append_key(std::string& key, const Launcher::Setting& setting);

}  // namespace tercet::detail
