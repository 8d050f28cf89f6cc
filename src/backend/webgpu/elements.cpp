#include "backend/webgpu/elements.hpp"

#include "core/dispatch.hpp"
#include "core/fail.hpp"

namespace tercet::detail::webgpu {

namespace {

bool is_part_of_word(DType dtype) { return itemsize(dtype) < 4; }

/// The statements that read element `e` and return it, and that write `value` to it.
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

/// The value of an element of atomic words.
std::string load_words(const std::string& element, DType dtype) {
  const auto word = [&](i64 i) { return fmt::format("atomicLoad(&{}[{}])", element, i); };
  const auto part = [&](i64 i) {
    return fmt::format("bitcast<f64>(u64({}) | (u64({}) << 32))", word(i), word(i + 1));
  };
  if (dtype == DType::complex128) return fmt::format("vec2({}, {})", part(0), part(2));
  if (dtype == DType::float64) return part(0);
  return fmt::format(
      "bitcast<{}>({})", value_type(dtype),
      itemsize(dtype) == 4 ? word(0) : fmt::format("vec2({}, {})", word(0), word(1)));
}

std::string store_words(const std::string& element, DType dtype, const std::string& value) {
  const i64 part_words = real_dtype(dtype) == DType::float64 ? 2 : 1;
  const i64 words = itemsize(dtype) / 4;
  std::string text;
  for (i64 i = 0; i < words; ++i) {
    const std::string part =
        words == part_words ? value : fmt::format("{}[{}]", value, i / part_words);
    const std::string word = part_words == 1
                                 ? fmt::format("bitcast<u32>({})", part)
                                 : fmt::format("u32(bitcast<u64>({}) >> {})", part, i % 2 * 32);
    text += fmt::format("atomicStore(&{}[{}], {}); ", element, i, word);
  }
  return text;
}

Bodies bodies(std::string_view buffer, DType dtype, Use use, bool published) {
  if (is_part_of_word(dtype)) return part_of_word(buffer, dtype);
  const std::string element = fmt::format("{}[e]", buffer);
  if (use == Use::counters) {
    return {"return atomicLoad(&" + element + ");", "atomicStore(&" + element + ", value);"};
  }
  const bool narrows = use == Use::indices && dtype == DType::int64;
  const std::string loaded = published ? load_words(element, dtype) : element;
  const std::string stored = narrows ? "vec2u(u32(value), 0)" : "value";
  return {narrows ? "return i32(" + loaded + ".x);" : "return " + loaded + ";",
          published ? store_words(element, dtype, stored) : element + " = " + stored + ";"};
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

std::string_view stored_type(DType dtype, Use use, bool published) {
  if (is_part_of_word(dtype)) return "atomic<u32>";
  if (use == Use::counters) return "atomic<i32>";
  if (!published) return value_type(dtype);
  if (itemsize(dtype) == 4) return "array<atomic<u32>, 1>";
  return itemsize(dtype) == 8 ? "array<atomic<u32>, 2>" : "array<atomic<u32>, 4>";
}

Constant as_value(Constant element, DType dtype) {
  if (!is_part_of_word(dtype)) return element;
  return dispatch_stored(dtype, [&]<class T>() {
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
                      bool written, bool published) {
  const Bodies body = bodies(buffer, dtype, use, published);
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
                    "atomicAdd(&{1}[args.{0}.offset + i], value); }}\n"
                    "fn {0}_max(i: i32, value: i32) {{ "
                    "atomicMax(&{1}[args.{0}.offset + i], value); }}\n",
                    name, buffer);
}

}  // namespace tercet::detail::webgpu
