#include "io/triplets.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <vector>

#include "core/dispatch.hpp"
#include "io/host_vector.hpp"
#include "runtime/thread_pool.hpp"
#include "sparse/pattern.hpp"
#include "tercet/rearrange.hpp"
#include "tercet/sorting.hpp"

namespace tercet::detail {

namespace {

// With more rows than this for each entry, offsets for all would be most of the memory.
constexpr i64 most_rows_per_entry = 4;
// Below this, an insertion sort in place is the quicker.
constexpr i64 short_row = 32;

template <class T>
T checked_sum(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (T sum = 0; !__builtin_add_overflow(a, b, &sum)) return sum;
    fail<BadLine>("repeated entries add up to more than {} holds", to_string(dtype_of<T>));
  } else {
    return a + b;
  }
}

/// Stable.
template <class I, class T>
void sort_row(I* cols, T* values, i64 count) {
  if (count <= short_row) {
    for (i64 e = 1; e < count; ++e) {
      const I col = cols[e];
      const T value = values[e];
      i64 at = e;
      for (; at > 0 && cols[at - 1] > col; --at) {
        cols[at] = cols[at - 1];
        values[at] = values[at - 1];
      }
      cols[at] = col;
      values[at] = value;
    }
  } else if (!std::is_sorted(cols, cols + count)) {
    std::vector<std::pair<i64, i64>> order(count);
    for (i64 e = 0; e < count; ++e) order[e] = {cols[e], e};
    std::sort(order.begin(), order.end());
    const std::vector<T> given(values, values + count);
    for (i64 e = 0; e < count; ++e) {
      cols[e] = static_cast<I>(order[e].first);
      values[e] = given[order[e].second];
    }
  }
}

/// A counting sort by rows, then a sort within each.
template <class I, class T>
class Compressor {
 public:
  explicit Compressor(const Triplets& given)
      : given_(given),
        rows_(given.shape[0]),
        offsets_(zeros({rows_ + 2}, {dtype_of<I>, host()})),
        starts_(host_data<I>(offsets_)) {}

  SparseMatrix run() {
    each_entry([&](I row, I /*col*/, T /*value*/) { ++starts_[row + 2]; });
    std::partial_sum(starts_, starts_ + rows_ + 2, starts_);
    const Array indices = empty({starts_[rows_ + 1]}, {dtype_of<I>, host()});
    const Array data = empty(indices.shape(), {dtype_of<T>, host()});
    I* cols = host_data<I>(indices);
    T* values = host_data<T>(data);
    // Each row's cursor ends where the next row starts.
    each_entry([&](I row, I col, T value) {
      const I at = starts_[row + 1]++;
      cols[at] = col;
      values[at] = value;
    });
    if (sort_rows(cols, values)) sum_repeats(cols, values);
    const Slice used{.stop = starts_[rows_]};
    return Internals::sparse(
        Format::csr,
        std::make_shared<Pattern>(rows_, given_.shape[1], indices.slice(0, used),
                                  offsets_.slice(0, {.stop = -1})),
        data.slice(0, used));
  }

 private:
  template <class Visit>
  void each_entry(const Visit& visit) const {
    const I* rows = host_data<I>(given_.rows);
    const I* cols = host_data<I>(given_.cols);
    const T* values = host_data<T>(given_.values);
    const Symmetry symmetry = given_.symmetry;
    for (i64 e = 0, count = given_.values.size(); e < count; ++e) {
      visit(rows[e], cols[e], values[e]);
      if (symmetry != Symmetry::general && rows[e] != cols[e])
        visit(cols[e], rows[e], mirrored(values[e], symmetry));
    }
  }

  /// Says whether some entry is repeated.
  bool sort_rows(I* cols, T* values) const {
    std::atomic<bool> repeats = false;
    const double cost = 10 * static_cast<double>(starts_[rows_]) / static_cast<double>(rows_ + 1);
    parallel_ranges(rows_, cost + 1, [&](i64 begin, i64 end) {
      for (i64 i = begin; i < end; ++i) {
        I* last = cols + starts_[i + 1];
        sort_row(cols + starts_[i], values + starts_[i], starts_[i + 1] - starts_[i]);
        if (std::adjacent_find(cols + starts_[i], last) != last) repeats = true;
      }
    });
    return repeats;
  }

  void sum_repeats(I* cols, T* values) {
    I kept = 0;
    for (i64 i = 0, e = 0; i < rows_; ++i) {
      for (; e < starts_[i + 1]; ++e) {
        if (kept > starts_[i] && cols[kept - 1] == cols[e]) {
          values[kept - 1] = checked_sum(values[kept - 1], values[e]);
        } else {
          cols[kept] = cols[e];
          values[kept++] = values[e];
        }
      }
      starts_[i + 1] = kept;
    }
  }

  const Triplets& given_;
  i64 rows_;
  Array offsets_;
  I* starts_;
};

SparseMatrix compress(Triplets triplets) {
  const i64 most = triplets.values.size() * (triplets.symmetry == Symmetry::general ? 1 : 2);
  const DType index =
      choose_index_dtype("load", host(), {}, triplets.shape[0] + 2, triplets.shape[1], most);
  triplets.rows = triplets.rows.astype(index);
  triplets.cols = triplets.cols.astype(index);
  return dispatch_index(index, [&]<class I>() {
    switch (triplets.values.dtype()) {
      case DType::complex128: return Compressor<I, std::complex<double>>(triplets).run();
      case DType::int64: return Compressor<I, i64>(triplets).run();
      case DType::uint64: return Compressor<I, u64>(triplets).run();
      default: return Compressor<I, double>(triplets).run();
    }
  });
}

/// COO, by way of the matrix without the rows and columns that are both empty.
SparseMatrix assemble_scarce(const Triplets& triplets) {
  const i64 count = triplets.values.size();
  const auto [used, ranks] = unique_inverse(concat({triplets.rows, triplets.cols}));
  const SparseMatrix a = compress({{used.size(), used.size()},
                                   triplets.symmetry,
                                   ranks.slice(0, {.stop = count}),
                                   ranks.slice(0, {.start = count}),
                                   triplets.values});
  return sparse::coo_array(a.data(), gather(used, a.row()), gather(used, a.col()), triplets.shape);
}

}  // namespace

SparseMatrix assemble(Triplets triplets, Format wanted) {
  const bool by_columns = wanted == Format::csc;
  if (triplets.shape[by_columns ? 1 : 0] > most_rows_per_entry * triplets.values.size()) {
    return assemble_scarce(triplets);
  }
  if (!by_columns) return compress(std::move(triplets));
  return compress({{triplets.shape[1], triplets.shape[0]},
                   triplets.symmetry,
                   triplets.cols,
                   triplets.rows,
                   triplets.values})
      .T();
}

}  // namespace tercet::detail
