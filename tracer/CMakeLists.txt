file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)

# Only their headers: Debian's opencl-c-headers and libze-dev.
find_path(OPENCL_HEADERS CL/cl_icd.h REQUIRED)
find_path(LEVEL_ZERO_HEADERS level_zero/layers/zel_tracing_register_cb.h REQUIRED)

add_library(tracer SHARED ${sources})
vramtrace_unit_per_folder(tracer)
vramtrace_precompile(tracer <protozero/pbf_builder.hpp> <tsl/robin_map.h>)
set_target_properties(tracer PROPERTIES
  OUTPUT_NAME vramtrace
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# With the second, NVIDIA's headers declare every ABI of a function and rename none.
target_compile_definitions(tracer PRIVATE VRAMTRACE_VERSION="${PROJECT_VERSION}"
                                          __CUDA_API_VERSION_INTERNAL)
target_include_directories(tracer SYSTEM PRIVATE ${OPENCL_HEADERS} ${LEVEL_ZERO_HEADERS})
# Initial-exec thread-locals never allocate, and never take the loader's lock.
target_compile_options(tracer PRIVATE -ftls-model=initial-exec -ffunction-sections -fdata-sections
                                      -fno-lto)
target_link_libraries(tracer PRIVATE trace_fields cuda_headers private_libunwind tsl::robin_map Threads::Threads
                                     ${CMAKE_DL_LIBS})
# The C++ runtime is linked in and hidden, so that it cannot displace the program's own.
target_link_options(tracer PRIVATE
  -static-libstdc++ -static-libgcc
  LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:-z,now LINKER:-z,defs LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Small variables then share a page, instead of lying between the large tables.
target_link_options(tracer PRIVATE LINKER:--sort-section=alignment)
if(VRAMTRACE_SANITIZE)
  target_compile_options(tracer PRIVATE
    -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/cmake/before_asan_starts.txt)
  target_link_options(tracer PRIVATE -shared-libasan)
endif()

add_library(vramtrace_header INTERFACE)
target_include_directories(vramtrace_header INTERFACE include)

set(package_dir ${VRAMTRACE_PRIVATE_DIR}/python/vramtrace)
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/adapters/python/vramtrace
     adapters/python/vramtrace/*.py adapters/python/vramtrace/*.txt
     adapters/python/vramtrace/py.typed)
foreach(file IN LISTS package_files)
  configure_file(adapters/python/vramtrace/${file} ${PROJECT_BINARY_DIR}/${package_dir}/${file} COPYONLY)
endforeach()

# With this, pytest finds --vramtrace wherever the package is on its path.
set(metadata_dir ${package_dir}-${PROJECT_VERSION}.dist-info)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${metadata_dir}/METADATA
     CONTENT "Metadata-Version: 2.1\nName: vramtrace\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${metadata_dir}/entry_points.txt
     CONTENT "[pytest11]\nvramtrace = vramtrace._pytest_option\n")

install(DIRECTORY ${PROJECT_BINARY_DIR}/${metadata_dir}/ DESTINATION ${metadata_dir})
install(TARGETS tracer LIBRARY DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
install(DIRECTORY adapters/python/vramtrace/ DESTINATION ${package_dir} PATTERN __pycache__ EXCLUDE)
