# Programs for OpenCL and Level Zero, which run on those APIs' real loaders.
add_compile_options(-O1 -g)

find_library(OPENCL_LOADER OpenCL)
if(OPENCL_LOADER)
  add_executable(opencl_loops opencl_loops.cpp)
  target_link_libraries(opencl_loops PRIVATE vramtrace_header ${OPENCL_LOADER} ${CMAKE_DL_LIBS})
  add_library(gpu_disguise MODULE gpu_disguise.cpp)
endif()

find_library(LEVEL_ZERO_LOADER ze_loader)
if(LEVEL_ZERO_LOADER)
  add_executable(level_zero_loops level_zero_loops.cpp)
  target_link_libraries(level_zero_loops PRIVATE vramtrace_header ${LEVEL_ZERO_LOADER} ${CMAKE_DL_LIBS})

  # The loader wants every table that its headers declare.
  set(tables "")
  foreach(api ze zes zet)
    file(STRINGS ${LEVEL_ZERO_HEADERS}/level_zero/${api}_ddi.h lines REGEX "^${api}Get.*ProcAddrTable")
    list(TRANSFORM lines REPLACE "^([A-Za-z]+).*" "TABLE(\\1)\n")
    string(APPEND tables ${lines})
  endforeach()
  file(CONFIGURE OUTPUT tables.inc CONTENT "${tables}")
  add_library(level_zero_driver MODULE level_zero_driver.cpp)
  target_include_directories(level_zero_driver PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endif()
