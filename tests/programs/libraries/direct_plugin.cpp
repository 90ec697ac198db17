// Calls the driver directly. Opened with RTLD_DEEPBIND, it goes round the hooks.
#include <cuda.h>

extern "C" CUdeviceptr plugin_allocate(size_t bytes) {
  CUdeviceptr address = 0;
  cuMemAlloc(&address, bytes);
  return address;
}

extern "C" bool plugin_free(CUdeviceptr address) { return cuMemFree(address) == CUDA_SUCCESS; }

extern "C" bool plugin_free_async(CUdeviceptr address) {
  return cuMemFreeAsync(address, nullptr) == CUDA_SUCCESS;
}

extern "C" CUstream plugin_make_stream() {
  CUstream stream = nullptr;
  cuStreamCreate(&stream, 0);
  return stream;
}
