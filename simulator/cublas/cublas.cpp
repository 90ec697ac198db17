// cuBLAS handles remember their settings and own a workspace. The arithmetic does nothing.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <cstring>
#include <utility>

#include "cublas/common.h"

using namespace sim;

struct cublasContext {
  void* workspace = nullptr;
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasAtomicsMode_t atomics_mode = CUBLAS_ATOMICS_NOT_ALLOWED;
  cublasMath_t math_mode = CUBLAS_DEFAULT_MATH;
  int sm_count_target = 0;
};

namespace {

// Simulated device memory is host memory, so one copy serves both directions.
cublasStatus_t copy_matrix(int64_t rows, int64_t columns, int64_t element_bytes, const void* from,
                           int64_t from_stride, void* to, int64_t to_stride) {
  if (rows < 0 || columns < 0 || element_bytes <= 0 || from_stride <= 0 || to_stride <= 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  for (int64_t column = 0; column < columns; ++column) {
    std::memcpy(static_cast<char*>(to) + column * to_stride * element_bytes,
                static_cast<const char*>(from) + column * from_stride * element_bytes,
                rows * element_bytes);
  }
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  constexpr size_t kWorkspaceBytes = 4 << 20;  // what the manual advises before Hopper
  if (const cublasStatus_t status = create<cublasContext>(handle)) return status;
  const cudaError_t error = cudaMalloc(&(*handle)->workspace, kWorkspaceBytes);
  if (error == cudaSuccess) return CUBLAS_STATUS_SUCCESS;
  cudaGetLastError();  // NVIDIA's library has a runtime of its own
  destroy(std::exchange(*handle, nullptr));
  return error == cudaErrorMemoryAllocation ? CUBLAS_STATUS_ALLOC_FAILED
                                            : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  cudaFree(handle->workspace);
  return destroy(handle);
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t, int* version) {
  return answer(version, kCublasVersion);
}

cublasStatus_t cublasGetProperty(libraryPropertyType property, int* value) {
  return answer_property(property, value);
}

size_t cublasGetCudartVersion() { return SIM_MAJOR * 1000; }
const char* cublasGetStatusName(cublasStatus_t status) { return cublas_status_name(status); }
const char* cublasGetStatusString(cublasStatus_t status) { return cublas_status_name(status); }
void cublasXerbla(const char*, int) {}

#define SETTING(name, member)                                                              \
  cublasStatus_t cublasSet##name(cublasHandle_t handle, decltype(handle->member) value) {  \
    return handle ? answer(&handle->member, value) : CUBLAS_STATUS_NOT_INITIALIZED;        \
  }                                                                                        \
  cublasStatus_t cublasGet##name(cublasHandle_t handle, decltype(handle->member)* value) { \
    return handle ? answer(value, handle->member) : CUBLAS_STATUS_NOT_INITIALIZED;         \
  }
SETTING(Stream_v2, stream)
SETTING(PointerMode_v2, pointer_mode)
SETTING(AtomicsMode, atomics_mode)
SETTING(MathMode, math_mode)
SETTING(SmCountTarget, sm_count_target)

// `...` is the stream of an Async form.
#define TRANSFERS(direction, suffix, Int, ...)                                                     \
  cublasStatus_t cublas##direction##Vector##suffix(Int count, Int element_bytes, const void* from, \
                                                   Int from_stride, void* to,                      \
                                                   Int to_stride __VA_OPT__(, ) __VA_ARGS__) {     \
    return copy_matrix(1, count, element_bytes, from, from_stride, to, to_stride);                 \
  }                                                                                                \
  cublasStatus_t cublas##direction##Matrix##suffix(Int rows, Int columns, Int element_bytes,       \
                                                   const void* from, Int from_stride, void* to,    \
                                                   Int to_stride __VA_OPT__(, ) __VA_ARGS__) {     \
    return copy_matrix(rows, columns, element_bytes, from, from_stride, to, to_stride);            \
  }
#define TRANSFERS_BOTH_WAYS(...) TRANSFERS(Set, __VA_ARGS__) TRANSFERS(Get, __VA_ARGS__)
TRANSFERS_BOTH_WAYS(, int)
TRANSFERS_BOTH_WAYS(_64, int64_t)
TRANSFERS_BOTH_WAYS(Async, int, cudaStream_t)
TRANSFERS_BOTH_WAYS(Async_64, int64_t, cudaStream_t)

}  // extern "C"
