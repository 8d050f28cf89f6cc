#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tercet/array.hpp"

namespace tercet::runtime {

/// A number that each replay of a graph can change.
struct GraphScalar {
  /// For the capture, and for replays until it is changed.
  Scalar value;
  /// Defaults to that of the value.
  std::optional<DType> dtype{};
};

/// A sequence of operations that can be run again, on the present contents of the same arrays. It
/// keeps every array that they used, temporaries too. Shapes are fixed, and so are all numbers but
/// its scalars. A graph that is captured or replayed during a capture becomes part of that one.
class TERCET_API Graph {
 public:
  /// Runs `work` once, and records what it queues on the device from this thread. An operation
  /// that waits for the device, moves data to or from the host, or runs on another device throws
  /// Unsupported with its name.
  Graph(const Device& device, const std::function<void()>& work);
  /// `work` gets each scalar as a read-only array without dimensions. A `Kernel` takes that array
  /// for a number too.
  Graph(const Device& device, const std::vector<GraphScalar>& scalars,
        const std::function<void(const std::vector<Array>&)>& work);

  /// Queues the sequence on the current stream. Throws StaleBuffer after a loss of the device.
  void replay() const;
  /// The same, with new values for the first scalars. One without a value keeps its last.
  void replay(const std::vector<std::optional<Scalar>>& scalars) const;
  /// The count of kernels.
  std::int64_t size() const;
  /// The sequence in Graphviz's DOT: a node for each kernel, and a cluster for each inner graph.
  std::string to_dot() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace tercet::runtime
