// Every CUDA driver function that we hook. Exports, look-up tables and type checks all expand from
// this one list. tests/end_to_end/test_hook_list.py checks it against the toolkit's headers.
#pragma once

// X(name given to cuGetProcAddress, suffix of the exported symbol, ABI version, handler...)
// STREAM(...) is a function that also has a _ptsz form; its handler is told which form it serves.
// A name's ABI versions are listed oldest first.
// clang-format off
#define VRAMTRACE_DRIVER_FUNCTIONS(X, STREAM)                                                    \
  X(cuInit, , 2000, on_init)                                                                     \
  X(cuGetProcAddress, , 11030, on_get_proc_address)                                              \
  X(cuGetProcAddress, _v2, 12000, on_get_proc_address)                                           \
  /* Device and host memory */                                                                   \
  X(cuMemAlloc, , 2000, on_32_bit_call<"cuMemAlloc">)                                            \
  X(cuMemAlloc, _v2, 3020, on_allocate<kDeviceMemory>)                                           \
  X(cuMemAllocPitch, , 2000, on_32_bit_call<"cuMemAllocPitch">)                                  \
  X(cuMemAllocPitch, _v2, 3020, on_allocate_pitched)                                             \
  X(cuMemAllocManaged, , 6000, on_allocate<kDeviceMemory>)                                       \
  X(cuMemFree, , 2000, on_32_bit_call<"cuMemFree">)                                              \
  X(cuMemFree, _v2, 3020, on_destroy<kDeviceMemory>)                                             \
  X(cuMemAllocHost, , 2000, on_32_bit_call<"cuMemAllocHost">)                                    \
  X(cuMemAllocHost, _v2, 3020, on_allocate<kHostMemory>)                                         \
  X(cuMemHostAlloc, , 2020, on_allocate<kHostMemory>)                                            \
  X(cuMemFreeHost, , 2000, on_destroy<kHostMemory>)                                              \
  X(cuMemHostRegister, , 4000, on_register_host_memory)                                          \
  X(cuMemHostRegister, _v2, 6050, on_register_host_memory)                                       \
  X(cuMemHostUnregister, , 4000, on_destroy<kHostMemory>)                                        \
  /* Arrays */                                                                                   \
  X(cuArrayCreate, , 2000, on_32_bit_call<"cuArrayCreate">)                                      \
  X(cuArrayCreate, _v2, 3020, on_create_array)                                                   \
  X(cuArray3DCreate, , 2000, on_32_bit_call<"cuArray3DCreate">)                                  \
  X(cuArray3DCreate, _v2, 3020, on_create_array)                                                 \
  X(cuArrayDestroy, , 2000, on_destroy_array)                                                    \
  X(cuMipmappedArrayCreate, , 5000, on_create_array)                                             \
  X(cuMipmappedArrayDestroy, , 5000, on_destroy_array)                                           \
  STREAM(cuMemMapArrayAsync, , 11010, on_map_arrays)                                             \
  /* Stream-ordered pools */                                                                     \
  STREAM(cuMemAllocAsync, , 11020, on_allocate_async)                                            \
  STREAM(cuMemAllocFromPoolAsync, , 11020, on_allocate_async)                                    \
  STREAM(cuMemFreeAsync, , 11020, on_free_async)                                                 \
  X(cuMemPoolCreate, , 11020, on_create<kMemoryPool>)                                            \
  X(cuMemPoolDestroy, , 11020, on_destroy_pool)                                                  \
  /* Virtual memory */                                                                           \
  X(cuMemCreate, , 10020, on_create_physical_memory)                                             \
  X(cuMemRetainAllocationHandle, , 11000, on_retain_physical_memory)                             \
  X(cuMemExportToShareableHandle, , 10020, on_export_physical_memory)                            \
  X(cuMemRelease, , 10020, on_release_physical_memory)                                           \
  X(cuMemMap, , 10020, on_map)                                                                   \
  X(cuMemUnmap, , 10020, on_unmap)                                                               \
  X(cuMulticastCreate, , 12010, on_create<kMulticastObject>)                                     \
  /* Borrowed memory */                                                                          \
  X(cuIpcOpenMemHandle, , 4010, on_create<kIpcMapping>)                                          \
  X(cuIpcOpenMemHandle, _v2, 11000, on_create<kIpcMapping>)                                      \
  X(cuIpcCloseMemHandle, , 4010, on_destroy<kIpcMapping>)                                        \
  X(cuMemImportFromShareableHandle, , 10020, on_create<kImportedHandle>)                         \
  X(cuMemPoolImportFromShareableHandle, , 11020, on_create<kMemoryPool>)                         \
  X(cuMemPoolImportPointer, , 11020, on_import_pointer)                                          \
  X(cuImportExternalMemory, , 10000, on_create<kExternalMemory>)                                 \
  X(cuDestroyExternalMemory, , 10000, on_destroy<kExternalMemory>)                               \
  X(cuExternalMemoryGetMappedBuffer, , 10000, on_create<kExternalBuffer>)                        \
  X(cuExternalMemoryGetMappedMipmappedArray, , 10000, on_create<kUnbackedArray>)                 \
  /* Graphs */                                                                                   \
  STREAM(cuStreamBeginCapture, , 10000, on_begin_capture)                                        \
  STREAM(cuStreamBeginCapture, _v2, 10010, on_begin_capture)                                     \
  STREAM(cuStreamBeginCaptureToGraph, , 12030, on_begin_capture)                                 \
  STREAM(cuStreamEndCapture, , 10000, on_end_capture)                                            \
  X(cuGraphInstantiate, , 10000, on_instantiate)                                                 \
  X(cuGraphInstantiate, _v2, 11000, on_instantiate)                                              \
  X(cuGraphInstantiateWithFlags, , 11040, on_instantiate)                                        \
  STREAM(cuGraphInstantiateWithParams, , 12000, on_instantiate_with_parameters)                  \
  X(cuGraphExecUpdate, , 10020, on_update_graph)                                                 \
  X(cuGraphExecUpdate, _v2, 12000, on_update_graph)                                              \
  STREAM(cuGraphLaunch, , 10000, on_launch_graph)                                                \
  X(cuGraphExecDestroy, , 10000, on_destroy<kGraph>)                                             \
  /* Contexts */                                                                                 \
  X(cuCtxCreate, , 2000, on_create_context)                                                      \
  X(cuCtxCreate, _v2, 3020, on_create_context)                                                   \
  X(cuCtxCreate, _v3, 11040, on_create_context)                                                  \
  X(cuCtxCreate, _v4, 12050, on_create_context)                                                  \
  X(cuCtxDestroy, , 2000, on_destroy_context)                                                    \
  X(cuCtxDestroy, _v2, 4000, on_destroy_context)                                                 \
  X(cuCtxDetach, , 2000, on_detach_context)                                                      \
  X(cuDevicePrimaryCtxRetain, , 7000, on_retain_primary_context)                                 \
  X(cuDevicePrimaryCtxRelease, , 7000, on_release_primary_context)                               \
  X(cuDevicePrimaryCtxRelease, _v2, 11000, on_release_primary_context)                           \
  X(cuDevicePrimaryCtxReset, , 7000, on_reset_primary_context)                                   \
  X(cuDevicePrimaryCtxReset, _v2, 11000, on_reset_primary_context)                               \
  X(cuGreenCtxCreate, , 12040, on_create<kGreenContext>)                                         \
  X(cuGreenCtxDestroy, , 12040, on_destroy<kGreenContext>)                                       \
  /* Code */                                                                                     \
  X(cuModuleLoad, , 2000, on_load<kModule>)                                                      \
  X(cuModuleLoadData, , 2000, on_load<kModule>)                                                  \
  X(cuModuleLoadDataEx, , 2010, on_load<kModule>)                                                \
  X(cuModuleLoadFatBinary, , 2000, on_load<kModule>)                                             \
  X(cuModuleUnload, , 2000, on_destroy<kModule>)                                                 \
  X(cuLibraryLoadData, , 12000, on_load<kLibrary>)                                               \
  X(cuLibraryLoadFromFile, , 12000, on_load<kLibrary>)                                           \
  X(cuLibraryUnload, , 12000, on_destroy<kLibrary>)                                              \
  /* Streams and events */                                                                       \
  X(cuStreamCreate, , 2000, on_create<kStream>)                                                  \
  X(cuStreamCreateWithPriority, , 5050, on_create<kStream>)                                      \
  X(cuGreenCtxStreamCreate, , 12050, on_create<kStream>)                                         \
  X(cuStreamDestroy, , 2000, on_destroy_stream)                                                  \
  X(cuStreamDestroy, _v2, 4000, on_destroy_stream)                                               \
  X(cuEventCreate, , 2000, on_create<kEvent>)                                                    \
  X(cuIpcOpenEventHandle, , 4010, on_create<kEvent>)                                             \
  X(cuEventDestroy, , 2000, on_destroy<kEvent>)                                                  \
  X(cuEventDestroy, _v2, 4000, on_destroy<kEvent>)
// clang-format on
