#include "backend/webgpu/work.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/webgpu/backend.hpp"
#include "backend/webgpu/shader_text.hpp"
#include "core/interrupt.hpp"
#include "runtime/clock.hpp"

namespace tercet::detail::webgpu {

namespace {

// A thread takes its steps in turn however wide the GPU is, and an access takes a microsecond.
constexpr double thread_speed = 1e6 * access_steps;
// A full submission of such dispatches is short even on the slowest GPU.
constexpr double negligible_steps = 1 << 24;

// A thread of speed.wgsl takes this many turns, each a run of steps.
constexpr i64 probe_turns = 16;
constexpr i64 probe_run = 32;
// A probe grows until it lasts this long, and a few times as long as an empty one.
constexpr Seconds least_probe_time{1e-3};
constexpr i64 most_probe_groups = i64{1} << 20;
constexpr i64 probe_width = 1024;
// Other users of the GPU or the host may hold a run up, so the best of a few counts.
constexpr int probe_tries = 3;

/// In steps a second.
double measure_speed(WebgpuBackend& on, WebgpuSession& session) {
  // Like compiling, this happens once, and is left out of a job's timeout.
  const Stopwatch::Lap lap(on.counters().compiling);
  // It may come in the middle of an update in place.
  const Uninterrupted shield;
  const std::string text = expand_file("speed", {{"THREADS", std::to_string(group_threads)},
                                                 {"TURNS", std::to_string(probe_turns)},
                                                 {"RUN", std::to_string(probe_run)}});
  const std::array<u8, 1> writable = {1};
  const Handle pipeline = session.command(&Driver::compile, text, "main", writable);
  Workspace workspace(on);
  const Binding buffers[] = {{workspace.take(DType::float32, 1).buffer->address() >> handle_shift}};
  const auto drain = [&] { session.command(&Driver::wait, session.command(&Driver::submit)); };
  const auto time_of = [&](i64 groups, Seconds soon_enough) {
    const auto width = static_cast<u32>(lesser(groups, probe_width));
    const auto height = static_cast<u32>(groups / width);
    Seconds best = Seconds::max();
    for (int tries = 0; tries < probe_tries && best >= soon_enough; ++tries) {
      const Clock::time_point start = Clock::now();
      session.command(&Driver::dispatch, Command{pipeline, buffers, {}, {width, height, 1}});
      drain();
      best = std::min<Seconds>(best, Clock::now() - start);
    }
    return best;
  };

  drain();
  const Seconds enough = std::max(least_probe_time, 4 * time_of(1, {}));
  for (i64 groups = 4;; groups *= 4) {
    const Seconds time = time_of(groups, enough);
    if (time >= enough || groups == most_probe_groups) {
      return static_cast<double>(groups * group_threads * probe_turns * probe_run) / time.count();
    }
  }
}

}  // namespace

Slicing plan_slices(WebgpuBackend& on, WebgpuSession& session, double steps, i64 groups,
                    i64 threads) {
  const double in_turn = steps / static_cast<double>(groups * threads) / thread_speed;
  if (steps <= negligible_steps) return {1, in_turn};
  const double together =
      steps / session.speed(steps / submission_seconds, [&] { return measure_speed(on, session); });
  const double slices =
      std::min(std::ceil(together / submission_seconds), static_cast<double>(groups));
  return {static_cast<i64>(slices), std::max(in_turn, together / slices)};
}

}  // namespace tercet::detail::webgpu
