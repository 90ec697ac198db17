# The tracer opens copies of libunwind, and of liblzma if that needs it, under other names of the same
# length. With their own, the loader would hand those copies to a program that asks for one later.
find_file(LIBUNWIND_HEADER libunwind-x86_64.h REQUIRED NO_CACHE)
find_library(LIBUNWIND libunwind.so.8 REQUIRED NO_CACHE)
cmake_path(GET LIBUNWIND_HEADER PARENT_PATH headers)

add_library(private_libunwind INTERFACE)
target_include_directories(private_libunwind SYSTEM INTERFACE ${headers})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${VRAMTRACE_PRIVATE_DIR})

macro(copy_privately variable name)
  set(copy ${PROJECT_BINARY_DIR}/${VRAMTRACE_PRIVATE_DIR}/${name})
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C sed -e "s/libunwind[.]so[.]8/libvtunwd.so.8/g"
                          -e "s/liblzma[.]so[.]5/libvtxz.so.5/g" ${${variable}}
                  OUTPUT_FILE ${PROJECT_BINARY_DIR}/${name}.new COMMAND_ERROR_IS_FATAL ANY)
  # Not in place, which would crash a process that is being traced.
  file(COPY_FILE ${PROJECT_BINARY_DIR}/${name}.new ${copy} ONLY_IF_DIFFERENT)
  install(FILES ${copy} DESTINATION ${VRAMTRACE_PRIVATE_DIR})
  list(APPEND VRAMTRACE_COMPILED_IN ${${variable}})
  target_compile_definitions(private_libunwind INTERFACE VRAMTRACE_${variable}="vramtrace/${name}")
endmacro()

copy_privately(LIBUNWIND libvtunwd.so.8)
file(STRINGS ${LIBUNWIND} needs_lzma REGEX "liblzma[.]so[.]5")
if(needs_lzma)
  find_library(LIBLZMA liblzma.so.5 REQUIRED NO_CACHE)
  copy_privately(LIBLZMA libvtxz.so.5)
endif()
