#pragma once

// Products of sparse matrices beyond `matmul`.
