// The one function of PyTorch's through which the tracer sees tensors.
#pragma once

#include <cstddef>
#include <cstdint>

namespace c10 {

struct Device {
  int8_t type = 1;  // CUDA
  int8_t index = 0;
};

void reportMemoryUsageToProfiler(  // NOLINT(readability-identifier-naming)
    void* block, int64_t bytes, size_t allocated, size_t reserved, Device device);

}  // namespace c10
