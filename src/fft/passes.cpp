// A transform as Stockham passes. A length with a large prime factor becomes Bluestein's
// convolution, whose products ride on the first and last pass of two longer transforms.

#include "fft/passes.hpp"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <vector>

#include "backend/math/unit_roots.hpp"
#include "core/wide.hpp"
#include "runtime/recording.hpp"
#include "runtime/thread_pool.hpp"
#include "tercet/fft.hpp"

namespace tercet::detail {

namespace {

// Lines that are read across take this many to fill a sector of memory.
constexpr i64 fewest_lines = 4;
// The least recently used plans go once either is passed.
constexpr std::size_t most_plans = 64;
constexpr i64 most_plan_bytes = i64{1} << 30;

struct Plan {
  struct Step {
    i64 radix;
    Array stage_roots;
  };

  /// Of the passes: the transform's own, or the convolution's.
  i64 length = 0;
  Array roots;
  std::vector<Step> steps;
  /// For a convolution: exp(-pi i k^2 / n), and the conjugate spectrum of its conjugate.
  Array chirp;
  Array filter;

  i64 bytes() const {
    return (roots.size() + chirp.size() + filter.size()) * itemsize(roots.dtype());
  }
};

/// In descending order; empty for 1, and if one of them has no butterfly.
std::vector<i64> small_prime_factors(i64 n) {
  std::vector<i64> factors;
  for (i64 p = 2; p <= largest_butterfly; ++p) {
    for (; n % p == 0; n /= p) factors.insert(factors.begin(), p);
  }
  return n == 1 ? factors : std::vector<i64>();
}

/// Few radices of about one size, none above `largest`.
std::vector<i64> choose_radices(i64 length, i64 largest) {
  const std::vector<i64> factors = small_prime_factors(length);
  for (std::size_t count = 1;; ++count) {
    std::vector<i64> radices(count, 1);
    for (const i64 factor : factors) *std::ranges::min_element(radices) *= factor;
    if (std::ranges::max(radices) <= largest) return radices;
  }
}

Array upload_table(Backend& on, DType dtype, i64 size, FunctionRef<c128(i64)> entry) {
  Array table = allocate(on, dtype, {size});
  const auto fill = [&]<class T>(std::vector<T> values) {
    parallel_ranges(size, 40, [&](i64 begin, i64 end) {
      for (i64 i = begin; i < end; ++i) values[i] = convert<T>(entry(i));
    });
    on.upload(*Internals::buffer(table), 0, values.data(), size * itemsize(dtype));
  };
  if (dtype == DType::complex64) {
    fill(std::vector<c64>(size));
  } else {
    fill(std::vector<c128>(size));
  }
  return table;
}

Array stage_table(Backend& on, DType dtype, i64 radix) {
  std::vector<c128> roots(radix, c128{1});
  for (i64 done = 1; done < radix;) {
    const i64 order = done * stage_radix(static_cast<int>(radix / done));
    for (i64 e = done; e < order; ++e) roots[e - 1] = unit_root(e % done * (e / done), order);
    done = order;
  }
  return upload_table(on, dtype, radix, [&](i64 i) { return roots[i]; });
}

/// `whole` has the operands, and what happens to the first pass's input and the last one's output.
void run_passes(Backend& on, const Plan& plan, const FourierPass& whole) {
  const Shape shape{whole.in.batch, plan.length, whole.in.cols};
  std::vector<Array> between;
  while (between.size() < lesser<std::size_t>(plan.steps.size() - 1, 2)) {
    between.push_back(allocate(on, plan.roots.dtype(), shape));
  }
  i64 done = 1;
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    FourierPass pass = whole;
    pass.length = plan.length;
    pass.radix = plan.steps[i].radix;
    pass.done = done;
    pass.roots = span_of(plan.roots);
    pass.stage_roots = span_of(plan.steps[i].stage_roots);
    if (i > 0) {
      pass.in = matrices_of(between[(i - 1) % 2]);
      pass.mirrored = 0;
      pass.conjugate_in = false;
      pass.weights_in = {};
    }
    if (i + 1 < plan.steps.size()) {
      pass.out = matrices_of(between[i % 2]);
      pass.weights_out = {};
      pass.conjugate_out = false;
      pass.scale = 1;
    }
    on.run(pass);
    done *= pass.radix;
  }
}

/// The least power of two times 8, 9, 10, 12 or 14 that holds the convolution of `n` terms.
i64 convolution_length(i64 n) {
  const i64 unit = static_cast<i64>(std::bit_floor(static_cast<u64>(2 * n - 1))) / 8;
  const i64 units = ceil_div(2 * n - 1, unit);
  return unit * (units > 10 ? round_up(units, 2) : units);
}

void add_convolution(Backend& on, Plan& plan, i64 n) {
  const DType dtype = plan.roots.dtype();
  // It is laid out as the filter needs it: with its mirror image at the end, and zeros between.
  plan.chirp = upload_table(on, dtype, plan.length, [&](i64 i) {
    const i64 k = lesser(i, plan.length - i);
    return k < n ? unit_root(multiply_divide(k, k, 2 * n).remainder, 2 * n) : c128{0};
  });
  plan.filter = allocate(on, dtype, {plan.length});
  const auto column = [&](const Array& x) {
    return matrices_of(view_of(x, {plan.length, 1}, {1, 1}));
  };
  run_passes(on, plan,
             {.in = column(plan.chirp),
              .out = column(plan.filter),
              .conjugate_in = true,
              .conjugate_out = true,
              .scale = 1 / static_cast<double>(plan.length)});
}

Plan make_plan(Backend& on, DType dtype, i64 n, bool across) {
  const Unrecorded kept;
  const bool direct = n == 1 || !small_prime_factors(n).empty();
  Plan plan;
  const i64 length = direct ? n : convolution_length(n);
  plan.length = length;
  plan.roots = upload_table(on, dtype, fine_roots + ceil_div(length, fine_roots), [&](i64 i) {
    return unit_root(i < fine_roots ? i % length : (i - fine_roots) * fine_roots, length);
  });
  const i64 capacity = on.run(PassCapacity{dtype});
  const i64 largest = across || length > capacity ? capacity / fewest_lines : capacity;
  for (const i64 radix : choose_radices(length, largest)) {
    plan.steps.push_back({radix, stage_table(on, dtype, radix)});
  }
  if (!direct) add_convolution(on, plan, n);
  return plan;
}

class PlanCache {
 public:
  static PlanCache& instance() {
    static auto* cache = new PlanCache;  // never destroyed: the drivers may be gone by then
    return *cache;
  }

