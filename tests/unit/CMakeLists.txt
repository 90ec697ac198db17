file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "unwinder_test|cupti_test|recorder_test")
add_executable(analyzer_test ${sources})
vramtrace_unit_per_folder(analyzer_test)
# Optimizing GoogleTest's macros takes far longer than running them.
target_compile_options(analyzer_test PRIVATE -O0)
target_link_libraries(analyzer_test PRIVATE analyzer GTest::gtest_main)
gtest_discover_tests(analyzer_test DISCOVERY_MODE PRE_TEST)

file(GLOB recording CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tracer/core/*.cpp
                                      ${PROJECT_SOURCE_DIR}/tracer/stacks/*.cpp)

# A library of its own, as in the product: stacks leave out its frames, and it finds libunwind.
function(add_recording_library target)
  add_library(${target} SHARED ${recording})
  vramtrace_unit_per_folder(${target})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                        EXPORT_COMPILE_COMMANDS OFF)  # linted as the tracer
  target_compile_definitions(${target} PRIVATE VRAMTRACE_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE -O0)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  target_link_libraries(${target} PUBLIC trace_fields
                        PRIVATE private_libunwind tsl::robin_map Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

add_recording_library(unwinding)
add_executable(unwinder_test unwinder_test.cpp)
target_compile_options(unwinder_test PRIVATE -O2)
target_link_libraries(unwinder_test PRIVATE unwinding GTest::gtest_main)
gtest_discover_tests(unwinder_test DISCOVERY_MODE PRE_TEST)

# Under TSan, so tools/sanitize.sh runs it.
if(NOT VRAMTRACE_SANITIZE)
  add_recording_library(recording)
  target_compile_options(recording PUBLIC -O0 -fsanitize=thread)
  target_link_options(recording PUBLIC -fsanitize=thread)
  add_executable(recorder_test recorder_test.cpp)
  target_link_libraries(recorder_test PRIVATE recording trace_messages GTest::gtest_main)
endif()

# The decoder is built once, as in the product. The records are laid out by each CUDA's own headers.
add_library(cupti_records OBJECT ${PROJECT_SOURCE_DIR}/tracer/sources/cuda/cupti/records.cpp)
target_include_directories(cupti_records PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(cupti_records PRIVATE cuda_headers)
foreach(major IN LISTS VRAMTRACE_CUDA_MAJORS)
  list(TRANSFORM VRAMTRACE_CUDA${major}_INCLUDES APPEND /.. OUTPUT_VARIABLE toolkit)
  find_file(CUPTI${major}_LIBRARY libcupti.so.${major} PATHS ${toolkit} PATH_SUFFIXES lib lib64
            NO_DEFAULT_PATH)
  add_executable(cupti${major}_test cupti_test.cpp)
  target_compile_options(cupti${major}_test PRIVATE -O0)
  target_compile_definitions(cupti${major}_test PRIVATE REAL_CUPTI="${CUPTI${major}_LIBRARY}")
  target_link_libraries(cupti${major}_test PRIVATE cupti_records cuda${major}_headers
                                                   GTest::gtest_main ${CMAKE_DL_LIBS})
  gtest_discover_tests(cupti${major}_test TEST_PREFIX cuda${major}. DISCOVERY_MODE PRE_TEST)
endforeach()
