#pragma once

#include <string>
#include <vector>

#include "backend/webgpu/session.hpp"
#include "runtime/recording.hpp"

namespace tercet::detail::webgpu {

/// A list of dispatches: a WebGPU command buffer can be submitted only once.
class WebgpuGraph final : public Recording {
 public:
  using Recording::Recording;

  void add(std::string_view name, const Command& c) {
    dispatches_.push_back({std::string(name),
                           c.pipeline,
                           {c.buffers.begin(), c.buffers.end()},
                           {c.arguments.begin(), c.arguments.end()},
                           c.groups,
                           c.seconds,
                           c.can_idle});
  }
  i64 size() const override { return std::ssize(dispatches_); }

 private:
  struct Dispatch {
    std::string name;
    Handle pipeline;
    std::vector<Binding> buffers;
    std::vector<u32> arguments;
    std::array<u32, 3> groups;
    double seconds;
    bool can_idle;
  };

  void run(Queue& /*queue*/) override {
    const auto session = session_of<WebgpuSession>(runtime().connection(), generation());
    for (const Dispatch& d : dispatches_) {
      session->dispatch(d.name,
                        {d.pipeline, d.buffers, d.arguments, d.groups, d.seconds, d.can_idle});
    }
  }

  std::vector<Dispatch> dispatches_;
};

}  // namespace tercet::detail::webgpu
