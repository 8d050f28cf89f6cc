#pragma once

// A driver's commands across the channel. One list of its member functions gives both the
// parent's calls and the worker's table, so the two cannot disagree.

#include <array>

#include "worker/server.hpp"
#include "worker/worker.hpp"

namespace tercet::detail {

template <auto Member, Pace CommandPace>
struct Remote;

template <class Driver, class Result, class... Parameters, Result (Driver::*Member)(Parameters...),
          Pace CommandPace>
struct Remote<Member, CommandPace> {
  static_assert(CommandPace != Pace::posted || std::is_void_v<Result>);
  static constexpr Pace pace = CommandPace;
  using Answer = Result;

  static Result send(Worker& worker, u16 command, const std::decay_t<Parameters>&... arguments) {
    const auto write = [&]([[maybe_unused]] Writer& to) { (to.put(arguments), ...); };
    if constexpr (pace == Pace::posted) {
      worker.post(command, write);
    } else if constexpr (std::is_void_v<Result>) {
      worker.call(command, write, [](Reader&) {});
    } else {
      Result result{};
      worker.call(command, write, [&](Reader& answer) { result = answer.get<Result>(); });
      return result;
    }
  }

  static void run(void* driver, Reader& request, [[maybe_unused]] Writer& answer) {
    // Braces evaluate from left to right.
    const std::tuple<std::decay_t<Parameters>...> arguments{
        request.get<std::decay_t<Parameters>>()...};
    request.require_end();
    const auto call = [&](const auto&... x) {
      return (static_cast<Driver*>(driver)->*Member)(x...);
    };
    if constexpr (std::is_void_v<Result>) {
      std::apply(call, arguments);
    } else {
      answer.put(std::apply(call, arguments));
    }
  }
};

template <class Driver, class... Commands>
class Protocol {
 public:
  template <auto Member>
  using Result = typename Remote<Member, Pace::quick>::Answer;

  template <auto Member, class... Args>
  static Result<Member> send(Worker& worker, const Args&... arguments) {
    constexpr std::array matches = {std::same_as<Commands, Remote<Member, Commands::pace>>...};
    constexpr auto number = std::ranges::find(matches, true) - matches.begin();
    return Remote<Member, handlers[number].pace>::send(worker, number, arguments...);
  }

  [[noreturn]] static void serve(Server& server, Driver& driver) { server.run(handlers, &driver); }

 private:
  static constexpr std::array handlers = {Handler{Commands::pace, Commands::run}...};
};

/// Calls `send(offset, part)` for pieces of a transfer that each fit a slot.
template <class Byte>
void in_pieces(std::span<Byte> bytes, const auto& send) {
  constexpr std::size_t piece = sizeof(Slot::request) - 4096;
  for (std::size_t done = 0; done < bytes.size(); done += piece) {
    send(static_cast<i64>(done), bytes.subspan(done, std::min(piece, bytes.size() - done)));
  }
}

}  // namespace tercet::detail