  std::shared_ptr<const Plan> get(Backend& on, DType dtype, i64 length, bool across) {
    const Key key{&on, on.live_generation(), dtype, length, across};
    {
      const std::scoped_lock lock(mutex_);
      const auto found = std::ranges::find(entries_, key, &Entry::key);
      if (found != entries_.end()) {
        entries_.splice(entries_.begin(), entries_, found);
        return found->plan;
      }
    }
    auto plan = std::make_shared<const Plan>(make_plan(on, dtype, length, across));
    std::list<Entry> dropped;  // freed after the lock
    const std::scoped_lock lock(mutex_);
    entries_.push_front({key, plan});
    i64 bytes = 0;
    for (const Entry& entry : entries_) bytes += entry.plan->bytes();
    while (entries_.size() > most_plans || (entries_.size() > 1 && bytes > most_plan_bytes)) {
      bytes -= entries_.back().plan->bytes();
      dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
    }
    return plan;
  }

  void clear() {
    std::list<Entry> dropped;
    const std::scoped_lock lock(mutex_);
    dropped.swap(entries_);
  }

 private:
  struct Key {
    /// The plan's tables keep it alive.
    const Backend* on;
    u64 generation;
    DType dtype;
    i64 length;
    bool across;

    bool operator==(const Key&) const = default;
  };
  struct Entry {
    Key key;
    std::shared_ptr<const Plan> plan;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;
};

}  // namespace

void transform_in_passes(Backend& on, const FourierTransform& job) {
  const bool to_real = !is_complex(job.out.dtype);
  const DType dtype = to_real ? job.in.dtype : job.out.dtype;
  const auto plan = PlanCache::instance().get(on, dtype, job.length, job.in.cols > 1);
  // The inverse is the conjugate of the forward transform of the conjugate.
  FourierPass whole{.in = job.in,
                    .out = job.out,
                    .mirrored = to_real ? job.length : 0,
                    .conjugate_in = job.inverse,
                    .conjugate_out = job.inverse,
                    .scale = job.scale};
  if (plan->length == job.length) return run_passes(on, *plan, whole);

  const Array spectrum = allocate(on, dtype, {job.in.batch, plan->length, job.in.cols});
  whole.out = matrices_of(spectrum);
  whole.weights_in = span_of(plan->chirp);
  whole.weights_out = span_of(plan->filter);
  whole.conjugate_out = true;
  whole.scale = 1;
  run_passes(on, *plan, whole);
  run_passes(on, *plan,
             {.in = whole.out,
              .out = job.out,
              .weights_out = whole.weights_in,
              .conjugate_out = !job.inverse,
              .scale = job.scale});
}

}  // namespace tercet::detail

void tercet::fft::clear_plans() { detail::PlanCache::instance().clear(); }
