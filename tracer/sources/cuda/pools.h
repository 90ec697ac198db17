// The trace's Pool and Device records for CUDA. Call these only from `guarded` work.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "tracer/sources/cuda/resources.h"

namespace vramtrace::cuda {

// A device, and the context on it whose end releases what was made there.
struct Place {
  CUdevice device = 0;
  uint64_t owner = 0;

  // A primary context is named by its device, as the calls that end it name it.
  static Place primary(CUdevice device) { return {device, static_cast<uint64_t>(device) + 1}; }
  auto operator<=>(const Place&) const = default;
};

Place current_place();
uint32_t pool_for(const CudaResource& resource, Place place);
uint32_t pool_in_current_place(const CudaResource& resource);

}  // namespace vramtrace::cuda
