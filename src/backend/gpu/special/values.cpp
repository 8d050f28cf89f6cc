#include "backend/gpu/launcher.hpp"
#include "backend/interface/special.hpp"

namespace tercet::detail {

void SpecialValues::on_gpu(Gpu& on) const {
  // The steps of work.hpp that a CPU takes in a nanosecond, with room for threads that diverge.
  constexpr i64 steps_per_cost = 16;
  static constexpr std::array input_names{"a", "b", "c", "d", "e"};
  static constexpr std::array result_names{"first", "second", "third", "fourth"};
  const FormulaInfo& info = info_of(formula);
  const DType dtype = results[0].dtype;
  Launcher kernel(on, "special/values", "special_values", dtype);
  kernel.parameter("FORMULA", i64{static_cast<int>(formula)})
      .define("VALUE", std::string_view(info.text))
      .define(info.name)
      .value("count", count)
      .thread_work(info.cost * steps_per_cost * product_steps(dtype));
  for (int k = 0; k < most_formula_inputs; ++k) kernel.read(input_names[k], inputs[k]);
  for (int k = 0; k < most_formula_results; ++k) kernel.write(result_names[k], results[k]);
  kernel.run_threads(count);
}

}  // namespace tercet::detail
