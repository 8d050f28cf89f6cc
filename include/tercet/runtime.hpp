#pragma once

// Supervised devices, graphs, kernels and traces.
