#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "dist/local_world.hpp"

namespace tercet::detail {

/// One rank of a group whose ranks are threads of this process.
class LocalTransport final : public dist::Transport {
 public:
  /// A message, which the receiver owns: host bytes, or an array on its device.
  using Letter = std::variant<std::vector<std::byte>, Array>;
  struct Circle;

  LocalTransport(std::shared_ptr<Circle> circle, int rank);
  ~LocalTransport() override;
  LocalTransport(const LocalTransport&) = delete;
  LocalTransport& operator=(const LocalTransport&) = delete;

  /// One for each of the world's seats, which have these devices.
  static std::vector<std::shared_ptr<LocalTransport>> of(const std::shared_ptr<LocalWorld>& world,
                                                         const std::vector<Device>& devices);

  int rank() const override { return rank_; }
  int size() const override;
  const Device& device_of(int rank) const;

  void all_reduce(void* data, int count, DType dtype, dist::Reduction op) override;
  void reduce_scatter(void* from, void* to, int count, DType dtype, dist::Reduction op) override;
  void broadcast(void* data, int bytes, int root) override;
  void all_gather(void* from, void* to, int bytes) override;
  void all_to_all(void* from, void* to, int bytes) override;
  void start(std::span<const dist::Message> sends,
             std::span<const dist::Message> receives) override;
  void finish() override;
  std::shared_ptr<dist::Transport> split(int color, int key) override;
  bool all_arrive(std::int64_t step, double seconds) override;
  void abort(const std::string& message) override;

  /// Does not wait.
  void post(int to, Letter letter);
  /// Waits while that rank has many letters of this one to take. A rank that only sends would else
  /// run ahead, and fill memory with copies.
  void let_catch_up(int to);
  /// The next letter of that rank, which must be an array of this many bytes.
  Array take_array(int from, i64 bytes);

 private:
  struct Share;

  /// The last rank to come runs `work` on the shares of all, while the others wait.
  void meet(const Share& own, FunctionRef<void(const std::vector<const Share*>&)> work);
  Letter take(int from);
  /// Waits while `missing` gives a rank.
  void wait(LocalWorld::Lock& lock, FunctionRef<std::optional<int>()> missing);
  [[noreturn]] void fail_unpaired(int from);

  std::shared_ptr<Circle> circle_;
  int rank_;
  std::vector<dist::Message> expected_;
};

}  // namespace tercet::detail
