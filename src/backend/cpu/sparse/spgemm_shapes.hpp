#pragma once

// Rows of a sparse product that are shifted copies of each other, as on a regular grid, are of one
// kind. What was worked out for one of them serves the others.
//
// Rows of B have the same shape if the distances between their columns agree. A row's signature
// lists, for each entry of A, the shape of its row of B and how far that starts from the first.

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "backend/cpu/sparse/spgemm.hpp"

namespace tercet::detail::cpu {

/// Sets `schedule.kinds`, if samples of both operands show shifted rows.
void find_shapes(const SparseProduct& product, Schedule& schedule);

/// The shapes of the rows of B, and the kinds of those of the product, which the count fills in.
class RowKinds {
 public:
  /// A row with more entries of A has no kind.
  static constexpr i64 most_entries = 256;
  static constexpr std::size_t most_kinds = 4096;

  explicit RowKinds(const SparseProduct& product);

  /// For each row of B, a row with its shape in the high half, and its first column in the low.
  u64* shapes() const { return reinterpret_cast<u64*>(shapes_->address()); }
  /// For each row of the product; 0 for none. Which rows have one depends on the threads' timing,
  /// and no result depends on that.
  u16* kinds() const { return reinterpret_cast<u16*>(kinds_->address()); }

  /// The same for every thread that asks, and 0 once there are too many.
  u16 kind_of(std::span<const u64> signature);

 private:
  std::shared_ptr<Buffer> shapes_;
  std::shared_ptr<Buffer> kinds_;
  std::mutex mutex_;
  std::map<std::vector<u64>, u16> known_;
};

/// One thread's memory of the rows that it has counted.
class ShapeMemory {
 public:
  explicit ShapeMemory(const Schedule& schedule) : all_(schedule.kinds.get()) {
    if (all_ == nullptr) return;
    shapes_ = all_->shapes();
    kinds_ = all_->kinds();
    slots_.resize(slot_count);
    last_ = slots_.data();
  }

  bool active() const { return all_ != nullptr; }

  /// Notes the row's kind, and gives the length of an earlier row with its signature, or null.
  template <class I>
  TERCET_INLINE const i64* recall(const Rows<u8, I>& a, i64 row) {
    const std::span inner(a.indices + a.offsets[row], a.indices + a.offsets[row + 1]);
    pending_ = nullptr;
    kinds_[row] = 0;
    if (inner.empty() || std::ssize(inner) > RowKinds::most_entries) return nullptr;
    // Kinds tend to come in the same order again.
    Slot* slot = last_->next;
    if (slot == nullptr || !matches(*slot, inner)) {
      slot = find(inner);
      if (slot == nullptr) return nullptr;
      last_->next = slot;
    }
    last_ = slot;
    kinds_[row] = slot->kind;
    return &slot->length;
  }

  /// Whether the row that `recall` just missed has come often enough to be remembered.
  bool is_worth_learning() const { return pending_ != nullptr; }

  template <class I>
  [[gnu::noinline]] void learn(const Rows<u8, I>& a, i64 row, i64 length) {
    const u64 origin = origin_of(a.indices[a.offsets[row]]);
    pending_->entries = a.offsets[row + 1] - a.offsets[row];
    pending_->signature = std::ssize(signatures_);
    for (i64 p = a.offsets[row]; p < a.offsets[row + 1]; ++p) {
      signatures_.push_back(shapes_[a.indices[p]] - origin);
    }
    pending_->length = length;
    kinds_[row] = pending_->kind = all_->kind_of(std::span(signatures_).last(pending_->entries));
  }

 private:
  static constexpr int slot_bits = 10;
  static constexpr int slot_count = 1 << slot_bits;
  static constexpr int least_sightings = 2;

  struct Slot {
    u64 hash = 0;
    /// 0 until it has a signature, which then stays.
    i64 entries = 0;
    i64 signature = 0;
    i64 length = 0;
    /// What came after it the last time.
    Slot* next = nullptr;
    int sightings = 0;
    u16 kind = 0;
  };

  u64 origin_of(i64 first_inner) const { return static_cast<u32>(shapes_[first_inner]); }

  template <class I>
  TERCET_INLINE bool matches(const Slot& slot, std::span<I> inner) const {
    if (slot.entries != std::ssize(inner)) return false;
    const u64* known = signatures_.data() + slot.signature;
    const u64 origin = origin_of(inner[0]);
#pragma GCC unroll 4
    for (const I k : inner) {
      if (shapes_[k] - origin != *known++) return false;
    }
    return true;
  }

  /// The slot with the row's signature, or null.
  template <class I>
  Slot* find(std::span<I> inner) {
    const u64 origin = origin_of(inner[0]);
    u64 hash = 0;
    for (const I k : inner) hash = std::rotl(hash, 7) + (shapes_[k] - origin);
    // A hash has a second slot, for when its first has another's signature.
    const u64 first = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15U >> (64 - slot_bits);
    Slot& slot = slots_[first ^ u64{slots_[first].entries != 0 && slots_[first].hash != hash}];
    if (slot.entries != 0) return matches(slot, inner) ? &slot : nullptr;
    slot.sightings = slot.hash == hash ? slot.sightings + 1 : 1;
    slot.hash = hash;
    if (slot.sightings >= least_sightings) pending_ = &slot;
    return nullptr;
  }

  RowKinds* all_;
  const u64* shapes_ = nullptr;
  u16* kinds_ = nullptr;
  std::vector<Slot> slots_;
  std::vector<u64> signatures_;
  Slot* last_ = nullptr;
  Slot* pending_ = nullptr;
};

}  // namespace tercet::detail::cpu
