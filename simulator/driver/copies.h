// Copies and fills as a graph's nodes describe them.
#pragma once

#include <cuda.h>

#include <functional>

namespace sim {

// Runs with the books unlocked.
using Work = std::function<CUresult()>;

Work work_of(const CUDA_MEMCPY3D& copy);
Work work_of(const CUDA_MEMSET_NODE_PARAMS& fill);

}  // namespace sim
