#pragma once

// What the distributions share: the checks of their parameters, and the draw itself.

#include <initializer_list>
#include <string>

#include "array/storage.hpp"
#include "backend/interface/random.hpp"
#include "core/function_ref.hpp"
#include "op/apply.hpp"
#include "tercet/random.hpp"

namespace tercet::random {

/// Moves a generator on.
struct Draws {
  /// The next position, for a draw.
  static std::uint64_t skip(Generator& generator) { return generator.position_++; }
  /// A generator whose next draw is that one, on any device.
  static Generator branch(Generator& generator, const Device& device) {
    return Generator(generator.seed(), {device, skip(generator), generator.algorithm()});
  }
};

/// A location or a scale is applied after the draw, and so has a derivative.
inline constexpr detail::NoDerivative jumps_with_parameters =
    "random numbers jump as a probability, a rate or a shape changes, so their derivative would "
    "not be that of their expectation";

inline Generator generator_for(const detail::Samples& s) { return Generator(1, {s.device()}); }

inline constexpr const char* only_full_floats = "gives float32 or float64, not {}";

/// For a distribution whose first operand is the dtype that it gives.
constexpr detail::Facts drawing_floats(const char* aliases = "") {
  return {.aliases = aliases,
          .dtypes = {.accepted = detail::dtypes::between(DType::float32, DType::float64),
                     .refusal = only_full_floats},
          .promoted = {0, 0},
          .any_device = true,
          .waits = true};
}

/// For a distribution of counts, whose first operand is a parameter. The counts depend on whether
/// the device has float64.
constexpr detail::Facts drawing_counts(const char* refusal) {
  return {.dtypes = {.accepted = ~detail::dtypes::complexes, .refusal = refusal},
          .promoted = {0, 0},
          .any_device = true,
          .waits = true,
          .determined_results = 0};
}

/// The dtype in which counts are worked out.
DType counting_dtype(const Device& device);

struct Range {
  double low;
  double high;
};

inline constexpr Range probabilities{0, 1};
Range finite(DType dtype);
Range scales(DType dtype);
/// A logarithm over a shape must be finite, and so must the sum of two draws.
Range shapes(DType dtype);
/// Every likely count must be a number of the dtype.
Range counts(DType dtype);

/// Throws ArgumentError with `message` unless all of the bools hold, which waits. In a graph, the
/// next wait throws instead.
void require_all(const Array& holds, const std::string& message);

/// A number, or an array of the request's dtype on its device.
struct Parameter {
  double number = 0;
  std::optional<Array> array{};

  Operand operand() const { return array ? Operand(*array) : Operand(number); }
  Parameter halved() const { return array ? Parameter{0, *array * 0.5} : Parameter{number / 2}; }
};

/// A value x becomes `x * scale + shift`, in two roundings on every device.
struct Stretch {
  Parameter scale{1};
  Parameter shift{};
};

/// Runs a draw. In a graph, `run` gets the seed in the device's memory, where the graph moves it on
/// after each use; otherwise it gets an absent span.
void run_seeded(detail::Backend& on, std::uint64_t seed,
                detail::FunctionRef<void(const detail::Span&)> run);

/// A new array. `draw` needs only its distribution, and the range of integers or a scale and shift.
Array make_draw(Generator& generator, const detail::Draw& draw, const Shape& shape, DType dtype,
                const std::vector<Array>& parameters = {});

/// One call: it checks the parameters, and gathers their shape.
class Request {
 public:
  Request(const char* name, Generator& generator, const DrawOptions& options)
      : name_(name),
        generator_(generator),
        options_(options),
        shape_(options.shape.value_or(Shape())) {}

  /// In a graph, a value out of range is replaced, so that no kernel meets it.
  Parameter take(const char* what, const Operand& given, Range range);
  /// The same for a count of trials.
  Parameter take_trials(const Operand& given);
  /// The least value of the last array that was taken, if it was read; else that of its range.
  double least() const { return least_; }
  const Shape& shape() const { return shape_; }

  /// The values in the shape of the result.
  Array spread(const Parameter& x) const;
  Array draw(detail::Distribution distribution, std::initializer_list<Parameter> parameters = {},
             const Stretch& stretch = {});

 private:
  const char* name_;
  Generator& generator_;
  DrawOptions options_;
  Shape shape_;
  double least_ = 0;
};

}  // namespace tercet::random
