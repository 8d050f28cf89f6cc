#include "worker/server.hpp"

#include <thread>

#include "platform/system.hpp"

namespace tercet::detail {

namespace {

Verdict verdict_of(const Error& error) {
  if (dynamic_cast<const CompileError*>(&error) != nullptr) return Verdict::compile_error;
  if (dynamic_cast<const ArgumentError*>(&error) != nullptr) return Verdict::argument_error;
  if (dynamic_cast<const OutOfMemory*>(&error) != nullptr) return Verdict::out_of_memory;
  if (dynamic_cast<const Unsupported*>(&error) != nullptr) return Verdict::unsupported;
  return Verdict::error;
}

}  // namespace

Server::Server(Channel& channel, int parent) : channel_(channel) {
  std::thread([this, parent] {
    while (parent_process_id() == parent) {
      ++channel_.heartbeats;
      std::this_thread::sleep_for(heartbeat_period);
    }
    exit_at_once();
  }).detach();
}

void Server::quit(std::string_view why) {
  quitting_.lock();
  why.copy(channel_.last_words.data(), channel_.last_words.size() - 1);
  exit_at_once();
}

void Server::run(std::span<const Handler> handlers, void* driver) {
  handlers_ = handlers;
  driver_ = driver;
  channel_.ready = 1;
  ++idle_threads_;
  take_turns();
}

// The thread that reads a slow request runs it, and leaves the ring to another. So no hand-over
// stands between the device finishing and the parent hearing of it.
void Server::take_turns() {
  try {
    while (true) {
      std::unique_lock turn(turn_);
      --idle_threads_;
      serve_until_slow(turn);
    }
  } catch (const MalformedMessage& error) {
    quit(fmt::format("the worker got a malformed request: {}", error.what()));
  } catch (const std::exception& error) {
    quit(error.what());
  }
}

void Server::serve_until_slow(std::unique_lock<std::mutex>& turn) {
  alignas(8) std::array<std::byte, Channel::longest_post> body;
  while (true) {
    const Request request = next_request(body);
    const Handler& handler = handlers_[request.command];
    if (handler.pace == Pace::posted) {
      Reader reader({body.data(), request.bytes});
      Writer none({});
      handler.run(driver_, reader, none);
      continue;
    }
    if (handler.pace == Pace::slow) {
      if (idle_threads_ == 0) {
        ++idle_threads_;
        std::thread([this] { take_turns(); }).detach();
      }
      turn.unlock();
    }
    answer(handler, request);
    // Counted before the answer, since that may bring the next request at once.
    if (!turn) ++idle_threads_;
    channel_.slots[request.slot].state.set(Slot::answered);
    if (!turn) return;
  }
}

Request Server::next_request(std::span<std::byte> body) {
  for (bool spin = true; channel_.written.value == taken_; spin = false) {
    channel_.written.wait_for_change(taken_, spin);
  }
  const u32 waiting = channel_.written.value - taken_;
  Request request;
  if (waiting < sizeof request || waiting > channel_.ring.size()) {
    fail<MalformedMessage>("the ring holds {} bytes", waiting);
  }
  channel_.get(taken_, std::as_writable_bytes(std::span(&request, 1)));
  if (request.command >= handlers_.size()) {
    fail<MalformedMessage>("there is no command {}", request.command);
  }
  const bool posted = handlers_[request.command].pace == Pace::posted;
  if (posted ? request.slot != Request::no_slot : request.slot >= channel_.slots.size()) {
    fail<MalformedMessage>("command {} cannot have slot {}", request.command, request.slot);
  }
  const std::size_t room =
      posted ? std::min(body.size(), waiting - sizeof request) : sizeof(Slot::request);
  if (request.bytes > room) fail<MalformedMessage>("its body claims {} bytes", request.bytes);
  if (posted) channel_.get(taken_ + sizeof request, body.first(request.bytes));
  taken_ += sizeof request + (posted ? request.bytes : 0);
  channel_.taken = taken_;
  return request;
}

void Server::answer(const Handler& handler, const Request& request) {
  Slot& slot = channel_.slots[request.slot];
  Reader reader(std::span(slot.request).first(request.bytes));
  Writer writer(slot.answer);
  try {
    writer.put(Verdict::done);
    handler.run(driver_, reader, writer);
  } catch (const MalformedMessage&) {
    throw;
  } catch (const DeviceLost&) {
    throw;
  } catch (const Error& error) {
    const auto* compiling = dynamic_cast<const CompileError*>(&error);
    const std::string text = compiling != nullptr ? compiling->log() : error.what();
    writer = Writer(slot.answer);
    writer.put(verdict_of(error));
    writer.put(text.substr(0, slot.answer.size() / 2));
  }
  slot.answer_bytes = writer.written().size();
}

}  // namespace tercet::detail
