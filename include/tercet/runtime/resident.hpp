#pragma once

#include <concepts>
#include <memory>

#include "tercet/array.hpp"
#include "tercet/sparse.hpp"

namespace tercet::detail {
template <class T>
class Residence;
}

namespace tercet::runtime {

/// An Array or a SparseMatrix that outlives the losses of a supervised device: a snapshot on the
/// host is uploaded again after each. Copies share it, and the last one releases it.
template <class T>
class TERCET_API Resident {
 public:
  explicit Resident(std::shared_ptr<detail::Residence<T>> residence)
      : residence_(std::move(residence)) {}

  /// The copy on the device, for this generation; call it inside each job. It is read-only, since
  /// a change would not survive. Throws ArgumentError once released.
  T get() const;
  /// The same for one device of a pool.
  T get(const Device& device) const;
  /// Takes a new snapshot, of any shape. What `get` has given before keeps its values.
  void update(const T& values) const;
  /// Frees the snapshot and the copies, each as soon as no job uses it.
  void release() const;

 private:
  std::shared_ptr<detail::Residence<T>> residence_;
};

}  // namespace tercet::runtime
