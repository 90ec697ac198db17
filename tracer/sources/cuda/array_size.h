// The driver does not say how large an array is, so we count its elements, tightly packed.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace vramtrace::cuda {

uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned mipmap_levels = 1);

}  // namespace vramtrace::cuda
