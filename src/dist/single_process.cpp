#include <cstring>

#include "tercet/dist_transport.hpp"
#include "tercet/error.hpp"

namespace tercet::dist {

namespace {

class Alone final : public Transport {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }

  void all_reduce(void* /*data*/, int /*count*/, DType /*dtype*/, Reduction /*op*/) override {}
  void reduce_scatter(void* from, void* to, int count, DType dtype, Reduction /*op*/) override {
    std::memcpy(to, from, count * itemsize(dtype));
  }
  void broadcast(void* /*data*/, int /*bytes*/, int /*root*/) override {}
  void all_gather(void* from, void* to, int bytes) override { std::memcpy(to, from, bytes); }
  void all_to_all(void* from, void* to, int bytes) override { std::memcpy(to, from, bytes); }

  /// A rank's messages to itself come in pairs.
  void start(std::span<const Message> sends, std::span<const Message> receives) override {
    for (std::size_t i = 0; i < sends.size(); ++i) {
      std::memcpy(receives[i].data, sends[i].data, sends[i].bytes);
    }
  }
  void finish() override {}

  std::shared_ptr<Transport> split(int color, int /*key*/) override {
    return color < 0 ? nullptr : alone();
  }

  bool all_arrive(std::int64_t /*step*/, double /*seconds*/) override { return true; }
  void abort(const std::string& message) override { throw Error(message); }
};

}  // namespace

std::shared_ptr<Transport> alone() { return std::make_shared<Alone>(); }

}  // namespace tercet::dist
