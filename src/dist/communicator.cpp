// Collectives on arrays.

#include <algorithm>
#include <array>
#include <numeric>

#include "core/fail.hpp"
#include "dist/derivative.hpp"
#include "dist/group.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/moments.hpp"
#include "tercet/rearrange.hpp"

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

void require_rows(const char* name, const Array& x) {
  if (x.ndim() == 0) fail("{}: a number has no rows to split", name);
}

void require_reducible(Group& group, const char* name, const Array& x, Reduction op) {
  constexpr std::array op_names = {"sum", "max", "min", "prod"};
  const char* op_name = op_names.at(static_cast<std::size_t>(op));
  group.require_same(name, fmt::format("the {} of {} {}", op_name, x.dtype(), x.shape()));
  group.require_here(name, x);
  if ((op == Reduction::max || op == Reduction::min) && is_complex(x.dtype())) {
    fail("{}: complex values have no {}", name, op_name);
  }
}

/// Checks a reduction's operand, and copies it as a type that both MPI and NCCL reduce.
Array terms_of(Group& group, const char* name, const Array& x, Reduction op) {
  require_reducible(group, name, x, op);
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
Array exchange_arrays(const OpContext& call, const Array& x, Group* peers, std::optional<int> to,
                      std::optional<int> from) {
  Group& group = *peers;
  const char* name = call.name();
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
}

/// Nothing is known of what another rank sends.
void exchange_shape(OpContext& call, const Array& x, Group* group, std::optional<int> /*to*/,
                    std::optional<int> from) {
  call.gives(from == group->rank() ? x.shape() : Shape{OpContext::unknown});
}

Array pass(Group& group, const auto& op, const Array& x, std::optional<int> to,
           std::optional<int> from) {
  return group.run(op.label, [&] { return apply(op, x, &group, to, from); }, /*between_two=*/true);
}

/// Applies a collective that has derivative rules.
template <class... Options>
Array run_together(const Communicator& comm, const auto& op, const Array& x,
                   const Options&... options) {
  Group& group = DistInternals::group(comm);
  return group.run(op.label, [&] {
    require_differentiated_alike(group, op.label, x);
    return apply(op, x, comm, options...);
  });
}

Array run_all_reduce(const OpContext& call, const Array& x, const Communicator& comm,
                     Reduction op) {
  Group* group = &DistInternals::group(comm);
  return reduced(terms_of(*group, call.name(), x, op), op, x.dtype(),
                 [&](const Array& terms, Reduction join) {
                   group->all_reduce(terms, join);
                   return terms;
                 });
}

/// This rank's rows of the product over the ranks. Multiplying here takes complex values, which
/// NCCL does not, overflows only if the result does, and has a derivative where a factor is zero.
Array scattered_product(const Communicator& comm, const Array& x) {
  const i64 rows = Partition::even(x.shape()[0], comm.size()).count(comm.rank());
  const Array factors = reshape(comm.all_to_all(x), {comm.size(), rows * row_size(x)});
  return reshape(prod(factors, {Axes{0}}).astype(x.dtype()), with_rows(x, rows));
}

Array whole_product(const Communicator& comm, const Array& x) {
  // Every rank gets a share, since an empty one would carry no derivative.
  const i64 lacking = (comm.size() - x.size() % comm.size()) % comm.size();
  const Array padded =
      concat({reshape(x, {x.size()}), allocate_filled(backend_of(x), x.dtype(), {lacking}, 1)});
  return reshape(comm.all_gather(scattered_product(comm, padded)).slice(0, {.stop = x.size()}),
                 x.shape());
}

Array run_reduce(const OpContext& call, const Array& x, const Communicator& comm, Reduction op,
                 int root) {
  Group& group = DistInternals::group(comm);
  group.require_same(call.name(), fmt::format("root {}", root));
  require_rank(group, call.name(), root);
  if (op == Reduction::prod) {
    require_reducible(group, call.name(), x, op);
    return whole_product(comm, x);
  }
  return reduced(terms_of(group, call.name(), x, op), op, x.dtype(),
                 [&](const Array& terms, Reduction join) {
                   group.reduce(terms, join, root);
                   return terms;
                 });
}

// Operands are checked when the ranks have compared them, so that all of them throw alike.
void reduce_scatter_shape(OpContext& call, const Array& x, const Communicator& comm,
                          Reduction /*op*/) {
  if (x.ndim() == 0) return call.gives({OpContext::unknown});
  call.gives(with_rows(x, Partition::even(x.shape()[0], comm.size()).count(comm.rank())));
}

Array run_reduce_scatter(const OpContext& call, const Array& x, const Communicator& comm,
                         Reduction op) {
  Group* group = &DistInternals::group(comm);
  const Array terms = terms_of(*group, call.name(), x, op);
  require_rows(call.name(), x);
  const i64 rows = x.shape()[0];
  return reduced(terms, op, x.dtype(), [&](const Array& part, Reduction join) {
    if (rows % group->size() != 0) {
      group->all_reduce(part, join);
      return part.slice(0, Partition::even(rows, group->size()).range(group->rank())).copy();
    }
    Array own = allocate(group->on(), part.dtype(), call.shape());
    group->reduce_scatter(part, own, join);
    return own;
  });
}

void broadcast_shape(OpContext& call, const std::optional<Array>& x, Group* group, int root) {
  call.gives(x && root == group->rank() ? x->shape() : Shape{OpContext::unknown});
}

Array run_broadcast(const OpContext& call, const std::optional<Array>& x, Group* group, int root) {
  const char* name = call.name();
  group->require_same(name, fmt::format("root {}", root));
  require_rank(*group, name, root);
  const bool is_root = root == group->rank();
  if (is_root && !x) fail("{}: the root has no array", name);
  if (is_root) group->require_here(name, *x);
  Header header = is_root ? Header::of(*x) : Header{};
  group->broadcast(&header, sizeof header, root);
  Array result = is_root ? x->copy() : header.allocate_on(group->on());
  group->broadcast(result, root);
  return result;
}

void all_gather_shape(OpContext& call, const Array& x, const Communicator& comm) {
  call.gives(x.ndim() == 0 ? Shape{comm.size()} : with_rows(x, OpContext::unknown));
}

Array run_all_gather(const OpContext& call, const Array& x, const Communicator& comm) {
  Group* group = &DistInternals::group(comm);
  const char* name = call.name();
  group->require_same(name, describe_rows(x));
  group->require_here(name, x);
  const Array own = contiguous(x.ndim() == 0 ? expand_dims(x, 0) : x);
  const Partition rows = group->partition_of(own.shape()[0]);
  Array result = allocate(group->on(), x.dtype(), with_rows(own, rows.size()));
  call.save(rows.range(group->rank()));
  const i64 width = row_size(own);
  std::vector<Transfer> sends;
  std::vector<Transfer> receives;
  bool alike = true;
  for (int peer = 0; peer < group->size(); ++peer) {
    sends.push_back({peer, 0, own.size()});
    receives.push_back({peer, rows.first(peer) * width, rows.count(peer) * width});
    alike = alike && rows.count(peer) == rows.count(0);
  }
  if (alike) {
    group->all_gather(own, result);
  } else {
    group->exchange(own, sends, result, receives);
  }
  return result;
}

void all_to_all_shape(OpContext& call, const Array& x, const Communicator& /*comm*/,
                      const Counts& /*counts*/) {
  call.gives(x.ndim() == 0 ? Shape{OpContext::unknown} : with_rows(x, OpContext::unknown));
}

/// Whether these are a count for each rank, which add up to `rows`.
bool splits(const std::vector<i64>& counts, i64 rows, int ranks) {
  for (const i64 count : counts) {
    if (count < 0 || count > rows) return false;
    rows -= count;
  }
  return rows == 0 && std::ssize(counts) == ranks;
}

/// Parts that follow one another, with these counts of rows.
std::vector<Transfer> consecutive(const std::vector<i64>& counts, i64 width) {
  std::vector<Transfer> parts;
  i64 first = 0;
  for (int peer = 0; peer < std::ssize(counts); first += counts[peer++] * width) {
    parts.push_back({peer, first, counts[peer] * width});
  }
  return parts;
}

Array run_all_to_all(const OpContext& call, const Array& x, const Communicator& comm,
                     const Counts& counts) {
  Group& group = DistInternals::group(comm);
  const char* name = call.name();
  group.require_same(name, x.ndim() == 0 ? "a number" : describe_rows(x));
  group.require_here(name, x);
  require_rows(name, x);
  std::vector<i64> sent(group.size(), -1);
  if (!counts) {
    const Partition even = Partition::even(x.shape()[0], group.size());
    for (int peer = 0; peer < group.size(); ++peer) sent[peer] = even.count(peer);
  } else if (splits(*counts, x.shape()[0], group.size())) {
    sent = *counts;
  }
  // Wrong counts go out as -1, so that all ranks throw alike.
  const std::vector<i64> received = group.all_to_all(sent);
  if (const auto bad = std::ranges::find(received, -1); bad != received.end()) {
    fail("{}: the counts of rank {} must be {} numbers, none negative, that add up to its rows",
         name, bad - received.begin(), group.size());
  }
  call.save(received);
  const i64 rows = std::accumulate(received.begin(), received.end(), i64{0});
  Array result = allocate(group.on(), x.dtype(), with_rows(x, rows));
  group.exchange(contiguous(x), consecutive(sent, row_size(x)), result,
                 consecutive(received, row_size(x)));
  return result;
}

constexpr Facts one_sided{
    .waits = true,
    .no_derivative =
        "a rank that only receives would take the array for a constant; all_reduce, "
        "reduce_scatter, all_gather and all_to_all have derivatives"};

const Primitive all_reduce_op(
    "dist.Communicator.all_reduce", {.waits = true}, like_first, run_all_reduce,
    [](Samples& s) { sample_communicator(s).all_reduce(s.matrix()); }, all_reduce_derivative);
const Primitive reduce_op("dist.Communicator.reduce", one_sided, like_first, run_reduce,
                          [](Samples& s) { sample_communicator(s).reduce(s.matrix()); });
const Primitive reduce_scatter_op(
    "dist.Communicator.reduce_scatter", {.waits = true}, reduce_scatter_shape, run_reduce_scatter,
    [](Samples& s) { sample_communicator(s).reduce_scatter(s.matrix()); },
    reduce_scatter_derivative);
const Primitive broadcast_op("dist.Communicator.broadcast", one_sided, broadcast_shape,
                             run_broadcast,
                             [](Samples& s) { sample_communicator(s).broadcast(s.matrix()); });
const Primitive all_gather_op(
    "dist.Communicator.all_gather", {.waits = true}, all_gather_shape, run_all_gather,
    [](Samples& s) { sample_communicator(s).all_gather(s.matrix()); }, all_gather_derivative);
const Primitive all_to_all_op(
    "dist.Communicator.all_to_all", {.waits = true}, all_to_all_shape, run_all_to_all,
    [](Samples& s) { sample_communicator(s).all_to_all(s.matrix()); }, all_to_all_derivative);
const Primitive send_receive_op("dist.Communicator.send_receive", one_sided, exchange_shape,
                                exchange_arrays, [](Samples& s) {
                                  sample_communicator(s).send_receive(s.matrix(), 0, 0);
                                });
// One process cannot do these alone, so they have no samples.
const Primitive send_op("dist.Communicator.send", one_sided, exchange_shape, exchange_arrays);
const Primitive receive_op("dist.Communicator.receive", one_sided, exchange_shape, exchange_arrays);

}  // namespace

