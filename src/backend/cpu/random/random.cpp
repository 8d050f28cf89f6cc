// A thread owns batches of units. A short batch is drawn in full, so that an element has the same
// bits wherever the work is cut.

#include "backend/interface/random.hpp"

#include <algorithm>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/random/blocks.hpp"
#include "backend/math/ordering.hpp"

namespace tercet::detail {

using namespace cpu;

namespace {

template <class T>
class Drawer {
 public:
  explicit Drawer(const Draw& draw)
      : draw_(draw),
        plan_(draw.plan()),
        scale_(static_cast<Real>(draw.scale)),
        shift_(static_cast<Real>(draw.shift)) {
    if (draw.seed.present()) plan_.stream.seed = *pointer<u64>(draw.seed);
  }

  template <Distribution L>
  void run() const {
    constexpr i64 size = batch_blocks * unit_size(L, sizeof(T));
    const double cost = batch_blocks * (L >= Distribution::gamma ? 25 : 6);
    parallel_ranges(ceil_div(plan_.count, size), cost, [&](i64 begin, i64 end) {
      for (i64 batch = begin; batch < end; ++batch) {
        T* const to = pointer<T>(draw_.out) + batch * size;
        const i64 count = lesser(size, plan_.count - batch * size);
        std::array<T, size> spare;  // NOLINT(cppcoreguidelines-pro-type-member-init)
        if constexpr (L <= Distribution::integers) {
          from_blocks<L>(batch * batch_blocks, count == size ? to : spare.data());
          if (count < size) std::copy_n(spare.data(), count, to);
        } else {
          with_parameters<L>(batch * batch_blocks, count, to);
        }
      }
    });
  }

 private:
  using Real = std::conditional_t<std::is_same_v<T, float>, float, double>;

  BlockBatch blocks(i64 first, u32 attempt = 0) const {
    BlockBatch batch;
    fill_batch(draw_.engine, plan_.stream, first, attempt, batch);
    return batch;
  }

  template <Distribution L>
  void from_blocks(i64 first, T* out) const {
    const BlockBatch batch = blocks(first);
    if constexpr (L == Distribution::bits) {
      for (i64 i = 0; i < batch_blocks; ++i) {
        for (int e = 0; e < 4; ++e) out[4 * i + e] = batch[e][i];
      }
    } else if constexpr (L == Distribution::integers) {
      for (i64 i = 0; i < batch_blocks; ++i) {
        const Words block{batch[0][i], batch[1][i], batch[2][i], batch[3][i]};
        out[i] = static_cast<T>(plan_.low + sampling::up_to(block, plan_.span));
      }
    } else {
      vectors_.units(draw_.distribution, batch, scale_, shift_, out);
    }
  }

  template <Distribution L>
  void with_parameters(i64 first, i64 count, T* out) const {
    Batch<T> a;
    Batch<T> b;
    const T* const all_a = pointer<T>(draw_.a);
    const T* const all_b = pointer<T>(draw_.b);
    for (i64 i = 0; i < batch_blocks; ++i) {
      const ParameterPlaces at = parameter_places(plan_, first + lesser(i, count - 1));
      a[i] = all_a[at.a];
      b[i] = all_b[at.b];
    }
    const bool tried = is_counted(draw_.engine);
    Batch<T> found;
    const u32 spent = tried ? first_tries<L>(first, a, b, found) : 0;
    for (i64 i = 0; i < count; ++i) {
      if (!tried || is_nan(found[i])) {
        found[i] = plain<L>({{draw_.engine, plan_.stream, first + i, spent}}, a[i], b[i]);
      }
      out[i] = found[i] * scale_ + shift_;
    }
  }

  template <Distribution L>
  __attribute__((noinline)) static T plain(sampling::Source<T> source, T a, T b) {
    return sampling::with_parameters<L, T>(source, a, b);
  }

  /// Settles most elements by their first blocks, and leaves NaN in the others. Gives the count of
  /// blocks that those need not take again.
  template <Distribution L>
  u32 first_tries(i64 first, const Batch<T>& a, const Batch<T>& b, Batch<T>& found) const {
    const BlockBatch batch = blocks(first);
    if constexpr (L == Distribution::bernoulli) {
      for (i64 i = 0; i < batch_blocks; ++i) {
        // The sign of a difference, since a comparison would become a branch that is often
        // mispredicted.
        const auto gap = unsigned_bits(sampling::uniform<T>(batch[0][i], batch[1][i]) - a[i]);
        found[i] = static_cast<T>(static_cast<int>(gap >> (8 * sizeof(T) - 1)));
      }
    } else if constexpr (L == Distribution::student_t) {
      vectors_.student_t(batch, a, found);
    } else if constexpr (L >= Distribution::poisson) {
      try_counts<L>(batch, a, b, found);
      return 1;
    } else {
      constexpr bool has_two = L >= Distribution::beta;
      std::array<Batch<T>, 4> parts;  // NOLINT(cppcoreguidelines-pro-type-member-init)
      vectors_.gamma(batch, blocks(first, 1), a, parts[0], parts[1]);
      if (has_two) vectors_.gamma(blocks(first, 2), blocks(first, 3), b, parts[2], parts[3]);
      constexpr int other = has_two ? 2 : 0;
      for (i64 i = 0; i < batch_blocks; ++i) {
        found[i] = sampling::from_gammas<L, T>({parts[0][i], parts[1][i]},
                                               {parts[other][i], parts[other + 1][i]}, a[i], b[i]);
      }
      return has_two ? 0 : 2;
    }
    return 0;
  }

  /// Neighbours that have the same parameters share the constants that follow from them.
  template <Distribution L>
  static void try_counts(const BlockBatch& batch, const Batch<T>& a, const Batch<T>& b,
                         Batch<T>& found) {
    for (i64 i = 0, end = 0; i < batch_blocks;) {
      while (end < batch_blocks && a[end] == a[i] && b[end] == b[i]) ++end;
      sampling::Counts<L, T> counts(a[i], b[i]);
      for (; i < end; ++i) {
        const T k = counts.attempt(
            sampling::pair_of<T>({batch[0][i], batch[1][i], batch[2][i], batch[3][i]}));
        found[i] = k < 0 ? not_a_number<T>() : k;
      }
    }
  }

  const Draw& draw_;
  DrawPlan plan_;
  Real scale_;
  Real shift_;
  VectorSampling<Real> vectors_ = vector_sampling<Real>();
};

template <Distribution L, class Narrow = float, class Wide = double>
void draw_either(const Draw& draw) {
  if (itemsize(draw.out.dtype) == 4) return Drawer<Narrow>(draw).template run<L>();
  Drawer<Wide>(draw).template run<L>();
}

}  // namespace

void Draw::on_cpu() const {
  using enum Distribution;
  switch (distribution) {
    case bits: return Drawer<u32>(*this).run<bits>();
    // The vector code tells these apart.
    case uniform:
    case normal:
    case exponential:
    case laplace:
    case lognormal: return draw_either<uniform>(*this);
    case integers: return draw_either<integers, i32, i64>(*this);
    case bernoulli: return draw_either<bernoulli>(*this);
    case student_t: return draw_either<student_t>(*this);
    case gamma: return draw_either<gamma>(*this);
    case log_gamma: return draw_either<log_gamma>(*this);
    case beta: return draw_either<beta>(*this);
    case fisher: return draw_either<fisher>(*this);
    case poisson: return draw_either<poisson>(*this);
    case binomial: return draw_either<binomial>(*this);
  }
}

}  // namespace tercet::detail
