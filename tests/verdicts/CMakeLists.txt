vramtrace_cuda_program(verdict_program main.cpp application_kinds.cpp held_out_kinds.cpp pipeline_kinds.cpp
                       service_kinds.cpp tuning_kinds.cpp)
target_include_directories(verdict_program PRIVATE ${PROJECT_SOURCE_DIR})
