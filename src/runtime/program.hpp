#pragma once

// A kernel of the user's, as a back end sees it.

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/fail.hpp"
#include "core/number.hpp"
#include "tercet/dtype.hpp"

namespace tercet::runtime {
struct CompileOptions;
}

namespace tercet::detail {

class Buffer;

struct ProgramParameter {
  /// Of a binary's parameter only the size may be known: it is then `untyped`, or `integral` if it
  /// is known to be an integer or a pointer.
  enum class Kind : u8 { scalar, input, output, untyped, integral };

  Kind kind = Kind::scalar;
  /// Unset for an array whose elements are of the source's own type, or of none.
  std::optional<DType> dtype{};
  /// Of an element, or of a parameter without a type; 0 if any will do.
  i64 itemsize = 0;
};

/// Contiguous bytes of a buffer, or else a scalar.
struct ProgramArgument {
  Buffer* buffer = nullptr;
  i64 offset = 0;
  i64 bytes = 0;
  Constant scalar{};
  bool written = false;
};

struct ProgramGrid {
  std::array<i64, 3> groups{};
  std::optional<std::array<i64, 3>> threads{};
  i64 shared_bytes = 0;
  // These two are only for a device that is a `ProgramLoader`.
  bool cooperative = false;
  std::array<i64, 3> cluster{1, 1, 1};
};

/// Throws ArgumentError if one of them is past its limit.
inline std::array<u32, 3> narrow_extents(std::string_view kernel, std::string_view what,
                                         const std::array<i64, 3>& given,
                                         const std::array<i64, 3>& limits) {
  std::array<u32, 3> narrow{};
  for (std::size_t d = 0; d < given.size(); ++d) {
    if (given[d] > limits[d]) {
      fail("kernel {}: {} {} along {} pass the limit of {}", kernel, given[d], what, "xyz"[d],
           limits[d]);
    }
    narrow[d] = static_cast<u32>(given[d]);
  }
  return narrow;
}

/// Outlives a loss of its device: it is loaded again when it is next launched.
class Program {
 public:
  virtual ~Program() = default;

  virtual const std::vector<ProgramParameter>& parameters() const = 0;
  /// The bytes to which an array's offset must be aligned, if it needs a binding of its own: no
  /// other argument may then share the buffer of one that is written. 0 for a plain pointer.
  virtual i64 binding_alignment() const { return 0; }
  /// Takes arguments that fit the parameters. Throws ArgumentError for a grid that does not fit.
  virtual void launch(const ProgramGrid& grid, std::span<const ProgramArgument> arguments) = 0;
  /// Where a scalar parameter lies in the bytes of a launch. By default the scalars are packed, as
  /// the members of a struct.
  virtual i64 scalar_offset(std::size_t parameter) const {
    i64 end = 0;
    for (const ProgramParameter& p : std::span(parameters()).first(parameter + 1)) {
      if (p.kind == ProgramParameter::Kind::scalar) end = round_up(end, p.itemsize) + p.itemsize;
    }
    return end - parameters()[parameter].itemsize;
  }
};

/// A device whose compiler takes options, and that loads what was compiled elsewhere.
class ProgramLoader {
 public:
  virtual std::unique_ptr<Program> compile(const std::string& source, const std::string& name,
                                           const runtime::CompileOptions& options) = 0;
  virtual std::unique_ptr<Program> load(const std::string& binary, const std::string& name,
                                        const std::optional<std::string>& signature) = 0;

 protected:
  ProgramLoader() = default;
  ~ProgramLoader() = default;
};

}  // namespace tercet::detail
