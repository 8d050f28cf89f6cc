#include "binding/function.hpp"

#include <nanobind/eval.h>
#include <structmember.h>

#include <algorithm>
#include <array>
#include <exception>
#include <map>
#include <stdexcept>

namespace tercet::python {

namespace {

constexpr std::size_t max_parameters = 24;

/// What `def` was given.
struct Definition {
  std::string name;
  std::vector<Parameter> parameters{};
  /// How many of them can be given by position.
  std::size_t positional = 0;
  const detail::Callee* callee = nullptr;
  std::vector<std::string> overloads{};
};

/// The Python object. It is never freed.
struct Function {
  PyObject base;
  vectorcallfunc vectorcall;
  PyObject* dict;
  PyObject* weak_references;
  const Definition* definition;
};

const Definition& definition_of(PyObject* function) {
  return *reinterpret_cast<Function*>(function)->definition;
}

// Reading a signature.

nb::handle default_value(const std::string& expression) {
  static std::map<std::string, nb::handle> known;
  nb::handle& value = known[expression];
  if (!value.is_valid()) {
    const nb::dict names;
    names["tercet"] = nb::module_::import_("tercet._dtypes");
    value = nb::eval(nb::str(expression.c_str()), names).release();
  }
  return value;
}

/// Removes the text up to the first comma outside brackets, and gives it.
std::string_view take_item(std::string_view& list) {
  std::size_t end = 0;
  for (int depth = 0; end < list.size() && (depth > 0 || list[end] != ','); ++end) {
    depth += static_cast<int>(list[end] == '(') - static_cast<int>(list[end] == ')');
  }
  const std::string_view item = list.substr(0, end);
  list.remove_prefix(std::min(list.find_first_not_of(", ", end), list.size()));
  return item;
}

Definition parse(std::string_view signature) {
  using enum Parameter::Kind;
  const std::size_t open = signature.find('(');
  Definition found{.name = std::string(signature.substr(0, open))};
  std::string_view list = signature.substr(open + 1, signature.size() - open - 2);
  for (Parameter::Kind kind = either; !list.empty();) {
    const std::string_view item = take_item(list);
    if (item == "/") {
      for (Parameter& earlier : found.parameters) earlier.kind = positional_only;
    } else if (item.starts_with("**")) {
      found.parameters.push_back({std::string(item.substr(2)), other_keywords});
    } else if (item.starts_with('*')) {
      if (item != "*") found.parameters.push_back({std::string(item.substr(1)), other_positions});
      kind = keyword_only;
    } else {
      const std::size_t equals = item.find('=');
      Parameter& added = found.parameters.emplace_back();
      added = {std::string(item.substr(0, equals)), kind};
      if (equals != std::string_view::npos) {
        added.default_text = item.substr(equals + 1);
        added.default_value = default_value(added.default_text);
      }
      if (kind == either) ++found.positional;
    }
  }
  return found;
}

// Calling.

[[noreturn]] void refuse_call(const Definition& function, const std::string& cause) {
  throw nb::type_error((function.name + "() " + cause).c_str());
}

/// Finds the argument of each parameter, as Python does. `others` and `keywords` come to hold the
/// values of `*args` and `**kwargs`.
void match(const Definition& function, std::span<PyObject* const> given, PyObject* names,
           PyObject** arguments, nb::object& others, nb::object& keywords) {
  using enum Parameter::Kind;
  const std::vector<Parameter>& parameters = function.parameters;
  const std::size_t placed = std::min(given.size(), function.positional);
  std::fill_n(std::copy_n(given.begin(), placed, arguments), parameters.size() - placed, nullptr);
  if (function.positional < parameters.size() &&
      parameters[function.positional].kind == other_positions) {
    nb::tuple_builder rest(given.size() - placed);
    for (PyObject* argument : given.subspan(placed)) rest.put(nb::handle(argument));
    others = rest.commit();
    arguments[function.positional] = others.ptr();
  } else if (given.size() > placed) {
    refuse_call(function, "takes at most " + std::to_string(placed) + " positional arguments (" +
                              std::to_string(given.size()) + " given)");
  }
  if (!parameters.empty() && parameters.back().kind == other_keywords) {
    keywords = nb::dict();
    arguments[parameters.size() - 1] = keywords.ptr();
  }

  // The values of the keywords follow the positional ones.
  PyObject* const* value = given.data() + given.size();
  for (Py_ssize_t k = 0; names != nullptr && k < PyTuple_Size(names); ++k, ++value) {
    const auto key = nb::borrow<nb::str>(PyTuple_GetItem(names, k));
    const char* text = key.c_str();
    if (text == nullptr) throw nb::python_error();
    const auto named = std::ranges::find_if(parameters, [text](const Parameter& parameter) {
      return (parameter.kind == either || parameter.kind == keyword_only) && parameter.name == text;
    });
    if (named == parameters.end()) {
      if (!keywords.is_valid()) {
        refuse_call(function, std::string("got an unexpected keyword argument '") + text + "'");
      }
      keywords[key] = nb::handle(*value);
    } else if (std::exchange(arguments[named - parameters.begin()], *value) != nullptr) {
      refuse_call(function, "got multiple values for argument '" + named->name + "'");
    }
  }

  for (std::size_t i = placed; i < parameters.size(); ++i) {
    if (arguments[i] == nullptr) arguments[i] = parameters[i].default_value.ptr();
    if (arguments[i] == nullptr) {
      refuse_call(function, "missing required argument '" + parameters[i].name + "'");
    }
  }
}

/// Within a `catch` block, sets the Python error by throwing again inside a function of nanobind's,
/// which applies the exception translators.
PyObject* raise_in_python() {
  if (!std::current_exception()) sleep_for_ever();  // Python is ending this thread
  static const nb::handle rethrow = nb::cpp_function([] { throw; }).release();
  return PyObject_CallNoArgs(rethrow.ptr());
}

PyObject* vectorcall(PyObject* self, PyObject* const* given, std::size_t flagged_count,
                     PyObject* names) try {
  const Definition& function = definition_of(self);
  const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count));
  if (names == nullptr && count == function.positional && count == function.parameters.size()) {
    Call call(function.parameters, given);
    return function.callee->invoke(call).release().ptr();
  }
  std::array<PyObject*, max_parameters> arguments;
  nb::object others;
  nb::object keywords;
  match(function, {given, count}, names, arguments.data(), others, keywords);
  Call call(function.parameters, arguments.data());
  return function.callee->invoke(call).release().ptr();
} catch (...) {
  return raise_in_python();
}

