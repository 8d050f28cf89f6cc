#include "dist/local_collectives.hpp"

#include "array/storage.hpp"
#include "dist/host_collectives.hpp"
#include "tercet/elementwise.hpp"

namespace tercet::detail {

namespace {

using dist::Reduction;

// Up to this size, one meeting on the host costs less than a copy between each pair of ranks.
constexpr i64 most_host_bytes = 16 << 10;

Array array_of(const Span& x) {
  return Internals::array(x.buffer->shared_from_this(), x.dtype, {x.size}, {1}, x.offset);
}

Array joined(const Array& a, const Array& b, Reduction op) {
  return op == Reduction::sum ? a + b : op == Reduction::max ? maximum(a, b) : minimum(a, b);
}

class LocalCollectives final : public Collectives {
 public:
  explicit LocalCollectives(LocalTransport& transport)
      : transport_(transport),
        rank_(transport.rank()),
        size_(transport.size()),
        on_host_(host_collectives(backend_of(transport.device_of(rank_)), transport)) {}

  void all_reduce(Span x, Reduction op) override {
    if (is_small(x)) return on_host_->all_reduce(x, op);
    reduce_share(x, share(x, rank_), op);
    spread_shares(x);
  }

  void reduce(Span x, Reduction op, int root) override {
    if (is_small(x)) return on_host_->reduce(x, op, root);
    reduce_share(x, share(x, rank_), op);
    if (rank_ != root) return send(share(x, rank_), root);
    for_others([&](int peer) { receive(share(x, peer), peer); });
  }

  void reduce_scatter(Span from, Span to, Reduction op) override {
    if (is_small(from)) return on_host_->reduce_scatter(from, to, op);
    reduce_share(from, to, op);
  }

  void broadcast(Span x, int root) override {
    if (is_small(x)) return on_host_->broadcast(x, root);
    if (rank_ != root) return receive(x, root);
    for_others([&](int peer) { send(x, peer); });
  }

  void all_gather(Span from, Span to) override {
    if (is_small(to)) return on_host_->all_gather(from, to);
    copy_into(array_of(from), array_of(share(to, rank_)));
    spread_shares(to);
  }

  void exchange(const Transfers& sends, const Transfers& receives,
                FunctionRef<void()> meanwhile) override {
    for (const Transfer& part : sends.parts) {
      send(sends.span.part(part.first, part.count), part.peer);
    }
    const auto receive_all = [&] {
      for (const Transfer& part : receives.parts) {
        receive(receives.span.part(part.first, part.count), part.peer);
      }
    };
    try {
      meanwhile();
    } catch (...) {
      receive_all();  // or the next call would get these messages
      throw;
    }
    receive_all();
    for (const Transfer& part : sends.parts) transport_.let_catch_up(part.peer);
  }

 private:
  static bool is_small(const Span& x) { return bytes_of(x) <= most_host_bytes; }

  /// The part of `x` that a rank reduces.
  Span share(const Span& x, int rank) const {
    const i64 first = x.size * rank / size_;
    return x.part(first, x.size * (rank + 1) / size_ - first);
  }

  /// Each rank starts with its successor, so that they do not all turn to one device at once.
  void for_others(FunctionRef<void(int)> visit) const {
    for (int step = 1; step < size_; ++step) visit((rank_ + step) % size_);
  }

  /// The receiver gets a copy of its own, so that the sender need not wait for it.
  void send(const Span& x, int to) {
    const Device& there = transport_.device_of(to);
    const Array values = array_of(x);
    transport_.post(to, there == values.device() ? values.copy() : values.to_device(there));
  }

  void receive(const Span& x, int from) {
    copy_into(transport_.take_array(from, bytes_of(x)), array_of(x));
  }

  void reduce_share(const Span& x, const Span& result, Reduction op) {
    for_others([&](int peer) { send(share(x, peer), peer); });
    const Span own = share(x, rank_);
    const auto terms_of = [&](int peer) {
      return peer == rank_ ? array_of(own) : transport_.take_array(peer, bytes_of(own));
    };
    Array total = terms_of(0);
    for (int peer = 1; peer < size_; ++peer) total = joined(total, terms_of(peer), op);
    const Array target = array_of(result);
    copy_into(safe_to_read(total, target), target);
  }

  void spread_shares(const Span& x) {
    for_others([&](int peer) { send(share(x, rank_), peer); });
    for_others([&](int peer) { receive(share(x, peer), peer); });
  }

  LocalTransport& transport_;
  int rank_;
  int size_;
  std::unique_ptr<Collectives> on_host_;
};

}  // namespace

std::unique_ptr<Collectives> local_collectives(LocalTransport& transport) {
  return std::make_unique<LocalCollectives>(transport);
}

}  // namespace tercet::detail
