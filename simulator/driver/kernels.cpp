// Launches. Code is never read and never run, so every kernel looks the same, and any function
// handle but null will do.
#include "books/captures.h"
#include "books/contexts.h"
#include "driver/entry.h"
#include "driver/specification.h"

using namespace sim;

namespace {

constexpr int kMaxThreads = specification(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);

void require_function(CUfunction function) { require(function, CUDA_ERROR_INVALID_HANDLE); }

bool within(unsigned extent, CUdevice_attribute limit) {
  return extent > 0 && extent <= static_cast<unsigned>(specification(limit));
}

int function_attribute(CUfunction_attribute attribute) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMaxThreads;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return specification(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
             specification(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return specification(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
    default: return 0;
  }
}

}  // namespace

extern "C" {

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return serve([&] {
    require_function(function);
    answer(value, function_attribute(attribute));
  });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice) {
  return cuFuncGetAttribute(value, attribute, reinterpret_cast<CUfunction>(kernel));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t) {
  return serve([&] {
    require_function(function);
    require(threads > 0);
    answer(blocks,
           std::min(specification(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
                    specification(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / threads));
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction function,
                                                              int threads, size_t shared_bytes,
                                                              unsigned) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void**, void**) {
  return serve([&] {
    const Stream target = stream_at(stream);
    require_function(function);
    require(within(grid_x, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) &&
            within(grid_y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y) &&
            within(grid_z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z));
    require(within(block_x, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) &&
            within(block_y, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y) &&
            within(block_z, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z) &&
            within(block_x * block_y * block_z, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
    books().has_skipped_a_kernel = true;
    capture_step(target, {.type = CU_GRAPH_NODE_TYPE_KERNEL,
                          .launch = {function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                     shared_bytes}});
  });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void** arguments) {
  return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                        stream, arguments, nullptr);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  if (!config) return CUDA_ERROR_INVALID_VALUE;
  return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ,
                        config->blockDimX, config->blockDimY, config->blockDimZ,
                        config->sharedMemBytes, config->hStream, arguments, extra);
}

}  // extern "C"
