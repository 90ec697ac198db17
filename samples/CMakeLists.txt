vramtrace_cuda_program(corners four_byte_leak/corners.cpp)

find_package(GTest REQUIRED)
vramtrace_cuda_program(index_test out_of_memory/index_test.cpp)
target_compile_options(index_test PRIVATE -O0)
target_link_libraries(index_test PRIVATE GTest::gtest_main)

find_package(benchmark REQUIRED)
vramtrace_cuda_program(transpose google_benchmark/transpose.cpp)
target_link_libraries(transpose PRIVATE benchmark::benchmark)
