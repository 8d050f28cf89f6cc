#include "backend/interface/fourier.hpp"
#include <bit>
#include <string>
#include "backend/gpu/fourier/sizes.hpp"
#include "backend/gpu/launcher.hpp"
#include "backend/math/unit_roots.hpp"

namespace tercet::detail {

namespace {

// A smaller pass is over before its divisions matter, and so does not repay a pipeline of its own.
constexpr i64 least_fixed_elements = i64{1} << 17;

/// The statements of WGSL that take a pass through its stages, with every size a constant.
std::string stage_calls(i64 radix) {
  std::string calls;
  for (i64 done = 1, p = 4; done < radix; done *= p) {
    const i64 rest = radix / done;
    for (p = rest % 4 == 0 ? 4 : 2; rest % p != 0;) ++p;
    calls += "old = stage(count, " + std::to_string(done) + ", old, " + std::to_string(p) + "); ";
  }
  return calls;
}

}  // namespace

i64 PassCapacity::on_gpu(Gpu& on) const {
  const i64 room = on.traits().shared_bytes;
  // Without warps, the stages go back and forth between two tiles.
  if (!on.traits().warps) return (room >= 32768 ? 32768 : 16384) / (2 * itemsize(dtype));
  // A butterfly of radix 16 for each thread, if that fits with its gaps and the lines' places.
  constexpr i64 full = i64{16} * group_threads;
  return full * itemsize(dtype) * 5 / 4 <= room ? full : full / 2;
}

void FourierPass::on_gpu(Gpu& on) const {
  const DType dtype = roots.dtype;
  const i64 capacity = on.run(PassCapacity{dtype});
  Launcher launcher(on, "fourier/fourier", "fourier_pass", dtype);
  // The lines of a group. With warps, the stages are unrolled for each radix.
  i64 own = capacity / radix;
  std::string stages;
  if (on.traits().warps) {
    own = lesser<i64>(static_cast<i64>(std::bit_floor(static_cast<u64>(own))), group_threads);
    launcher.parameter("RADIX", radix)
        .parameter("LINES", own)
        .read("stage_roots", stage_roots)
        .shared_bytes(own * line_pitch(static_cast<int>(radix)) * itemsize(dtype));
  } else {
    own = lesser(own, lines());
    launcher.value("radix", radix).value("own_lines", own).value("size", length);
    if (lines() * radix >= least_fixed_elements) {
      stages = stage_calls(radix);
      launcher.define("STAGES", std::string_view(stages))
          .define("FIXED")
          .define("RADIX", radix)
          .define("SIZE", length)
          .define("DONE", done)
          .define("OWN_LINES", own)
          .define("LOADS", ceil_div(own * radix, group_threads))
          .define("ONE_COLUMN", in.cols == 1);
    }
  }
  launcher.define("TILE", capacity)
      .define("FINE", fine_roots)
      .define("REAL_IN", !is_complex(in.dtype))
      .define("REAL_OUT", !is_complex(out.dtype))
      .read("source", in)
      .write("out", out)
      .read("roots", roots)
      .read("weights_in", weights_in)
      .read("weights_out", weights_out)
      .real("scale", scale)
      .value("lines", lines())
      .value("spacing", length / radix)
      .value("done", done)
      .value("mirrored", mirrored)
      .value("real_in", !is_complex(in.dtype))
      .value("real_out", !is_complex(out.dtype))
      .value("conjugate_in", conjugate_in)
      .value("conjugate_out", conjugate_out)
      .value("reads_across", reads_across())
      .value("writes_across", writes_across())
      .total_work(lines() * radix * largest_butterfly * term_steps(dtype))
      .run_groups(ceil_div(lines(), own));
}

}  // namespace tercet::detail
