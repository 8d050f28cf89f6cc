#pragma once

// Rows of a sparse product that are shifted copies of each other, as on a regular grid. What was
// worked out for one of them serves the others.

#include <array>
#include <vector>

#include "backend/cpu/sparse/spgemm.hpp"

namespace tercet::detail::cpu {

/// Sets `schedule.shapes`, if samples of both operands show shifted rows.
void find_shapes(const SparseProduct& product, Schedule& schedule);

/// One thread's memory of the rows that it has met. A row's signature lists, for each entry of A,
/// the shape of its row of B and how far that starts from the first. `Lesson` is what is kept.
template <class Lesson>
class ShapeMemory {
 public:
  static constexpr i64 most_entries = 256;

  explicit ShapeMemory(const Schedule& schedule) {
    if (!schedule.shapes) return;
    shapes_ = reinterpret_cast<const u64*>(schedule.shapes->address());
    slots_.resize(slot_count);
  }

  bool active() const { return shapes_ != nullptr; }
  /// The column from which the last row's signature counts.
  i64 origin() const { return origin_; }

  /// The lesson of an earlier row with this one's signature, or null.
  template <class T, class I>
  TERCET_INLINE const Lesson* recall(const Rows<T, I>& a, i64 row) {
    const I* inner = a.indices + a.offsets[row];
    const i64 entries = a.offsets[row + 1] - a.offsets[row];
    pending_ = nullptr;
    if (entries == 0 || entries > most_entries) return nullptr;
    const u64 origin = static_cast<u32>(shapes_[inner[0]]);
    u64 hash = 0;
    for (i64 e = 0; e < entries; ++e) hash = std::rotl(hash, 7) + (shapes_[inner[e]] - origin);
    origin_ = static_cast<i64>(origin);
    Slot& slot = slot_for(hash);
    if (slot.entries != entries) return miss(slot, hash);
    const u64* known = signatures_.data() + slot.signature;
    u64 differs = 0;
    for (i64 e = 0; e < entries; ++e) differs |= known[e] ^ (shapes_[inner[e]] - origin);
    return differs == 0 ? &slot.lesson : nullptr;
  }

  /// Whether the row that `recall` just missed has come often enough to repay a lesson.
  bool is_worth_learning() const { return pending_ != nullptr; }

  template <class T, class I>
  void learn(const Rows<T, I>& a, i64 row, const Lesson& lesson) {
    pending_->entries = a.offsets[row + 1] - a.offsets[row];
    pending_->signature = std::ssize(signatures_);
    pending_->lesson = lesson;
    for (i64 p = a.offsets[row]; p < a.offsets[row + 1]; ++p) {
      signatures_.push_back(shapes_[a.indices[p]] - static_cast<u64>(origin_));
    }
  }

 private:
  static constexpr int slot_bits = 10;
  static constexpr int slot_count = 1 << slot_bits;
  static constexpr int least_sightings = 4;

  struct Slot {
    u64 hash = 0;
    i64 sightings = 0;
    /// 0 until it has a lesson, which then stays.
    i64 entries = 0;
    i64 signature = 0;
    Lesson lesson{};
  };

  /// A hash has a second slot, for when its first has another's lesson.
  TERCET_INLINE Slot& slot_for(u64 hash) {
    const u64 first = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15U >> (64 - slot_bits);
    return slots_[first ^ u64{slots_[first].entries != 0 && slots_[first].hash != hash}];
  }

  const Lesson* miss(Slot& slot, u64 hash) {
    if (slot.entries != 0) return nullptr;
    slot.sightings = slot.hash == hash ? slot.sightings + 1 : 1;
    slot.hash = hash;
    if (slot.sightings >= least_sightings) pending_ = &slot;
    return nullptr;
  }

  const u64* shapes_ = nullptr;
  std::vector<Slot> slots_;
  std::vector<u64> signatures_;
  Slot* pending_ = nullptr;
  i64 origin_ = 0;
};

}  // namespace tercet::detail::cpu
