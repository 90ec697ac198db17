// The runtime's only way to the driver: functions looked up by name, as NVIDIA's runtime does it.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

namespace sim {

#if CUDA_VERSION >= 12030
#define SIM_NEWER_DRIVER_FUNCTIONS(X) X(cuGraphAddNode, 12030)
#else
#define SIM_NEWER_DRIVER_FUNCTIONS(X)
#endif

// Each with the version of the ABI that the runtime calls it by.
#define SIM_DRIVER_FUNCTIONS(X)                        \
  X(cuArray3DCreate, 3020)                             \
  X(cuArrayDestroy, 2000)                              \
  X(cuArrayGetMemoryRequirements, 11060)               \
  X(cuArrayGetSparseProperties, 11010)                 \
  X(cuCtxDisablePeerAccess, 4000)                      \
  X(cuCtxEnablePeerAccess, 4000)                       \
  X(cuCtxGetCurrent, 4000)                             \
  X(cuCtxGetDevice, 2000)                              \
  X(cuCtxGetLimit, 3010)                               \
  X(cuCtxGetStreamPriorityRange, 5050)                 \
  X(cuCtxSetCurrent, 4000)                             \
  X(cuCtxSetLimit, 3010)                               \
  X(cuCtxSynchronize, 2000)                            \
  X(cuDestroyExternalMemory, 10000)                    \
  X(cuDeviceCanAccessPeer, 4000)                       \
  X(cuDeviceGetAttribute, 2000)                        \
  X(cuDeviceGetByPCIBusId, 4010)                       \
  X(cuDeviceGetCount, 2000)                            \
  X(cuDeviceGetDefaultMemPool, 11020)                  \
  X(cuDeviceGetGraphMemAttribute, 11040)               \
  X(cuDeviceGetMemPool, 11020)                         \
  X(cuDeviceGetName, 2000)                             \
  X(cuDeviceGetPCIBusId, 4010)                         \
  X(cuDeviceGetUuid, 11040)                            \
  X(cuDeviceGraphMemTrim, 11040)                       \
  X(cuDevicePrimaryCtxGetState, 7000)                  \
  X(cuDevicePrimaryCtxRelease, 7000)                   \
  X(cuDevicePrimaryCtxReset, 7000)                     \
  X(cuDevicePrimaryCtxRetain, 7000)                    \
  X(cuDevicePrimaryCtxSetFlags, 11000)                 \
  X(cuDeviceSetGraphMemAttribute, 11040)               \
  X(cuDeviceSetMemPool, 11020)                         \
  X(cuDeviceTotalMem, 3020)                            \
  X(cuDriverGetVersion, 2020)                          \
  X(cuEventCreate, 2000)                               \
  X(cuEventDestroy, 4000)                              \
  X(cuEventElapsedTime, 2000)                          \
  X(cuEventQuery, 2000)                                \
  X(cuEventRecord, 2000)                               \
  X(cuEventRecordWithFlags, 11010)                     \
  X(cuEventSynchronize, 2000)                          \
  X(cuExternalMemoryGetMappedBuffer, 10000)            \
  X(cuFuncGetAttribute, 2020)                          \
  X(cuGetProcAddress, 12000)                           \
  X(cuGraphAddDependencies, 10000)                     \
  X(cuGraphAddEmptyNode, 10000)                        \
  X(cuGraphAddHostNode, 10000)                         \
  X(cuGraphAddKernelNode, 10000)                       \
  X(cuGraphAddMemAllocNode, 11040)                     \
  X(cuGraphAddMemFreeNode, 11040)                      \
  X(cuGraphAddMemcpyNode, 10000)                       \
  X(cuGraphAddMemsetNode, 10000)                       \
  X(cuGraphClone, 10000)                               \
  X(cuGraphCreate, 10000)                              \
  X(cuGraphDestroy, 10000)                             \
  X(cuGraphExecDestroy, 10000)                         \
  X(cuGraphExecGetFlags, 12000)                        \
  X(cuGraphExecHostNodeSetParams, 10020)               \
  X(cuGraphExecKernelNodeSetParams, 10010)             \
  X(cuGraphExecMemcpyNodeSetParams, 10020)             \
  X(cuGraphExecMemsetNodeSetParams, 10020)             \
  X(cuGraphExecUpdate, 12000)                          \
  X(cuGraphGetEdges, 10000)                            \
  X(cuGraphGetNodes, 10000)                            \
  X(cuGraphHostNodeSetParams, 10000)                   \
  X(cuGraphInstantiateWithFlags, 11040)                \
  X(cuGraphInstantiateWithParams, 12000)               \
  X(cuGraphKernelNodeGetParams, 10000)                 \
  X(cuGraphKernelNodeSetParams, 10000)                 \
  X(cuGraphLaunch, 10000)                              \
  X(cuGraphMemAllocNodeGetParams, 11040)               \
  X(cuGraphMemFreeNodeGetParams, 11040)                \
  X(cuGraphMemcpyNodeSetParams, 10000)                 \
  X(cuGraphMemsetNodeSetParams, 10000)                 \
  X(cuGraphNodeGetType, 10000)                         \
  X(cuGraphUpload, 11010)                              \
  X(cuImportExternalMemory, 10000)                     \
  X(cuInit, 2000)                                      \
  X(cuIpcCloseMemHandle, 4010)                         \
  X(cuIpcGetEventHandle, 4010)                         \
  X(cuIpcGetMemHandle, 4010)                           \
  X(cuIpcOpenEventHandle, 4010)                        \
  X(cuIpcOpenMemHandle, 11000)                         \
  X(cuLaunchHostFunc, 10000)                           \
  X(cuLaunchKernel, 4000)                              \
  X(cuLibraryGetGlobal, 12000)                         \
  X(cuLibraryGetKernel, 12000)                         \
  X(cuLibraryGetModule, 12000)                         \
  X(cuLibraryLoadData, 12000)                          \
  X(cuLibraryLoadFromFile, 12000)                      \
  X(cuLibraryUnload, 12000)                            \
  X(cuMemAlloc, 3020)                                  \
  X(cuMemAllocAsync, 11020)                            \
  X(cuMemAllocFromPoolAsync, 11020)                    \
  X(cuMemAllocManaged, 6000)                           \
  X(cuMemAllocPitch, 3020)                             \
  X(cuMemFree, 3020)                                   \
  X(cuMemFreeAsync, 11020)                             \
  X(cuMemFreeHost, 2000)                               \
  X(cuMemGetInfo, 3020)                                \
  X(cuMemHostAlloc, 2020)                              \
  X(cuMemHostGetDevicePointer, 3020)                   \
  X(cuMemHostGetFlags, 2030)                           \
  X(cuMemHostRegister, 6050)                           \
  X(cuMemHostUnregister, 4000)                         \
  X(cuMemPoolCreate, 11020)                            \
  X(cuMemPoolDestroy, 11020)                           \
  X(cuMemPoolExportPointer, 11020)                     \
  X(cuMemPoolExportToShareableHandle, 11020)           \
  X(cuMemPoolGetAttribute, 11020)                      \
  X(cuMemPoolImportFromShareableHandle, 11020)         \
  X(cuMemPoolImportPointer, 11020)                     \
  X(cuMemPoolSetAttribute, 11020)                      \
  X(cuMemPoolTrimTo, 11020)                            \
  X(cuMemcpy3DAsync, 3020)                             \
  X(cuMemsetD2D8Async, 3020)                           \
  X(cuMipmappedArrayCreate, 5000)                      \
  X(cuMipmappedArrayDestroy, 5000)                     \
  X(cuMipmappedArrayGetLevel, 5000)                    \
  X(cuMipmappedArrayGetMemoryRequirements, 11060)      \
  X(cuMipmappedArrayGetSparseProperties, 11010)        \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
  X(cuPointerGetAttributes, 7000)                      \
  X(cuStreamAddCallback, 5000)                         \
  X(cuStreamBeginCapture, 10010)                       \
  X(cuStreamCreateWithPriority, 5050)                  \
  X(cuStreamDestroy, 4000)                             \
  X(cuStreamEndCapture, 10000)                         \
  X(cuStreamGetCaptureInfo, 11030)                     \
  X(cuStreamGetFlags, 5050)                            \
  X(cuStreamGetId, 12000)                              \
  X(cuStreamGetPriority, 5050)                         \
  X(cuStreamIsCapturing, 10000)                        \
  X(cuStreamQuery, 2000)                               \
  X(cuStreamSynchronize, 2000)                         \
  X(cuStreamWaitEvent, 3020)                           \
  X(cuThreadExchangeStreamCaptureMode, 10010)          \
  SIM_NEWER_DRIVER_FUNCTIONS(X)

struct Driver {
#define SIM_MEMBER(name, version) PFN_##name##_v##version name;
  SIM_DRIVER_FUNCTIONS(SIM_MEMBER)
#undef SIM_MEMBER
};

// Both do their work once. load_driver() stops short of cuInit.
cudaError_t load_driver();
cudaError_t initialize_driver();

// Valid once the driver is loaded. Within a _ptsz or _ptds call, has the per-thread functions.
const Driver& driver();

}  // namespace sim
