// Allocation in stream order. Under capture these calls only add nodes to a graph: see graphs.h.
#pragma once

#include <cudaTypedefs.h>

#include <tuple>

#include "tracer/core/guard.h"
#include "tracer/sources/cuda/capture.h"
#include "tracer/sources/cuda/cupti/foreign_blocks.h"
#include "tracer/sources/cuda/driver.h"
#include "tracer/sources/cuda/events.h"
#include "tracer/sources/cuda/measurements.h"
#include "tracer/sources/cuda/memory.h"

namespace vramtrace::cuda {

// The stream or pool decides where the memory is, not the calling thread's context.
inline void record_async_allocation(const Acquiring& call, CUdeviceptr address, size_t bytes) {
  Place place;
  unsigned type = 0;
  guarded([&] {
    place = current_place();
    CUdevice device = -1;
    CUmemoryPool pool = nullptr;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE};
    void* answers[] = {&device, &type, &pool};
    driver().pointer_attributes(3, asked, answers, address);
    if (device >= 0 && type != 0) place.device = device;
    if (pool && type != CU_MEMORYTYPE_HOST) watch_pool(pool, place.device);
  });
  call.made(type == CU_MEMORYTYPE_HOST ? kAsyncHostMemory : kAsyncDeviceMemory, address, bytes,
            place);
}

template <bool PerThread, class... PoolAndStream>
CUresult on_allocate_async(CUresult (*real)(CUdeviceptr*, size_t, PoolAndStream...),
                           CUdeviceptr* address, size_t bytes, PoolAndStream... rest) {
  const Acquiring call;
  const CUresult result = real(address, bytes, rest...);
  if (result == CUDA_SUCCESS && !is_capturing(std::get<CUstream>(std::tuple(rest...)), PerThread)) {
    record_async_allocation(call, *address, bytes);
    pointer_slots.note(address, *address);
  }
  call.failed(result, kAsyncDeviceMemory, bytes);
  return result;
}

template <bool PerThread>
CUresult on_free_async(PFN_cuMemFreeAsync_v11020 real, CUdeviceptr address, CUstream stream) {
  if (is_capturing(stream, PerThread)) return real(address, stream);
  guarded([&] { cupti::before_async_free(address); });
  const Releasing call(kAsyncDeviceMemory, address);
  return call.returned(real(address, stream));
}

inline CUresult on_import_pointer(PFN_cuMemPoolImportPointer_v11020 real, CUdeviceptr* address,
                                  CUmemoryPool pool, CUmemPoolPtrExportData* ticket) {
  const CUresult result = on_create<kImportedPointer>(real, address, pool, ticket);
  if (result == CUDA_SUCCESS) guarded([&] { cupti::note_imported(*address); });
  return result;
}

inline CUresult on_destroy_pool(PFN_cuMemPoolDestroy_v11020 real, CUmemoryPool pool) {
  std::optional<CUdevice> watched_on;
  guarded([&] { watched_on = forget_pool(pool); });  // first, so that it is not read meanwhile
  const Releasing call(kMemoryPool, pool);
  const CUresult result = call.returned(real(pool));
  if (result != CUDA_SUCCESS && watched_on) guarded([&] { watch_pool(pool, *watched_on); });
  return result;
}

}  // namespace vramtrace::cuda
