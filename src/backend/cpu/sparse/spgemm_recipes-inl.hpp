// Fills a row of a sparse product by the recipe of an earlier row of the same kind. A recipe
// lists the terms of each vector of the result, so the sums stay in registers and no column is
// read.

#if defined(TERCET_SPGEMM_RECIPES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCET_SPGEMM_RECIPES_INL
#undef TERCET_SPGEMM_RECIPES_INL
#else
#define TERCET_SPGEMM_RECIPES_INL
#endif

#include "backend/cpu/sparse/spgemm-inl.hpp"
#include "backend/cpu/sparse/spgemm_shapes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tercet::detail::cpu::HWY_NAMESPACE {

/// `sum` plus `factor` times the `run` of `terms`, which are spread over the `chosen` lanes. Only
/// AVX-512 has an instruction for that. It works in place, since some processors would otherwise
/// wait for the old value of its register.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
inline constexpr bool can_spread = true;

HWY_INLINE Vec<float> add_spread(Vec<float> sum, float factor, const float* terms, u16 run,
                                 u16 chosen) {
  const auto loaded = _mm512_maskz_loadu_ps(run, terms);
  return {_mm512_mask3_fmadd_ps(_mm512_mask_expand_ps(loaded, chosen, loaded),
                                _mm512_set1_ps(factor), sum.raw, chosen)};
}

HWY_INLINE Vec<double> add_spread(Vec<double> sum, double factor, const double* terms, u16 run,
                                  u16 chosen) {
  const auto mask = static_cast<__mmask8>(chosen);
  const auto loaded = _mm512_maskz_loadu_pd(static_cast<__mmask8>(run), terms);
  return {_mm512_mask3_fmadd_pd(_mm512_mask_expand_pd(loaded, mask, loaded), _mm512_set1_pd(factor),
                                sum.raw, mask)};
}
#else
inline constexpr bool can_spread = false;
#endif

/// Operands have indices I, and the result indices O.
template <class T, class I, class O>
class Recipes {
 public:
  explicit Recipes(const Schedule& schedule) {
    if (!schedule.kinds) return;
    shapes_ = schedule.kinds->shapes();
    kinds_ = schedule.kinds->kinds();
  }

  /// Writes the row's columns, and by the next `finish` its values. False if it has no recipe.
  HWY_INLINE bool take(const Rows<T, I>& a, const Rows<T, I>& b, const Rows<T, O>& c,
                       const ResultRow<T, O>& row) {
    if (kinds_ == nullptr) return false;
    const u16 kind = kinds_[row.index];
    if (kind >= recipes_.size() || recipes_[kind].steps < 0) return false;
    Recipe& recipe = recipes_[kind];
    write_columns(columns_.data() + recipe.columns, origin_of(a, row.index), row);
    if (!std::exchange(recipe.is_open, true)) open_.push_back(kind);
    recipe.rows[recipe.waiting++] = row.index;
    if (recipe.waiting == together) {
      follow<together>(recipe, recipe.rows.data(), a, b, c);
      recipe.waiting = 0;
    }
    return true;
  }

  /// Sums the rows that still wait for others of their kind.
  HWY_NOINLINE void finish(const Rows<T, I>& a, const Rows<T, I>& b, const Rows<T, O>& c) {
    for (const u16 kind : open_) {
      Recipe& recipe = recipes_[kind];
      for (i64 i = 0; i < recipe.waiting; ++i) follow<1>(recipe, &recipe.rows[i], a, b, c);
      recipe.waiting = 0;
      recipe.is_open = false;
    }
    open_.clear();
  }

  /// Comes after a row that `take` refused has got its columns in another way.
  HWY_INLINE void study(const Rows<T, I>& a, const Rows<T, I>& b, const ResultRow<T, O>& row) {
    if (kinds_ != nullptr && kinds_[row.index] != 0 && row.count <= longest_row &&
        steps_.size() < most_steps) {
      learn(a, b, row);
    }
  }

