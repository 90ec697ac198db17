add_simulated_library(sim_cuda NAME cuda MAJOR 1 EXPORTS cu[A-Z]* vramtrace_* SOURCES
  books/activity.cpp
  books/address_space.cpp
  books/arrays.cpp
  books/blocks.cpp
  books/captures.cpp
  books/contexts.cpp
  books/footprint.cpp
  books/graphs.cpp
  books/modules.cpp
  books/pools.cpp
  books/tickets.cpp
  books/tiles.cpp
  books/virtual_memory.cpp
  common/hardware.cpp
  driver/arrays.cpp
  driver/captures.cpp
  driver/contexts.cpp
  driver/copies.cpp
  driver/devices.cpp
  driver/entry.cpp
  driver/graph_nodes.cpp
  driver/graphs.cpp
  driver/kernels.cpp
  driver/lookup.cpp
  driver/memory.cpp
  driver/modules.cpp
  driver/pools.cpp
  driver/sharing.cpp
  driver/simulator.cpp
  driver/streams.cpp
  driver/virtual_memory.cpp)
target_link_libraries(sim_cuda PRIVATE cuda_headers PUBLIC sim_headers)
add_unversioned_link(sim_cuda libcuda.so)

generate_api(sim_cuda
  INCLUDES ${VRAMTRACE_CUDA${VRAMTRACE_NEWEST_CUDA}_INCLUDES}
  HEADERS cuda.h cudaTypedefs.h
  STATUS CUresult
  STATUS_NAMES "CUDA_SUCCESS|CUDA_ERROR_[A-Z0-9_]+"
  OBSERVABLE
  PROC_ADDRESSES
  REFUSAL 801 # CUDA_ERROR_NOT_SUPPORTED
  UNDECLARED cuProfilerStart cuProfilerStop
  HARMLESS
    cuCtxResetPersistingL2Cache cuCtxSetCacheConfig cuCtxSetSharedMemConfig
    cuFuncLoad cuFuncSet.* cuKernelSet.*
    cuLogsUnregisterCallback
    cuMemAdvise cuMemPoolSetAccess cuMemPrefetch.*
    cuPointerSetAttribute
    cuProfilerStart cuProfilerStop
    cuStreamAttachMemAsync cuStreamCopyAttributes cuStreamSetAttribute)
