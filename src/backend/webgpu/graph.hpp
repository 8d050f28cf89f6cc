#pragma once

#include <cstring>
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
    note(name);
  }
  void set_argument(i64 command, i64 offset, std::span<const std::byte> bytes) override {
    std::memcpy(&dispatches_[command].arguments[offset / sizeof(u32)], bytes.data(), bytes.size());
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

  void append(const Recording& inner) override {
    const auto& more = static_cast<const WebgpuGraph&>(inner).dispatches_;
    dispatches_.insert(dispatches_.end(), more.begin(), more.end());
  }

  std::vector<Dispatch> dispatches_;
};

}  // namespace tercet::detail::webgpu
