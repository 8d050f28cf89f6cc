#include "backend/cpu/host_views.hpp"
#include "backend/cpu/random_kernels.hpp"

namespace tercet::detail::cpu {

namespace {

template <Law L, class T>
void draw_as(const Draw& draw) {
  const T* a = pointer<T>(draw.a);
  const T* b = pointer<T>(draw.b);
  T* out = pointer<T>(draw.out);
  parallel_ranges(draw.units(), L >= Law::gamma ? 60 : 10, [&](i64 begin, i64 end) {
    const DrawPlan plan = draw.plan();
    for (i64 index = begin; index < end; ++index) draw_unit<L>(plan, index, a, b, out);
  });
}

template <Law L, class Narrow = float, class Wide = double>
void draw_either(const Draw& draw) {
  (itemsize(draw.out.dtype) == 4 ? draw_as<L, Narrow> : draw_as<L, Wide>)(draw);
}

}  // namespace

void CpuRandom::draw(const Draw& draw) {
  switch (draw.law) {
    case Law::bits: return draw_as<Law::bits, u32>(draw);
    case Law::uniform: return draw_either<Law::uniform>(draw);
    case Law::normal: return draw_either<Law::normal>(draw);
    case Law::exponential: return draw_either<Law::exponential>(draw);
    case Law::integers: return draw_either<Law::integers, i32, i64>(draw);
    case Law::bernoulli: return draw_either<Law::bernoulli>(draw);
    case Law::gamma: return draw_either<Law::gamma>(draw);
    case Law::beta: return draw_either<Law::beta>(draw);
    case Law::poisson: return draw_either<Law::poisson>(draw);
    case Law::binomial: return draw_either<Law::binomial>(draw);
  }
}

}  // namespace tercet::detail::cpu