Communicator::Communicator(std::shared_ptr<Transport> transport,
                           const CommunicatorOptions& options) {
  if (!transport) fail("Communicator: the transport is null");
  group_ = std::make_shared<Group>(std::move(transport), options);
}

Communicator::Communicator(Group& group) : group_(group.shared_from_this()) {}

int Communicator::rank() const { return group_->rank(); }
int Communicator::size() const { return group_->size(); }
const Device& Communicator::device() const { return group_->device(); }
bool Communicator::uses_nccl() const { return group_->uses_nccl(); }
bool Communicator::has_heartbeat() const { return group_->has_heartbeat(); }
Traffic Communicator::traffic() const { return group_->traffic(); }

void Communicator::report_failure(std::string_view message) const {
  group_->report_failure(message);
}

Array Communicator::all_reduce(const Array& x, Reduction op) const {
  if (op != Reduction::prod) return run_together(*this, all_reduce_op, x, op);
  return group_->run(all_reduce_op.label, [&] {
    require_reducible(*group_, all_reduce_op.label, x, op);
    return whole_product(*this, x);
  });
}

std::optional<Array> Communicator::reduce(const Array& x, Reduction op, int root) const {
  Array result = group_->run_operation(reduce_op, x, *this, op, root);
  return root == rank() ? std::optional(std::move(result)) : std::nullopt;
}

