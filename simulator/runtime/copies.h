#pragma once

#include "runtime/driver.h"

namespace sim {

// Puts a copy in the driver's terms. A failure becomes the last error.
cudaError_t translate(const cudaMemcpy3DParms* from, CUDA_MEMCPY3D& copy);

}  // namespace sim
