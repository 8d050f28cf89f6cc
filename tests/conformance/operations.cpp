// Walks the registry, and holds each operation to what it says of itself.

#include <algorithm>
#include <cmath>

#include "support.hpp"

namespace tercet::test {
namespace {

using Calls = std::vector<ops::Invocation>;

/// The values of an array or of a sparse matrix, else null.
const Array* data_of(const ops::Value& x) {
  const auto* matrix = std::get_if<SparseMatrix>(&x);
  return matrix != nullptr ? &matrix->data() : std::get_if<Array>(&x);
}

/// Whether the results have these shapes and dtypes, wherever the sizes are known.
testing::AssertionResult fit(const std::vector<ops::ResultShape>& shapes, ops::Values results) {
  std::erase_if(results, [](const ops::Value& x) { return data_of(x) == nullptr; });
  if (shapes.size() != results.size()) {
    return testing::AssertionFailure() << shapes.size() << " shapes for " << results.size();
  }
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const auto* matrix = std::get_if<SparseMatrix>(&results[i]);
    const Array& data = *data_of(results[i]);
    const Shape real = matrix != nullptr ? matrix->shape() : data.shape();
    const auto agrees = [](i64 said, i64 size) {
      return said == size || said == ops::unknown_size;
    };
    if (!std::ranges::equal(shapes[i].shape, real, agrees) || shapes[i].dtype != data.dtype() ||
        shapes[i].sparse != (matrix != nullptr)) {
      return testing::AssertionFailure() << "result " << i << " is " << describe(real, data.dtype())
                                         << ", not " << describe(shapes[i].shape, shapes[i].dtype);
    }
  }
  return testing::AssertionSuccess();
}

/// Whether they differ by at most `relative` of the larger of 1 and the size of `expected`.
testing::AssertionResult close(const Host& actual, const Host& expected, double relative) {
  if (actual.shape == expected.shape &&
      distance(actual, expected) <= relative * std::max(1.0, frobenius(expected))) {
    return testing::AssertionSuccess();
  }
  // An infinite value leaves no norm to go by.
  return matches(actual, expected, relative);
}

class Registered : public testing::TestWithParam<std::string> {
 protected:
  const std::string& name() const { return GetParam(); }
  Calls run(DType dtype, const Device& on = device()) const {
    return ops::run_samples(name(), {dtype, on});
  }

  /// Those of the dtypes for which `supports` gives this answer.
  std::vector<DType> supported(bool answer = true) const {
    std::vector<DType> found;
    for (int t = 0; t < dtype_count; ++t) {
      const auto dtype = static_cast<DType>(t);
      if (supports(name(), dtype, device()) == answer) found.push_back(dtype);
    }
    return found;
  }

  /// All of them, or one where each new kernel costs a slow compilation. The emulator is so slow
  /// that it runs only one operation in eight.
  std::vector<DType> tested() const {
    std::vector<DType> all = supported();
    const std::vector<DType> floats = dtypes();
    if (floats.size() > 1 || device().kind() == DeviceKind::cpu) return all;
    const std::vector<std::string> names = operations();
    if (small() && (std::ranges::find(names, name()) - names.begin()) % 8 != 0) return {};
    for (const DType dtype : {floats[0], float32, int32, uint8}) {
      if (std::ranges::count(all, dtype) > 0) return {dtype};
    }
    return all;
  }

