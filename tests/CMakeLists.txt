find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(bench)
add_subdirectory(devices)
add_subdirectory(frameworks)
add_subdirectory(fuzz)
add_subdirectory(programs)
add_subdirectory(simulator)
add_subdirectory(unit)

foreach(major IN LISTS VRAMTRACE_CUDA_MAJORS)
  file(CONFIGURE OUTPUT cuda${major}_includes.txt CONTENT "${VRAMTRACE_CUDA${major}_INCLUDES}")
endforeach()
