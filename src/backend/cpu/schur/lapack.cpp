// LAPACK's routines for general matrices. Their real and complex forms differ in a few arguments.

#include "backend/vendor/lapack.hpp"
#include "backend/cpu/host_views.hpp"
#include "backend/interface/schur_vendor.hpp"
#include "core/dispatch.hpp"

namespace tercet::detail::host {

using cpu::matrix;
using cpu::pointer;
using lapack::At;
using lapack::Integers;
using lapack::Routine;

namespace {

/// Sets each `info` to `work(index)`.
void each(const Matrices& a, const Span& info, FunctionRef<i64(i64)> work) {
  const auto n = static_cast<double>(a.rows);
  lapack::for_each_matrix(a.batch, 1000 + 5 * n * n * n,
                          [&](i64 i) { pointer<i32>(info)[i] = static_cast<i32>(work(i)); });
}

template <class T>
T* start(const Matrices& a, i64 index) {
  return matrix<T>(a, index).data;
}

/// A conjugate pair shares two columns: the real part of its first vector, and the imaginary.
template <class R>
void unpack_vectors(i64 n, const std::vector<R>& im, const R* packed, Complex<R>* vectors) {
  for (i64 j = 0; vectors != nullptr && j < n; ++j) {
    const bool pair = im[j] != 0 && j + 1 < n;
    for (i64 e = j * n; e < (j + 1) * n; ++e) {
      vectors[e] = {packed[e], pair ? packed[e + n] : 0};
      if (pair) vectors[e + n] = conjugate(vectors[e]);
    }
    if (pair) ++j;
  }
}

char wish_for(const void* vectors) { return vectors != nullptr ? 'V' : 'N'; }

/// `vectors` may be null.
template <class R>
i64 eig_one(const Routine& geev, i64 n, Complex<R>* a, Complex<R>* values, Complex<R>* vectors) {
  std::vector<R> reals(2 * n);
  return geev.with_workspace([&](At work, i64 size) {
    return geev.info('N', wish_for(vectors), n, a, n, values, At{0}, n, vectors, n, work, size,
                     reals.data());
  });
}

template <class R>
i64 eig_one(const Routine& geev, i64 n, R* a, Complex<R>* values, Complex<R>* vectors) {
  std::vector<R> re(n);
  std::vector<R> im(n);
  const lapack::Room room(dtype_of<R>, vectors != nullptr ? n * n : 0);
  const R* packed = room.as<R>();
  const i64 info = geev.with_workspace([&](At work, i64 size) {
    return geev.info('N', wish_for(vectors), n, a, n, re.data(), im.data(), At{0}, n, room.at(), n,
                     work, size);
  });
  if (info != 0) return info;
  for (i64 j = 0; j < n; ++j) values[j] = {re[j], im[j]};
  unpack_vectors(n, im, packed, vectors);
  return 0;
}

template <class R>
struct Pencil {
  Complex<R>* alphas;
  Complex<R>* betas;
  Complex<R>* left;
  Complex<R>* right;
};

template <class R>
i64 solve_pencil(const Routine& ggev, i64 n, Complex<R>* a, Complex<R>* b, const Pencil<R>& out) {
  std::vector<R> reals(8 * n);
  return ggev.with_workspace([&](At work, i64 size) {
    return ggev.info(wish_for(out.left), wish_for(out.right), n, a, n, b, n, out.alphas, out.betas,
                     out.left, n, out.right, n, work, size, reals.data());
  });
}

template <class R>
i64 solve_pencil(const Routine& ggev, i64 n, R* a, R* b, const Pencil<R>& out) {
  std::vector<R> re(n);
  std::vector<R> im(n);
  std::vector<R> betas(n);
  const lapack::Room left(dtype_of<R>, out.left != nullptr ? n * n : 0);
  const lapack::Room right(dtype_of<R>, out.right != nullptr ? n * n : 0);
  const i64 info = ggev.with_workspace([&](At work, i64 size) {
    return ggev.info(wish_for(out.left), wish_for(out.right), n, a, n, b, n, re.data(), im.data(),
                     betas.data(), left.at(), n, right.at(), n, work, size);
  });
  if (info != 0) return info;
  for (i64 j = 0; j < n; ++j) {
    // The two of a pair would have different denominators, and so not be exact conjugates.
    const bool second = j > 0 && im[j] < 0 && im[j - 1] > 0;
    out.alphas[j] = second ? conjugate(out.alphas[j - 1]) : Complex<R>(re[j], im[j]);
    out.betas[j] = betas[j - i64{second}];
  }
  unpack_vectors(n, im, left.as<R>(), out.left);
  unpack_vectors(n, im, right.as<R>(), out.right);
  return 0;
}

}  // namespace

std::string schur_obstacle() { return lapack::obstacle(); }

void eig(const Matrices& a, const Span& values, const Matrices& vectors, const Span& info) {
  const Routine geev(a.dtype, "geev");
  dispatch_float(a.dtype, [&]<class T>() {
    using C = Complex<Real<T>>;
    each(a, info, [&](i64 i) {
      return eig_one(geev, a.rows, start<T>(a, i), pointer<C>(values) + i * a.rows,
                     start<C>(vectors, i));
    });
  });
}

void hessenberg(const Matrices& a, const Matrices& q, const Span& info) {
  const Routine gehrd(a.dtype, "gehrd");
  const Routine orghr(a.dtype, "orghr", "unghr");
  const i64 n = a.rows;
  dispatch_float(a.dtype, [&]<class T>() {
    each(a, info, [&](i64 i) {
      T* const h = start<T>(a, i);
      std::vector<T> taus(n);
      const auto call = [&](const Routine& routine, T* x) {
        return routine.with_workspace([&](At work, i64 size) {
          return routine.info(n, i64{1}, n, x, n, taus.data(), work, size);
        });
      };
      i64 status = call(gehrd, h);
      if (q.present()) {
        std::copy_n(h, n * n, start<T>(q, i));
        status += call(orghr, start<T>(q, i));
      }
      for (i64 j = 0; j + 2 < n; ++j) std::fill_n(h + j * n + j + 2, n - j - 2, T(0));
      return status;
    });
  });
}

void schur(const Matrices& a, const Matrices& z, const Span& info) {
  const Routine gees(a.dtype, "gees");
  const i64 n = a.rows;
  dispatch_float(a.dtype, [&]<class T>() {
    each(a, info, [&](i64 i) {
      std::vector<T> values(n);
      std::vector<Real<T>> reals(n);
      Integers count;
      Integers marks(n);
      return gees.with_workspace([&](At work, i64 size) {
        const auto run = [&](const auto&... middle) {
          return gees.info('V', 'N', At{0}, n, start<T>(a, i), n, count.at(), values.data(),
                           middle..., marks.at());
        };
        return complex_type<T> ? run(start<T>(z, i), n, work, size, reals.data())
                               : run(reals.data(), start<T>(z, i), n, work, size);
      });
    });
  });
}

void qz(const Matrices& a, const Matrices& b, const Matrices& q, const Matrices& z,
        const Span& info) {
  const Routine gges(a.dtype, "gges");
  const i64 n = a.rows;
  dispatch_float(a.dtype, [&]<class T>() {
    each(a, info, [&](i64 i) {
      std::vector<T> alphas(n);
      std::vector<T> betas(n);
      std::vector<Real<T>> reals(8 * n);
      Integers count;
      Integers marks(n);
      return gges.with_workspace([&](At work, i64 size) {
        const auto run = [&](const auto&... middle) {
          return gges.info('V', 'V', 'N', At{0}, n, start<T>(a, i), n, start<T>(b, i), n,
                           count.at(), alphas.data(), middle..., marks.at());
        };
        T* const left = start<T>(q, i);
        T* const right = start<T>(z, i);
        return complex_type<T> ? run(betas.data(), left, n, right, n, work, size, reals.data())
                               : run(reals.data(), betas.data(), left, n, right, n, work, size);
      });
    });
  });
}

void generalized_eig(const Matrices& a, const Matrices& b, const Span& alphas, const Span& betas,
                     const Matrices& left, const Matrices& right, const Span& info) {
  const Routine ggev(a.dtype, "ggev");
  const i64 n = a.rows;
  dispatch_float(a.dtype, [&]<class T>() {
    using C = Complex<Real<T>>;
    each(a, info, [&](i64 i) {
      const Pencil<Real<T>> out{pointer<C>(alphas) + i * n, pointer<C>(betas) + i * n,
                                start<C>(left, i), start<C>(right, i)};
      return solve_pencil(ggev, n, start<T>(a, i), start<T>(b, i), out);
    });
  });
}

}  // namespace tercet::detail::host
