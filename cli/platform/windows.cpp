#include "../platform.hpp"

#include <windows.h>

#include <atomic>
#include <filesystem>

#include "tercet/error.hpp"

namespace tercet::cli {

namespace {

std::atomic<bool> pressed = false;
std::atomic<bool> held = false;

// Windows calls the newest handler first, on a thread of its own, until one gives true.
BOOL WINAPI hold(DWORD event) {
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) return FALSE;
  held = true;
  return TRUE;
}

BOOL WINAPI note_first(DWORD event) { return event == CTRL_C_EVENT && !pressed.exchange(true); }

void stop_if_held() {
  if (held) throw Cancelled("stopped by Ctrl-C");
}

}  // namespace

std::vector<std::string> prepare_process(int count, char** /*words*/) {
  SetConsoleOutputCP(CP_UTF8);
  // Those that `main` gets have lost what the system's code page lacks.
  wchar_t** wide = CommandLineToArgvW(GetCommandLineW(), &count);
  std::vector<std::string> words;
  words.reserve(count);
  for (int i = 0; i < count; ++i) words.push_back(std::filesystem::path(wide[i]).string());
  LocalFree(wide);
  return words;
}

std::optional<int> terminal_width() {
  HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  CONSOLE_SCREEN_BUFFER_INFO info{};
  DWORD mode = 0;
  // The progress line is redrawn with escape sequences.
  if (GetConsoleScreenBufferInfo(console, &info) == 0 || GetConsoleMode(console, &mode) == 0 ||
      SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) == 0) {
    return std::nullopt;
  }
  return info.srWindow.Right - info.srWindow.Left + 1;
}

bool is_standard_output(const std::string& file) { return file == "/dev/stdout"; }

HeldSignals::HeldSignals() : scope_(stop_if_held) { SetConsoleCtrlHandler(hold, TRUE); }

HeldSignals::~HeldSignals() {
  SetConsoleCtrlHandler(hold, FALSE);
  if (held) ExitProcess(STATUS_CONTROL_C_EXIT);
}

GentleInterrupt::GentleInterrupt() : installed_(SetConsoleCtrlHandler(note_first, TRUE) != 0) {}

GentleInterrupt::~GentleInterrupt() {
  if (installed_) SetConsoleCtrlHandler(note_first, FALSE);
}

bool interrupted() { return pressed; }

void end_if_interrupted() {
  if (pressed) ExitProcess(STATUS_CONTROL_C_EXIT);
}

}  // namespace tercet::cli
