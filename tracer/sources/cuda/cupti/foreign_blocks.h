// CUPTI 13.0 crashes the program when cuMemFreeAsync takes a block that this process did not
// allocate in stream order, although CUDA allows that. So it is stopped first.
#pragma once

#include <cuda.h>

namespace vramtrace::cupti {

// Call both only from `guarded` work.
void note_imported(CUdeviceptr address);
void before_async_free(CUdeviceptr address);

}  // namespace vramtrace::cupti
