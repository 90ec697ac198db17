cmake_minimum_required(VERSION 3.22)
project(vramtrace VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "vramtrace supports Linux on x86-64 only")
endif()

option(BUILD_TESTING "Build the tests" ON)
option(VRAMTRACE_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(VRAMTRACE_SANITIZE "Build with Clang's ASan and UBSan, and build the fuzzer" OFF)
set(VRAMTRACE_TOOLCHAIN "" CACHE PATH "The prefix of tools/portable.sh, if all must come from there")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Line tables and inlined frames are all that anything here needs, at half the build time of -g.
set(CMAKE_CXX_FLAGS_RELWITHDEBINFO "-O2 -g1")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    $<$<BOOL:${VRAMTRACE_WARNINGS_AS_ERRORS}>:-Werror>)

# The build tree has the installed tree's layout, so `vramtrace` finds its parts in either.
set(VRAMTRACE_PRIVATE_DIR lib/vramtrace)

include(cmake/CudaHeaders.cmake)
include(cmake/CudaProgram.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Libunwind.cmake)
include(cmake/Sanitize.cmake)
include(cmake/UnitPerFolder.cmake)

add_subdirectory(proto)
add_subdirectory(tracer)
add_subdirectory(analyzer)
add_subdirectory(simulator)
add_subdirectory(probes)

include(cmake/InstallPackage.cmake)
install(FILES LICENSE NOTICE DESTINATION share/vramtrace)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(samples)
  add_subdirectory(tests)
endif()
