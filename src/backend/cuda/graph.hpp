#pragma once

#include <vector>

#include "backend/cuda/backend.hpp"
#include "runtime/recording.hpp"

namespace tercet::detail::cuda {

class CudaGraph final : public Recording {
 public:
  explicit CudaGraph(CudaBackend& on);
  ~CudaGraph() override;

  void add(std::string_view name, const Launch& launch);
  i64 size() const override { return std::ssize(nodes_); }
  void set_argument(i64 command, i64 offset, std::span<const std::byte> bytes) override;

 private:
  /// A launch with its own copy of what that points to.
  struct Node {
    Launch shape;
    std::vector<std::byte> arguments;
    std::vector<u32> offsets;

    Launch launch() const;
  };

  std::shared_ptr<CudaSession> session() const;
  void extend(const Launch& launch);
  void finish() override;
  void run(Queue& queue) override;
  void append(const Recording& inner) override;

  Handle graph_;
  std::vector<Node> nodes_;
};

}  // namespace tercet::detail::cuda
