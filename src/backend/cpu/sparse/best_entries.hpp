#pragma once

// Selecting the largest entries of a row, and holding those of all rows.

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/interface/largest_entries.hpp"

namespace tercet::detail::cpu {

template <class T>
struct Ranked {
  T value;
  i64 column;

  TERCET_INLINE bool beats(const Ranked& other) const {
    if (value > other.value) return true;
    if (value < other.value) return false;
    return is_nan(value) == is_nan(other.value) ? column < other.column : is_nan(value);
  }
};

/// The `most` best of the entries that it is offered.
template <class T>
class BestEntries {
 public:
  explicit BestEntries(i64 most) : most_(most) {}

  /// Empties it. From now on it takes only values above the `threshold`.
  void reset(std::optional<T> threshold, bool takes_nan) {
    entries_.clear();
    takes_nan_ = takes_nan;
    is_closed_ = threshold == highest<T>();
    if (!threshold || is_closed_) {
      bound_ = threshold.value_or(lowest<T>());
    } else if constexpr (floating_type<T>) {
      bound_ = std::nextafter(*threshold, highest<T>());
    } else {
      bound_ = *threshold + 1;
    }
  }

  /// Nothing less can be taken.
  T bound() const { return bound_; }
  bool is_full() const { return std::ssize(entries_) >= most_; }

  TERCET_INLINE void offer(i64 column, T value) {
    if (!(value < bound_)) [[unlikely]] {
      take({value, column});
    }
  }

  /// By ascending column.
  void append_to(std::vector<Ranked<T>>& list) {
    if (std::ssize(entries_) > most_) drop_worst();
    std::ranges::sort(entries_, {}, &Ranked<T>::column);
    list.insert(list.end(), entries_.begin(), entries_.end());
  }

 private:
  // Up to this many are kept in order. More are gathered, and halved from time to time.
  static constexpr i64 most_in_order = 32;

  [[gnu::noinline]] void take(const Ranked<T> entry) {
    if (is_closed_ || (is_nan(entry.value) && !takes_nan_)) return;
    if (most_ > most_in_order) {
      entries_.push_back(entry);
      if (std::ssize(entries_) / 2 >= most_) drop_worst();
      return;
    }
    if (!is_full()) {
      entries_.push_back(entry);
    } else if (!entry.beats(entries_.back())) {
      return;
    }
    Ranked<T>* place = &entries_.back();
    for (; place != entries_.data() && entry.beats(place[-1]); --place) *place = place[-1];
    *place = entry;
    if (is_full()) raise_bound();
  }

  void drop_worst() {
    std::ranges::nth_element(entries_, entries_.begin() + (most_ - 1),
                             [](const Ranked<T>& x, const Ranked<T>& y) { return x.beats(y); });
    entries_.resize(most_);
    raise_bound();
  }

  void raise_bound() {
    const T worst = entries_.back().value;
    bound_ = is_nan(worst) ? highest<T>() : worst;
  }

  i64 most_;
  std::vector<Ranked<T>> entries_;
  T bound_{};
  bool takes_nan_ = false;
  /// Whether no value is above the threshold.
  bool is_closed_ = false;
};

template <class T>
class KeptRows final : public KeptEntries {
 public:
  /// The entries of consecutive rows.
  struct Range {
    i64 first_row;
    std::vector<Ranked<T>> entries;
  };

  /// Threads may call this at once.
  void add(i64 first_row, std::vector<Ranked<T>> entries) {
    const std::scoped_lock lock(mutex_);
    ranges_.push_back({first_row, std::move(entries)});
  }

  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  std::mutex mutex_;
  std::vector<Range> ranges_;
};

}  // namespace tercet::detail::cpu
