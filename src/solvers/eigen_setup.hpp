#pragma once

// Comes before any header of Eigen's, in every file that includes one.

// Leaves out the few parts that are under the LGPL.
#define EIGEN_MPL2_ONLY
// Its assertions would abort the process.
#define EIGEN_NO_DEBUG
#define EIGEN_DONT_PARALLELIZE
// The solvers may run on threads with small stacks.
#define EIGEN_STACK_ALLOCATION_LIMIT 16384
