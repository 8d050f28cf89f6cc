// libarchive reads each member. It passes over damage between members and takes an archive that
// ends early as whole, so it is given one member at a time, and the gaps are judged here.

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cerrno>
#include <exception>

#include "core/fail.hpp"
#include "io/archive/archive.hpp"
#include "io/text/text.hpp"

namespace tercet::detail {

namespace {

// libarchive is given the least at first, since most members are small, and then up to the most,
// which stays in cache.
constexpr i64 least_window = i64{1} << 12;
constexpr i64 most_window = i64{1} << 18;
// Some milliseconds of inflating, after which an interrupt is noticed.
constexpr i64 most_per_read = i64{1} << 20;
constexpr i64 tar_block = 512;
constexpr i64 zip_header = 30;
constexpr std::string_view zip_member = "PK\x03\x04";

using Reader = std::unique_ptr<archive, decltype(&archive_read_free)>;

Reader new_reader(bool zip) {
  Reader reader(archive_read_new(), archive_read_free);
  const auto support =
      zip ? archive_read_support_format_zip_streamable : archive_read_support_format_tar;
  if (!reader || support(reader.get()) != ARCHIVE_OK)
    fail<OutOfMemory>("no memory for libarchive's state");
  return reader;
}

[[noreturn]] void refuse(const Input& input, bool zip, std::string_view cause,
                         std::string_view remedy = "copy or download it again") {
  fail<FormatError>("{}: the {} archive {} ({})", input.name(), zip ? "zip" : "tar", cause, remedy);
}

bool at_zip_directory(Input& input) {
  return input.starts_with("PK\x01\x02") || input.starts_with("PK\x05\x06") ||
         input.starts_with("PK\x06\x06");
}

bool at_end(Input& input, bool zip) {
  if (zip && at_zip_directory(input)) return true;
  const i64 size = zip ? zip_header : tar_block;
  const std::string_view header = input.peek(size);
  if (std::ssize(header) < size) refuse(input, zip, "is cut short");
  if (zip && !header.starts_with(zip_member))
    refuse(input, zip, "is corrupt: a member has no header");
  return header.find_first_not_of('\0') == std::string_view::npos;
}

/// The path of the zip member that is next, as its bytes: libarchive would recode it for the locale
/// and turn its backslashes. Refuses what only some builds of libarchive can unpack.
std::string next_zip_path(Input& input) {
  const std::string header(input.peek(zip_header));
  const auto field = [&](int at) { return u8(header[at]) | u8(header[at + 1]) << 8; };
  const int flags = field(6);
  const int method = field(8);
  std::string path(input.peek(zip_header + field(26)).substr(zip_header));
  constexpr int encrypted = 0x41;
  constexpr int stored = 0;
  constexpr int deflated = 8;
  if ((flags & encrypted) != 0) refuse(input, true, "is encrypted", "unpack it first");
  if (method != stored && method != deflated) {
    refuse(input, true, fmt::format("packs {} by method {}, not deflate", excerpt(path), method),
           "unpack it first");
  }
  return path;
}

/// The content of the member that is next in an archive. Reading its end verifies it, and leaves
/// the archive at the following one.
class Member final : public Source {
 public:
  Member(Input& input, bool zip)
      : input_(input), zip_(zip), path_(zip ? next_zip_path(input) : ""), reader_(new_reader(zip)) {
    check(archive_read_open(reader_.get(), this, nullptr, supply, nullptr));
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader_.get(), &entry);
    // A path that the locale cannot spell is a warning, and is kept as its bytes.
    if (status != ARCHIVE_WARN || archive_errno(reader_.get()) != EILSEQ) check(status);
    if (const char* path = archive_entry_pathname(entry); !zip && path != nullptr) path_ = path;
    is_file_ = archive_entry_filetype(entry) == AE_IFREG && !path_.ends_with('/') &&
               archive_entry_hardlink(entry) == nullptr && archive_entry_sparse_count(entry) == 0;
    if (!is_file_ || archive_entry_size_is_set(entry) == 0) return;
    size_ = archive_entry_size(entry);
    require_decompressible(input.name(), *size_);
    // The size of what is stored as it is can be held against that of the file.
    const std::string_view format = archive_format_name(reader_.get());
    backed_ = (!zip || format.ends_with("(uncompressed)")) && input.bytes_left();
    if (backed_ && size_ > input.bytes_left()) refuse(input, zip, "is cut short");
  }

