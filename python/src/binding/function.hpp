#pragma once

// `def` binds a C++ function under a Python signature:
//
//   def(m, "inv(a, /, *, check=True)",
//       [](const Array& a, bool check) { return linalg::inv(a, {check}); },
//       "The inverse of each matrix.");
//
// The text gives the names and the defaults. The C++ types give the conversions and the
// annotations, each through its `Caster`. The function runs without the GIL, unless it takes or
// gives a Python object.
//
// nanobind's own functions are not used, because they have no `inspect.signature` and cannot be
// pickled, and because its casters can neither name a bad argument nor see the other arguments.

#include <nanobind/nanobind.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "binding/calls.hpp"
#include "binding/casters.hpp"

namespace tercet::python {

struct DefOptions {
  /// For a call so short, such as taking a view, that other threads would gain nothing.
  bool keep_gil = false;
  /// What the stub declares instead, where the type of the result depends on an argument's value:
  /// signatures with their annotations, such as "(a: int, b: bool = ...) -> int".
  std::vector<std::string> overloads{};
};

/// For `def`, as its last argument.
inline DefOptions keep_gil() { return {.keep_gil = true}; }

namespace detail {

/// A C++ function, with its types erased.
class Callee {
 public:
  virtual ~Callee() = default;
  virtual nb::object invoke(Call& call) const = 0;
  virtual std::size_t arity() const = 0;
  /// Those of the parameters, and last that of the result.
  virtual std::vector<std::string> annotations() const = 0;
};

template <class Function, class Result, class... Parameters>
class TypedCallee final : public Callee {
 public:
  TypedCallee(Function function, bool keep_gil)
      : function_(std::move(function)), keep_gil_(keep_gil) {}

  nb::object invoke(Call& call) const override {
    return invoke(call, std::index_sequence_for<Parameters...>());
  }
  std::size_t arity() const override { return sizeof...(Parameters); }
  std::vector<std::string> annotations() const override {
    return {CasterOf<Parameters>::annotation()..., result_annotation<Result>()};
  }

 private:
  static constexpr bool touches_python = (needs_gil<Result> || ... || needs_gil<Parameters>);

  template <std::size_t... I>
  nb::object invoke([[maybe_unused]] Call& call, std::index_sequence<I...> /*places*/) const {
    // The braces order the conversions from left to right.
    return Converted<decltype(CasterOf<Parameters>::from_python(call[I]))...>{
        *this, CasterOf<Parameters>::from_python(call[I])...}
        .result;
  }

  template <class... Arguments>
  struct Converted {
    Converted(const TypedCallee& callee, Arguments&&... arguments) {
      const auto work = [&]() -> std::remove_cvref_t<Result> {
        return std::invoke(callee.function_, std::forward<Arguments>(arguments)...);
      };
      if constexpr (std::is_void_v<Result>) {
        callee.run(work);
        result = nb::none();
      } else {
        result = to_python(callee.run(work));
      }
    }
    nb::object result;
  };

  auto run(const auto& work) const {
    if constexpr (!touches_python) {
      if (!keep_gil_) return without_gil(work);
    }
    return work();
  }

  Function function_;
  bool keep_gil_;
};

template <class Result, class... Parameters>
struct Signature {
  template <class Function>
  using Callee = TypedCallee<Function, Result, Parameters...>;
};

// The signature of a function, a member or a lambda. A member takes its object first.
template <class R, class... P>
Signature<R, P...> signature_of(R (*)(P...));
template <class R, class T, class... P>
Signature<R, T&, P...> signature_of(R (T::*)(P...));
template <class R, class T, class... P>
Signature<R, const T&, P...> signature_of(R (T::*)(P...) const);
template <class R, class T>
  requires std::is_object_v<R>
Signature<R, const T&> signature_of(R T::*);
template <class R, class T, class... P>
Signature<R, P...> lambda_signature(R (T::*)(P...) const);
template <class Lambda>
decltype(lambda_signature(&Lambda::operator())) signature_of(const Lambda&);

/// Lives as long as the process, like the Python function that holds it.
template <class Function>
const Callee* make_callee(Function function, bool keep_gil) {
  if constexpr (std::is_class_v<Function> && requires { +function; }) {
    return make_callee(+function, keep_gil);  // lambdas of one signature then share their code
  } else {
    using Typed = typename decltype(signature_of(function))::template Callee<Function>;
    return new Typed(std::move(function), keep_gil);
  }
}

enum class Member : std::uint8_t { function, static_method, property };

void define(nb::handle scope, std::string_view signature, const Callee* callee, const char* doc,
            const DefOptions& options, Member member);

}  // namespace detail

/// Adds a function to a module, or a method to a class. A `*name` parameter takes a `std::vector`
/// or an `nb::tuple`, and a `**name` parameter an `nb::dict`. A default is a Python expression, in
/// which the dtypes are `tercet.float64` and so on.
template <class Function>
void def(nb::handle scope, std::string_view signature, Function function, const char* doc = nullptr,
         const DefOptions& options = {}) {
  detail::define(scope, signature, detail::make_callee(std::move(function), options.keep_gil), doc,
                 options, detail::Member::function);
}

/// From now on, each call of the bound `function` that succeeds is followed by
/// `hook(result, *args, **kwargs)`.
void after_each_call(nb::handle function, nb::handle hook);

/// Sets a name in a module of the extension. Unless the name starts with an underscore, it joins
/// `__all__`, and so the public module: `tercet.linalg` for `tercet._core.linalg`.
void add_to_module(nb::handle module, const std::string& name, nb::handle value);

}  // namespace tercet::python
