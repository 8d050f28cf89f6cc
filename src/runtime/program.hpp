#pragma once

// A kernel of the user's, as a back end sees it.

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/fail.hpp"
#include "core/number.hpp"
#include "tercet/dtype.hpp"

namespace tercet::detail {

class Buffer;

struct ProgramParameter {
  enum class Kind : u8 { scalar, input, output };

  Kind kind = Kind::scalar;
  /// Unset for an array whose elements are of the source's own type, or of none.
  std::optional<DType> dtype{};
  /// Of an element; 0 if any will do.
  i64 itemsize = 0;
};

/// Contiguous bytes of a buffer, or else a scalar.
struct ProgramArgument {
  Buffer* buffer = nullptr;
  i64 offset = 0;
  i64 bytes = 0;
  Constant scalar{};
};

struct ProgramGrid {
  std::array<i64, 3> groups{};
  std::optional<std::array<i64, 3>> threads{};
  i64 shared_bytes = 0;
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
};

}  // namespace tercet::detail
