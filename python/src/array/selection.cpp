// Taking, sorting, searching, sets and sequences.

#include "array/operands.hpp"
#include "binding/class.hpp"
#include "modules.hpp"
#include "tercet/grids.hpp"
#include "tercet/indexing.hpp"
#include "tercet/math.hpp"
#include "tercet/parts.hpp"
#include "tercet/sequences.hpp"
#include "tercet/sorting.hpp"

namespace tercet::python {

namespace {

enum class SearchSide : std::uint8_t { left, right };

/// An array of integers. An empty list counts as one, though it has no dtype of its own.
struct Indices {
  Array value;
};

struct PadWidths {
  std::vector<std::pair<std::int64_t, std::int64_t>> pairs;
};

}  // namespace

template <>
inline const Words<SearchSide> words<SearchSide> = {{"left", SearchSide::left},
                                                    {"right", SearchSide::right}};
template <>
inline const Words<PadMode> words<PadMode> = {{"constant", PadMode::constant},
                                              {"edge", PadMode::edge},
                                              {"reflect", PadMode::reflect},
                                              {"symmetric", PadMode::symmetric},
                                              {"wrap", PadMode::wrap}};

template <>
struct Caster<Indices> : Annotated<"tercet.typing.ArrayLike"> {
  static Indices from_python(const Argument& given) {
    const bool untyped = is_tuple_or_list(given.object) && nb::len(given.object) == 0;
    return {convert<Array>(untyped ? given.with(python::from_python("numpy", "empty")(0, "int64"))
                                   : given)};
  }
};

/// From one width, a pair, or a sequence of pairs.
template <>
struct Caster<PadWidths> : Annotated<
                               "int | collections.abc.Sequence[int] | "
                               "collections.abc.Sequence[collections.abc.Sequence[int]]"> {
  static PadWidths from_python(const Argument& given) {
    const nb::tuple whole =
        is_sequence(given.object) ? nb::tuple(given.object) : nb::make_tuple(given.object);
    const auto count = [](nb::handle item) { return is_sequence(item) ? nb::len(item) : 0; };
    bool regular = true;
    for (const nb::handle item : whole) regular = regular && count(item) == count(whole[0]);
    const bool nested = !whole.empty() && is_sequence(whole[0]);
    PadWidths widths;
    for (const nb::handle item : nested ? whole : nb::make_tuple(whole)) {
      if (!regular || count(item) < 1 || count(item) > 2) {
        throw ArgumentError("pad: " + describe(given.object) + " is not a width or pairs of them");
      }
      const Shape ends = convert<Shape>(given.with(item));
      widths.pairs.emplace_back(ends[0], ends[-1]);
    }
    return widths;
  }
};

namespace {

template <auto Reduce>
Array by_segments(const Array& x, const Indices& ids, std::optional<std::int64_t> count) {
  return Reduce(x, ids.value, count);
}

template <bool Exactly>
std::vector<Array> pieces(const Array& x, const Unconverted<"tercet.typing.ArrayLike">& where,
                          int axis) {
  const nb::object given = nb::hasattr(where.object, "tolist") ? where.object.attr("tolist")()
                                                               : nb::borrow(where.object);
  if (is_sequence(given)) {
    return split(x, convert<std::vector<std::int64_t>>(where.with(nb::tuple(given))), axis);
  }
  const auto sections = convert<std::int64_t>(where.with(given));
  return Exactly ? split(x, sections, axis) : array_split(x, sections, axis);
}

Array taken(const Array& x, const Indices& indices, std::optional<int> axis) {
  return take(x, indices.value, axis);
}

Array searched(const Array& x1, const Beside<0>& x2, SearchSide side,
               const std::optional<Array>& sorter) {
  return searchsorted(x1, x2, {side == SearchSide::right, sorter});
}

void bind_taking(nb::handle m) {
  def(m, "split(x, /, indices_or_sections, axis=0)", pieces<true>,
      "Views of that many equal pieces, or of the pieces between those positions.");
  def(m, "array_split(x, /, indices_or_sections, axis=0)", pieces<false>,
      "As `split`, but the first pieces are longer by one where the size leaves a remainder.");
  def(m, "sliding_window_view(x, /, window_shape, axis=None)", sliding_window_view,
      "A read-only view of every window, whose own positions are new axes at the end.");
  def(m, "diag(x, /, k=0)", diag,
      "The matrix with a vector on diagonal `k`, or a read-only view of that diagonal of a "
      "matrix.");
  def(m, "diagflat(x, /, k=0)", diagflat, "`diag` of the flattened array.");
  def(m, "take(x, indices, /, axis=None)", taken,
      "The entries at `indices` along `axis`, or of the flattened array. Waits to check them.");
  def(m, "take_along_axis(x, indices, /, axis=-1)", take_along_axis,
      "Looks each line of `indices` up in the same line of `x`. Waits to check them.");
  def(
      m, "nonzero(x, /)", [](const Array& x) { return TupleOf<Array>{nonzero(x)}; },
      "For each dimension, the indices of the nonzero values. Waits for their count.");
  def(
      m, "count_nonzero(x, /, axis=None, *, keepdims=False)",
      [](const Array& x, const std::optional<Axes>& axis, bool keepdims) {
        return count_nonzero(x, {axis, keepdims});
      },
      "How many values are not zero.");
  def(m, "segment_sum(x, segment_ids, /, num_segments=None)", by_segments<segment_sum>,
      "Row i sums the rows of `x` whose id is i. The ids may come in any order. Waits.");
  def(m, "segment_mean(x, segment_ids, /, num_segments=None)", by_segments<segment_mean>,
      "As `segment_sum`. An empty segment gives 0.");
  def(m, "segment_prod(x, segment_ids, /, num_segments=None)", by_segments<segment_prod>,
      "As `segment_sum`. An empty segment gives 1.");
  def(m, "segment_max(x, segment_ids, /, num_segments=None)", by_segments<segment_max>,
      "As `segment_sum`. An empty segment gives the dtype's lowest value, or minus infinity.");
  def(m, "segment_min(x, segment_ids, /, num_segments=None)", by_segments<segment_min>,
      "As `segment_sum`. An empty segment gives the dtype's highest value, or infinity.");
}

template <auto Sort>
Array sorted(const Array& x, int axis, bool descending, bool /*stable*/) {
  return Sort(x, {axis, descending});
}

template <auto Locate>
Array located(const Array& x, std::optional<int> axis, bool keepdims) {
  return Locate(x, {axis, keepdims});
}

void bind_sorting(nb::handle m) {
  def(m, "sort(x, /, axis=-1, *, descending=False, stable=True)", sorted<sort>,
      "A sorted copy, with NaN above every number. It is stable whatever `stable` says.");
  def(m, "argsort(x, /, axis=-1, *, descending=False, stable=True)", sorted<argsort>,
      "The indices that `sort` takes.");
  def_result<TopkResult, &TopkResult::values, &TopkResult::indices>(m,
                                                                    "TopkResult(values, indices)");
  def(
      m, "topk(x, k, /, axis=-1, *, largest=True)",
      [](const Array& x, std::int64_t k, int axis, bool largest) {
        return topk(x, k, {axis, largest});
      },
      "The `k` largest values, the largest first, or else the smallest. It costs a sort.");
  def(m, "argmax(x, /, axis=None, *, keepdims=False)", located<argmax>,
      "The index of the first largest value, or of the first NaN.");
  def(m, "argmin(x, /, axis=None, *, keepdims=False)", located<argmin>,
      "The index of the first smallest value, or of the first NaN.");
  def(m, "searchsorted(x1, x2, /, side='left', sorter=None)", searched,
      "Where each of `x2` would go in the ascending vector `x1`, or in `x1[sorter]`.");
}

void bind_sets(nb::handle m) {
  using All = UniqueResult;
  using Counts = UniqueCountsResult;
  using Inverse = UniqueInverseResult;
  def_result<All, &All::values, &All::indices, &All::inverse_indices, &All::counts>(
      m, "UniqueAllResult(values, indices, inverse_indices, counts)");
  def_result<Counts, &Counts::values, &Counts::counts>(m, "UniqueCountsResult(values, counts)");
  def_result<Inverse, &Inverse::values, &Inverse::inverse_indices>(
      m, "UniqueInverseResult(values, inverse_indices)");
  def(m, "unique_all(x, /)", unique_all,
      "`unique_values`, where each first occurs, the inverse indices, and the counts.");
  def(m, "unique_counts(x, /)", unique_counts, "`unique_values`, and how often each occurs.");
  def(m, "unique_inverse(x, /)", unique_inverse,
      "`unique_values`, and where each element of `x` is among them.");
  def(m, "unique_values(x, /)", unique_values,
      "The distinct values, ascending; each NaN is distinct. Waits for their count.");
  def(
      m, "isin(x1, x2, /, *, invert=False)",
      [](const Beside<1>& x1, const Beside<0>& x2, bool invert) { return isin(x1, x2, invert); },
      "Whether each element of `x1` is in `x2`, or with `invert`, is not.");
}

template <auto Accumulate>
Array running(const Array& x, std::optional<int> axis, std::optional<DType> dtype,
              bool include_initial) {
  return Accumulate(x, {axis, dtype, include_initial});
}

Array repeated(const Array& x, const Unconverted<"tercet.typing.ArrayLike">& repeats,
               std::optional<int> axis) {
  const auto with = [&](const auto& counts) {
    return without_gil([&] { return repeat(x, counts, axis); });
  };
  if (PyLong_Check(repeats.object.ptr())) return with(convert<std::int64_t>(repeats));
  return with(convert<Indices>(repeats).value);
}

void bind_sequences(nb::handle m) {
  using End = const std::optional<Beside<0>>&;
  def(m, "cumulative_sum(x, /, *, axis=None, dtype=None, include_initial=False)",
      running<cumulative_sum>,
      "Running sums. Integers and bools give 64-bit integers unless `dtype` is given.");
  def(m, "cumulative_prod(x, /, *, axis=None, dtype=None, include_initial=False)",
      running<cumulative_prod>,
      "Running products. On a GPU the product of any stretch of the values must be in range.");
  def(
      m, "diff(x, /, n=1, axis=-1, prepend=None, append=None)",
      [](const Array& x, std::int64_t n, int axis, End prepend, End append) {
        return diff(x, {axis, n, prepend, append});
      },
      "`x[i + 1] - x[i]` along an axis, `n` times over; for bools, whether they differ.");
  Class<Array>()
      .def("repeat(self, repeats, axis=None)", repeated, "As `tercet.repeat`.")
      .def("take(self, indices, axis=None)", taken, "As `tercet.take`.")
      .def("searchsorted(self, v, side='left', sorter=None)", searched,
           "As `tercet.searchsorted`.");
  def(m, "repeat(x, repeats, /, axis=None)", repeated,
      R"(Each entry along `axis`, or of the flattened array, that many times.

Waits if `repeats` is an array.)");
  def(
      m, "pad(x, /, pad_width, mode='constant', *, constant_values=0)",
      [](const Array& x, const PadWidths& widths, PadMode mode, const FollowedNumber& value) {
        Array padded = pad(x, widths.pairs, {mode, value.number});
        if (!value.array || mode != PadMode::constant) return padded;
        const Array inside = pad(ones_like(x, {DType::bool_}), widths.pairs);
        return where(inside, padded, value.like(x));
      },
      "`x` with entries around it: one width, a pair (before, after), or a pair for each axis.");
}

}  // namespace

void bind_selection(nb::handle m) {
  bind_taking(m);
  bind_sorting(m);
  bind_sets(m);
  bind_sequences(m);
}

}  // namespace tercet::python
