include(GenerateApi.cmake)

set(simulator_dir "${VRAMTRACE_PRIVATE_DIR}/simulator")
add_custom_target(simulator)

add_library(sim_headers INTERFACE)
target_include_directories(sim_headers INTERFACE include)

# Builds lib<NAME>.so.<MAJOR>, exporting only the symbols that match EXPORTS. VERSIONED puts them
# in a symbol version named after the library, which is how two majors share a process. FOLDER puts
# the library in a subfolder of the simulator's.
function(add_simulated_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "VERSIONED" "NAME;MAJOR;FOLDER" "EXPORTS;SOURCES")
  set(soname "lib${arg_NAME}.so.${arg_MAJOR}")
  string(JOIN / folder "${simulator_dir}" ${arg_FOLDER})
  set(version "")
  if(arg_VERSIONED)
    set(version "${soname}")
  endif()
  set(exports "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  file(CONFIGURE OUTPUT "${exports}" CONTENT "${version} { global: ${arg_EXPORTS}; local: *; };\n")

  add_library(${target} SHARED ${arg_SOURCES})
  vramtrace_unit_per_folder(${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${arg_NAME}
    SUFFIX ".so.${arg_MAJOR}"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}"
    LINK_DEPENDS "${exports}"
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN")
  target_include_directories(${target} PRIVATE .)
  # With this, NVIDIA's headers declare every exported name, old ABIs included, and rename none.
  target_compile_definitions(${target} PRIVATE __CUDA_API_VERSION_INTERNAL)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS} pthread)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    "LINKER:--version-script=${exports},-Bsymbolic,--gc-sections,--as-needed,-z,defs,-z,nodelete")
  install(TARGETS ${target} LIBRARY DESTINATION "${folder}")
  add_dependencies(simulator ${target})
endfunction()

# Gives a library the name without a version that programs pass to dlopen. A wheel holds no links,
# and gets the empty library in forwarders/, which loads the real one.
function(add_unversioned_link target link)
  set(folder "${PROJECT_BINARY_DIR}/${simulator_dir}")
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E create_symlink "$<TARGET_FILE_NAME:${target}>" "${folder}/${link}"
    COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}/forwarders"
    COMMAND ${CMAKE_C_COMPILER} -shared -nostdlib -o "${folder}/forwarders/${link}"
            "-Wl,--no-as-needed,-rpath,$ORIGIN" "$<TARGET_FILE:${target}>")
  install(FILES "${folder}/${link}" DESTINATION "${simulator_dir}")
  install(FILES "${folder}/forwarders/${link}" DESTINATION "${simulator_dir}/forwarders")
endfunction()

include(driver/Driver.cmake)
include(runtime/Runtime.cmake)
include(cublas/Cublas.cmake)
include(cupti/Cupti.cmake)

add_simulated_library(sim_nvml NAME nvidia-ml MAJOR 1 EXPORTS nvml* stat64 __xstat64
                      SOURCES nvml/nvml.cpp nvml/device_files.cpp common/hardware.cpp)
target_link_libraries(sim_nvml PRIVATE cuda_headers)
