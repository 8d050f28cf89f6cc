// The steps of a fusion are template arguments, so each chain compiles to straight-line code on
// registers. A step's `value` is given the values of all the steps before it.

#include "backend/cuda/arrays/reduce.cuh"
#include "backend/cuda/common/items.cuh"
#include "backend/math/elementwise_functions.hpp"

namespace tercet::detail::cuda {

template <int I, class First, class... Rest>
TERCET_INLINE auto nth([[maybe_unused]] First first, [[maybe_unused]] Rest... rest) {
  if constexpr (I == 0) {
    return first;
  } else {
    return nth<I - 1>(rest...);
  }
}

template <int Rank, class Args>
struct Site {
  const Args& args;
  i64 position[Rank];
};

/// `Member` points to a member of the arguments.
template <auto Member, class T>
struct Load {
  template <int Rank, class Args, class... Values>
  static TERCET_INLINE T value(const Site<Rank, Args>& site, Values...) {
    const TensorArg& input = site.args.*Member;
    i64 offset = 0;
#pragma unroll
    for (int d = 0; d < Rank; ++d) offset += site.position[d] * input.strides[d];
    return at<T>(input.data)[offset];
  }
};

template <auto Member, class T>
struct Given {
  template <class... Values>
  static TERCET_INLINE T value(const auto& site, Values...) {
    return (site.args.*Member).template as<T>();
  }
};

template <int A, class T>
struct Cast {
  template <class... Values>
  static TERCET_INLINE T value(const auto&, Values... values) {
    return convert<T>(nth<A>(values...));
  }
};

template <class Op, int A, int B>
struct Apply {
  template <class... Values>
  static TERCET_INLINE auto value(const auto&, Values... values) {
    return Op::apply(nth<A>(values...), nth<B>(values...));
  }
};

template <int Condition, int A, int B>
struct Choose {
  template <class... Values>
  static TERCET_INLINE auto value(const auto&, Values... values) {
    return nth<Condition>(values...) ? nth<A>(values...) : nth<B>(values...);
  }
};

template <int A, int B, int X>
struct Betainc {
  template <class... Values>
  static TERCET_INLINE auto value(const auto&, Values... values) {
    return apply_betainc(nth<A>(values...), nth<B>(values...), nth<X>(values...));
  }
};

template <class Step, class... Rest, class... Values>
TERCET_INLINE auto run_steps(const auto& site, Values... values) {
  const auto value = Step::value(site, values...);
  if constexpr (sizeof...(Rest) == 0) {
    return value;
  } else {
    return run_steps<Rest...>(site, values..., value);
  }
}

template <int Rank, class... Steps>
struct Chain {
  template <class Index, class Args>
  static TERCET_INLINE auto element(const Args& args, i64 number) {
    Site<Rank, Args> site{args, {}};
    auto index = static_cast<Index>(number);
#pragma unroll
    for (int d = Rank - 1; d > 0; --d) {
      const Index rest = index / static_cast<Index>(args.shape[d]);
      site.position[d] = index - rest * static_cast<Index>(args.shape[d]);
      index = rest;
    }
    site.position[0] = index;
    return run_steps<Steps...>(site);
  }
};

template <class T, class Index, class Elements>
TERCET_INLINE void fused_map(const auto& args) {
  each_item(
      args.count, [&](i64 i) -> T { return Elements::template element<Index>(args, i); },
      [&](i64 i, T value) { at<T>(args.out)[i] = value; });
}

template <class T, class Index, class Elements, class Op, int Lanes>
TERCET_INLINE void fused_reduce(const auto& args) {
  const auto line = [&](i64 matrix, i64 row, i64 col) {
    return [&args, start = (matrix * args.a.rows + row) * args.a.cols + col](int i) {
      return Elements::template element<Index>(args, start + i * args.a.cols);
    };
  };
  reduce_chunks<Op, Lanes>(args.a.rows, args.a.cols, args.chunk, args.out.size, args.out, line);
}

}  // namespace tercet::detail::cuda
