// For programs that are awkward to live in. A scenario leaves 1,000 bytes behind unless it says
// otherwise, and ends with status 70 if the tracer did it harm.
#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <string>

#include "check.h"

inline char** arguments;  // those after the scenario's name

inline void* allocate(size_t bytes = 1000) {
  void* block = nullptr;
  OK(cudaMalloc(&block, bytes));
  return block;
}

inline void churn(int blocks = 20'000) {
  for (int count = 0; count < blocks; ++count) OK(cudaFree(allocate(8)));
}

#define SCENARIO(name) {#name, name}

inline void play(char** argv, const std::map<std::string, void (*)()>& scenarios) {
  arguments = argv + 2;
  scenarios.find(argv[1])->second();
  puts("done");
}
