#include "platform/files.hpp"

#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>

#include <cstdio>
#include <system_error>

#include "core/interrupt.hpp"
#include "platform/file_steps.hpp"
#include "platform/windows/api.hpp"

namespace tercet::detail {

namespace fs = std::filesystem;

namespace {

constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

HANDLE handle_of(const Descriptor& file) {
  return reinterpret_cast<HANDLE>(_get_osfhandle(file.number()));
}

/// Not open, with `errno` set, on failure.
Descriptor open_file(const fs::path& path, DWORD access, DWORD creation, void* security = nullptr) {
  SECURITY_ATTRIBUTES attributes{sizeof attributes, security, FALSE};
  HANDLE handle = CreateFileW(path.c_str(), access, share_all, &attributes, creation,
                              FILE_ATTRIBUTE_NORMAL, nullptr);
  if (handle != INVALID_HANDLE_VALUE) {
    return Descriptor(_open_osfhandle(reinterpret_cast<std::intptr_t>(handle), _O_NOINHERIT));
  }
  const auto code =
      std::system_category().default_error_condition(static_cast<int>(GetLastError()));
  errno = code.category() == std::generic_category() ? code.value() : EIO;
  return Descriptor();
}

Descriptor binary_copy_of(std::FILE* stream) {
  Descriptor copy(_dup(_fileno(stream)));
  if (copy.is_open()) _setmode(copy.number(), _O_BINARY);
  return copy;
}

bool is_on_disk(const Descriptor& file) { return GetFileType(handle_of(file)) == FILE_TYPE_DISK; }

/// The name at the end of the links.
fs::path final_name(const Descriptor& file) {
  std::wstring name(GetFinalPathNameByHandleW(handle_of(file), nullptr, 0, 0), L'\0');
  name.resize(GetFinalPathNameByHandleW(handle_of(file), name.data(), name.size(), 0));
  return name;
}

/// Empty if there is no such file, or its file system has no access lists.
std::vector<char> access_list_of(const Destination& file) {
  DWORD bytes = 0;
  GetFileSecurityW(file.target.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &bytes);
  const DWORD why = GetLastError();
  if (why == ERROR_FILE_NOT_FOUND || why == ERROR_NOT_SUPPORTED) return {};
  std::vector<char> list(bytes);
  if (GetFileSecurityW(file.target.c_str(), DACL_SECURITY_INFORMATION, list.data(), bytes,
                       &bytes) == 0) {
    fail_file(file.name, "keep its permissions", EACCES);
  }
  return list;
}

/// Returns once a pipe has bytes or has ended.
void wait_for_bytes(const Descriptor& pipe) {
  DWORD ready = 0;
  while (PeekNamedPipe(handle_of(pipe), nullptr, 0, nullptr, &ready, nullptr) != 0 && ready == 0) {
    poll_interrupt();
    Sleep(1);
  }
}

}  // namespace

bool Descriptor::close() { return !is_open() || _close(std::exchange(number_, -1)) == 0; }

InputFile::InputFile(const fs::path& path)
    : path_(path),
      file_(path == "/dev/stdin" ? binary_copy_of(stdin)
                                 : open_file(path, GENERIC_READ, OPEN_EXISTING)) {
  if (!file_.is_open()) {
    const int code = errno;
    std::error_code absent;
    if (fs::is_directory(path, absent)) fail_file(path, "read", EISDIR);
    fail_file(path, "open", code);
  }
  may_wait_ = !is_on_disk(file_);
  if (!may_wait_) left_ = _filelengthi64(file_.number()) - _telli64(file_.number());
}

i64 InputFile::read_some(char* bytes, i64 count) {
  if (may_wait_) wait_for_bytes(file_);
  const i64 got = _read(file_.number(), bytes, lesser(count, step_bytes));
  if (got < 0) fail_file(path_, "read");
  left_ -= got;
  return got;
}

Destination::Destination(const fs::path& path) : name(path), target(path) {
  if (path == "/dev/stdout") descriptor = _fileno(stdout);
  // To open a named pipe, even to look at it, would use up its reader.
  is_stream = descriptor || fs::path(path).make_preferred().native().starts_with(LR"(\\.\)");
  if (is_stream) return;
  std::error_code absent;
  if (fs::is_directory(path, absent)) fail_file(name, "write", EISDIR);
  const Descriptor existing = open_file(path, GENERIC_WRITE, OPEN_EXISTING);
  if (existing.is_open()) {
    is_stream = !is_on_disk(existing);
    if (const fs::path found = final_name(existing); !is_stream && !found.empty()) target = found;
  } else if (errno != ENOENT) {
    fail_file(name, "write");
  } else if (!fs::is_directory(folder_of(path), absent)) {
    fail_file(name, "create a file in its folder", ENOENT);
  }
}

void OutputFile::open_stream() {
  file_ = destination_.descriptor ? binary_copy_of(stdout)
                                  : open_file(destination_.name, GENERIC_WRITE, OPEN_EXISTING);
  if (!file_.is_open()) fail_file(destination_.name, "open");
}

void OutputFile::create_temporary() {
  // The successor of a private file is never open to others.
  std::vector<char> list = access_list_of(destination_);
  temporary_ = HiddenName(folder_of(destination_.target), [&](const fs::path& name) {
    file_ = open_file(name, GENERIC_WRITE, CREATE_NEW, list.empty() ? nullptr : list.data());
    return file_.is_open();
  });
  if (temporary_.empty()) fail_file(destination_.name, "create a file in its folder");
}

void OutputFile::write(std::string_view bytes) {
  for (poll_interrupt(); !bytes.empty(); poll_interrupt()) {
    const int written =
        _write(file_.number(), bytes.data(), lesser<i64>(std::ssize(bytes), step_bytes));
    if (written < 0) fail_file(destination_.name, "write");
    bytes.remove_prefix(written);
  }
}

void OutputFile::finish() {
  const bool done = destination_.is_stream ? file_.close() : _commit(file_.number()) == 0;
  if (!done) fail_file(destination_.name, "write");
}

void OutputFile::name_temporary() {
  if (!file_.close()) fail_file(destination_.name, "write");
}

}  // namespace tercet::detail
