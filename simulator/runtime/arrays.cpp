// Arrays, whose handles and flags are the driver's.
#include <algorithm>
#include <iterator>

#include "runtime/entry.h"

using namespace sim;

namespace {

struct Format {
  cudaChannelFormatKind kind;
  int bits;
  CUarray_format format;
};

constexpr Format kFormats[] = {{cudaChannelFormatKindUnsigned, 8, CU_AD_FORMAT_UNSIGNED_INT8},
                               {cudaChannelFormatKindUnsigned, 16, CU_AD_FORMAT_UNSIGNED_INT16},
                               {cudaChannelFormatKindUnsigned, 32, CU_AD_FORMAT_UNSIGNED_INT32},
                               {cudaChannelFormatKindSigned, 8, CU_AD_FORMAT_SIGNED_INT8},
                               {cudaChannelFormatKindSigned, 16, CU_AD_FORMAT_SIGNED_INT16},
                               {cudaChannelFormatKindSigned, 32, CU_AD_FORMAT_SIGNED_INT32},
                               {cudaChannelFormatKindFloat, 16, CU_AD_FORMAT_HALF},
                               {cudaChannelFormatKindFloat, 32, CU_AD_FORMAT_FLOAT}};

// Zero unless there are one, two or four channels, all of one size.
unsigned channel_count(const cudaChannelFormatDesc& c) {
  if (c.z == 0 && c.w == 0) return c.y == 0 ? 1 : c.y == c.x ? 2 : 0;
  return c.y == c.x && c.z == c.x && c.w == c.x ? 4 : 0;
}

template <class Create>
cudaError_t with_shape(const cudaChannelFormatDesc* channels, cudaExtent extent, unsigned flags,
                       Create create) {
  if (!channels) return report(cudaErrorInvalidValue);
  if (channels->f > cudaChannelFormatKindNone) return refuse("an array's format");
  const Format* row = std::ranges::find_if(kFormats, [&](const Format& format) {
    return format.kind == channels->f && format.bits == channels->x;
  });
  const unsigned count = channel_count(*channels);
  if (row == std::end(kFormats) || count == 0) return report(cudaErrorInvalidChannelDescriptor);
  const CUDA_ARRAY3D_DESCRIPTOR shape{extent.width, extent.height, extent.depth,
                                      row->format,  count,         flags};
  return in_context([&] { return create(&shape); });
}

CUarray to_driver(cudaArray_t array) { return reinterpret_cast<CUarray>(array); }
CUmipmappedArray to_driver(cudaMipmappedArray_const_t mipmap) {
  return reinterpret_cast<CUmipmappedArray>(const_cast<cudaMipmappedArray_t>(mipmap));
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc3DArray(cudaArray_t* array, const cudaChannelFormatDesc* channels,
                              cudaExtent extent, unsigned flags) {
  return with_shape(channels, extent, flags, [&](const CUDA_ARRAY3D_DESCRIPTOR* shape) {
    return driver().cuArray3DCreate(same_layout<CUarray>(array), shape);
  });
}

cudaError_t cudaMallocArray(cudaArray_t* array, const cudaChannelFormatDesc* channels, size_t width,
                            size_t height, unsigned flags) {
  return cudaMalloc3DArray(array, channels, {width, height, 0}, flags);
}

cudaError_t cudaMallocMipmappedArray(cudaMipmappedArray_t* mipmap,
                                     const cudaChannelFormatDesc* channels, cudaExtent extent,
                                     unsigned levels, unsigned flags) {
  return with_shape(channels, extent, flags, [&](const CUDA_ARRAY3D_DESCRIPTOR* shape) {
    return driver().cuMipmappedArrayCreate(same_layout<CUmipmappedArray>(mipmap), shape, levels);
  });
}

cudaError_t cudaFreeArray(cudaArray_t array) {
  return in_context(
      [&] { return array ? driver().cuArrayDestroy(to_driver(array)) : CUDA_SUCCESS; });
}

cudaError_t cudaFreeMipmappedArray(cudaMipmappedArray_t mipmap) {
  return in_context(
      [&] { return mipmap ? driver().cuMipmappedArrayDestroy(to_driver(mipmap)) : CUDA_SUCCESS; });
}

cudaError_t cudaGetMipmappedArrayLevel(cudaArray_t* array, cudaMipmappedArray_const_t mipmap,
                                       unsigned level) {
  return in_context([&] {
    return driver().cuMipmappedArrayGetLevel(same_layout<CUarray>(array), to_driver(mipmap), level);
  });
}

cudaError_t cudaArrayGetMemoryRequirements(cudaArrayMemoryRequirements* result, cudaArray_t array,
                                           int device) {
  return in_context([&] {
    return driver().cuArrayGetMemoryRequirements(
        same_layout<CUDA_ARRAY_MEMORY_REQUIREMENTS>(result), to_driver(array), device);
  });
}

cudaError_t cudaMipmappedArrayGetMemoryRequirements(cudaArrayMemoryRequirements* result,
                                                    cudaMipmappedArray_t mipmap, int device) {
  return in_context([&] {
    return driver().cuMipmappedArrayGetMemoryRequirements(
        same_layout<CUDA_ARRAY_MEMORY_REQUIREMENTS>(result), to_driver(mipmap), device);
  });
}

cudaError_t cudaArrayGetSparseProperties(cudaArraySparseProperties* result, cudaArray_t array) {
  return in_context([&] {
    return driver().cuArrayGetSparseProperties(same_layout<CUDA_ARRAY_SPARSE_PROPERTIES>(result),
                                               to_driver(array));
  });
}

cudaError_t cudaMipmappedArrayGetSparseProperties(cudaArraySparseProperties* result,
                                                  cudaMipmappedArray_t mipmap) {
  return in_context([&] {
    return driver().cuMipmappedArrayGetSparseProperties(
        same_layout<CUDA_ARRAY_SPARSE_PROPERTIES>(result), to_driver(mipmap));
  });
}

}  // extern "C"
