// Each routine on one matrix at a time, since neither BLAS nor LAPACK has batches.

#include "backend/cpu/dense_vendor.hpp"

#include "backend/vendor/dense_call.hpp"
#include "backend/vendor/lapack.hpp"
#include "core/fail.hpp"
#include "runtime/recording.hpp"
#include "runtime/runtime.hpp"

namespace tercet::detail::cpu {

using lapack::At;
using lapack::Integers;
using lapack::Room;
using lapack::Routine;

namespace {

char letter_of(const DenseOperand& x) { return "NTC"[x.turn]; }

/// Calls `work` on a call of one matrix for each of the batch.
void each(const DenseCall& call, FunctionRef<void(const DenseCall&)> work) {
  const auto inner = static_cast<double>(larger(call.c.cols, lesser(call.a.rows, call.a.cols)));
  const double cost = 200 + 0.1 * static_cast<double>(call.a.rows * call.a.cols) * inner;
  lapack::for_each_matrix(call.batch, cost, [&](i64 i) { work(call.part(i, 1)); });
}

void report(const DenseCall& one, i64 info) {
  *reinterpret_cast<i32*>(one.info) = static_cast<i32>(info);
}

void gemm(const DenseCall& call) {
  const Routine routine(call.a.dtype, "gemm");
  each(call, [&](const DenseCall& x) {
    routine(letter_of(x.a), letter_of(x.b), x.c.rows, x.c.cols, x.a.cols, &x.alpha, At{x.a.address},
            x.a.leading, At{x.b.address}, x.b.leading, &x.beta, At{x.c.address}, x.c.leading);
  });
}

void solve_triangular(const DenseCall& call) {
  const Routine routine(call.a.dtype, "trsm");
  each(call, [&](const DenseCall& x) {
    routine(x.flags.from_right ? 'R' : 'L', x.stores_lower() ? 'L' : 'U', letter_of(x.a),
            x.flags.unit_diagonal ? 'U' : 'N', x.c.rows, x.c.cols, &x.alpha, At{x.a.address},
            x.a.leading, At{x.c.address}, x.c.leading);
  });
}

void cholesky(const DenseCall& call) {
  const Routine routine(call.a.dtype, "potrf");
  each(call, [&](const DenseCall& x) {
    const i64 failed = routine.info('L', x.a.rows, At{x.a.address}, x.a.leading);
    if (failed == 0) return;
    dispatch_float(x.a.dtype, [&]<class T>() {
      reinterpret_cast<T*>(x.a.address)[(failed - 1) * (x.a.leading + 1)] = not_a_number<T>();
    });
  });
}

void lu(const DenseCall& call) {
  const Routine routine(call.a.dtype, "getrf");
  each(call, [&](const DenseCall& x) {
    Integers pivots(x.values.rows);
    routine.info(x.a.rows, x.a.cols, At{x.a.address}, x.a.leading, pivots.at());
    auto* rows = reinterpret_cast<i64*>(x.values.address);
    // What a library chooses among NaNs is not documented.
    for (i64 i = 0; i < x.values.rows; ++i)
      rows[i] = lesser(larger(pivots[i] - 1, i), x.a.rows - 1);
  });
}

void qr(const DenseCall& call) {
  const Routine routine(call.a.dtype, "geqrf");
  each(call, [&](const DenseCall& x) {
    routine.with_workspace([&](At work, i64 size) {
      return routine.info(x.a.rows, x.a.cols, At{x.a.address}, x.a.leading, At{x.values.address},
                          work, size);
    });
  });
}

void form_q(const DenseCall& call) {
  const Routine routine(call.a.dtype, "orgqr", "ungqr");
  each(call, [&](const DenseCall& x) {
    routine.with_workspace([&](At work, i64 size) {
      return routine.info(x.a.rows, x.a.cols, x.values.rows, At{x.a.address}, x.a.leading,
                          At{x.values.address}, work, size);
    });
  });
}

void eigh(const DenseCall& call) {
  const DType dtype = call.a.dtype;
  const Routine routine(dtype, "syevd", "heevd");
  // The sizes that LAPACK documents.
  const i64 n = call.a.rows;
  const i64 integer_count = 3 + 5 * n;
  const i64 real_count = 1 + 6 * n + (call.flags.vectors ? 2 * n * n : 0);
  lapack::require_countable(real_count);
  each(call, [&](const DenseCall& x) {
    Integers integers(integer_count);
    const Room reals(real_dtype(dtype), is_complex(dtype) ? real_count : 0);
    report(x, routine.with_workspace([&](At work, i64 size) {
      const auto run = [&](const auto&... real_work) {
        return routine.info(x.flags.vectors ? 'V' : 'N', 'L', n, At{x.a.address}, x.a.leading,
                            At{x.values.address}, work, size, real_work..., integers.at(),
                            integer_count);
      };
      return is_complex(dtype) ? run(reals.at(), real_count) : run();
    }));
  });
}

void svd(const DenseCall& call) {
  const DType dtype = call.a.dtype;
  const Routine routine(dtype, "gesdd");
  const i64 m = call.a.rows;
  const i64 n = call.a.cols;
  const char job = !call.flags.vectors ? 'N' : call.b.cols > n ? 'A' : 'S';
  // As LAPACK documents. A matrix of twice as many rows as columns is first reduced to a square.
  const i64 real_count =
      job == 'N' ? 7 * n : larger(5 * n * n + 7 * n, 2 * n * (lesser(m, 2 * n) + n) + n);
  lapack::require_countable(real_count);
  each(call, [&](const DenseCall& x) {
    Integers integers(8 * n);
    const Room reals(real_dtype(dtype), is_complex(dtype) ? real_count : 0);
    report(x, routine.with_workspace([&](At work, i64 size) {
      const auto run = [&](const auto&... real_work) {
        return routine.info(job, m, n, At{x.a.address}, x.a.leading, At{x.values.address},
                            At{x.b.address}, m, At{x.c.address}, n, work, size, real_work...,
                            integers.at());
      };
      return is_complex(dtype) ? run(reals.at()) : run();
    }));
  });
}

}  // namespace

std::string CpuDenseVendor::obstacle(DenseRoutine /*routine*/) { return lapack::obstacle(); }

DenseTraits CpuDenseVendor::traits() { return {}; }

void CpuDenseVendor::run(const DenseTask& task) {
  refuse_capture("it calls BLAS or LAPACK");
  const DenseCall call = DenseCall::of(task, [](const Span& x, bool /*written*/) -> u64 {
    return x.buffer == nullptr ? 0 : x.buffer->address() + x.offset * itemsize(x.dtype);
  });
  switch (task.routine) {
    case DenseRoutine::gemm: return gemm(call);
    case DenseRoutine::solve_triangular: return solve_triangular(call);
    case DenseRoutine::cholesky: return cholesky(call);
    case DenseRoutine::lu: return lu(call);
    case DenseRoutine::qr: return qr(call);
    case DenseRoutine::form_q: return form_q(call);
    case DenseRoutine::eigh: return eigh(call);
    case DenseRoutine::svd: return svd(call);
    default: fail<Unsupported>("LAPACK has no routine {}", static_cast<int>(task.routine));
  }
}

}  // namespace tercet::detail::cpu
