// The parts of cuRAND that Tercet calls, with the requirements that NVIDIA documents. The numbers
// are the standard library's.

#include <cmath>
#include <cstdint>
#include <random>

#include "dense.hpp"

namespace emulator {

struct Generator {
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
  std::uint64_t stream = 1;
};

}  // namespace emulator

using namespace emulator;

namespace {

constexpr int type_error = 103;
constexpr int length_not_multiple = 105;

/// A generator moves on by what it gives, until its offset is set again.
template <class T>
int generate(Generator* generator, T* out, std::size_t count, auto make) {
  cuStreamSynchronize(generator->stream);
  std::mt19937_64 bits(generator->seed);
  bits.discard(generator->offset);
  generator->offset += count;
  for (std::size_t i = 0; i < count; ++i) out[i] = static_cast<T>(make(bits));
  return 0;
}

/// In (0, 1]. The first value is 1, which the real one gives too seldom for a test to meet.
template <class T>
int uniform(Generator* generator, T* out, std::size_t count) {
  const int status = generate(generator, out, count, [](std::mt19937_64& bits) {
    return static_cast<double>((bits() >> 11) + 1) * 0x1p-53;
  });
  if (count > 0) out[0] = 1;
  return status;
}

template <class T>
int normal(Generator* generator, T* out, std::size_t count, T mean, T deviation, bool logarithmic) {
  if (count % 2 != 0) return length_not_multiple;
  std::normal_distribution<T> law;
  return generate(generator, out, count, [&](std::mt19937_64& bits) {
    const T x = mean + deviation * law(bits);
    return logarithmic ? std::exp(x) : x;
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

int curandCreateGenerator(Generator** generator, int type) {
  if (type != 161) return type_error;
  *generator = new Generator;
  return 0;
}

int curandDestroyGenerator(Generator* generator) {
  delete generator;
  return 0;
}

int curandSetStream(Generator* generator, std::uint64_t stream) {
  generator->stream = stream;
  return 0;
}

int curandSetPseudoRandomGeneratorSeed(Generator* generator, std::uint64_t seed) {
  generator->seed = seed;
  return 0;
}

int curandSetGeneratorOffset(Generator* generator, std::uint64_t offset) {
  generator->offset = offset;
  return 0;
}

int curandGenerate(Generator* generator, std::uint32_t* out, std::size_t count) {
  return generate(generator, out, count, [](std::mt19937_64& bits) { return bits(); });
}

int curandGenerateUniform(Generator* g, float* out, std::size_t n) { return uniform(g, out, n); }
int curandGenerateUniformDouble(Generator* g, double* out, std::size_t n) {
  return uniform(g, out, n);
}
int curandGenerateNormal(Generator* g, float* out, std::size_t n, float mean, float deviation) {
  return normal(g, out, n, mean, deviation, false);
}
int curandGenerateNormalDouble(Generator* g, double* out, std::size_t n, double mean,
                               double deviation) {
  return normal(g, out, n, mean, deviation, false);
}
int curandGenerateLogNormal(Generator* g, float* out, std::size_t n, float mean, float deviation) {
  return normal(g, out, n, mean, deviation, true);
}
int curandGenerateLogNormalDouble(Generator* g, double* out, std::size_t n, double mean,
                                  double deviation) {
  return normal(g, out, n, mean, deviation, true);
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