 private:
  static constexpr bool spreads = can_spread && (same_type<T, float> || same_type<T, double>);
  static constexpr i64 width = spreads ? lanes<T> : 1;
  // So many rows share the reading of each step, and hide the latency of each other's sums.
  static constexpr i64 together = 4;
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
    /// Negative until it is learnt.
    i64 steps = -1;
    i64 columns = 0;
    /// The first `waiting` have yet to be summed.
    std::array<i64, together> rows{};
    int waiting = 0;
    /// Whether it is in `open_`.
    bool is_open = false;
  };

  /// The column from which the row's signature counts.
  HWY_INLINE O origin_of(const Rows<T, I>& a, i64 row) const {
    return static_cast<O>(static_cast<u32>(shapes_[a.indices[a.offsets[row]]]));
  }

  static HWY_INLINE void write_columns(const O* columns, O origin, const ResultRow<T, O>& row) {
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

  static HWY_INLINE auto zero() {
    if constexpr (spreads) {
      return hn::Zero(Tag<T>());
    } else {
      return T(0);
    }
  }

  template <i64 Count>
  HWY_NOINLINE void follow(const Recipe& recipe, const i64* rows, const Rows<T, I>& a,
                           const Rows<T, I>& b, const Rows<T, O>& c) {
    const i64 entries = a.offsets[rows[0] + 1] - a.offsets[rows[0]];
    const i64 count = c.offsets[rows[0] + 1] - c.offsets[rows[0]];
    const T* const b_values = b.values;
    const I* const b_offsets = b.offsets;
    const T* factors[Count];
    const I* inner[Count];
    T* results[Count];
    const auto each = [](const auto& call) HWY_ATTR {
#pragma GCC unroll 4
      for (i64 i = 0; i < Count; ++i) call(i);
    };
    each([&](i64 i) {
      factors[i] = a.values + a.offsets[rows[i]];
      inner[i] = a.indices + a.offsets[rows[i]];
      results[i] = c.values + c.offsets[rows[i]];
    });
    for (i64 e = 0; e < entries; ++e) {
      each([&](i64 i) { starts_[e][i] = b_offsets[inner[i][e]]; });
      // On a grid, later rows read on from the last of each run of neighbouring rows of B.
      if (e + 1 == entries || inner[0][e + 1] != inner[0][e] + 1) {
        const i64 passed = b_offsets[inner[Count - 1][e] + 1] - starts_[e][0];
        fetch_ahead(b_values + starts_[e][0], passed);
      }
    }
    const Step* step = steps_.data() + recipe.steps;
    for (i64 first = 0; first < count; first += width) {
      decltype(zero()) sums[Count];
      each([&](i64 i) HWY_ATTR { sums[i] = zero(); });
      do {
        const i64 entry = step->entry;
        const I* starts = starts_[entry];
        const T* terms = b_values + step->place;
        each([&](i64 i) HWY_ATTR {
          if constexpr (spreads) {
            sums[i] =
                add_spread(sums[i], factors[i][entry], terms + starts[i], step->run, step->lanes);
          } else {
            sums[i] = plus_product(sums[i], factors[i][entry], terms[starts[i]]);
          }
        });
      } while (step++->is_last == 0);
      each([&](i64 i) HWY_ATTR {
        if constexpr (spreads) {
          const Tag<T> d;
          hn::BlendedStore(sums[i], hn::FirstN(d, lesser(width, count - first)), d,
                           results[i] + first);
        } else {
          results[i][first] = sums[i];
        }
      });
    }
  }

  HWY_NOINLINE void learn(const Rows<T, I>& a, const Rows<T, I>& b, const ResultRow<T, O>& row) {
    const I* inner = a.indices + a.offsets[row.index];
    const i64 entries = a.offsets[row.index + 1] - a.offsets[row.index];
    const u16 kind = kinds_[row.index];
    if (kind >= recipes_.size()) recipes_.resize(kind + 1);
    recipes_[kind] = {std::ssize(steps_), std::ssize(columns_)};
    std::array<u16, RowKinds::most_entries> places{};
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
      columns_.push_back(static_cast<O>(row.columns[e] - origin_of(a, row.index)));
    }
  }

  const u64* shapes_ = nullptr;
  const u16* kinds_ = nullptr;
  /// By kind.
  std::vector<Recipe> recipes_;
  /// The kinds that may have rows waiting.
  std::vector<u16> open_;
  std::vector<Step> steps_;
  /// Counted from the origin of the signature.
  std::vector<O> columns_;
  /// Of the row of B for each entry, in each of the rows that are being summed.
  I starts_[RowKinds::most_entries][together];
};

}  // namespace tercet::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
