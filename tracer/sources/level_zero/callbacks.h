#pragma once

#include <level_zero/ze_api.h>

namespace vramtrace::level_zero {

// Adds a tracer of ours beside any others that `loader` has. Returns whether it could.
bool attach(void* loader);

}  // namespace vramtrace::level_zero
