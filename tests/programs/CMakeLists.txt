# Programs for the end-to-end tests to trace.
file(GLOB programs CONFIGURE_DEPENDS *.cpp *.c)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  vramtrace_cuda_program(${name} ${source})
endforeach()

set_target_properties(starts_library PROPERTIES ENABLE_EXPORTS ON)

# One for each CUDA, to be loaded side by side.
foreach(major IN LISTS VRAMTRACE_CUDA_MAJORS)
  add_library(plugin${major} MODULE libraries/plugin.cpp)
  target_compile_options(plugin${major} PRIVATE -O2 -g)
  target_link_libraries(plugin${major} PRIVATE cuda${major}_headers sim_cudart${major})
  set_target_properties(plugin${major} PROPERTIES SKIP_BUILD_RPATH ON)
endforeach()

add_library(direct_plugin SHARED libraries/direct_plugin.cpp)
target_link_libraries(direct_plugin PRIVATE cuda_headers sim_cuda)
add_library(indirect_plugin MODULE libraries/indirect_plugin.cpp)
target_link_libraries(indirect_plugin PRIVATE direct_plugin)
set_target_properties(indirect_plugin PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
add_library(runs_python MODULE libraries/runs_python.cpp)
add_library(odd_driver SHARED libraries/odd_driver.cpp)
target_link_libraries(odd_driver PRIVATE cuda_headers)
# Named as one of NVIDIA's is, to stand in for a library that makes things for itself.
add_library(cufft MODULE libraries/direct_plugin.cpp)
target_link_libraries(cufft PRIVATE cuda_headers sim_cuda)
set_target_properties(direct_plugin cufft PROPERTIES SKIP_BUILD_RPATH ON)

if(TARGET sim_cupti${VRAMTRACE_NEWEST_CUDA})
  add_library(profiler MODULE libraries/profiler.cpp)
  target_link_libraries(profiler PRIVATE cuda_headers sim_cupti${VRAMTRACE_NEWEST_CUDA})
  set_target_properties(profiler PROPERTIES SKIP_BUILD_RPATH ON)
endif()

# To be preloaded beside the tracer.
add_library(bad_disk MODULE libraries/bad_disk.cpp)
add_library(other_tool MODULE libraries/other_tool.cpp)
target_link_libraries(other_tool PRIVATE cuda_headers ${CMAKE_DL_LIBS})

list(TRANSFORM VRAMTRACE_CUDA${VRAMTRACE_NEWEST_CUDA}_INCLUDES APPEND /.. OUTPUT_VARIABLE toolkit)
find_program(NVCC nvcc HINTS ${toolkit} PATH_SUFFIXES bin)
if(NVCC)
  cmake_path(GET NVCC PARENT_PATH nvcc_folder)
  function(add_nvcc_program name source)
    add_custom_command(OUTPUT ${name} DEPENDS ${source} simulator
      COMMAND ${NVCC} -g -L${nvcc_folder}/../lib -I${PROJECT_SOURCE_DIR}/tracer/include ${ARGN}
              -o ${name} ${source})
    add_custom_target(nvcc_${name} ALL DEPENDS ${name})
  endfunction()
  set(here ${CMAKE_CURRENT_SOURCE_DIR})
  add_nvcc_program(static_runtime ${here}/static_runtime.cu)
  add_nvcc_program(static_late_free ${here}/static_late_free.cu -Xlinker $<TARGET_FILE:sim_cuda>)
  add_nvcc_program(static_corners ${PROJECT_SOURCE_DIR}/samples/four_byte_leak/corners.cpp -std=c++20)
  # NVIDIA's wheel has no unversioned libcudart.so to link by, so it is named outright.
  add_nvcc_program(kernels ${here}/kernels.cu -cudart none
                   -Xlinker $<TARGET_FILE:sim_cudart${VRAMTRACE_NEWEST_CUDA}>)
endif()
