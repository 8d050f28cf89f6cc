#include "tercet/interop/guest.hpp"

#include <atomic>
#include <cstring>
#include <exception>

#include "array/fusion/chain.hpp"
#include "array/fusion/chain_inputs.hpp"
#include "autodiff/given.hpp"
#include "autodiff/partial.hpp"
#include "autodiff/tape.hpp"
#include "backend/interface/stream_capture.hpp"
#include "core/fail.hpp"
#include "runtime/foreign_capture.hpp"
#include "runtime/recording.hpp"
#include "runtime/thread_pool.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/math.hpp"
#include "tercet/options.hpp"
#include "tercet/reduction.hpp"

namespace tercet::interop {

using namespace detail;

namespace {

// Nanoseconds to compare a byte that is not in the cache.
constexpr double byte_cost = 0.1;

char* first_byte(const Array& x) {
  Buffer& buffer = *Internals::buffer(x);
  buffer.require_fresh();
  return reinterpret_cast<char*>(buffer.address() + x.offset() * itemsize(x.dtype()));
}

bool same_bytes(const char* a, const char* b, i64 count) {
  std::atomic<bool> same = true;
  parallel_ranges(count, byte_cost, [&](i64 begin, i64 end) {
    if (std::memcmp(a + begin, b + begin, end - begin) != 0) same = false;
  });
  return same;
}

/// Ends a recording before it becomes a graph of Tercet's own, which nobody would replay.
struct Recorded : std::exception {};

}  // namespace

Array borrow(const Memory& memory) {
  const i64 item = itemsize(memory.dtype);
  const i64 count = checked_element_count(memory.shape, item);
  Backend& on = backend_of(memory.device);
  const void* first = memory.data;
  const auto address = reinterpret_cast<u64>(first);
  const i64 alignment = on.kind() == DeviceKind::cpu ? itemsize(real_dtype(memory.dtype)) : item;
  if (!on.capabilities().pointers || memory.strides.size() != memory.shape.size() ||
      (count > 0 && (address == 0 || address % alignment != 0))) {
    return wrap(memory);  // which says what is wrong
  }
  const Reach range = count > 0 ? reach(memory.shape, memory.strides) : Reach{0, -1};
  Block block{.address = address + range.low * item, .generation = on.generation()};
  auto buffer = std::make_shared<Buffer>(on.shared_from_this(), std::move(block),
                                         (range.high - range.low + 1) * item);
  return Internals::array(std::move(buffer), memory.dtype, memory.shape, memory.strides, -range.low,
                          memory.read_only || memory.data.is_const());
}

Memory hand_over(const Array& x) {
  note_use(x, "hand_over");
  const bool fits = is_sole_owner(x) && x.is_contiguous() && Layout(x).is_whole();
  const Array own = fits ? x : x.copy();
  backend_of(own).leave_open(*Internals::buffer(own));
  return {.data = static_cast<void*>(first_byte(own)),
          .dtype = own.dtype(),
          .shape = own.shape(),
          .strides = contiguous_strides(own.shape(), Order::c),
          .device = own.device(),
          .storage = Internals::buffer(own)};
}

bool same_indices(const std::vector<Array>& a, const std::vector<Array>& b) {
  if (a.size() != b.size()) return false;
  const Unrecorded now;
  std::optional<Array> same;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const Array& x = a[i];
    const Array& y = b[i];
    if (x.shape() != y.shape() || x.dtype() != y.dtype() || x.device() != y.device()) return false;
    const bool packed = x.is_contiguous() && y.is_contiguous();
    if (x.size() == 0 || (packed && first_byte(x) == first_byte(y))) continue;
    if (packed && x.device().kind() == DeviceKind::cpu) {
      if (!same_bytes(first_byte(x), first_byte(y), x.size() * itemsize(x.dtype()))) return false;
    } else {
      same = same ? logical_and(*same, all(equal(x, y))) : all(equal(x, y));
    }
  }
  return !same || same->item<bool>();
}

ops::Values pull_back_without_values(const autodiff::flat::Function& function,
                                     const ops::Values& primals, const ops::Values& cotangents) {
  ops::Values operands;
  std::vector<ops::Captured> in_place;
  for (const ops::Value& x : primals) {
    const Array* data = data_of(x);
    if (data == nullptr) fail("pull_back_without_values: a primal must be an array or a matrix");
    operands.push_back(Layout(*data).is_whole() ? x : own_copy(x));
    in_place.push_back({*data_of(operands.back()), 0});
  }
  const auto infer = [&](const ops::Values& /*none*/) {
    Watch watch = thread_state().watch;
    watch.infers_from = "";
    const WatchScope scope(watch);
    return function(operands);
  };
  Tape tape(infer, {}, {}, in_place);
  const ops::Values given = checked_derivatives("vjp", "cotangent", cotangents, tape.values());
  ops::Values gradients = std::move(tape).pull_back(given);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Array* data = data_of(gradients[i]);
    gradients[i] = data != nullptr ? with_data(primals[i], *data) : zeros_like_value(primals[i]);
  }
  return gradients;
}

void with_partial_cotangents(const std::function<void()>& work) {
  const PartialCotangents partial;
  work();
}

void join_capture(const Stream& stream, const std::function<void()>& work) {
  if (stream.device().kind() != DeviceKind::cuda) fail("join_capture: needs a CUDA stream");
  Runtime& on = Internals::runtime(stream.device());
  // The recording refuses what cannot be captured, and holds every buffer that a kernel uses.
  const auto recording = std::make_shared<std::unique_ptr<Recording>>();
  cuda::within_capture(stream.handle(), recording, [&] {
    *recording = on.new_recording();
    const OptionScope scope({.stream = stream});
    const ForeignCapture captured;
    try {
      (*recording)->capture([&] {
        work();
        compute_deferred();
        throw Recorded();
      });
    } catch (const Recorded&) {
      on.default_queue()->synchronize();  // for what the work derived once and kept
    }
  });
}

}  // namespace tercet::interop
