// The libraries whose pools are seen by redirecting their own functions. Each of these changes
// nothing in a version that it does not know, and the analyzer then finds an opaque pool.
#pragma once

#include <atomic>

#include "tracer/core/import_table.h"

namespace vramtrace::pools {

void watch_bfc(const Library& library);
void watch_tensorflow_calls(const Library& library);
void watch_rmm(const Library& library);
void watch_pytorch_pinned(const Library& library);

// Call it before capturing the stacks of a request that may be TensorFlow's.
void work_for_tensorflow_caller();
inline constinit std::atomic<bool> watches_tensorflow = false;

}  // namespace vramtrace::pools