Array Communicator::reduce_scatter(const Array& x, Reduction op) const {
  if (op != Reduction::prod) return run_together(*this, reduce_scatter_op, x, op);
  return group_->run(reduce_scatter_op.label, [&] {
    require_reducible(*group_, reduce_scatter_op.label, x, op);
    require_rows(reduce_scatter_op.label, x);
    return scattered_product(*this, x);
  });
}

Array Communicator::broadcast(const std::optional<Array>& x, int root) const {
  return group_->run_operation(broadcast_op, x, group_.get(), root);
}

Array Communicator::all_gather(const Array& x) const {
  return run_together(*this, all_gather_op, x);
}

Array Communicator::all_to_all(const Array& x, const Counts& counts) const {
  return run_together(*this, all_to_all_op, x, counts);
}

std::vector<Array> Communicator::all_to_all(const std::vector<Array>& parts) const {
  const char* name = all_to_all_op.label;
  return group_->run(name, [&] {
    group_->require_same(name, fmt::format("{} parts", parts.size()));
    if (std::ssize(parts) != size()) {
      fail("{}: needs a part for each of {} ranks, not {}", name, size(), parts.size());
    }
    std::vector<i64> counts;
    for (const Array& part : parts) {
      require_rows(name, part);
      counts.push_back(part.shape()[0]);
    }
    const Array rows = all_to_all(concat(parts), counts);
    std::vector<Array> received;
    for (const Transfer& part : consecutive(group_->all_to_all(counts), 1)) {
      received.push_back(rows.slice(0, {part.first, part.first + part.count}));
    }
    return received;
  });
}

std::optional<Communicator> Communicator::split(std::optional<i64> color, i64 key) const {
  const auto part = group_->run("split", [&] { return group_->split(color, key); });
  return part ? std::optional(Communicator(*part)) : std::nullopt;
}

void Communicator::send(const Array& x, int to) const { pass(*group_, send_op, x, to, {}); }

Array Communicator::receive(int from) const { return pass(*group_, receive_op, {}, {}, from); }

Array Communicator::send_receive(const Array& x, int to, int from) const {
  return pass(*group_, send_receive_op, x, to, from);
}

void Communicator::barrier() const {
  group_->run("barrier", [&] { group_->require_same("barrier", "nothing"); });
}

}  // namespace tercet::dist
