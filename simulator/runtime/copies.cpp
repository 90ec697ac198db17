// Copies and fills, each expressed as the most general one.
#include "runtime/copies.h"

#include "runtime/entry.h"

using namespace sim;

namespace {

CUmemorytype memory_type(cudaMemcpyKind kind, cudaMemcpyKind kind_with_this_end_on_device) {
  if (kind == cudaMemcpyDefault) return CU_MEMORYTYPE_UNIFIED;
  const bool on_device = kind == cudaMemcpyDeviceToDevice || kind == kind_with_this_end_on_device;
  return on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

}  // namespace

cudaError_t sim::translate(const cudaMemcpy3DParms* p, CUDA_MEMCPY3D& copy) {
  if (!p) return report(cudaErrorInvalidValue);
  if (p->srcArray || p->dstArray) return refuse("a copy to or from an array");
  if (p->kind > cudaMemcpyDefault) return report(cudaErrorInvalidMemcpyDirection);
  if (p->extent.width > p->srcPtr.pitch || p->extent.width > p->dstPtr.pitch) {
    return report(cudaErrorInvalidPitchValue);
  }
  copy = {.srcXInBytes = p->srcPos.x,
          .srcY = p->srcPos.y,
          .srcZ = p->srcPos.z,
          .srcMemoryType = memory_type(p->kind, cudaMemcpyDeviceToHost),
          .srcHost = p->srcPtr.ptr,
          .srcDevice = to_address(p->srcPtr.ptr),
          .srcPitch = p->srcPtr.pitch,
          .srcHeight = p->srcPtr.ysize,
          .dstXInBytes = p->dstPos.x,
          .dstY = p->dstPos.y,
          .dstZ = p->dstPos.z,
          .dstMemoryType = memory_type(p->kind, cudaMemcpyHostToDevice),
          .dstHost = p->dstPtr.ptr,
          .dstDevice = to_address(p->dstPtr.ptr),
          .dstPitch = p->dstPtr.pitch,
          .dstHeight = p->dstPtr.ysize,
          .WidthInBytes = p->extent.width,
          .Height = p->extent.height,
          .Depth = p->extent.depth};
  return cudaSuccess;
}

extern "C" {

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* p, cudaStream_t stream) {
  CUDA_MEMCPY3D copy{};
  if (const cudaError_t status = translate(p, copy)) return status;
  return in_context([&] { return driver().cuMemcpy3DAsync(&copy, stream); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t rows, cudaMemcpyKind kind, cudaStream_t stream) {
  const cudaMemcpy3DParms copy{.srcPtr = {const_cast<void*>(from), from_pitch, width, rows},
                               .dstPtr = {to, to_pitch, width, rows},
                               .extent = {width, rows, 1},
                               .kind = kind};
  return cudaMemcpy3DAsync(&copy, stream);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, size_t bytes,
                                cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t rows,
                              cudaStream_t stream) {
  return in_context([&] {
    return driver().cuMemsetD2D8Async(to_address(to), pitch, static_cast<unsigned char>(value),
                                      width, rows, stream);
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(to, bytes, value, bytes, 1, stream);
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent,
                              cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  for (size_t z = 0; z < extent.depth && status == cudaSuccess; ++z) {
    char* slice = static_cast<char*>(to.ptr) + z * to.pitch * to.ysize;
    status = cudaMemset2DAsync(slice, to.pitch, value, extent.width, extent.height, stream);
  }
  return status;
}

// Nothing is ever pending, so a synchronous call is the asynchronous one on the default stream.

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) { return cudaMemcpy3DAsync(copy, nullptr); }
cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t rows, cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, rows, kind, nullptr);
}
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind, nullptr);
}
cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                           size_t bytes) {
  return cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, nullptr);
}
cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return cudaMemset3DAsync(to, value, extent, nullptr);
}
cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t rows) {
  return cudaMemset2DAsync(to, pitch, value, width, rows, nullptr);
}
cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}

}  // extern "C"
