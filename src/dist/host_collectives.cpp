#include "dist/host_collectives.hpp"

#include <cstring>
#include <optional>
#include <vector>

namespace tercet::detail {

namespace {

// MPI counts in an int, so anything longer goes in pieces.
constexpr i64 most_bytes = i64{1} << 30;

/// Calls `take(data, bytes)` on each piece.
template <class Take>
void in_pieces(std::byte* data, i64 bytes, const Take& take) {
  for (i64 done = 0; done < bytes; done += most_bytes) {
    take(data + done, static_cast<int>(lesser(bytes - done, most_bytes)));
  }
}

/// A span in host memory: itself on the CPU, else a copy.
class Staged {
 public:
  Staged(Backend& on, const Span& x, bool is_read) : on_(on), span_(x) {
    if (x.size == 0) return;
    if (on.kind() == DeviceKind::cpu) {
      data_ = reinterpret_cast<std::byte*>(x.buffer->address()) + offset();
      return;
    }
    copy_.resize(bytes_of(x));
    data_ = copy_.data();
    if (is_read) on.download(*x.buffer, offset(), data_, bytes_of(x));
  }

  std::byte* data() const { return data_; }
  void write_back() const {
    if (!copy_.empty()) on_.upload(*span_.buffer, offset(), data_, bytes_of(span_));
  }

 private:
  i64 offset() const { return span_.offset * itemsize(span_.dtype); }

  Backend& on_;
  Span span_;
  std::vector<std::byte> copy_;
  std::byte* data_ = nullptr;
};

std::vector<dist::Message> messages_of(const Transfers& transfers, std::byte* data) {
  const i64 item = itemsize(transfers.span.dtype);
  std::vector<dist::Message> messages;
  for (const Transfer& part : transfers.parts) {
    in_pieces(data + part.first * item, part.count * item,
              [&](void* piece, int bytes) { messages.push_back({part.peer, piece, bytes}); });
  }
  return messages;
}

class HostCollectives final : public Collectives {
 public:
  HostCollectives(Backend& on, dist::Transport& transport) : on_(on), transport_(transport) {}

  void all_reduce(Span x, dist::Reduction op) override {
    const Staged values(on_, x, true);
    reduce_pieces(values.data(), x, op);
    values.write_back();
  }

  void reduce(Span x, dist::Reduction op, int root) override {
    const Staged values(on_, x, true);
    reduce_pieces(values.data(), x, op, root);
    if (root == transport_.rank()) values.write_back();
  }

  void reduce_scatter(Span from, Span to, dist::Reduction op) override {
    const Staged terms(on_, from, true);
    const Staged own(on_, to, false);
    if (const Span reals = as_reals(to); bytes_of(from) <= most_bytes) {
      transport_.reduce_scatter(terms.data(), own.data(), static_cast<int>(reals.size), reals.dtype,
                                op);
    } else {
      reduce_pieces(terms.data(), from, op);
      std::memcpy(own.data(), terms.data() + transport_.rank() * bytes_of(to), bytes_of(to));
    }
    own.write_back();
  }

  void broadcast(Span x, int root) override {
    const bool is_root = root == transport_.rank();
    const Staged values(on_, x, is_root);
    spread(values.data(), bytes_of(x), root);
    if (!is_root) values.write_back();
  }

  void all_gather(Span from, Span to) override {
    const Staged own(on_, from, true);
    const Staged all(on_, to, false);
    const i64 bytes = bytes_of(from);
    if (bytes_of(to) <= most_bytes) {
      transport_.all_gather(own.data(), all.data(), static_cast<int>(bytes));
    } else {
      std::memcpy(all.data() + transport_.rank() * bytes, own.data(), bytes);
      for (int root = 0; root < transport_.size(); ++root) {
        spread(all.data() + root * bytes, bytes, root);
      }
    }
    all.write_back();
  }

  void exchange(const Transfers& sends, const Transfers& receives,
                FunctionRef<void()> meanwhile) override {
    const Staged outgoing(on_, sends.span, true);
    const Staged incoming(on_, receives.span, false);
    transport_.start(messages_of(sends, outgoing.data()), messages_of(receives, incoming.data()));
    try {
      meanwhile();
    } catch (...) {
      transport_.finish();  // MPI must let go of the memory first
      throw;
    }
    transport_.finish();
    incoming.write_back();
  }

 private:
  void reduce_pieces(std::byte* data, const Span& like, dist::Reduction op,
                     std::optional<int> root = {}) {
    const DType dtype = real_dtype(like.dtype);
    in_pieces(data, bytes_of(like), [&](void* piece, int bytes) {
      const int count = bytes / static_cast<int>(itemsize(dtype));
      root ? transport_.reduce(piece, count, dtype, op, *root)
           : transport_.all_reduce(piece, count, dtype, op);
    });
  }

  void spread(std::byte* data, i64 size, int root) {
    in_pieces(data, size,
              [&](void* piece, int bytes) { transport_.broadcast(piece, bytes, root); });
  }

  Backend& on_;
  dist::Transport& transport_;
};

}  // namespace

std::unique_ptr<Collectives> host_collectives(Backend& on, dist::Transport& transport) {
  return std::make_unique<HostCollectives>(on, transport);
}

}  // namespace tercet::detail
