#include <cerrno>
#include <cstdio>
#include <cstring>
#include <exception>
#include <new>

#include "commands.hpp"
#include "platform.hpp"
#include "tercet/error.hpp"

namespace tercet::cli {

namespace {

enum Status : std::uint8_t { done, numerical_failure, bad_input, device_failure };

Status complain(Status status, const char* message) {
  std::fprintf(stderr, "tercet: %s\n", message);
  return status;
}

Status run(int argc, const char* const* argv) {
  const std::optional<Arguments> arguments = parse_arguments(argc, argv);
  if (!arguments) return done;
  const Report report = arguments->command(*arguments);
  const std::string text = arguments->json ? to_json(report) : to_text(report);
  std::FILE* stream = report.standard_output_taken ? stderr : stdout;
  if (std::fputs(text.c_str(), stream) < 0 || std::fflush(stream) != 0) {
    const int code = errno;
    throw FileError(std::string("cannot print the report: ") + std::strerror(code), code);
  }
  return report.failure.empty() ? done : complain(numerical_failure, report.failure.c_str());
}

Status run_guarded(int argc, const char* const* argv) {
  try {
    return run(argc, argv);
  } catch (const LinAlgError& error) {
    return complain(numerical_failure, error.what());
  } catch (const ArgumentError& error) {
    return complain(bad_input, error.what());
  } catch (const FormatError& error) {
    return complain(bad_input, error.what());
  } catch (const FileError& error) {
    return complain(bad_input, error.what());
  } catch (const std::bad_alloc&) {
    return complain(device_failure, "out of memory");
  } catch (const std::exception& error) {
    return complain(device_failure, error.what());
  }
}

}  // namespace

}  // namespace tercet::cli

int main(int argc, char** argv) {
  const std::vector<std::string> words = tercet::cli::prepare_process(argc, argv);
  std::vector<const char*> pointers;
  pointers.reserve(words.size());
  for (const std::string& word : words) pointers.push_back(word.c_str());
  const int status = tercet::cli::run_guarded(static_cast<int>(words.size()), pointers.data());
  tercet::cli::end_if_interrupted();
  return status;
}
