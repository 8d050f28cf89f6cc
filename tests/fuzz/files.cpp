// Any bytes must load as a canonical matrix, or be refused with one of our errors.

#include <zlib.h>

#include <cstdlib>
#include <cstring>
#include <numeric>

#include "core/fail.hpp"
#include "io/read.hpp"
#include "tercet/options.hpp"

namespace {

using namespace tercet;
using namespace tercet::detail;

class BytesSource final : public Source {
 public:
  BytesSource(std::string_view bytes, bool sized) : rest_(bytes), sized_(sized) {}

  i64 read_some(char* bytes, i64 count) override {
    const std::size_t copied = rest_.copy(bytes, count);
    rest_.remove_prefix(copied);
    return static_cast<i64>(copied);
  }
  std::optional<i64> bytes_left() const override {
    return sized_ ? std::optional(std::ssize(rest_)) : std::nullopt;
  }

 private:
  std::string_view rest_;
  bool sized_;
};

// A mutation seldom keeps a checksum right, and would then never get past it.

void mend_tar_checksums(std::string& file) {
  for (std::size_t at = 0; at + 512 <= file.size(); at += 512) {
    if (file.compare(at + 257, 5, "ustar") != 0) continue;
    file.replace(at + 148, 8, 8, ' ');
    const auto* block = reinterpret_cast<const u8*>(&file[at]);
    file.replace(at + 148, 6, fmt::format("{:06o}", std::accumulate(block, block + 512, 0)));
  }
}

void mend_zip_checksums(std::string& file) {
  const auto field = [&](std::size_t at, std::size_t bytes) {
    std::size_t value = 0;
    std::memcpy(&value, &file[at], bytes);
    return value;
  };
  for (std::size_t at = 0; at + 30 <= file.size() && file.compare(at, 4, "PK\x03\x04") == 0;) {
    const std::size_t data = at + 30 + field(at + 26, 2) + field(at + 28, 2);
    const std::size_t size = field(at + 18, 4);
    if (field(at + 8, 2) != 0 || data + size > file.size()) return;
    const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(&file[data]), size);
    std::memcpy(&file[at + 14], &checksum, 4);
    at = data + size;
  }
}

io::LoadOptions options_of(u8 bits) {
  io::LoadOptions options{.format = (bits & 2) != 0 ? Format::csc : Format::coo};
  switch (bits >> 2) {
    case 1: options.zero_based = true; break;
    case 2: options.one_based = true; break;
    case 3: options.member = "a"; break;
    case 4: options.kind = io::TextKind::table; break;
    case 5: options.kind = io::TextKind::edges; break;
    case 6: options.delimiter = ' '; break;
    case 7: options.decimal = ','; break;
    case 8: options.decimal = '.'; break;
    case 9: options.skip_rows = options.skip_columns = 1; break;
    case 10: options.dtype = DType::int64; break;
    default: break;
  }
  return options;
}

void require_canonical(const SparseMatrix& given) {
  const SparseMatrix a = given.format() == Format::csc ? given.T() : given;
  if (is_blocked(a.format())) return;
  const auto rows = a.row().to_vector<i64>();
  const auto cols = a.col().to_vector<i64>();
  for (std::size_t e = 0; e < rows.size(); ++e) {
    const bool inside = rows[e] >= 0 && rows[e] < a.rows() && cols[e] >= 0 && cols[e] < a.cols();
    const bool ordered =
        e == 0 || std::pair(rows[e - 1], cols[e - 1]) < std::pair(rows[e], cols[e]);
    if (!inside || !ordered) std::abort();
  }
}

}  // namespace

// The first byte chooses the options.
extern "C" int LLVMFuzzerTestOneInput(const u8* data, std::size_t size) {
  if (size == 0) return 0;
  std::string file(data + 1, data + size);
  mend_tar_checksums(file);
  mend_zip_checksums(file);
  // No input of this size may need more, so OutOfMemory counts as a fault too.
  const auto limits = options({.threads = 1, .memory_limit = 256 << 20});
  try {
    Input input("a", std::make_unique<BytesSource>(file, (data[0] & 1) != 0));
    const io::Contents contents = read_contents(input, options_of(data[0]), {});
    if (const auto* a = std::get_if<SparseMatrix>(&contents)) require_canonical(*a);
  } catch (const FormatError&) {
    return 0;
  }
  return 0;
}
