#include "ops/chain.hpp"

#include <algorithm>
#include <vector>

#include "core/fail.hpp"
#include "ops/formula.hpp"
#include "runtime/call.hpp"
#include "tercet/fusion.hpp"

namespace tercet {

using namespace detail;

namespace {

/// One call of `run_fused`.
struct Chain {
  /// Operations inside a further call that is not fusible run at once.
  int calls_alone = Call::open_alone();
  /// In the order of their making.
  std::vector<std::weak_ptr<Buffer>> buffers;
};

thread_local struct {
  Chain* chain = nullptr;
  int only_reading = 0;
} current;

struct Pending final : Deferred {
  explicit Pending(Formula::Pointer values) : formula(std::move(values)) {}

  void compute(Buffer& buffer) override {
    if (chain == nullptr) fail("this array has no values: the fused function that made it failed");
    if (chain != current.chain) {
      fail("this array has no values yet: a fused function on another thread is making it");
    }
    const Shape& shape = formula->shape();
    const Array whole = Internals::array(buffer.shared_from_this(), formula->dtype(), shape,
                                         contiguous_strides(shape));
    buffer.fill(whole.size() * itemsize(whole.dtype()), [&] { formula->store(whole); });
  }

  Formula::Pointer formula;
  const Chain* chain = current.chain;
};

Pending* pending_of(const Buffer& buffer) { return static_cast<Pending*>(buffer.deferred()); }

/// Calls `visit` on each buffer that this thread has deferred and that is still so.
void each_pending(FunctionRef<void(Buffer&, Pending&)> visit) {
  if (current.chain == nullptr) return;
  for (const std::weak_ptr<Buffer>& weak : current.chain->buffers) {
    const std::shared_ptr<Buffer> buffer = weak.lock();
    if (buffer && buffer->deferred() != nullptr) visit(*buffer, *pending_of(*buffer));
  }
}

}  // namespace

bool detail::defers(const Shape& shape) {
  return current.chain != nullptr && current.chain->calls_alone == Call::open_alone() &&
         std::ranges::count(shape, 0) == 0;
}

bool detail::is_deferred(const Array& x) {
  if (current.chain == nullptr) return false;
  const Pending* pending = pending_of(*Internals::buffer(x));
  return pending != nullptr && pending->chain == current.chain &&
         pending->formula->dtype() == x.dtype() && pending->formula->shape() == x.shape() &&
         x.is_contiguous();
}

Formula::Pointer detail::formula_of(const Array& x, DType dtype) {
  Formula::Pointer values =
      is_deferred(x) ? pending_of(*Internals::buffer(x))->formula : std::make_shared<Formula>(x);
  if (x.dtype() == dtype) return values;
  return std::make_shared<Formula>(FusedStep{FusedStep::cast, dtype}, x.shape(),
                                   std::vector{values});
}

Formula::Pointer detail::formula_of(const Operand& x, DType dtype, Backend& on) {
  return x.array() != nullptr ? formula_of(*x.array(), dtype)
                              : std::make_shared<Formula>(on, x.scalar(), dtype);
}

Array detail::deferred(Formula::Pointer formula) {
  const Shape shape = formula->shape();
  const DType dtype = formula->dtype();
  Backend& on = formula->on();
  if (!defers(shape)) {
    Array result = allocate(on, dtype, shape);
    if (result.size() > 0) formula->store(result);
    return result;
  }
  auto buffer = std::make_shared<Buffer>(on.shared_from_this(),
                                         std::make_shared<Pending>(std::move(formula)));
  std::erase_if(current.chain->buffers, [](const auto& weak) { return weak.expired(); });
  current.chain->buffers.push_back(buffer);
  return Internals::array(std::move(buffer), dtype, shape, contiguous_strides(shape));
}

void detail::redefine(const Array& x, Formula::Pointer formula) {
  pending_of(*Internals::buffer(x))->formula = std::move(formula);
}

void detail::compute_readers_of(const Array& x) {
  if (current.chain == nullptr || current.only_reading > 0) return;
  each_pending([&](Buffer& buffer, const Pending& pending) {
    if (pending.formula->reads(x)) buffer.require_fresh();
  });
}

void detail::compute_deferred() {
  each_pending([](Buffer& buffer, const Pending& /*pending*/) { buffer.require_fresh(); });
}

OnlyReading::OnlyReading() { ++current.only_reading; }

OnlyReading::~OnlyReading() { --current.only_reading; }

void run_fused(const std::function<void()>& work) {
  if (current.chain != nullptr) return work();
  Chain chain;
  current.chain = &chain;
  try {
    work();
    const Call call("fused");
    compute_deferred();
  } catch (...) {
    each_pending([](Buffer& /*buffer*/, Pending& pending) { pending.chain = nullptr; });
    current.chain = nullptr;
    throw;
  }
  current.chain = nullptr;
}

}  // namespace tercet
