// A thread owns one element. The formulas are those of the CPU and CUDA, translated.

#include special/dialect
#translate special/twofold
#translate special/estimate
#if !gammaincinv !betaincinv
#translate special/coefficients
#translate special/airy
#translate special/integrals
#translate special/series
#translate special/continuation
#translate special/kummer
#translate special/gauss
#translate special/legendre
#else
#include arrays/incomplete
#translate special/quantiles
#end

fn run() {
  let i = grid_thread();
  if i >= args.count { return; }
  let a = a_get(i * a_stride(0));
  let b = b_get(i * b_stride(0));
  let c = c_get(i * c_stride(0));
  let d = d_get(i * d_stride(0));
  let e = e_get(i * e_stride(0));
  let found = $VALUE;
  first_set(i * first_stride(0), found.first);
#if second
  second_set(i * second_stride(0), found.second);
#end
#if fourth
  third_set(i * third_stride(0), found.third);
  fourth_set(i * fourth_stride(0), found.fourth);
#end
}
