#include "backend/webgpu/elements.hpp"

#include "core/dispatch.hpp"
#include "core/fail.hpp"

namespace tercet::detail::webgpu {

namespace {

bool is_part_of_word(DType dtype) { return itemsize(dtype) < 4; }

/// The bodies of the functions that read and write element `e`.
struct Bodies {
  std::string get;
  std::string set;
};

Bodies part_of_word(std::string_view buffer, DType dtype) {
  const i64 bits = 8 * itemsize(dtype);
  const std::string locate = fmt::format("let word = &{}[e / {}]; let shift = u32(e % {}) * {}; ",
                                         buffer, 32 / bits, 32 / bits, bits);
  const std::string field = fmt::format("extractBits({}(atomicLoad(word)), shift, {})",
                                        is_signed_integer(dtype) ? "i32" : "u32", bits);
  const bool half = is_floating(dtype);
  const i64 mask = (i64{1} << bits) - 1;
  return {
      locate + (half ? fmt::format("return from_{}({});", to_string(dtype), field)
                     : fmt::format("return {};", field)),
      locate +
          fmt::format(
              "atomicAnd(word, ~({0}u << shift)); atomicOr(word, ({1}(value) & {0}u) << shift);",
              mask, half ? fmt::format("to_{}", to_string(dtype)) : "u32")};
}

Bodies bodies(std::string_view buffer, DType dtype, Use use) {
  if (is_part_of_word(dtype)) return part_of_word(buffer, dtype);
  const std::string element = fmt::format("{}[e]", buffer);
  if (use == Use::counters) {
    return {"return atomicLoad(&" + element + ");", "atomicStore(&" + element + ", value);"};
  }
  if (use == Use::indices && dtype == DType::int64) {
    return {"return i32(" + element + ".x);", element + " = vec2u(u32(value), 0);"};
  }
  return {"return " + element + ";", element + " = value;"};
}

}  // namespace

DType bits_dtype(DType dtype) {
  switch (itemsize(dtype)) {
    case 1: return DType::uint8;
    case 2: return DType::uint16;
    case 4: return DType::uint32;
    case 8: return DType::uint64;
    default: return dtype;
  }
}

std::string_view value_type(DType dtype) {
  if (dtype == DType::complex128) return "vec2<f64>";
  if (dtype == DType::complex64) return "vec2f";
  if (is_floating(dtype)) return dtype == DType::float64 ? "f64" : "f32";
  if (itemsize(dtype) == 8) return "vec2u";
  return is_signed_integer(dtype) ? "i32" : "u32";
}

std::string_view stored_type(DType dtype, Use use) {
  if (is_part_of_word(dtype)) return "atomic<u32>";
  return use == Use::counters ? "atomic<i32>" : value_type(dtype);
}

Constant as_value(Constant element, DType dtype) {
  if (!is_part_of_word(dtype)) return element;
  return dispatch(dtype, [&]<class T>() {
    const T x = element.as<T>();
    return floating_type<T> ? Constant::of(convert<float>(x)) : Constant::of(convert<i32>(x));
  });
}

void define_traits(Definitions& definitions, const std::string& prefix, DType dtype) {
  const auto define = [&](const char* name, i64 value) {
    definitions[prefix + name] = std::to_string(value);
  };
  define("FLOAT", is_floating(dtype));
  define("DOUBLE", real_dtype(dtype) == DType::float64);
  define("COMPLEX", is_complex(dtype));
  define("HALF", is_floating(dtype) && is_part_of_word(dtype));
  define("BOOL", dtype == DType::bool_);
  define("WIDE", is_integer(dtype) && itemsize(dtype) == 8);
  define("SIGNED", is_signed_integer(dtype));
  define("BITS", 8 * itemsize(dtype));
}

std::string accessors(std::string_view name, std::string_view buffer, DType dtype, Use use,
                      bool written) {
  const Bodies body = bodies(buffer, dtype, use);
  std::string text = fmt::format(
      "alias {0}_value = {1};\n"
      "fn {0}_get(i: i32) -> {0}_value {{ let e = u32(args.{0}.offset + i); {2} }}\n"
      "fn {0}_at(m: i32, i: i32, j: i32) -> {0}_value {{ return {0}_get(place(args.{0}, m, i, j)); "
      "}}\n",
      name, use == Use::values ? value_type(dtype) : "i32", body.get);
  if (!written) return text;
  text += fmt::format(
      "fn {0}_set(i: i32, value: {0}_value) {{ let e = u32(args.{0}.offset + i); {1} }}\n"
      "fn {0}_put(m: i32, i: i32, j: i32, value: {0}_value) {{ {0}_set(place(args.{0}, m, i, j), "
      "value); }}\n",
      name, body.set);
  if (use != Use::counters) return text;
  return text + fmt::format(
                    "fn {0}_add(i: i32, value: i32) -> i32 {{ return "
                    "atomicAdd(&{1}[args.{0}.offset + i], value); }}\n",
                    name, buffer);
}

}  // namespace tercet::detail::webgpu
