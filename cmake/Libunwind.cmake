# The tracer opens a copy of libunwind under another name, of the same length. With its own, the
# loader would hand that copy to a program that asks for libunwind later.
find_file(LIBUNWIND_HEADER libunwind-x86_64.h REQUIRED NO_CACHE)
find_library(LIBUNWIND libunwind.so.8 REQUIRED NO_CACHE)
cmake_path(GET LIBUNWIND_HEADER PARENT_PATH headers)

set(name libvtunwd.so.8)
set(copy ${PROJECT_BINARY_DIR}/${VRAMTRACE_PRIVATE_DIR}/${name})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${VRAMTRACE_PRIVATE_DIR})
execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C sed "s/libunwind[.]so[.]8/${name}/g" ${LIBUNWIND}
                OUTPUT_FILE ${copy} COMMAND_ERROR_IS_FATAL ANY)
install(FILES ${copy} DESTINATION ${VRAMTRACE_PRIVATE_DIR})
list(APPEND VRAMTRACE_COMPILED_IN ${LIBUNWIND})

add_library(private_libunwind INTERFACE)
target_include_directories(private_libunwind SYSTEM INTERFACE ${headers})
target_compile_definitions(private_libunwind INTERFACE VRAMTRACE_LIBUNWIND="vramtrace/${name}")
