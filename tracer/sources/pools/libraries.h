// The libraries whose pools are seen by redirecting their own functions. Each of these changes
// nothing in a version that it does not know, and the analyzer then finds an opaque pool.
#pragma once

#include "tracer/core/import_table.h"

namespace vramtrace::pools {

void watch_bfc(const Library& library);
void watch_jax_calls(const Library& library, void* execute);
void watch_tensorflow_calls(const Library& library);
void watch_rmm(const Library& library);
void watch_pytorch_pinned(const Library& library);

}  // namespace vramtrace::pools
