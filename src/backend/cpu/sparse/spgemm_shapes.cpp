#include "backend/cpu/sparse/spgemm_shapes.hpp"

namespace tercet::detail::cpu {

namespace {

// A smaller product would not repay the tables.
constexpr i64 least_rows = 2048;
constexpr i64 samples = 64;
// Aggregates and blocks make shapes come back after this many rows, at most.
constexpr i64 longest_period = 4;
constexpr int model_bits = 10;
constexpr u64 probes = 4;

template <class I>
TERCET_INLINE bool same_shape(const Rows<u8, I>& x, i64 row, i64 other) {
  const I* own = x.indices + x.offsets[row];
  const I* others = x.indices + x.offsets[other];
  const i64 length = x.offsets[row + 1] - x.offsets[row];
  if (length == 0 || length != x.offsets[other + 1] - x.offsets[other]) return false;
  const I shift = own[0] - others[0];
  // Setting up vectors would take longer than a short row does.
  if (length <= 16) {
    return std::equal(own + 1, own + length, others + 1, [&](I p, I q) { return p - q == shift; });
  }
  I differs = 0;
  for (i64 e = 1; e < length; ++e) differs |= (own[e] - others[e]) ^ shift;
  return differs == 0;
}

/// Whether most rows have the shape of one just after them. With `shifted`, it must not be the very
/// same columns, which a bundle serves better.
template <class I>
bool repeats_shapes(const SparseRows& matrix, bool shifted) {
  const Rows<u8, I> x(matrix);
  i64 found = 0;
  for (u64 s = 1; s <= samples; ++s) {
    const auto row = static_cast<i64>((s * 0x9e3779b97f4a7c15U >> 16) %
                                      static_cast<u64>(matrix.rows - longest_period));
    i64 other = row + 1;
    while (other <= row + longest_period && !same_shape(x, row, other)) ++other;
    found += i64{other <= row + longest_period &&
                 !(shifted && x.indices[x.offsets[row]] == x.indices[x.offsets[other]])};
  }
  return 2 * found > samples;
}

/// Which row stands for a shape depends on the threads' timing, and no result depends on that.
template <class I>
void name_shapes(const SparseRows& matrix, u64* shapes) {
  const Rows<u8, I> b(matrix);
  // Each holds a row plus one, or 0.
  std::vector<std::atomic<i64>> models(1 << model_bits);
  const auto model_of = [&](i64 row) {
    const I* own = b.indices + b.offsets[row];
    const i64 length = b.offsets[row + 1] - b.offsets[row];
    auto hash = static_cast<u64>(length);
    for (const i64 e : {length / 3, length / 2, length - 1}) {
      hash = (hash + static_cast<u64>(own[e] - own[0])) * 0x9e3779b97f4a7c15U;
    }
    for (u64 probe = 0; probe < probes; ++probe) {
      std::atomic<i64>& slot = models[hash >> (64 - model_bits) ^ probe];
      i64 held = slot.load(std::memory_order_relaxed);
      if (held == 0 && slot.compare_exchange_strong(held, row + 1)) break;
      if (same_shape(b, row, held - 1)) return held - 1;
    }
    return row;
  };
  parallel_rows(b.offsets, matrix.rows, 1, [&](i64 begin, i64 end) {
    i64 model = -1;
    for (i64 row = begin; row < end; ++row) {
      if (b.offsets[row] == b.offsets[row + 1]) {
        shapes[row] = static_cast<u64>(row) << 32;
        continue;
      }
      if (model < 0 || !same_shape(b, row, model)) model = model_of(row);
      shapes[row] = static_cast<u64>(model) << 32 | static_cast<u64>(b.indices[b.offsets[row]]);
    }
  });
}

}  // namespace

RowKinds::RowKinds(const SparseProduct& product)
    : shapes_(allocate_on_host(product.b.rows * i64{sizeof(u64)})),
      kinds_(allocate_on_host(product.a.rows * i64{sizeof(u16)})) {}

u16 RowKinds::kind_of(std::span<const u64> signature) {
  std::vector<u64> key(signature.begin(), signature.end());
  const std::scoped_lock lock(mutex_);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  if (known_.size() + 1 == most_kinds) return 0;
  return known_.emplace(std::move(key), static_cast<u16>(known_.size() + 1)).first->second;
}

void find_shapes(const SparseProduct& product, Schedule& schedule) {
  const SparseRows& a = product.a;
  const SparseRows& b = product.b;
  // The pass over B must be small beside the product.
  if (lesser(a.rows, b.rows) < least_rows || 2 * a.nnz() < 3 * b.rows ||
      larger(b.rows, b.cols) > std::numeric_limits<i32>::max()) {
    return;
  }
  dispatch_index(a.indices.dtype, [&]<class I>() {
    if (!repeats_shapes<I>(a, true) || !repeats_shapes<I>(b, false)) return;
    schedule.kinds = std::make_shared<RowKinds>(product);
    name_shapes<I>(b, schedule.kinds->shapes());
  });
}

}  // namespace tercet::detail::cpu