PyObject* vectorcall_with_hook(PyObject* self, PyObject* const* given, std::size_t flagged_count,
                               PyObject* names) try {
  nb::object result = nb::steal(vectorcall(self, given, flagged_count, names));
  if (!result.is_valid()) return nullptr;
  const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count));
  nb::list arguments;
  for (PyObject* argument : std::span(given, count)) arguments.append(nb::handle(argument));
  const nb::dict keywords;
  for (Py_ssize_t k = 0; names != nullptr && k < PyTuple_Size(names); ++k) {
    keywords[nb::handle(PyTuple_GetItem(names, k))] = nb::handle(given[count + k]);
  }
  nb::handle(self).attr("_hook")(result, *arguments, **keywords);
  return result.release().ptr();
} catch (...) {
  return raise_in_python();
}

// Describing.

/// As in "(a: tercet.Array, /, *, check: bool = True) -> tercet.Array".
std::string annotated_signature(const Definition& function) {
  using enum Parameter::Kind;
  const std::vector<std::string> types = function.callee->annotations();
  std::vector<std::string> items;
  for (std::size_t i = 0; const Parameter& parameter : function.parameters) {
    const std::string& type = types[i++];
    const Parameter::Kind before = i > 1 ? function.parameters[i - 2].kind : either;
    if (parameter.kind == keyword_only && before < other_positions) items.emplace_back("*");
    std::string item = parameter.name + (parameter.name == "self" ? "" : ": " + type);
    if (parameter.kind == other_positions) {
      item = "*" + parameter.name + ": " + item_annotation(type);
    }
    if (parameter.kind == other_keywords) item.insert(0, "**");
    items.push_back(parameter.default_text.empty() ? item : item + " = " + parameter.default_text);
    const bool last = i == function.parameters.size();
    if (parameter.kind == positional_only &&
        (last || function.parameters[i].kind != positional_only)) {
      items.emplace_back("/");
    }
  }
  return "(" + join(items, ", ") + ") -> " + types.back();
}

/// A getter of the Python type, from a function that may throw.
template <nb::object (*Get)(nb::handle)>
PyObject* getter(PyObject* self, void* /*closure*/) try {
  return Get(self).release().ptr();
} catch (...) {
  return raise_in_python();
}

nb::object inspect_signature(nb::handle self) {
  const std::string text = annotated_signature(definition_of(self.ptr()));
  return from_python("tercet._signatures", "evaluate")(text.c_str());
}

