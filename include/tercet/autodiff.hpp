#pragma once

// Derivatives of functions that are written with Tercet's operations. They nest to any order.
//
// Arguments and results are trees: arrays, sparse matrices, or standard tuples, vectors and maps of
// them. A derivative is a tree of the same structure, and that of a sparse matrix has its pattern.
// Complex values follow PyTorch, so that `x - step * gradient` descends.

#include <memory>
#include <optional>

#include "tercet/autodiff/flat.hpp"
#include "tercet/autodiff/tree.hpp"

namespace tercet::autodiff {

namespace flat {

/// `function` on lists, for arguments with the structure of the tuple `form`. It notes the
/// structure of its result.
template <class Callable, class Arguments>
class OnLists {
 public:
  using Result = std::decay_t<decltype(std::apply(std::declval<const Callable&>(),
                                                  std::declval<const Arguments&>()))>;

  OnLists(Callable function, const Arguments& form)
      : function_(std::move(function)), form_(hollow(form)) {}

  Values operator()(const Values& leaves) const {
    return note(std::apply(function_, arguments(leaves)));
  }
  /// The leaves of `result`, whose structure is remembered.
  Values note(const Result& result) const {
    if (!*result_) result_->emplace(hollow(result));
    return leaves_of(result);
  }
  /// The function's arguments, rebuilt from their leaves.
  Arguments arguments(const Values& leaves) const { return with_leaves(form_, leaves); }
  /// The function's result, rebuilt from its leaves. The function must have been called.
  Result result(const Values& leaves) const { return with_leaves(result_->value(), leaves); }

 private:
  Callable function_;
  Arguments form_;
  std::shared_ptr<std::optional<Result>> result_ = std::make_shared<std::optional<Result>>();
};

/// The one element of a tuple, or else all of it.
template <class... Trees>
auto unwrapped(std::tuple<Trees...> trees) {
  if constexpr (sizeof...(Trees) == 1) {
    return std::get<0>(std::move(trees));
  } else {
    return trees;
  }
}

}  // namespace flat

/// The value of `function(primals...)`, and a pullback: a function from a cotangent of that value
/// to a tuple of the primals' gradients.
template <class Function, class... Trees>
auto vjp(const Function& function, const Trees&... primals) {
  const std::tuple<Trees...> all(primals...);
  const flat::OnLists lists(function, all);
  flat::Linearization found = flat::vjp(lists, flat::leaves_of(all));
  using Result = typename decltype(lists)::Result;
  return std::pair(lists.result(found.values),
                   [lists, pullback = std::move(found.pullback)](const Result& cotangent) {
                     return lists.arguments(pullback(flat::leaves_of(cotangent)));
                   });
}

/// The value of `function` at the tuple `primals`, and its derivative along `tangents`.
template <class Function, class... Trees>
auto jvp(const Function& function, const std::tuple<Trees...>& primals,
         const std::tuple<Trees...>& tangents) {
  const flat::OnLists lists(function, primals);
  const flat::Derivatives found =
      flat::jvp(lists, flat::leaves_of(primals), flat::leaves_of(tangents));
  return std::pair(lists.result(found.values), lists.result(found.derivatives));
}

/// A function that gives the value of `function`, a real array without dimensions, and its gradient
/// with respect to the first argument. `value_and_grad<0, 2>` gives a tuple of two gradients.
template <std::size_t First = 0, std::size_t... Others, class Function>
auto value_and_grad(Function function) {
  return [function = std::move(function)]<class... Args>(const Args&... args) {
    std::tuple<std::decay_t<const Args>...> all(args...);
    auto chosen = std::tie(std::get<First>(all), std::get<Others>(all)...);
    using Primals = decltype(std::make_tuple(std::get<First>(all), std::get<Others>(all)...));
    const Primals primals = chosen;
    const flat::Derivatives found = flat::value_and_grad(
        [&](const flat::Values& leaves) {
          chosen = flat::with_leaves(primals, leaves);
          return flat::Values{Array(std::apply(function, all))};
        },
        flat::leaves_of(primals));
    return std::pair(std::get<Array>(found.values[0]),
                     flat::unwrapped(flat::with_leaves(primals, found.derivatives)));
  };
}

/// The same, without the value.
template <std::size_t First = 0, std::size_t... Others, class Function>
auto grad(Function function) {
  return [both = value_and_grad<First, Others...>(std::move(function))](const auto&... args) {
    return both(args...).second;
  };
}

/// The product of the Hessian of `function` at `x` with `v`, in the time of a few gradients.
template <class Function, class Tree>
Tree hvp(const Function& function, const Tree& x, const Tree& v) {
  return jvp(grad(function), std::tuple<Tree>(x), std::tuple<Tree>(v)).second;
}

/// A function that gives the derivative of the array `function(x, ...)` with respect to the array
/// or sparse matrix `x`; see `flat::jacobian`.
template <class Function>
auto jacobian(Function function, const JacobianOptions& options = {}) {
  return [function = std::move(function), options]<class Leaf>(const Leaf& x, const auto&... rest) {
    const auto on_lists = [&](const flat::Values& leaves) {
      return flat::Values{function(std::get<Leaf>(leaves[0]), rest...)};
    };
    return Array(flat::jacobian(on_lists, {x}, options)[0][0]);
  };
}

/// A function for the second derivatives of `function`: the Jacobian of its gradient.
template <class Function>
auto hessian(Function function) {
  return jacobian(grad(std::move(function)));
}

/// `function`, made so that reverse mode keeps none of its intermediate values, and calls it again
/// instead. It is copied, and what it refers to must last until then.
template <class Function>
auto checkpoint(Function function) {
  return [function = std::move(function)]<class... Trees>(const Trees&... args) {
    const std::tuple<Trees...> all(args...);
    const flat::OnLists lists(function, all);
    return lists.result(flat::checkpoint(lists, flat::leaves_of(all)));
  };
}

/// `function` with a rule of your own. `linearize` takes the same arguments, and gives what `vjp`
/// would: a pair of the value and a pullback.
template <class Function, class Linearize>
auto custom_vjp(Function function, Linearize linearize) {
  return [function = std::move(function),
          linearize = std::move(linearize)]<class... Trees>(const Trees&... args) {
    const std::tuple<Trees...> all(args...);
    const flat::OnLists lists(function, all);
    const auto rule = [lists, linearize](const flat::Values& leaves) {
      const auto found = std::apply(linearize, lists.arguments(leaves));
      return flat::Linearization{lists.note(found.first),
                                 [lists, pullback = found.second](const flat::Values& cotangent) {
                                   return flat::leaves_of(pullback(lists.result(cotangent)));
                                 }};
    };
    return lists.result(flat::custom_vjp(lists, rule, flat::leaves_of(all)));
  };
}

/// `function` with a rule of your own. `rule` takes a tuple of the arguments and a tuple of their
/// tangents, and gives the tangent of the value.
template <class Function, class Rule>
auto custom_jvp(Function function, Rule rule) {
  return [function = std::move(function),
          rule = std::move(rule)]<class... Trees>(const Trees&... args) {
    const std::tuple<Trees...> all(args...);
    const flat::OnLists lists(function, all);
    const auto on_lists = [lists, rule](const flat::Values& primals, const flat::Values& tangents) {
      return flat::leaves_of(rule(lists.arguments(primals), lists.arguments(tangents)));
    };
    return lists.result(flat::custom_jvp(lists, on_lists, flat::leaves_of(all)));
  };
}

}  // namespace tercet::autodiff
