// Replacing files whole. Opening, reading and writing are in each system's own folder.

#include "platform/files.hpp"

#include <atomic>
#include <system_error>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "platform/file_steps.hpp"
#include "platform/system.hpp"

namespace tercet::detail {

namespace fs = std::filesystem;

namespace {

/// False, with `errno` set, on failure.
bool rename_file(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) errno = error.default_error_condition().value();
  return !error;
}

void remove_file(const fs::path& path) {
  std::error_code ignored;
  fs::remove(path, ignored);
}

}  // namespace

void fail_file(const fs::path& path, const char* action, int code) {
  throw FileError(fmt::format("{}: cannot {}: {}", path.string(), action,
                              std::generic_category().message(code)),
                  code);
}

bool Destination::replaces_same_file(const Destination& other) const {
  std::error_code absent;
  return !is_stream && !other.is_stream && target.filename() == other.target.filename() &&
         fs::equivalent(folder_of(target), folder_of(other.target), absent);
}

HiddenName::HiddenName(const fs::path& folder, FunctionRef<bool(const fs::path&)> create) {
  static std::atomic<u64> serial = 0;
  do {
    path_ = folder / fmt::format(".tercet-{}-{}.tmp", process_id(), serial++);
    if (create(path_)) return;
  } while (errno == EEXIST);
  path_.clear();
}

HiddenName::~HiddenName() {
  if (!empty()) remove_file(path_);
}

bool HiddenName::move_to(const fs::path& target) {
  if (!rename_file(path_, target)) return false;
  release();
  return true;
}

OutputFile::OutputFile(Destination destination) : destination_(std::move(destination)) {
  destination_.is_stream ? open_stream() : create_temporary();
}

void OutputFile::commit(std::vector<OutputFile> files) {
  poll_interrupt_now();
  std::erase_if(files, [](const OutputFile& file) { return file.destination_.is_stream; });
  for (OutputFile& file : files) file.name_temporary();
  try {
    for (OutputFile& file : files) file.replace(/*undoable=*/&file != &files.back());
  } catch (...) {
    for (OutputFile& file : files) file.undo();
    throw;
  }
}

void OutputFile::replace(bool undoable) {
  const fs::path& target = destination_.target;
  if (undoable) {
    previous_ = HiddenName(folder_of(target), [&](const fs::path& name) {
      std::error_code absent;
      if (!fs::exists(name, absent)) return rename_file(target, name);
      errno = EEXIST;
      return false;
    });
    if (previous_.empty() && errno != ENOENT) fail_file(destination_.name, "replace");
  }
  replaced_ = temporary_.move_to(target);
  if (!replaced_) fail_file(destination_.name, "replace");
}

void OutputFile::undo() {
  if (previous_.empty()) {
    if (replaced_) remove_file(destination_.target);
  } else if (!previous_.move_to(destination_.target)) {
    previous_.release();  // better hidden than lost
  }
}

}  // namespace tercet::detail
