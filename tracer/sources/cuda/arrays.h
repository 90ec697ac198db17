// Arrays. A sparse or deferred one has no memory of its own: each region that is mapped into it is
// one more reference to a block from cuMemCreate.
#pragma once

#include <cudaTypedefs.h>

#include <span>

#include "tracer/sources/cuda/array_size.h"
#include "tracer/sources/cuda/events.h"

namespace vramtrace::cuda {

inline CUDA_ARRAY3D_DESCRIPTOR in_3d(const CUDA_ARRAY3D_DESCRIPTOR& shape) { return shape; }
inline CUDA_ARRAY3D_DESCRIPTOR in_3d(const CUDA_ARRAY_DESCRIPTOR& shape) {
  return {shape.Width, shape.Height, 0, shape.Format, shape.NumChannels, 0};
}

void record_array(const Acquiring& call, Handle array, const CUDA_ARRAY3D_DESCRIPTOR& shape,
                  unsigned mipmap_levels = 1);
void record_array_mappings(std::span<const CUarrayMapInfo> operations);
void release_array_mappings(Handle array);

template <class Array, class Shape, class... Levels>
CUresult on_create_array(CUresult (*real)(Array*, const Shape*, Levels...), Array* array,
                         const Shape* shape, Levels... levels) {
  const Acquiring call;
  const CUresult result = real(array, shape, levels...);
  if (result == CUDA_SUCCESS) record_array(call, *array, in_3d(*shape), levels...);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    call.failed(result, kArray, array_bytes(in_3d(*shape), levels...));
  }
  return result;
}

template <class Array>
CUresult on_destroy_array(CUresult (*real)(Array), Array array) {
  release_array_mappings(array);
  const Releasing call(kUnbackedArray, array);  // interop can hand out arrays that we do not know
  return call.returned(real(array));
}

template <bool PerThread>
CUresult on_map_arrays(PFN_cuMemMapArrayAsync_v11010 real, CUarrayMapInfo* operations,
                       unsigned count, CUstream stream) {
  const CUresult result = real(operations, count, stream);
  if (result == CUDA_SUCCESS) record_array_mappings({operations, count});
  return result;
}

}  // namespace vramtrace::cuda
