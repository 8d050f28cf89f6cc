// Collectives on arrays.

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "dist/group.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"

namespace tercet::dist {

using namespace detail;

namespace {

/// What goes ahead of an array whose shape the receiver does not know.
struct Header {
  i64 dtype = 0;
  i64 ndim = 0;
  std::array<i64, max_ndim> sizes{};

  static Header of(const Array& x) {
    Header header{static_cast<i64>(x.dtype()), x.ndim()};
    std::ranges::copy(x.shape(), header.sizes.begin());
    return header;
  }

  Array allocate_on(Backend& on) const {
    if (dtype < 0 || dtype >= dtype_count || ndim < 0 || ndim > max_ndim) {
      fail<Error>("received something other than an array; the ranks' calls do not pair up");
    }
    Shape shape;
    for (i64 d = 0; d < ndim; ++d) shape.push_back(sizes[d]);
    return allocate(on, static_cast<DType>(dtype), shape);
  }
};

void require_rank(const Group& group, std::string_view operation, int rank) {
  if (rank >= 0 && rank < group.size()) return;
  fail("{}: there is no rank {} among {}", operation, rank, group.size());
}

/// Checks a reduction's operand, and copies it as a type that both MPI and NCCL reduce.
Array terms_of(Group& group, const char* name, const Array& x, Reduction op) {
  constexpr std::array op_names = {"sum", "max", "min"};
  const char* op_name = op_names.at(static_cast<std::size_t>(op));
  group.require_same(
      name, fmt::format("the {} of {} {}", op_name, to_string(x.dtype()), to_string(x.shape())));
  group.require_here(name, x);
  if (op != Reduction::sum && is_complex(x.dtype())) {
    fail("{}: complex values have no {}", name, op_name);
  }
  const DType narrowest = is_floating(x.dtype()) ? DType::float32 : DType::int32;
  Array terms = allocate(group.on(), itemsize(x.dtype()) < 4 ? narrowest : x.dtype(), x.shape());
  copy_into(x, terms);
  return terms;
}

/// `reduce(terms)` as `dtype`. Neither MPI nor NCCL says what an extreme makes of NaN, so those are
/// counted separately.
Array reduced(const Array& terms, Reduction op, DType dtype,
              FunctionRef<Array(const Array&, Reduction)> reduce) {
  if (op == Reduction::sum || !is_floating(dtype)) return reduce(terms, op).astype(dtype);
  const Array all_numbers = reduce(equal(terms, terms).astype(terms.dtype()), Reduction::min);
  return (reduce(terms, op) - 0 / all_numbers).astype(dtype);
}

/// Sends `x` if there is a rank `to`, and receives an array if there is a rank `from`.
Array pass(Group& group, const char* name, const Array& x, std::optional<int> to,
           std::optional<int> from) {
  const auto work = [&] {
    if (to) require_rank(group, name, *to);
    if (from) require_rank(group, name, *from);
    if ((to == group.rank()) != (from == group.rank())) {
      fail("{}: rank {} would wait for itself", name, group.rank());
    }
    if (to) group.require_here(name, x);
    const Array values = contiguous(x);
    // The receiver answers before any data moves, so that no other transfer can take that data.
    Header outgoing = Header::of(x);
    Header incoming;
    std::array<char, 2> answers{};
    std::vector<Message> sends;
    std::vector<Message> receives;
    if (to) sends.push_back({*to, &outgoing, sizeof outgoing});
    if (from) sends.push_back({*from, &answers[0], 1});
    if (from) receives.push_back({*from, &incoming, sizeof incoming});
    if (to) receives.push_back({*to, &answers[1], 1});
    group.exchange(sends, receives);

    const Array nothing = allocate(group.on(), DType::uint8, {0});
    Array result = from ? incoming.allocate_on(group.on()) : nothing;
    const Array& source = to ? values : nothing;
    group.exchange(source, std::array{Transfer{to.value_or(0), 0, source.size()}}, result,
                   std::array{Transfer{from.value_or(0), 0, result.size()}});
    return result;
  };
  return group.run(name, work, true);
}

}  // namespace

Communicator::Communicator(std::shared_ptr<Transport> transport,
                           const CommunicatorOptions& options) {
  if (!transport) fail("Communicator: the transport is null");
  group_ = std::make_shared<Group>(std::move(transport), options);
}

int Communicator::rank() const { return group_->rank(); }
int Communicator::size() const { return group_->size(); }
const Device& Communicator::device() const { return group_->device(); }
bool Communicator::uses_nccl() const { return group_->uses_nccl(); }
Traffic Communicator::traffic() const { return group_->traffic(); }

void Communicator::report_failure(std::string_view message) const {
  group_->report_failure(message);
}

Array Communicator::all_reduce(const Array& x, Reduction op) const {
  constexpr const char* name = "all_reduce";
  return group_->run(name, [&] {
    return reduced(terms_of(*group_, name, x, op), op, x.dtype(),
                   [&](const Array& terms, Reduction join) {
                     group_->all_reduce(terms, join);
                     return terms;
                   });
  });
}

Array Communicator::reduce_scatter(const Array& x, Reduction op) const {
  constexpr const char* name = "reduce_scatter";
  const auto scatter = [&](const Array& terms, Reduction join) {
    const i64 rows = terms.shape()[0];
    if (rows % size() != 0) {
      group_->all_reduce(terms, join);
      return terms.slice(0, Partition::even(rows, size()).range(rank())).copy();
    }
    Array own = allocate(group_->on(), terms.dtype(), with_rows(terms, rows / size()));
    group_->reduce_scatter(terms, own, join);
    return own;
  };
  return group_->run(name, [&] {
    const Array terms = terms_of(*group_, name, x, op);
    if (x.ndim() == 0) fail("{}: a number has no rows to split", name);
    return reduced(terms, op, x.dtype(), scatter);
  });
}

Array Communicator::broadcast(const std::optional<Array>& x, int root) const {
  constexpr const char* name = "broadcast";
  return group_->run(name, [&] {
    group_->require_same(name, fmt::format("root {}", root));
    require_rank(*group_, name, root);
    const bool is_root = root == rank();
    if (is_root && !x) fail("{}: the root has no array", name);
    if (is_root) group_->require_here(name, *x);
    Header header = is_root ? Header::of(*x) : Header{};
    group_->broadcast(&header, sizeof header, root);
    Array result = is_root ? x->copy() : header.allocate_on(group_->on());
    group_->broadcast(result, root);
    return result;
  });
}

Array Communicator::all_gather(const Array& x) const {
  constexpr const char* name = "all_gather";
  return group_->run(name, [&] {
    group_->require_same(name, describe_rows(x));
    group_->require_here(name, x);
    const Array own = contiguous(x.ndim() == 0 ? expand_dims(x, 0) : x);
    const Partition rows = group_->partition_of(own.shape()[0]);
    Array result = allocate(group_->on(), x.dtype(), with_rows(own, rows.size()));
    const i64 width = row_size(own);
    std::vector<Transfer> sends;
    std::vector<Transfer> receives;
    bool alike = true;
    for (int peer = 0; peer < size(); ++peer) {
      sends.push_back({peer, 0, own.size()});
      receives.push_back({peer, rows.first(peer) * width, rows.count(peer) * width});
      alike = alike && rows.count(peer) == rows.count(0);
    }
    if (alike) {
      group_->all_gather(own, result);
    } else {
      group_->exchange(own, sends, result, receives);
    }
    return result;
  });
}

void Communicator::send(const Array& x, int to) const { pass(*group_, "send", x, to, {}); }

Array Communicator::receive(int from) const { return pass(*group_, "receive", {}, {}, from); }

Array Communicator::send_receive(const Array& x, int to, int from) const {
  return pass(*group_, "send_receive", x, to, from);
}

void Communicator::barrier() const {
  group_->run("barrier", [&] { group_->require_same("barrier", "nothing"); });
}

}  // namespace tercet::dist
