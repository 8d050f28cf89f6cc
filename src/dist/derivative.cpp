#include "dist/derivative.hpp"

#include "autodiff/rules.hpp"
#include "elementwise/rules.hpp"
#include "tercet/math.hpp"

namespace tercet::detail {

namespace {

using dist::Communicator;
using dist::Reduction;

const Communicator& meet(const ops::Invocation& call) {
  const auto& comm = option_of<Communicator>(call);
  meet_at_rule(comm, call);
  return comm;
}

/// Ones where this rank has the extreme, over the count of the ranks that do.
template <bool scatters>
Array share_of_extreme(const ops::Invocation& call, const Communicator& comm) {
  const Array& x = *array_at(call.operands, 0);
  const Array& y = *array_at(call.results, 0);
  const Array wins =
      widened((equal(x, scatters ? comm.all_gather(y) : y) | isnan(x)).astype(x.dtype()));
  return wins / comm.all_reduce(wins);
}

template <bool scatters>
ops::Values pull_reduction(const ops::Invocation& call, const ops::Values& cotangents) {
  const Communicator& comm = meet(call);
  const Array& g = *array_at(cotangents, 0);
  const Array whole = scatters ? comm.all_gather(g) : comm.all_reduce(g);
  if (option_of<Reduction>(call) == Reduction::sum) return {whole};
  return {whole * share_of_extreme<scatters>(call, comm)};
}

template <bool scatters>
ops::Values push_reduction(const ops::Invocation& call, const ops::Values& tangents) {
  const Communicator& comm = meet(call);
  Array t = *array_at(tangents, 0);
  if (option_of<Reduction>(call) != Reduction::sum) t = t * share_of_extreme<scatters>(call, comm);
  return {scatters ? comm.reduce_scatter(t) : comm.all_reduce(t)};
}

ops::Values pull_gather(const ops::Invocation& call, const ops::Values& cotangents) {
  return {meet(call).all_reduce(*array_at(cotangents, 0)).slice(0, saved_of<Slice>(call))};
}

ops::Values push_gather(const ops::Invocation& call, const ops::Values& tangents) {
  return {meet(call).all_gather(*array_at(tangents, 0))};
}

ops::Values pull_all_to_all(const ops::Invocation& call, const ops::Values& cotangents) {
  return {meet(call).all_to_all(*array_at(cotangents, 0), saved_of<std::vector<i64>>(call))};
}

ops::Values push_all_to_all(const ops::Invocation& call, const ops::Values& tangents) {
  return {meet(call).all_to_all(*array_at(tangents, 0), option_of<Counts>(call))};
}

}  // namespace

void require_differentiated_alike(Group& group, const char* operation, const Array& x) {
  if (is_differentiated(x)) group.require_same(operation, "an array that is being differentiated");
}

void meet_at_rule(const Communicator& comm, const ops::Invocation& call) {
  Group& group = DistInternals::group(comm);
  const char* name = call.operation->label;
  group.run(name, [&] { group.require_same(name, "a derivative of an earlier call"); });
}

const Derivative all_reduce_derivative{pull_reduction<false>, push_reduction<false>};
const Derivative reduce_scatter_derivative{pull_reduction<true>, push_reduction<true>};
const Derivative all_gather_derivative{pull_gather, push_gather, reads::nothing};
const Derivative all_to_all_derivative{pull_all_to_all, push_all_to_all, reads::nothing};

}  // namespace tercet::detail
