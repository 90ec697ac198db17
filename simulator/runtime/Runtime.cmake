foreach(major IN LISTS VRAMTRACE_CUDA_MAJORS)
  add_simulated_library(sim_cudart${major} NAME cudart MAJOR ${major} VERSIONED
    EXPORTS cuda* __cuda* SOURCES
    runtime/arrays.cpp
    runtime/binaries.cpp
    runtime/copies.cpp
    runtime/devices.cpp
    runtime/driver.cpp
    runtime/errors.cpp
    runtime/graphs.cpp
    runtime/kernels.cpp
    runtime/memory.cpp
    runtime/primary_context.cpp
    runtime/sharing.cpp
    runtime/streams.cpp
    runtime/variables.cpp
    runtime/work_nodes.cpp)
  target_link_libraries(sim_cudart${major} PRIVATE cuda${major}_headers)

  generate_api(sim_cudart${major}
    INCLUDES ${VRAMTRACE_CUDA${major}_INCLUDES}
    HEADERS cuda_runtime_api.h
    STATUS cudaError_t
    STATUS_NAMES "cudaSuccess|cudaError[A-Za-z0-9]+"
    REFUSAL "sim_not_supported()"
    UNDECLARED cudaProfilerStart cudaProfilerStop __cudaRegisterHostVar __cudaRegisterUnifiedTable
    HARMLESS
      __cudaRegister.*
      cudaCtxResetPersistingL2Cache
      cudaDeviceSetCacheConfig cudaDeviceSetSharedMemConfig
      cudaFuncSet.* cudaKernelSet.*
      cudaMemAdvise cudaMemPoolSetAccess cudaMemPrefetch.*
      cudaProfilerStart cudaProfilerStop
      cudaStreamAttachMemAsync cudaStreamCopyAttributes cudaStreamSetAttribute)
endforeach()
add_unversioned_link(sim_cudart${VRAMTRACE_NEWEST_CUDA} libcudart.so)
