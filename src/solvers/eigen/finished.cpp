#include "solvers/eigen/finished.hpp"

#include "autodiff/limits.hpp"
#include "core/fail.hpp"
#include "op/observer.hpp"

namespace tercet::detail::eigen {

namespace {

bool has_ties(const Finished& finished, const ops::Values& results, SettleTies settle) {
  ops::Invocation call = thread_state().watch.primitive->call;
  for (const ops::Captured& each : call.captured) call.operands.emplace_back(each.memory);
  call.results = results;
  call.saved = finished;
  ops::Values tangents(call.operands.size());
  bool tracked = false;
  bool pushed = false;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    const Array* x = data_of(call.operands[i]);
    if (x == nullptr || !Internals::buffer(*x)->is_tracked()) continue;
    tracked = true;
    if (const std::optional<Array> tangent = forward_tangent(*x)) {
      tangents[i] = with_data(call.operands[i], *tangent);
      pushed = true;
    }
  }
  if (!tracked) return false;
  const Unobserved unobserved;
  try {
    return settle(call, pushed ? &tangents : nullptr);
  } catch (const LinAlgError&) {
    return false;  // the rules meet this too, if they are ever asked
  }
}

}  // namespace

std::optional<implicit::Witness> witness_of(const OpContext& call, const LinearOperator& a,
                                            const std::optional<LinearOperator>& m) {
  if (!call.is_observed() || a.distributed()) return {};
  return implicit::Witness(implicit::Applied::to_matrices, a, m);
}

void keep(const OpContext& call, const Finished& finished, const ops::Values& results,
          SettleTies settle) {
  call.save(has_ties(finished, results, settle) ? std::any(AsksRates{finished})
                                                : std::any(finished));
}

const Finished& finished_of(const ops::Invocation& call) {
  if (!call.saved.has_value()) {
    fail<Unsupported>("an eigensolver cannot be differentiated on a distributed operator");
  }
  const auto* asking = std::any_cast<AsksRates>(&call.saved);
  return std::any_cast<const Finished&>(asking != nullptr ? asking->saved : call.saved);
}

}  // namespace tercet::detail::eigen
