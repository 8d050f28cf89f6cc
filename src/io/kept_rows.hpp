#pragma once

// Reading some of a file's rows, as one of several ranks does.

#include <functional>

#include "core/number.hpp"
#include "tercet/io.hpp"

namespace tercet::detail {

struct KeptRows {
  i64 first = 0;
  i64 count = 0;

  i64 end() const { return first + count; }
  bool has(i64 row) const { return row >= first && row < end(); }
  Slice slice() const { return {first, end()}; }
};

/// Tells which to keep of so many rows. An empty one keeps all.
using RowChoice = std::function<KeptRows(i64 rows)>;

inline KeptRows chosen_rows(const RowChoice& choice, i64 rows) {
  return choice ? choice(rows) : KeptRows{0, rows};
}

/// For a reader that cannot leave rows out as it goes.
io::Contents keep_rows(const io::Contents& whole, const RowChoice& choice);

}  // namespace tercet::detail
