#pragma once

#include <span>

#include "backend/interface/views.hpp"
#include "core/function_ref.hpp"
#include "runtime/queue.hpp"
#include "tercet/dist_transport.hpp"

namespace tercet::detail {

/// Elements of a span that go to one rank or come from it.
struct Transfer {
  int peer;
  i64 first;
  i64 count;
};

struct Transfers {
  Span span{};
  /// None is empty.
  std::span<const Transfer> parts{};
};

/// Moves one device's memory between ranks, in the order of the current queue. Spans are not
/// empty, and reductions take elements or complex parts of 32 or 64 bits. None is a `prod`.
class Collectives {
 public:
  virtual ~Collectives() = default;

  virtual void all_reduce(Span x, dist::Reduction op) = 0;
  /// Only the root's `x` holds the result; the others' may be overwritten.
  virtual void reduce(Span x, dist::Reduction op, int root) = 0;
  /// `from` has the size of `to` for each rank, and may be overwritten.
  virtual void reduce_scatter(Span from, Span to, dist::Reduction op) = 0;
  virtual void broadcast(Span x, int root) = 0;
  virtual void all_gather(Span from, Span to) = 0;
  /// Runs `meanwhile`, which leaves both spans alone, while the messages travel. A span without
  /// parts may be empty.
  virtual void exchange(const Transfers& sends, const Transfers& receives,
                        FunctionRef<void()> meanwhile) = 0;
  /// A marker after the latest of those calls, if they only queue their transfers.
  virtual std::shared_ptr<Marker> mark() { return nullptr; }
};

inline i64 bytes_of(const Span& x) { return x.size * itemsize(x.dtype); }

/// The same memory, with each complex number as its two parts.
inline Span as_reals(const Span& x) {
  const i64 parts = is_complex(x.dtype) ? 2 : 1;
  return {x.buffer, x.offset * parts, real_dtype(x.dtype), x.size * parts};
}

}  // namespace tercet::detail
