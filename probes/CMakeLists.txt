# The programs that `vramtrace doctor` runs. The simulator's libraries serve only as link stubs.
add_custom_target(probes)

function(add_probe name sources)
  set(target probe_${name})
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE vramtrace_header ${ARGN} Threads::Threads ${CMAKE_DL_LIBS})
  # Bound lazily, so that a function which an older driver lacks spoils only its own row.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,lazy
                      LINKER:--gc-sections LINKER:--enable-new-dtags)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${VRAMTRACE_PRIVATE_DIR}/probes
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH /usr/local/cuda/lib64)
  # Not as a target, which --strip would strip: a static runtime is found by its symbols.
  install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION ${VRAMTRACE_PRIVATE_DIR}/probes)
  add_dependencies(probes ${target})
endfunction()

add_probe(driver "driver_probe.cpp;questions.cpp" cuda_headers sim_cuda)

foreach(major IN LISTS VRAMTRACE_CUDA_MAJORS)
  add_probe(shared-cudart-${major} runtime_probe.cpp cuda${major}_headers sim_cudart${major})

  list(TRANSFORM VRAMTRACE_CUDA${major}_INCLUDES APPEND /.. OUTPUT_VARIABLE toolkit)
  find_library(CUDART${major}_STATIC cudart_static PATHS ${toolkit} PATH_SUFFIXES lib lib64
               NO_DEFAULT_PATH)
  if(CUDART${major}_STATIC)
    add_probe(static-cudart-${major} runtime_probe.cpp cuda${major}_headers ${CUDART${major}_STATIC} rt)
    file(GLOB_RECURSE licence "${VRAMTRACE_CACHE}/cuda${major}/nvidia_cuda_runtime*/License.txt")
    if(licence)
      install(FILES ${licence} DESTINATION share/vramtrace/licences RENAME cuda-runtime-${major}.txt)
    endif()
  endif()
endforeach()
