// Graphs on the CPU: a list of kernel calls with their views.

#include "backend/cpu/recording.hpp"

#include <functional>
#include <vector>

#include "runtime/recording.hpp"

namespace tercet::detail::cpu {

namespace {

class CallList final : public Recording {
 public:
  using Recording::Recording;

  void add(std::function<void()> call) { calls_.push_back(std::move(call)); }
  i64 size() const override { return std::ssize(calls_); }

 private:
  void run(Queue& /*queue*/) override {
    for (const auto& call : calls_) call();
  }

  std::vector<std::function<void()>> calls_;
};

template <class Call>
void run_and_record(const Runtime& on, const Call& call) {
  auto* list = static_cast<CallList*>(Recording::active_on(on));
  if (list == nullptr) return call();
  const Unrecorded unrecorded;  // a kernel may call others
  call();
  list->add(call);
}

}  // namespace

std::unique_ptr<Recording> RecordingCpu::new_recording() {
  return std::make_unique<CallList>(*this);
}

Blocking RecordingCpu::blocking(const Matrices& a) { return CpuBackend::blocking(a); }

SpectralBlocking RecordingCpu::spectral_blocking(const Matrices& a) {
  return CpuBackend::spectral_blocking(a);
}

void RecordingCpu::split_batch(i64 batch, FunctionRef<void(i64, i64)> work) {
  if (Recording::active() == nullptr) return CpuBackend::split_batch(batch, work);
  for (i64 i = 0; i < batch; ++i) work(i, 1);  // only this thread records
}

// The host reads the counts, so no new product gets as far as its filling in a capture.
std::unique_ptr<ProductSchedule> RecordingCpu::count_product(const SparseProduct& product,
                                                             Span counts) {
  refuse_capture();
  return CpuBackend::count_product(product, counts);
}

void RecordingCpu::fill_product(const SparseProduct& product, const SparseRows& c,
                                ProductSchedule& schedule) {
  CpuBackend::fill_product(product, c, schedule);
}

void RecordingCpu::refill_product(const SparseProduct& product, const SparseRows& c,
                                  const ProductSchedule& schedule) {
  run_and_record(*this, [=, this, kept = schedule.shared_from_this()] {
    CpuBackend::refill_product(product, c, *kept);
  });
}

void RecordingCpu::find_levels(const LevelSearch& search) {
  refuse_capture();
  CpuBackend::find_levels(search);
}

void RecordingCpu::substitute(const SparseTriangle& a, const Levels& levels, const Matrices& x) {
  if (Recording::active() == nullptr) return CpuBackend::substitute(a, levels, x);
  run_and_record(*this, [=, this, kept = std::vector(levels.stages.begin(), levels.stages.end())] {
    CpuBackend::substitute(a, {levels.order, levels.starts, kept, levels.entries}, x);
  });
}

bool RecordingCpu::multiplies_pairs() const { return CpuBackend::multiplies_pairs(); }

#define TERCET_RECORDED(kernel, parameters, arguments)                  \
  void RecordingCpu::kernel parameters {                                \
    run_and_record(*this, [=, this] { CpuBackend::kernel arguments; }); \
  }

using M = const Matrices&;
using S = const SparseRows&;

// clang-format off
TERCET_RECORDED(copy, (const Shape& shape, const Tensor& from, const Tensor& to), (shape, from, to))
TERCET_RECORDED(fill, (const Shape& shape, Constant value, const Tensor& to), (shape, value, to))
TERCET_RECORDED(map, (const Map& map), (map))
TERCET_RECORDED(reduce, (const Reduce& reduce), (reduce))
TERCET_RECORDED(copy_triangle, (M from, M to, Triangle part, i64 k), (from, to, part, k))
TERCET_RECORDED(scan, (Span counts), (counts))
TERCET_RECORDED(gather, (Span from, Span indices, Span to), (from, indices, to))
TERCET_RECORDED(sort_order, (Span keys, i64 bound, Span order), (keys, bound, order))

TERCET_RECORDED(condense, (const Condensation& job), (job))
TERCET_RECORDED(merge_spectra, (const SpectrumMerge& merge), (merge))
TERCET_RECORDED(multiply_halves, (int level, M mixing, M halves, M out), (level, mixing, halves, out))
TERCET_RECORDED(orthogonalize_columns, (const ColumnJacobi& job), (job))
TERCET_RECORDED(eigh_small, (const SmallEigh& job), (job))
TERCET_RECORDED(finish_spectrum, (const SpectrumFinish& finish), (finish))

TERCET_RECORDED(gemm, (const Gemm& gemm), (gemm))
TERCET_RECORDED(solve_triangular, (const TriangularSolve& solve), (solve))
TERCET_RECORDED(check_diagonal, (const DiagonalCheck& check), (check))
TERCET_RECORDED(cholesky_small, (M a, M l), (a, l))
TERCET_RECORDED(lu_small, (M a, M lu, M pivots), (a, lu, pivots))
TERCET_RECORDED(lu_panel, (M a, M pivots, i64 first), (a, pivots, first))
TERCET_RECORDED(swap_rows, (M a, M pivots, i64 first), (a, pivots, first))
TERCET_RECORDED(qr_small, (M a, M q, M r), (a, q, r))
TERCET_RECORDED(qr_panel, (M a, M r, M t), (a, r, t))
TERCET_RECORDED(jacobi_rotate, (const JacobiStep& step), (step))
TERCET_RECORDED(jacobi_update, (const JacobiStep& step), (step))
TERCET_RECORDED(eigh_finish, (const EighFinish& finish), (finish))

TERCET_RECORDED(sample_product, (S a, S b, Ring ring, S c, Span hits), (a, b, ring, c, hits))
TERCET_RECORDED(multiply_dense, (S a, M b, M c, Ring ring), (a, b, c, ring))
TERCET_RECORDED(sample_dense, (M a, M b, S c), (a, b, c))
TERCET_RECORDED(mark_nonzeros, (const Nonzeros& nonzeros), (nonzeros))
TERCET_RECORDED(extract_nonzeros, (const Nonzeros& nonzeros, Span indices, Span values), (nonzeros, indices, values))
TERCET_RECORDED(scatter_entries, (S a, M dense), (a, dense))
TERCET_RECORDED(expand_offsets, (Span offsets, Span rows), (offsets, rows))
TERCET_RECORDED(compress_rows, (Span rows, Span offsets), (rows, offsets))
TERCET_RECORDED(sum_runs, (Span values, Span offsets, Span sums), (values, offsets, sums))

TERCET_RECORDED(map_indices, (Span from, const IndexFormula& formula, Span to), (from, formula, to))
TERCET_RECORDED(scatter, (Span from, Span places, Span to), (from, places, to))
TERCET_RECORDED(list_marked, (Span scanned, Span positions), (scanned, positions))
TERCET_RECORDED(expand_ranges, (Span offsets, Span starts, Span owners, Span members), (offsets, starts, owners, members))
TERCET_RECORDED(search, (const Search& search), (search))
TERCET_RECORDED(merge, (const Merge& merge), (merge))
TERCET_RECORDED(reduce_runs, (const RunReduction& reduction), (reduction))
TERCET_RECORDED(draw_integers, (u64 seed, i64 bound, Span out), (seed, bound, out))
TERCET_RECORDED(choose_pairs, (M sizes, Span metadata), (sizes, metadata))
TERCET_RECORDED(pair_columns, (Span metadata, i64 k, Span columns), (metadata, k, columns))
TERCET_RECORDED(multiply_pairs, (const PairProduct& product), (product))
// clang-format on

}  // namespace tercet::detail::cpu
