// A block owns a matrix, and a thread one of its rows or columns. `ORDER` bounds the order.

#include "backend/cuda/schur/team.cuh"
#include "backend/math/schur_balance.hpp"
#include "backend/math/schur_order.hpp"
#include "backend/math/schur_recurrence.hpp"
#include "backend/math/schur_vectors.hpp"

namespace tercet::detail::cuda {

template <class T>
TERCET_INLINE Rowwise<T> own_matrix(const MatrixArg& a) {
  return {a.data != 0 ? Matrix<T>(a, block_id()).data : nullptr, a.row_stride};
}

/// This block's `size` elements, or null for an absent operand.
template <class T>
TERCET_INLINE T* own_part(Address x, i64 size = 1) {
  return x != 0 ? at<T>(x) + block_id() * size : nullptr;
}

/// Sets `info` to what `work` gives, unless the matrix has failed already.
TERCET_INLINE void unless_failed(Address info, const auto& work) {
  i32& status = *own_part<i32>(info);
  if (status != 0) return;
  const i32 found = work();
  __syncthreads();
  if (thread_id() == 0) status = found;
}

/// A form in shared memory if it is `Held`, and else `home` itself. An odd pitch keeps a column
/// clear of bank conflicts.
template <bool Held, class T>
TERCET_INLINE SchurForm<T, BlockTeam<T>> stage_for(const SchurForm<T, BlockTeam<T>>& home) {
  if constexpr (!Held) return home;
  T* const room = reinterpret_cast<T*>(shared_memory());
  const i64 pitch = home.n | 1;
  return {home.team,
          {room, pitch},
          {home.basis.present() ? room + home.n * pitch : nullptr, pitch},
          home.n};
}

template <class T, int Order>
TERCET_INLINE void balance(const auto& args) {
  using R = Real<T>;
  __shared__ Line<i32, Order> counts;
  __shared__ Line<i32, Order> places;
  __shared__ Line<R, Order> line;
  const BlockTeam<T> team;
  const i64 n = args.a.rows;
  Balancing<T, BlockTeam<T>, Matrix<T>> balancing{team,
                                                  {args.a, block_id()},
                                                  own_matrix<T>(args.b),
                                                  own_matrix<T>(args.basis),
                                                  own_part<R>(args.scales, n),
                                                  own_part<R>(args.lift),
                                                  args.graded,
                                                  n,
                                                  &counts[0],
                                                  &places[0],
                                                  &line[0]};
  const i32 info = balancing.run();
  if (team.leads()) *own_part<i32>(args.info) = info;
}

template <class T, int Order, bool Held>
TERCET_INLINE void reduce_general(const auto& args) {
  __shared__ Line<T, 2 * Order> vectors;
  __shared__ Line<Real<T>, Order> line;
  const BlockTeam<T> team;
  const SchurForm<T, BlockTeam<T>> home{team, own_matrix<T>(args.h), own_matrix<T>(args.basis),
                                        args.h.rows};
  unless_failed(args.info, [&] {
    return stage_for<Held>(home).reduce(home, args.to_schur, own_part<Real<T>>(args.scale),
                                        &vectors[0], &vectors[Order], &line[0]);
  });
}

template <class T, int Order, bool Held>
TERCET_INLINE void sort_schur(const auto& args) {
  const BlockTeam<T> team;
  const SchurForm<T, BlockTeam<T>> home{team, own_matrix<T>(args.h), own_matrix<T>(args.basis),
                                        args.h.rows};
  unless_failed(args.info, [&] {
    const SchurSorter<T, BlockTeam<T>> sorter{stage_for<Held>(home),
                                              own_part<i32>(args.chosen, home.n)};
    sorter.form.assign(home, 1);
    const i32 info = sorter.run();
    team.sync();
    home.assign(sorter.form, 1);
    return info;
  });
}

template <class T, int Order>
TERCET_INLINE void eigenpairs(const auto& args) {
  using R = Real<T>;
  __shared__ Line<T, 2 * Order> sums;
  const BlockTeam<T> team;
  const i64 n = args.h.rows;
  const SchurVectors<T, BlockTeam<T>> pairs{team,
                                            own_matrix<T>(args.h),
                                            own_matrix<T>(args.basis),
                                            own_part<R>(args.scales, n),
                                            n,
                                            own_part<Complex<R>>(args.values, n),
                                            own_matrix<Complex<R>>(args.vectors),
                                            {own_part<T>(args.x, n * n), n},
                                            {&sums[0], Order}};
  unless_failed(args.info, [&] {
    const bool scaled = args.lift != 0;
    return pairs.run(scaled ? *own_part<R>(args.lift) : 1, scaled ? *own_part<R>(args.scale) : 1);
  });
}

template <class T, int Order>
TERCET_INLINE void triangular_equation(const auto& args) {
  __shared__ Line<T, 2 * Order> room;
  const BlockTeam<T> team;
  Substitution<T, BlockTeam<T>> substitution{team,
                                             static_cast<Recurrence>(args.form),
                                             own_matrix<T>(args.a),
                                             own_matrix<T>(args.b),
                                             own_matrix<T>(args.x),
                                             own_matrix<Real<T>>(args.noise),
                                             args.x.rows,
                                             args.x.cols,
                                             &room[0],
                                             &room[Order],
                                             static_cast<Real<T>>(args.least)};
  unless_failed(args.info, [&] { return substitution.run(); });
}

}  // namespace tercet::detail::cuda
