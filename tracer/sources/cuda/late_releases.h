// Once CUDA's runtime has shut down it refuses a release by itself, so the driver's hooks see
// nothing of what static destructors free.
#pragma once

#include <driver_types.h>

#include "tracer/sources/cuda/events.h"

// X(the runtime's function, a resource in the space of its first argument), besides cudaFree.
#define VRAMTRACE_RUNTIME_RELEASES(X)   \
  X(cudaFreeAsync, kDeviceMemory)       \
  X(cudaFreeAsync_ptsz, kDeviceMemory)  \
  X(cudaFreeHost, kHostMemory)          \
  X(cudaHostUnregister, kHostMemory)    \
  X(cudaFreeArray, kArray)              \
  X(cudaFreeMipmappedArray, kArray)     \
  X(cudaIpcCloseMemHandle, kIpcMapping) \
  X(cudaGraphExecDestroy, kGraph)       \
  X(cudaStreamDestroy, kStream)         \
  X(cudaEventDestroy, kEvent)

namespace vramtrace::cuda {

// Only cudaFreeAsync has a second argument. For the rest, that register is passed on unread.
template <const CudaResource& What>
cudaError_t on_runtime_release(cudaError_t (*real)(void*, void*), void* object, void* stream) {
  const cudaError_t result = real(object, stream);
  if (static_cast<CUresult>(result) == kHasShutDown)
    record_late_release({What.space, Handle(object).value});
  return result;
}

// A static runtime's functions cannot be interposed, so their code is patched, as the process
// exits. Call it only from `guarded` work.
void watch_static_runtimes();

}  // namespace vramtrace::cuda
