#pragma once

// For tests that run under more than one provider.

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support.hpp"

namespace tercet::test {

inline bool under_vendor() { return current_options().provider == Provider::vendor; }

/// Whether the spectra of matrices of order `n` found without vectors are those found with them: in
/// every bit, or to rounding from a vendor, whose algorithm then differs.
inline bool is_same_spectrum(const Array& alone, const Array& with_vectors, i64 n) {
  if (!under_vendor() || alone.size() == 0) return bytes_of(alone) == bytes_of(with_vectors);
  const Host found = download(expand_dims(alone, -2));
  const Host expected = download(expand_dims(with_vectors, -2));
  for (i64 b = 0; b < expected.batch(); ++b) {
    const double bound = tolerance(n, alone.dtype()) * frobenius(expected.matrix(b));
    if (!(distance(found.matrix(b), expected.matrix(b)) <= bound)) return false;
  }
  return true;
}

/// Whether a trace of `work` names the library.
inline bool calls(const std::string& library, const std::function<void()>& work) {
  const std::string path = testing::TempDir() + "providers" + std::to_string(getpid());
  runtime::Trace trace;
  work();
  trace.save(path);
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  std::filesystem::remove(path);
  return text.find('"' + library + '"') != std::string::npos;
}

}  // namespace tercet::test