  const std::string& path() const { return path_; }
  /// Whether it is a plain file: no folder, link, device or file with holes.
  bool is_file() const { return is_file_; }

  i64 read_some(char* bytes, i64 count) override {
    if (failure_) std::rethrow_exception(failure_);
    const i64 got = archive_read_data(reader_.get(), bytes, std::min(count, most_per_read));
    if (got < 0) check(static_cast<int>(got));
    require_decompressible(input_.name(), given_ += got);
    if (got == 0 && size_ && *size_ != given_) check(ARCHIVE_WARN);
    if (got == 0) finish();
    return got;
  }

  std::optional<i64> bytes_left() const override {
    return backed_ ? std::optional(*size_ - given_) : std::nullopt;
  }

  void finish() {
    check(archive_read_data_skip(reader_.get()));
    drop_consumed();
  }

 private:
  /// Shows libarchive more of the input. Only what it has consumed is taken from there.
  static la_ssize_t supply(archive*, void* self, const void** bytes) {
    Member& member = *static_cast<Member*>(self);
    try {
      member.drop_consumed();
      const i64 shown = member.shown_ - member.dropped_;
      const i64 wanted = std::clamp(member.shown_, least_window, most_window);
      const std::string_view window = member.input_.peek(shown + wanted).substr(shown);
      member.shown_ += std::ssize(window);
      member.starved_ = window.empty();
      *bytes = window.data();
      return std::ssize(window);
    } catch (...) {
      member.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  void drop_consumed() {
    const i64 consumed = std::max<i64>(archive_filter_bytes(reader_.get(), 0), 0);
    input_.skip(consumed - std::exchange(dropped_, consumed));
  }

  /// A failure is kept, since libarchive would go on as if the member had ended.
  void check(int status) {
    if (failure_) std::rethrow_exception(failure_);
    if (status == ARCHIVE_OK) return;
    if (archive_errno(reader_.get()) == ENOMEM)
      fail<OutOfMemory>("no memory for libarchive's state");
    try {
      if (starved_) refuse(input_, zip_, "is cut short");
      if (!zip_) refuse(input_, zip_, "is corrupt");
      refuse(input_, zip_,
             fmt::format("is corrupt: {} {}", excerpt(path_),
                         status == ARCHIVE_FATAL ? "cannot be unpacked" : "fails its checksum"));
    } catch (const FormatError&) {
      failure_ = std::current_exception();
      throw;
    }
  }

  Input& input_;
  bool zip_;
  std::string path_;
  bool is_file_ = false;
  std::optional<i64> size_;
  bool backed_ = false;  // whether the file is known to hold `size_` bytes
  i64 given_ = 0;
  i64 shown_ = 0;
  i64 dropped_ = 0;
  bool starved_ = false;  // whether libarchive has asked for more than there is
  std::exception_ptr failure_;
  Reader reader_;
};

bool is_tar(Input& input) {
  const std::string_view block = input.peek(tar_block);
  // A header starts with a name, and pads it with zeros.
  if (!block.ends_with('\0') || block[0] == '\0') return false;
  const Reader reader = new_reader(/*zip=*/false);
  return archive_read_open_memory(reader.get(), block.data(), block.size()) == ARCHIVE_OK;
}

}  // namespace

bool is_zip(Input& input) { return input.starts_with(zip_member) || at_zip_directory(input); }

bool is_archive(Input& input) { return is_zip(input) || is_tar(input); }

void each_member(Input& input, MemberVisitor visit) {
  each_member(input, visit, [] { return false; });
}

void each_member(Input& input, MemberVisitor visit, FunctionRef<bool()> done) {
  const bool zip = is_zip(input);
  while (!done() && !at_end(input, zip)) {
    auto member = std::make_unique<Member>(input, zip);
    if (!member->is_file()) {
      member->finish();
      continue;
    }
    const std::string path = member->path();
    Input content(input.name() + ":" + printable(path.substr(0, 200)), std::move(member));
    visit(path, content);
    content.drain();
  }
}

}  // namespace tercet::detail
