file(GLOB sources CONFIGURE_DEPENDS *.cpp)
# Only a sanitized build can link it. The others know its sources, so that they are linted.
add_executable(fuzzer EXCLUDE_FROM_ALL ${sources})
vramtrace_unit_per_folder(fuzzer)
vramtrace_guide_fuzzer(fuzzer)
target_link_libraries(fuzzer PRIVATE analyzer PkgConfig::zstd)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
