#include "op/registry.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/fail.hpp"
#include "op/allocate.hpp"
#include "runtime/settings.hpp"
#include "tercet/operations.hpp"

namespace tercet {

using namespace detail;

namespace {

/// The head of a list that is complete once the library is loaded.
constinit const Operation* newest = nullptr;

/// The listed operations of which `matches` holds.
std::vector<const Operation*> listed(FunctionRef<bool(const Operation&)> matches) {
  std::vector<const Operation*> found;
  for (const Operation* op = newest; op != nullptr; op = op->previous) {
    if (op->samples != nullptr && matches(*op)) found.push_back(op);
  }
  return found;
}

std::vector<std::string> sorted_names(const std::vector<const Operation*>& operations) {
  std::vector<std::string> names;
  names.reserve(operations.size());
  for (const Operation* op : operations) names.emplace_back(op->name);
  std::ranges::sort(names);
  return names;
}

bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::size_t length = std::min(words.find(' '), words.size());
    if (words.substr(0, length) == word) return true;
    words.remove_prefix(std::min(length + 1, words.size()));
  }
  return false;
}

}  // namespace

Operation::Operation(ops::Kind own_kind, const char* public_name, const Facts& facts,
                     SampleCalls calls, const Derivative* rules)
    : Facts(facts),
      name(public_name),
      kind(own_kind),
      samples(calls),
      derivative(rules),
      previous(std::exchange(newest, this)) {
  if (label != nullptr) return;
  const char* dot = std::strrchr(name, '.');
  label = dot != nullptr ? dot + 1 : name;
}

Operation::Operation(const char* public_name, const Facts& facts, SampleCalls calls,
                     const Derivative* rules)
    : Operation(ops::Kind::primitive, public_name, facts, calls, rules) {}

Composite::Composite(const char* public_name, const Facts& facts, SampleCalls calls)
    : Operation(ops::Kind::composite, public_name, facts, calls) {}

View::View(const char* public_name, const Facts& facts, SampleCalls calls)
    : Operation(ops::Kind::view, public_name, facts, calls) {}

const Operation& detail::find_operation(std::string_view caller, std::string_view name) {
  auto found =
      listed([&](const Operation& op) { return op.name == name || has_word(op.aliases, name); });
  if (found.empty()) {
    const std::string end = fmt::format(".{}", name);
    found = listed([&](const Operation& op) { return std::string_view(op.name).ends_with(end); });
  }
  if (found.empty()) fail("{}: unknown operation '{}'; see operations()", caller, name);
  if (found.size() > 1) {
    const std::vector<std::string> names = sorted_names(found);
    fail("{}: '{}' may be {} or {}; give the whole name", caller, name, names[0], names[1]);
  }
  return *found[0];
}

std::vector<std::string> operations() {
  return sorted_names(listed([](const Operation& /*op*/) { return true; }));
}

bool supports(std::string_view operation, DType dtype, const Device& device) {
  const Operation& op = find_operation("supports", operation);
  settings();  // a bad environment variable is an error, and no refusal
  Backend& on = backend_of(device);
  const DType working = promote(op.dtypes.promotion, dtype);
  if (!on.holds(dtype) || !on.holds(working)) return false;
  const bool detours = op.cpu_only || (op.vendor.library == Vendor::lapack &&
                                       settings().provider == Provider::vendor);
  if (detours && on.kind() != DeviceKind::cpu) return false;
  try {
    if (is_float8(dtype)) require_float8(op, dtype);
    require_dtype(op, working);
    require_available(op, working, on);
    return true;
  } catch (const ArgumentError&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
}

ops::Description ops::describe(std::string_view operation) {
  const Operation& op = find_operation("describe", operation);
  const bool lacks_rules = op.kind == Kind::primitive && op.derivative == nullptr;
  return {.name = op.name,
          .kind = op.kind,
          .waits = op.waits,
          .cpu_only = op.cpu_only,
          .has_vendor = op.vendor.library > Vendor::missing,
          .has_derivative = op.derivative != nullptr,
          .no_derivative = lacks_rules ? op.no_derivative.reason : "",
          .determined_results = op.determined_results};
}

}  // namespace tercet
