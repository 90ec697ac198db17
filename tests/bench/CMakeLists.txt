# `./dev bench` builds these.
add_library(bench_driver SHARED EXCLUDE_FROM_ALL null_driver.cpp)
target_link_libraries(bench_driver PRIVATE cuda_headers)
set_target_properties(bench_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(bench_pytorch SHARED EXCLUDE_FROM_ALL null_pytorch.cpp)
target_include_directories(bench_pytorch PUBLIC ${PROJECT_SOURCE_DIR})

vramtrace_cuda_program(bench_workload EXCLUDE_FROM_ALL workload.cpp)
target_compile_options(bench_workload PRIVATE -fomit-frame-pointer)
target_link_options(bench_workload PRIVATE "LINKER:--enable-new-dtags,-rpath,$<TARGET_FILE_DIR:bench_pytorch>")
target_link_libraries(bench_workload PRIVATE bench_pytorch)
add_dependencies(bench_workload bench_driver)
