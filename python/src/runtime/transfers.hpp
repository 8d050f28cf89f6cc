#pragma once

#include <nanobind/nanobind.h>

namespace tercet::python {

/// Pinned and managed arrays, in `tercet`.
void bind_transfers(nanobind::handle m);
/// Arrays shared between processes, in `tercet.runtime`.
void bind_handles(nanobind::handle m);

}  // namespace tercet::python