/// What nanobind's stub generator reads: the text, docstring and defaults of each overload.
nb::object stub_signatures(nb::handle self) {
  const Definition& function = definition_of(self.ptr());
  std::vector<std::string> texts = function.overloads;
  if (texts.empty()) texts.push_back(annotated_signature(function));
  nb::list overloads;
  for (const std::string& text : texts) {
    const std::string line = "def " + function.name + text;
    overloads.append(nb::make_tuple(line.c_str(), self.attr("__doc__"), nb::none()));
  }
  return nb::tuple(overloads);
}

/// Makes a method of it, as of a Python function.
PyObject* bind(PyObject* self, PyObject* instance, PyObject* /*type*/) try {
  if (instance == nullptr || instance == Py_None) return Py_NewRef(self);
  static const nb::handle method = from_python("types", "MethodType").release();
  return method(nb::handle(self), nb::handle(instance)).release().ptr();
} catch (...) {
  return raise_in_python();
}

/// A string tells `pickle` and `copy` to take the object by its name.
PyObject* reduce(PyObject* self, PyObject* /*no arguments*/) {
  return PyObject_GetAttrString(self, "__qualname__");
}

PyObject* repr(PyObject* self) {
  return PyUnicode_FromFormat("<built-in function %s>", definition_of(self).name.c_str());
}

PyTypeObject* make_function_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Function, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Function, dict), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Function, weak_references), READONLY, nullptr},
      {}};
  static PyGetSetDef getters[] = {
      {"__signature__", getter<inspect_signature>, nullptr, nullptr, nullptr},
      {"__nb_signature__", getter<stub_signatures>, nullptr, nullptr, nullptr},
      {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                         {Py_tp_descr_get, reinterpret_cast<void*>(bind)},
                         {Py_tp_repr, reinterpret_cast<void*>(repr)},
                         {Py_tp_members, members},
                         {Py_tp_getset, getters},
                         {Py_tp_methods, methods},
                         {}};
  PyType_Spec spec{"tercet._core.function", sizeof(Function), 0,
                   Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
                       Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots};
  PyObject* type = PyType_FromSpec(&spec);
  if (type == nullptr) throw nb::python_error();
  return reinterpret_cast<PyTypeObject*>(type);
}

PyTypeObject* function_type() {
  static PyTypeObject* const type = make_function_type();
  return type;
}

nb::handle make_function(Definition definition) {
  auto* function = reinterpret_cast<Function*>(PyType_GenericAlloc(function_type(), 0));
  if (function == nullptr) throw nb::python_error();
  function->vectorcall = vectorcall;
  function->definition = new Definition(std::move(definition));
  return &function->base;
}

}  // namespace

void detail::define(nb::handle scope, std::string_view signature, const Callee* callee,
                    const char* doc, const DefOptions& options, Member member) {
  Definition definition = parse(signature);
  if (definition.parameters.size() != callee->arity() || callee->arity() > max_parameters) {
    throw std::logic_error(std::string(signature) + " does not fit its C++ function");
  }
  definition.callee = callee;
  definition.overloads = options.overloads;
  const std::string name = definition.name;

  const nb::handle function = make_function(std::move(definition));
  function.attr("__name__") = name.c_str();
  function.attr("__doc__") = doc != nullptr ? nb::object(nb::str(doc)) : nb::none();
  if (nb::isinstance<nb::module_>(scope)) {
    function.attr("__qualname__") = name.c_str();
    add_to_module(scope, name, function);
    return;
  }
  function.attr("__module__") = scope.attr("__module__");
  function.attr("__qualname__") =
      nb::object(scope.attr("__name__")) + nb::str(("." + name).c_str());
  const char* wrapper = member == Member::property ? "property" : "staticmethod";
  scope.attr(name.c_str()) =
      member == Member::function ? nb::borrow(function) : nb::builtins()[wrapper](function);
}

void after_each_call(nb::handle function, nb::handle hook) {
  if (!function.type().is(reinterpret_cast<PyObject*>(function_type()))) {
    refuse("function", "one of Tercet's compiled functions", function);
  }
  function.attr("_hook") = hook;
  reinterpret_cast<Function*>(function.ptr())->vectorcall = vectorcall_with_hook;
}

void add_to_module(nb::handle module, const std::string& name, nb::handle value) {
  module.attr(name.c_str()) = value;
  const nb::object home = module.attr("__name__");
  if (name.starts_with('_')) {
    value.attr("__module__") = home;
    return;
  }
  value.attr("__module__") = home.attr("replace")("._core", "");
  if (!nb::hasattr(module, "__all__")) module.attr("__all__") = nb::list();
  module.attr("__all__").attr("append")(name.c_str());
}

}  // namespace tercet::python