  const ops::Description facts = ops::describe(GetParam());
};

TEST_P(Registered, RunsItsSamplesAsTheCpuDoes) {
  for (const DType dtype : tested()) {
    SCOPED_TRACE(to_string(dtype));
    const Calls calls = run(dtype);
    ASSERT_FALSE(calls.empty());
    for (const ops::Invocation& call : calls) {
      EXPECT_FALSE(call.operands.empty() && call.results.empty());
      EXPECT_TRUE(fit(call.shapes, call.results));
    }
    if (device().kind() == DeviceKind::cpu || !supports(name(), dtype, "cpu")) continue;

    const Calls expected = run(dtype, "cpu");
    ASSERT_EQ(calls.size(), expected.size());
    for (std::size_t c = 0; c < calls.size(); ++c) {
      const ops::Values& results = calls[c].results;
      ASSERT_EQ(results.size(), expected[c].results.size());
      for (int i = 0; i < std::min<i64>(std::ssize(results), facts.determined_results); ++i) {
        const Array* x = data_of(results[i]);
        if (x == nullptr) continue;
        // Iterations stop, and a GPU's transcendental functions err, at about half the digits.
        const double relative = is_floating(x->dtype()) ? std::sqrt(epsilon(x->dtype())) : 0;
        EXPECT_TRUE(close(download(*x), download(*data_of(expected[c].results[i])), relative))
            << "result " << i << " of call " << c;
      }
    }
  }
}

TEST_P(Registered, RefusesWhatSupportsDenies) {
  const auto scope = options({.fallback = Fallback::error});
  for (const DType dtype : supported(false)) {
    try {
      const Calls calls = run(dtype);
      // A sample that computes its operands from float8 has them in float32.
      const bool widened = is_float8(dtype) && !calls.at(0).operands.empty() &&
                           data_of(calls[0].operands[0])->dtype() != dtype;
      if (widened) continue;
      // Random bits have no dtype to refuse, even one that the device lacks.
      EXPECT_TRUE(name() == "random.Generator.bits") << "it took " << to_string(dtype);
    } catch (const ArgumentError&) {
      continue;
    } catch (const Unsupported&) {
      continue;
    }
  }
}

TEST_P(Registered, InfersItsShapesWithoutData) {
  if (device().kind() != DeviceKind::cpu) return;  // no rule depends on the device
  for (const DType dtype : supported()) {
    SCOPED_TRACE(to_string(dtype));
    const Calls calls = run(dtype);
    try {
      const Calls inferred = ops::run_samples(name(), {.dtype = dtype, .infer = true});
      ASSERT_FALSE(inferred.empty());
      for (std::size_t c = 0; c < inferred.size(); ++c) {
        EXPECT_TRUE(fit(inferred[c].shapes, calls.at(c).results));
      }
    } catch (const Unsupported& error) {
      // A composite that reads a value must wait for it. One that does not wait has run a kernel.
      const bool needs_sizes =
          std::string(error.what()).find("depends on the data") != std::string::npos;
      ASSERT_TRUE(facts.kind == ops::Kind::composite && (facts.waits || needs_sizes))
          << error.what();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Operations, Registered, testing::ValuesIn(operations()),
                         [](const testing::TestParamInfo<std::string>& each) {
                           std::string name = each.param;
                           std::ranges::replace(name, '.', '_');
                           return name;
                         });

std::vector<std::string_view> names_at(const Calls& calls, int depth) {
  std::vector<std::string_view> names;
  for (const ops::Invocation& call : calls) {
    if (call.depth == depth) names.push_back(call.name);
  }
  return names;
}

TEST(Registry, FindsAnOperationByItsNameAnAliasOrAUniqueEnd) {
  EXPECT_EQ(ops::describe("fft.rfft").name, "fft.rfft");
  EXPECT_EQ(ops::describe("erf").name, "special.erf");
  EXPECT_EQ(ops::describe("gamma").name, "special.gamma");
  EXPECT_EQ(ops::describe("random_gamma").name, "random.Generator.gamma");
  EXPECT_EQ(ops::describe("Generator.gamma").name, "random.Generator.gamma");
  EXPECT_ERROR(ArgumentError, "unknown operation 'rf'", ops::describe("rf"));
  EXPECT_ERROR(ArgumentError, "unknown operation ''", ops::describe(""));
}

TEST(Registry, ShowsAnObserverCompositesAndTheirPartsButNotTheInsideOfAPrimitive) {
  const Array a = upload(random({3, 3}, float32), float32);
  Array product;
  const Calls calls = ops::record([&] {
    product = matmul(a.mT(), a);
    topk(product, 2);
  });
  using Names = std::vector<std::string_view>;
  EXPECT_EQ(names_at(calls, 0), (Names{"matrix_transpose", "matmul", "topk"}));
  EXPECT_EQ(names_at(calls, 1), (Names{"argsort", "Array.slice", "Array.copy", "take_along"}));
  EXPECT_EQ(calls[0].kind, ops::Kind::view);
  EXPECT_EQ(std::get<Array>(calls[1].operands[0]).strides(), a.mT().strides());
  EXPECT_TRUE(matches(std::get<Array>(calls[1].results[0]), download(product)));
  EXPECT_EQ(calls.back().results.size(), 2U);
}

TEST(Registry, CountsAndShowsWrites) {
  const Array a = upload(random({3, 3}, float32), float32);
  const Array row = upload(random({3}, float32), float32);
  const std::vector<std::function<void()>> writes = {
      [&] { a += 1; }, [&] { a[1] = row; }, [&] { a.mT().fill(2); },
      [&] { matmul(a, a, {.out = a}); }, [&] { scatter_add(a, {upload_indices({0})}, row); }};
  for (const auto& write : writes) {
    const std::uint64_t before = ops::write_count(a);
    write();
    EXPECT_GT(ops::write_count(a[2]), before);
    const ops::Invocation call = ops::record(write).back();
    ASSERT_EQ(call.written.size(), 1U) << call.name;
    EXPECT_EQ(ops::write_count(call.written[0]), ops::write_count(a));
  }
  const std::uint64_t before = ops::write_count(a);
  EXPECT_TRUE(ops::record([&] { sum(matmul(a, a) + a); }).back().written.empty());
  EXPECT_EQ(ops::write_count(a), before);
  EXPECT_EQ(ops::write_count(row + 1), 0U);
}

TEST(Registry, AnErrorLeavesTheObserverInPlace) {
  const Array a = ones({2, 3}, on_device(float32));
  const Calls calls = ops::record([&] {
    EXPECT_THROW(matmul(a, a), ArgumentError);
    -a;
  });
  ASSERT_EQ(calls.size(), 1U);
  EXPECT_EQ(calls[0].depth, 0);
}

TEST(Registry, InfersShapesThatNoMemoryCouldHold) {
  constexpr i64 n = 1 << 20;
  const Array a = ops::placeholder({n, n}, float32, device());
  const auto infer = [](const std::function<void()>& work) {
    return ops::infer_shapes(work).at(0);
  };
  const ops::ResultShape chain = infer([&] { var(concat({matmul(a, a.mT()), a}, 0), {Axes{1}}); });
  EXPECT_EQ(describe(chain.shape, chain.dtype), describe({2 * n}, float32));
  EXPECT_EQ(infer([&] { unique_values(a); }).shape, Shape{ops::unknown_size});
  EXPECT_ERROR(ArgumentError, "inner sizes", infer([&] { matmul(a, a.slice(0, {1})); }));
  EXPECT_ERROR(Unsupported, "depends on the data", infer([&] { gather(a, {greater(a, 0)}); }));
  EXPECT_ERROR(Unsupported, "a placeholder has no values", a[0] + 1);
}

TEST(Registry, DifferentiatesAProductIntoOutWithMixedDtypes) {
  const Host x = random({2, 3}, float32);
  const Host y = random({3, 2}, complex64);
  const Host g = random({2, 2}, complex64);
  const Array out = ones({2, 2}, on_device(complex64));
  const ops::Invocation call =
      ops::record([&] {
        matmul(upload(x, float32), upload(y, complex64), {.out = out, .beta = Number(0, 2)});
      }).back();
  const ops::Values gradients = ops::vjp(call, {upload(g, complex64)});
  Host real_part = product(g, adjoint(y));
  for (Number& value : real_part.values) value = value.real();
  EXPECT_EQ(std::get<Array>(gradients[0]).dtype(), float32);
  EXPECT_TRUE(close(download(std::get<Array>(gradients[0])), real_part, 1e-6));
  EXPECT_TRUE(close(download(std::get<Array>(gradients[2])), scaled(g, Number(0, -2)), 1e-6));
  const ops::Values tangents = ops::jvp(call, {{}, {}, upload(g, complex64)});
  EXPECT_TRUE(close(download(std::get<Array>(tangents[0])), scaled(g, Number(0, 2)), 1e-6));
  EXPECT_ERROR(ArgumentError, "does not have the form", ops::vjp(call, {upload(y, complex64)}));
  EXPECT_ERROR(Unsupported, "isnan has no rule", ops::vjp(ops::record([&] { isnan(out); })[0], {}));
}

}  // namespace
}  // namespace tercet::test
