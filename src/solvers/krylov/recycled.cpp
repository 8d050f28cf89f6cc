#include "solvers/krylov/recycled.hpp"

#include <algorithm>
#include <cmath>

#include "tercet/creation.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/spectral.hpp"

namespace tercet::detail::krylov {

namespace {

// In units of eps: an image of which less is left beside the others has lost its tie to its
// direction.
constexpr double least_remainder = 1000;

}  // namespace

Recycled::Recycled(System& system, i64 room, const Vector& spare)
    : system_(system),
      on_(system.engine),
      room_(room),
      spare_(spare),
      images_(system.vectors(room)),
      directions_(system.vectors(room)),
      multiples_(on_.reserve(room)) {}

void Recycled::give(std::vector<solvers::KeptDirection>& to, i64 most) const {
  if (!started_) return;
  to.clear();
  for (i64 i = std::max<i64>(count_ - most, 0); i < count_; ++i) {
    const i64 slot = (oldest_ + i) % room_;
    to.push_back({images_[slot].array().copy(),
                  times_power(directions_[slot].array(), system_.a.exponent())});
  }
}

double Recycled::begin_cycle() {
  started_ = true;
  for (const Array& direction : std::exchange(recalled_, {})) {
    load(direction, 0, spare_);
    add();
  }
  if (count_ == 0) return system_.start_norm();
  const Value multiples = multiples_.part(0, count_);
  deflate(system_.r, multiples);
  system_.x += multiples * directions_;
  return on_.measure(system_.r);
}

void Recycled::deflate(const Vector& w, const Value& multiples) const {
  if (count_ == 0) return;
  for (i64 first = 0; first < count_; first += most_sums) {
    const i64 part = std::min<i64>(most_sums, count_ - first);
    const Value sums = on_.dots(images_[first], part, w);
    on_.compute(ScalarOp::multiply, multiples.part(first, part), sums, on_.one());
  }
  w -= multiples * images_;
}

void Recycled::note_leanings(const std::vector<Number>& multiples) {
  leanings_.insert(leanings_.end(), multiples.begin(), multiples.end());
}

void Recycled::drop_least_used(const Hessenberg& h, const std::vector<double>& norms) {
  const std::vector<Number> leanings = std::exchange(leanings_, {});
  const i64 steps = h.columns();
  if (leanings.empty() || steps == 0 || count_ < 2) return;
  std::vector<Number> weights;
  for (i64 i = 0; i < count_; ++i) {
    Hessenberg::Column row(steps);
    for (i64 j = 0; j < steps; ++j) row[j] = leanings[j * count_ + i] / norms[j];
    for (const Number& weight : h.over_triangle(std::move(row))) weights.push_back(weight);
  }
  if (!std::isfinite(length(weights))) return;
  const Array all = asarray(weights, {count_, steps}, {.device = Device("cpu")});
  const Array turn = linalg::svd(is_complex(on_.dtype()) ? all : tercet::real(all)).U;
  const Array kept =
      asarray(turn.slice(1, {.stop = -1}).mT(), {on_.dtype(), spare_.block->device()});
  on_.flush();
  for (const Vector& first : {images_, directions_}) {
    const Array rows = first.block->slice(0, {first.row, first.row + count_});
    rows.slice(0, {.stop = -1}).assign(matmul(kept, rows));
  }
  --count_;
  oldest_ = 0;
}

// The image is a new product and not the cycle's own sum, so no error piles up from cycle to cycle.
std::optional<i64> Recycled::add() {
  const Vector u = spare_;
  const Vector c = system_.a(u, spare_[1]);
  const double whole = on_.measure(c);
  double left = whole;
  for (int pass = 0; pass < 2 && count_ > 0; ++pass) {
    const Value multiples = multiples_.part(0, count_);
    deflate(c, multiples);
    u -= multiples * directions_;
    const double before = std::exchange(left, on_.measure(c));
    if (before < 2 * left) break;
  }
  if (!std::isnormal(left) || left <= least_remainder * epsilon(on_.dtype()) * whole) return {};
  const i64 slot = is_full() ? std::exchange(oldest_, (oldest_ + 1) % room_) : count_++;
  const Value scale = on_.constant(1 / left);
  images_[slot].assign(c, scale);
  directions_[slot].assign(u, scale);
  return slot;
}

void Recycled::add_and_advance() {
  const std::optional<i64> slot = add();
  if (slot) system_.x += dot(images_[*slot], system_.r) * directions_[*slot];
}

}  // namespace tercet::detail::krylov
