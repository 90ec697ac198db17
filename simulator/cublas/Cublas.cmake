# cuBLAS only ever adds to its ABI, so the newest headers serve every major.
foreach(major IN LISTS VRAMTRACE_CUDA_MAJORS)
  foreach(include IN LISTS VRAMTRACE_CUDA${major}_INCLUDES)
    if(EXISTS "${include}/cublasLt.h")
      set(cublas_headers_major ${major})
    endif()
  endforeach()
endforeach()
if(NOT cublas_headers_major)
  message(STATUS "No cuBLAS headers: the simulator will lack cuBLAS, which PyTorch needs")
  return()
endif()

foreach(major IN LISTS VRAMTRACE_CUDA_MAJORS)
  add_simulated_library(sim_cublas${major} NAME cublas MAJOR ${major} VERSIONED
                        EXPORTS cublas* SOURCES cublas/cublas.cpp)
  add_simulated_library(sim_cublasLt${major} NAME cublasLt MAJOR ${major} VERSIONED
                        EXPORTS cublasLt* SOURCES cublas/cublas_lt.cpp cublas/descriptors.cpp)
  foreach(target sim_cublas${major} sim_cublasLt${major})
    target_link_libraries(${target} PRIVATE cuda${cublas_headers_major}_headers)
    target_compile_definitions(${target} PRIVATE SIM_MAJOR=${major})
  endforeach()
  target_link_libraries(sim_cublas${major} PRIVATE sim_cudart${major})

  generate_api(sim_cublas${major}
    INCLUDES ${VRAMTRACE_CUDA${cublas_headers_major}_INCLUDES}
    HEADERS cublas_v2.h cublasXt.h
    STATUS cublasStatus_t
    REFUSAL 15 # CUBLAS_STATUS_NOT_SUPPORTED
    # NVIDIA's other libraries import these.
    UNDECLARED cublasSetEnvironmentMode
    HARMLESS
      "cublas([SDCZHI]|[BHST]S[HST])[a-z].*" # by element type; covers cublasSet... too
      "cublas(Asum|Axpy|Dot|Gemm|Nrm2|Rot|Uint8gemm).*"
      cublasLoggerConfigure)

  generate_api(sim_cublasLt${major}
    INCLUDES ${VRAMTRACE_CUDA${cublas_headers_major}_INCLUDES}
    HEADERS cublasLt.h
    STATUS cublasStatus_t
    REFUSAL 15
    HARMLESS
      cublasLtMatmul cublasLtMatrixTransform cublasLtMatmulAlgoInit
      cublasLt.*Init_internal cublasLt.*SetAttribute cublasLt.*SetCapacity cublasLtLogger.*)
endforeach()
