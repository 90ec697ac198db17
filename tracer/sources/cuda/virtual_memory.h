// Physical memory from cuMemCreate lives until its last handle, mapping and exported descriptor are
// gone, so each is recorded as one reference to the block.
#pragma once

#include <cudaTypedefs.h>

#include "tracer/sources/cuda/descriptors.h"
#include "tracer/sources/cuda/events.h"

namespace vramtrace::cuda {

inline CUresult on_create_physical_memory(PFN_cuMemCreate_v10020 real,
                                          CUmemGenericAllocationHandle* handle, size_t bytes,
                                          const CUmemAllocationProp* properties,
                                          unsigned long long flags) {
  notice_closed_descriptors();
  const Acquiring call;
  const CUresult result = real(handle, bytes, properties, flags);
  if (properties && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
    const Place place{properties->location.id};
    if (result == CUDA_SUCCESS) call.made(kPhysicalMemory, *handle, bytes, place);
    call.failed(result, kPhysicalMemory, bytes, place);
  } else if (result == CUDA_SUCCESS) {
    call.made(kPhysicalHostMemory, *handle, bytes);
  }
  return result;
}

inline CUresult on_retain_physical_memory(PFN_cuMemRetainAllocationHandle_v11000 real,
                                          CUmemGenericAllocationHandle* handle, void* address) {
  const Acquiring call;
  const CUresult result = real(handle, address);
  if (result == CUDA_SUCCESS) {
    call.aliased({kPhysicalMemory.space, *handle}, 0, {Space::kCudaMemory, Handle(address).value});
  }
  return result;
}

inline CUresult on_export_physical_memory(PFN_cuMemExportToShareableHandle_v10020 real,
                                          void* shared, CUmemGenericAllocationHandle handle,
                                          CUmemAllocationHandleType type,
                                          unsigned long long flags) {
  const CUresult result = real(shared, handle, type, flags);
  if (result == CUDA_SUCCESS && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
    descriptor_exported(*static_cast<int*>(shared), handle);
  return result;
}

inline CUresult on_release_physical_memory(PFN_cuMemRelease_v10020 real,
                                           CUmemGenericAllocationHandle handle) {
  notice_closed_descriptors();
  const Releasing call(kPhysicalMemory, handle);
  return call.returned(real(handle));
}

inline CUresult on_map(PFN_cuMemMap_v10020 real, CUdeviceptr address, size_t bytes, size_t offset,
                       CUmemGenericAllocationHandle handle, unsigned long long flags) {
  const Acquiring call;
  const CUresult result = real(address, bytes, offset, handle, flags);
  if (result == CUDA_SUCCESS) {
    call.aliased({Space::kCudaMemory, address}, bytes, {kPhysicalMemory.space, handle});
  }
  return result;
}

inline CUresult on_unmap(PFN_cuMemUnmap_v10020 real, CUdeviceptr address, size_t bytes) {
  notice_closed_descriptors();
  const Releasing call({{Space::kCudaMemory, address}, bytes});
  return call.returned(real(address, bytes));
}

}  // namespace vramtrace::cuda
