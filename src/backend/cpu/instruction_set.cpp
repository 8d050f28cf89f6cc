#include "backend/cpu/instruction_set.hpp"

#include "core/fail.hpp"
#include "runtime/settings.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/instruction_set.cpp"
#include <hwy/foreach_target.h>

#include "backend/cpu/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

i64 target_in_use() { return HWY_TARGET; }
i64 lanes_in_use(DType real) { return real == DType::float32 ? lanes<float> : lanes<double>; }

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercet::detail::cpu {

HWY_EXPORT(target_in_use);
HWY_EXPORT(lanes_in_use);

namespace {

std::string name_of_target(i64 target) {
  if (target == HWY_SCALAR || target == HWY_EMU128) return "scalar";
  if (HWY_ARCH_X86) return target == HWY_AVX2 ? "avx2" : "avx512";
  return "neon";
}

}  // namespace

void choose_instruction_set() {
  const auto wanted = environment("TERCET_CPU_ISA");
  if (!wanted) return;
  std::string offered;
  for (const i64 target : hwy::SupportedAndGeneratedTargets()) {
    if (name_of_target(target) == *wanted) return hwy::DisableTargets(target - 1);
    offered += (offered.empty() ? "" : ", ") + name_of_target(target);
  }
  fail<Unsupported>("TERCET_CPU_ISA is '{}'; this processor runs {}", *wanted, offered);
}

std::string instruction_set() { return name_of_target(HWY_DYNAMIC_DISPATCH(target_in_use)()); }

i64 vector_lanes(DType dtype) { return HWY_DYNAMIC_DISPATCH(lanes_in_use)(real_dtype(dtype)); }

}  // namespace tercet::detail::cpu
#endif
