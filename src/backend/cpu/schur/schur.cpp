// Each thread takes whole matrices.

#include "backend/interface/schur.hpp"

#include <limits>

#include "backend/cpu/host_views.hpp"
#include "backend/cpu/schur/team.hpp"
#include "backend/cpu/scratch.hpp"
#include "backend/math/schur_balance.hpp"
#include "backend/math/schur_order.hpp"
#include "backend/math/schur_recurrence.hpp"
#include "backend/math/schur_vectors.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail {

using namespace cpu;
using namespace general;

namespace {

template <class T>
Rowwise<T> rowwise(const Matrices& a, i64 index) {
  return {a.present() ? matrix<T>(a, index).data : nullptr, a.row_stride};
}

/// Null for an absent span.
template <class T>
T* element(const Span& x, i64 index) {
  return x.present() ? pointer<T>(x) + index : nullptr;
}

/// Calls `work.operator()<T>(team, begin, end)` on ranges of the batch. A matrix costs about
/// `cubic` n³ nanoseconds, and 20 for each entry.
template <class Work>
void share_batch(const Matrices& a, double cubic, const Work& work) {
  const auto n = static_cast<double>(a.rows);
  dispatch_float(a.dtype, [&]<class T>() {
    const auto team = LoneTeam<T>::fastest(a.dtype);
    parallel_ranges(a.batch, n * n * (20 + cubic * n),
                    [&](i64 begin, i64 end) { work.template operator()<T>(team, begin, end); });
  });
}

/// Padded rows for a matrix, its basis and two vectors.
template <class T>
class Stage {
 public:
  using Form = SchurForm<T, LoneTeam<T>>;

  Stage(const LoneTeam<T>& team, const Matrices& h, const Matrices& basis)
      : h_(h),
        basis_(basis),
        pitch_(padded_pitch<T>(h.rows)),
        size_(((basis.present() ? 2 : 1) * h.rows + 2) * pitch_),
        room_(size_),
        form_{team,
              {&room_[2 * pitch_], pitch_},
              {basis.present() ? &room_[(2 + h.rows) * pitch_] : nullptr, pitch_},
              h.rows} {}

  /// The last matrix may have left anything in the padding.
  const Form& cleared() const {
    std::fill_n(room_.data(), size_, T(0));
    return form_;
  }
  T* vector(i64 which) const { return &room_[which * pitch_]; }
  Form home(i64 index) const {
    return {form_.team, rowwise<T>(h_, index), rowwise<T>(basis_, index), h_.rows};
  }

 private:
  const Matrices& h_;
  const Matrices& basis_;
  i64 pitch_;
  i64 size_;
  Scratch<T> room_;
  Form form_;
};

}  // namespace

i64 LargestGeneralOrder::on_cpu() { return std::numeric_limits<i32>::max(); }

void Balance::on_cpu() const {
  const i64 n = a.rows;
  share_batch(a, 0, [&]<class T>(const LoneTeam<T>& team, i64 begin, i64 end) {
    using R = Real<T>;
    const Scratch<i32> integers(2 * n);
    const Scratch<R> line(n);
    for (i64 i = begin; i < end; ++i) {
      Balancing<T, LoneTeam<T>, Matrix<T>> balancing{team,
                                                     matrix<T>(a, i),
                                                     rowwise<T>(b, i),
                                                     rowwise<T>(basis, i),
                                                     element<R>(scales, i * n),
                                                     element<R>(lift, i),
                                                     graded,
                                                     n,
                                                     &integers[0],
                                                     &integers[n],
                                                     line.data()};
      pointer<i32>(info)[i] = balancing.run();
    }
  });
}

void ReduceGeneral::on_cpu() const {
  share_batch(h, 1, [&]<class T>(const LoneTeam<T>& team, i64 begin, i64 end) {
    const Stage<T> stage(team, h, basis);
    const Scratch<Real<T>> line(h.rows);
    for (i64 i = begin; i < end; ++i) {
      i32& status = pointer<i32>(info)[i];
      if (status != 0) continue;
      status = stage.cleared().reduce(stage.home(i), to_schur, element<Real<T>>(scale, i),
                                      stage.vector(0), stage.vector(1), line.data());
    }
  });
}

void SortSchur::on_cpu() const {
  share_batch(t, 0.5, [&]<class T>(const LoneTeam<T>& team, i64 begin, i64 end) {
    const Stage<T> stage(team, t, basis);
    for (i64 i = begin; i < end; ++i) {
      i32& status = pointer<i32>(info)[i];
      if (status != 0) continue;
      const auto& form = stage.cleared();
      form.assign(stage.home(i), 1);
      status = SchurSorter<T, LoneTeam<T>>{form, element<i32>(chosen, i * t.rows)}.run();
      stage.home(i).assign(form, 1);
    }
  });
}

void Eigenpairs::on_cpu() const {
  const i64 n = t.rows;
  const double cubic = vectors.present() ? 0.1 : 0;
  share_batch(t, cubic, [&]<class T>(const LoneTeam<T>& team, i64 begin, i64 end) {
    using R = Real<T>;
    const i64 pitch = padded_pitch<T>(n);
    const Scratch<T> room((vectors.present() ? n + 2 : 2) * pitch);
    for (i64 i = begin; i < end; ++i) {
      i32& status = pointer<i32>(info)[i];
      if (status != 0) continue;
      const SchurVectors<T, LoneTeam<T>> pairs{team,
                                               rowwise<T>(t, i),
                                               rowwise<T>(basis, i),
                                               element<R>(scales, i * n),
                                               n,
                                               element<Complex<R>>(values, i * n),
                                               rowwise<Complex<R>>(vectors, i),
                                               {room.data() + 2 * pitch, pitch},
                                               {room.data(), pitch}};
      status =
          lift.present() ? pairs.run(pointer<R>(lift)[i], pointer<R>(scale)[i]) : pairs.run(1, 1);
    }
  });
}

void TriangularEquation::on_cpu() const {
  share_batch(x, 0.5, [&]<class T>(const LoneTeam<T>& team, i64 begin, i64 end) {
    if constexpr (complex_type<T>) {
      const Scratch<T> room(2 * x.cols);
      for (i64 i = begin; i < end; ++i) {
        i32& status = pointer<i32>(info)[i];
        if (status != 0) continue;
        Substitution<T, LoneTeam<T>> substitution{team,
                                                  form,
                                                  rowwise<T>(a, i),
                                                  rowwise<T>(b, i),
                                                  rowwise<T>(x, i),
                                                  rowwise<Real<T>>(noise, i),
                                                  x.rows,
                                                  x.cols,
                                                  &room[0],
                                                  &room[x.cols],
                                                  static_cast<Real<T>>(least)};
        status = substitution.run();
      }
    }
  });
}

}  // namespace tercet::detail
