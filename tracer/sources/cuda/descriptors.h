// A descriptor that exports physical memory keeps it alive until it is closed. Closing is not
// hooked, so the tracer looks whether it is still open, wherever that could make a difference.
#pragma once

#include <cstdint>

namespace vramtrace::cuda {

void descriptor_exported(int descriptor, uint64_t handle);

// Only the latest exports are looked at, which bounds the cost of a call.
void notice_closed_descriptors();

}  // namespace vramtrace::cuda
