// Tells whether OpenCV pools its buffers, which no stack shows.
#pragma once

#include <atomic>
#include <string_view>

#include "tracer/core/guard.h"
#include "tracer/core/recorder.h"
#include "tracer/core/true_environment.h"

namespace vramtrace::opencl {

inline constexpr char kOpencvPoolVariable[] = "OPENCV_OPENCL_BUFFERPOOL_LIMIT";
inline constinit std::atomic<bool> uses_intel_device = false;

// OpenCV asks as it makes its allocator, just after its context. Unless it is told a size, it has a
// pool only on Intel's devices.
inline const char* answer_opencv(const char* name) {
  const char* limit = true_value_of(name);
  guarded([&] {
    const bool is_on = limit ? strtoull(limit, nullptr, 10) != 0 : uses_intel_device.load();
    if (is_on && recorder().has_file())
      recorder().gap("opaque-pool",
                     "OpenCV's pool hides the blocks inside it. To see them, set "
                     "OPENCV_OPENCL_BUFFERPOOL_LIMIT=0.");
  });
  return limit;
}

}  // namespace vramtrace::opencl
