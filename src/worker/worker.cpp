#include "worker/worker.hpp"

#include <bit>

namespace tercet::detail {

namespace {

// A full ring is milliseconds of work.
constexpr std::chrono::microseconds ring_nap{100};

[[noreturn]] void rethrow(Verdict verdict, const std::string& text) {
  switch (verdict) {
    case Verdict::error: throw Error(text);
    case Verdict::argument_error: throw ArgumentError(text);
    case Verdict::compile_error: throw CompileError("a kernel does not compile", text);
    case Verdict::out_of_memory: throw OutOfMemory(text);
    case Verdict::unsupported: throw Unsupported(text);
    default: fail<MalformedMessage>("its verdict is {}", static_cast<int>(verdict));
  }
}

}  // namespace

/// The lowest that is free, so that few of them ever take memory.
class Worker::HeldSlot {
 public:
  explicit HeldSlot(Worker& worker) : worker_(worker) {
    static_assert(sizeof(Channel::slots) / sizeof(Slot) == 32);
    std::unique_lock lock(worker_.mutex_);
    worker_.slot_freed_.wait(lock, [&] { return worker_.slots_in_use_ != ~u32{0}; });
    number_ = std::countr_one(worker_.slots_in_use_);
    worker_.slots_in_use_ |= u32{1} << number_;
  }
  ~HeldSlot() {
    const std::scoped_lock lock(worker_.mutex_);
    worker_.slots_in_use_ &= ~(u32{1} << number_);
    worker_.slot_freed_.notify_one();
  }
  HeldSlot(const HeldSlot&) = delete;
  HeldSlot& operator=(const HeldSlot&) = delete;

  u16 number() const { return number_; }

 private:
  Worker& worker_;
  u16 number_ = 0;
};

Worker::Worker(const std::string& device, Seconds patience)
    : process_(device, patience, [this](const std::string& cause) { end(cause); }) {
  const std::scoped_lock lock(mutex_);
  channel_ = &process_.channel();
}

void Worker::on_end(std::function<void(const std::string&)> listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
  if (ended_) listener_(cause_);
}

void Worker::end(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (ended_) return;
  cause_ = cause;
  ended_ = true;
  if (listener_) listener_(cause_);
  for (u32 rest = slots_in_use_; rest != 0; rest &= rest - 1) {
    channel_->slots[std::countr_zero(rest)].state.set(Slot::abandoned);
  }
}

void Worker::require_alive() {
  if (!ended_) return;
  const std::scoped_lock lock(mutex_);
  throw DeviceLost(cause_);
}

void Worker::send(const Request& request, std::span<const std::byte> body) {
  const std::scoped_lock lock(ring_mutex_);
  const u32 end = written_ + sizeof request + body.size();
  for (require_alive(); end - channel_->taken > channel_->ring.size(); require_alive()) {
    if (written_ - channel_->taken > channel_->ring.size()) {
      reject("it has read more than was written");
    }
    std::this_thread::sleep_for(ring_nap);
  }
  channel_->put(written_, std::as_bytes(std::span(&request, 1)));
  channel_->put(written_ + sizeof request, body);
  written_ = end;
  channel_->written.set(end);
}

void Worker::post(u16 command, FunctionRef<void(Writer&)> write) {
  alignas(8) std::array<std::byte, Channel::longest_post> body;
  Writer writer(body);
  write(writer);
  send({.command = command, .bytes = static_cast<u32>(writer.written().size())}, writer.written());
}

void Worker::await(Slot& slot) {
  for (bool spin = true; slot.state.value == Slot::asked; spin = false) {
    require_alive();
    slot.state.wait_for_change(Slot::asked, spin);
  }
  require_alive();
  const u32 state = slot.state.value;
  if (state != Slot::answered) fail<MalformedMessage>("its slot is in state {}", state);
}

void Worker::call(u16 command, FunctionRef<void(Writer&)> write, FunctionRef<void(Reader&)> read) {
  const HeldSlot held(*this);
  Slot& slot = channel_->slots[held.number()];
  require_alive();
  Writer writer(slot.request);
  write(writer);
  slot.state.value = Slot::asked;
  send({command, held.number(), static_cast<u32>(writer.written().size())}, {});
  try {
    await(slot);
    const u32 bytes = slot.answer_bytes;
    if (bytes > slot.answer.size()) fail<MalformedMessage>("it claims {} bytes", bytes);
    Reader answer(std::span(slot.answer).first(bytes));
    const auto verdict = answer.get<Verdict>();
    if (verdict != Verdict::done) rethrow(verdict, answer.get<std::string>());
    read(answer);
    answer.require_end();
  } catch (const MalformedMessage& error) {
    reject(error.what());
  }
  writer.land();
}

void Worker::reject(std::string_view flaw) {
  const std::string cause = fmt::format("its worker gave a malformed answer: {}", flaw);
  end(cause);
  process_.kill();
  throw DeviceLost(cause);
}

}  // namespace tercet::detail
