// Fills a row of a sparse product by the recipe of an earlier row with the same signature. A recipe
// lists the terms of each vector of the result, so the sums stay in registers and no column is
// read.

#if defined(TERCET_SPGEMM_RECIPES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_SPGEMM_RECIPES_INL
#undef TERCET_SPGEMM_RECIPES_INL
#else
#define TERCET_SPGEMM_RECIPES_INL
#endif

#include "backend/cpu/pack-inl.hpp"
#include "backend/cpu/sparse/spgemm_shapes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

/// `sum` plus `factor` times the `run` of `terms`, which are spread over the `chosen` lanes. Only
/// AVX-512 has an instruction for that.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
inline constexpr bool can_spread = true;

HWY_INLINE Vec<float> add_spread(Vec<float> sum, float factor, const float* terms, u16 run,
                                 u16 chosen) {
  return {_mm512_mask3_fmadd_ps(_mm512_set1_ps(factor),
                                _mm512_maskz_expand_ps(chosen, _mm512_maskz_loadu_ps(run, terms)),
                                sum.raw, chosen)};
}

HWY_INLINE Vec<double> add_spread(Vec<double> sum, double factor, const double* terms, u16 run,
                                  u16 chosen) {
  const auto mask = static_cast<__mmask8>(chosen);
  return {_mm512_mask3_fmadd_pd(
      _mm512_set1_pd(factor),
      _mm512_maskz_expand_pd(mask, _mm512_maskz_loadu_pd(static_cast<__mmask8>(run), terms)),
      sum.raw, mask)};
}
#else
inline constexpr bool can_spread = false;
#endif

/// Operands have indices I, and the result indices O.
template <class T, class I, class O>
class Recipes {
 public:
  explicit Recipes(const Schedule& schedule) : memory_(schedule) {}

  /// False if the row has no recipe.
  HWY_INLINE bool fill(const Rows<T, I>& a, const Rows<T, I>& b, const ResultRow<T, O>& row) {
    if (!memory_.active()) return false;
    const Recipe* recipe = memory_.recall(a, row.index);
    if (recipe != nullptr) follow(*recipe, a, b, row);
    return recipe != nullptr;
  }

  /// Comes after a row that `fill` refused has got its columns in another way.
  HWY_INLINE void study(const Rows<T, I>& a, const Rows<T, I>& b, const ResultRow<T, O>& row) {
    if (memory_.is_worth_learning() && row.count <= longest_row && steps_.size() < most_steps) {
      learn(a, b, row);
    }
  }

 private:
  static constexpr bool spreads = can_spread && (same_type<T, float> || same_type<T, double>);
  static constexpr i64 width = spreads ? lanes<T> : 1;
  // Places in a row of B must fit a step.
  static constexpr i64 longest_row = 4096;
  // More would not stay in the second level of cache.
  static constexpr std::size_t most_steps = 1 << 17;

  /// The terms that one entry of A gives to one vector of the result.
  struct Step {
    u8 entry;
    /// Of the vector.
    u8 is_last;
    /// Of the first, in its row of B.
    u16 place;
    /// A bit for each term, and for each lane that takes one.
    u16 run;
    u16 lanes;
  };

  struct Recipe {
    i64 steps;
    i64 columns;
  };

  HWY_INLINE void follow(const Recipe& recipe, const Rows<T, I>& a, const Rows<T, I>& b,
                         const ResultRow<T, O>& row) {
    const i64 begin = a.offsets[row.index];
    const T* factors = a.values + begin;
    for (i64 e = 0, entries = a.offsets[row.index + 1] - begin; e < entries; ++e) {
      sources_[e] = b.values + b.offsets[a.indices[begin + e]];
    }
    const Step* step = steps_.data() + recipe.steps;
    for (i64 first = 0; first < row.count; first += width) {
      if constexpr (spreads) {
        const Tag<T> d;
        auto sum = hn::Zero(d);
        do {
          sum = add_spread(sum, factors[step->entry], sources_[step->entry] + step->place,
                           step->run, step->lanes);
        } while (step++->is_last == 0);
        hn::BlendedStore(sum, hn::FirstN(d, lesser(width, row.count - first)), d,
                         row.values + first);
      } else {
        T sum(0);
        do {
          sum = plus_product(sum, factors[step->entry], sources_[step->entry][step->place]);
        } while (step++->is_last == 0);
        row.values[first] = sum;
      }
    }
    const auto origin = static_cast<O>(memory_.origin());
    const O* columns = columns_.data() + recipe.columns;
    if constexpr (spreads) {
      const hn::ScalableTag<O> d;
      for (i64 first = 0; first < row.count; first += lanes<O>) {
        const auto inside = hn::FirstN(d, lesser(lanes<O>, row.count - first));
        const auto own = hn::Add(hn::MaskedLoad(inside, d, columns + first), hn::Set(d, origin));
        hn::BlendedStore(own, inside, d, row.columns + first);
      }
    } else {
      for (i64 e = 0; e < row.count; ++e) row.columns[e] = columns[e] + origin;
    }
  }

  HWY_NOINLINE void learn(const Rows<T, I>& a, const Rows<T, I>& b, const ResultRow<T, O>& row) {
    const I* inner = a.indices + a.offsets[row.index];
    const i64 entries = a.offsets[row.index + 1] - a.offsets[row.index];
    memory_.learn(a, row.index, {std::ssize(steps_), std::ssize(columns_)});
    std::array<u16, ShapeMemory<Recipe>::most_entries> places{};
    for (i64 first = 0; first < row.count; first += width) {
      const i64 count = lesser(width, row.count - first);
      for (i64 e = 0; e < entries; ++e) {
        Step step{static_cast<u8>(e), 0, places[e], 0, 0};
        const I* columns = b.indices + b.offsets[inner[e]];
        const i64 length = b.offsets[inner[e] + 1] - b.offsets[inner[e]];
        for (i64 lane = 0;
             places[e] < length && columns[places[e]] <= row.columns[first + count - 1];
             ++places[e]) {
          while (row.columns[first + lane] != columns[places[e]]) ++lane;
          step.run = static_cast<u16>(2 * step.run + 1);
          step.lanes |= 1U << lane;
        }
        if (step.lanes != 0) steps_.push_back(step);
      }
      steps_.back().is_last = 1;
    }
    for (i64 e = 0; e < row.count; ++e) {
      columns_.push_back(static_cast<O>(row.columns[e] - memory_.origin()));
    }
  }

  ShapeMemory<Recipe> memory_;
  std::vector<Step> steps_;
  /// Counted from the origin of the signature.
  std::vector<O> columns_;
  std::array<const T*, ShapeMemory<Recipe>::most_entries> sources_{};
};

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
