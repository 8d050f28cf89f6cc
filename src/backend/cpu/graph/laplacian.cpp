// A graph's Laplacian. A degree is summed in the order of the entries.

#include "backend/cpu/host_views.hpp"
#include "backend/interface/graph.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail {

using namespace cpu;

void SumDegrees::on_cpu() const {
  dispatch_product(degrees.dtype, [&]<class T>() {
    const Rows<T, i32> a(edges);
    T* const sums = pointer<T>(degrees);
    for (i64 row = 0; row < edges.rows; ++row) {
      i64 length = 1;
      for (i64 p = a.offsets[row], end = a.offsets[row + 1]; p < end; ++p) {
        if (a.indices[p] == row) continue;
        T& sum = sums[by_rows ? row : a.indices[p]];
        sum = sum + a.values[p];
        ++length;
      }
      pointer<i64>(counts)[row] = length;
    }
  });
}

void FillLaplacian::on_cpu() const {
  dispatch_product(diagonal.dtype, [&]<class T>() {
    parallel_rows(pointer<i32>(c.offsets), c.rows, 1, [&](i64 begin, i64 end) {
      const Rows<T, i32> a(edges);
      const Rows<T, i32> to(c);
      const T* const factors = pointer<T>(scale);
      for (auto row = static_cast<i32>(begin); row < end; ++row) {
        // An entry past the diagonal moves up a place, unless the row has a self-loop to replace.
        const i64 shift = to.offsets[row] - a.offsets[row];
        const i64 added = to.offsets[row + 1] - a.offsets[row + 1] - shift;
        i64 own = to.offsets[row];
        for (i64 p = a.offsets[row], last = a.offsets[row + 1]; p < last; ++p) {
          const i32 column = a.indices[p];
          const i64 q = p + shift + added * i64{column > row};
          const T weight = a.values[p];
          to.indices[q] = column;
          to.values[q] = T(0) - (factors ? weight * factors[row] * factors[column] : weight);
          own += i64{column < row};
        }
        to.indices[own] = row;
        to.values[own] = pointer<T>(diagonal)[row];
      }
    });
  });
}

}  // namespace tercet::detail
