# The libraries that the build needs. `./dev build` installs them on Debian and Ubuntu.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tsl-robin-map REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_file(DYGRAPHS_SCRIPT dygraph.min.js PATH_SUFFIXES share/javascript/dygraphs REQUIRED)

if(NOT VRAMTRACE_TOOLCHAIN)  # conda-forge has only the shared library, which is then bundled
  set(Protobuf_USE_STATIC_LIBS ON)
endif()
find_package(Protobuf REQUIRED)

# A file of each library that is compiled in, by which its licence is found.
set(VRAMTRACE_COMPILED_IN ${DYGRAPHS_SCRIPT})
foreach(header CL/cl_icd.h CLI/CLI.hpp google/protobuf/message_lite.h level_zero/ze_api.h
               nlohmann/json.hpp protozero/pbf_builder.hpp tsl/robin_map.h)
  find_file(HEADER_${header} ${header} REQUIRED)
  list(APPEND VRAMTRACE_COMPILED_IN ${HEADER_${header}})
endforeach()
