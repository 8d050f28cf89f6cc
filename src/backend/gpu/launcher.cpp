#include "backend/gpu/launcher.hpp"
#include "backend/interface/fusion.hpp"
#include "core/layout.hpp"

namespace tercet::detail {

namespace {

// Enough for most kernels, so that each list is allocated once.
constexpr std::size_t usual_parameters = 8;
constexpr std::size_t usual_arguments = 16;

Launcher::Argument::Value widened(const auto& narrow) {
  return std::visit([](const auto& x) { return Launcher::Argument::Value(x); }, narrow);
}

void append_bytes(std::string& key, const auto& x) {
  key.append(reinterpret_cast<const char*>(&x), sizeof x);
}

}  // namespace

Launcher::Launcher(Gpu& on, std::string_view file, std::string_view kernel,
                   std::optional<DType> dtype)
    : on_(on), run_{file, kernel, dtype} {
  run_.parameters.reserve(usual_parameters);
  run_.arguments.reserve(usual_arguments);
}

Launcher& Launcher::parameter(std::string_view name, Setting value) {
  run_.parameters.push_back({name, value, false});
  return *this;
}

Launcher& Launcher::define(std::string_view name, Setting value) {
  run_.parameters.push_back({name, value, true});
  return *this;
}

Launcher& Launcher::add(std::string_view name, const Argument::Value& value, Access access,
                        Use use) {
  run_.arguments.push_back({name, value, access, use});
  return *this;
}

Launcher& Launcher::read(std::string_view name, const View& x, Use use) {
  return add(name, widened(x), Access::read, use);
}

Launcher& Launcher::write(std::string_view name, const View& x, Use use) {
  return add(name, widened(x), Access::write, use);
}

Launcher& Launcher::read(std::string_view name, const Input& x) { return add(name, x); }

Launcher& Launcher::read(std::string_view name, const SparseRows& x) { return add(name, x); }

Launcher& Launcher::write(std::string_view name, const SparseRows& x, bool indices) {
  add(name, x, Access::write);
  if (indices) run_.arguments.back().index_access = Access::write;
  return *this;
}

Launcher& Launcher::value(std::string_view name, std::variant<bool, int, i64> number) {
  return add(name, widened(number));
}

Launcher& Launcher::real(std::string_view name, double number) { return add(name, number); }

Launcher& Launcher::constant(std::string_view name, Constant element, DType dtype) {
  return add(name, Element{element, dtype});
}

Launcher& Launcher::loops(const Shape& shape) {
  return value("count", element_count(shape)).value("rank", shape.size()).add("shape", shape);
}

Launcher& Launcher::thread_work(i64 steps) {
  run_.thread_steps = steps;
  return *this;
}

Launcher& Launcher::total_work(i64 steps) {
  run_.total_steps = steps;
  return *this;
}

Launcher& Launcher::shared_bytes(i64 bytes) {
  run_.shared_bytes = bytes;
  return *this;
}

Launcher& Launcher::cooperative(bool needed) {
  run_.cooperative = needed;
  return *this;
}

Launcher& Launcher::cluster(int groups) {
  run_.cluster = static_cast<u8>(groups);
  return *this;
}

Launcher& Launcher::early(bool wanted) {
  run_.early = wanted && on_.traits().cluster_groups > 1;
  return *this;
}

Launcher& Launcher::resident_groups(int count) {
  run_.resident_groups = count;
  return *this;
}

void append_key(std::string& key, const Launcher::Setting& setting) {
  key += static_cast<char>(setting.index());
  std::visit(
      [&]<class T>(const T& x) {
        if constexpr (same_type<T, std::string_view>) {
          key.append(x).push_back('\0');
        } else if constexpr (same_type<T, const Fusion*>) {
          append_bytes(key, x->shape.size());
          append_bytes(key, x->steps.size());
          for (const FusedStep& step : x->steps) append_bytes(key, step);
        } else {
          append_bytes(key, x);
        }
      },
      setting);
}

}  // namespace tercet::detail
