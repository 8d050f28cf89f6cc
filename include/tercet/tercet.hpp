#pragma once

// The whole API, but for `interop/`.

#include "tercet/array.hpp"
#include "tercet/creation.hpp"
#include "tercet/device.hpp"
#include "tercet/dtype.hpp"
#include "tercet/elementwise.hpp"
#include "tercet/error.hpp"
#include "tercet/io.hpp"
#include "tercet/linalg.hpp"
#include "tercet/manipulation.hpp"
#include "tercet/matmul.hpp"
#include "tercet/options.hpp"
#include "tercet/reduction.hpp"
#include "tercet/runtime.hpp"
#include "tercet/shape.hpp"
#include "tercet/sparse.hpp"
#include "tercet/sparse_2_4.hpp"
#include "tercet/sparse_linalg.hpp"
#include "tercet/sparse_operations.hpp"
#include "tercet/sparse_products.hpp"
#include "tercet/stream.hpp"
