// GoogleTest, NVTX and OpenCL, SYCL and Level Zero look for their listeners in the
// environment. Answering getenv reaches only the code that asks, and leaves the environment of the
// program and of its children as it was.
#include <sys/auxv.h>

#include "tracer/adapters/googletest/googletest.h"
#include "tracer/adapters/nvtx/injection.h"
#include "tracer/core/detour.h"
#include "tracer/core/loader.h"
#include "tracer/core/true_environment.h"
#include "tracer/core/variables.h"
#include "tracer/sources/level_zero/start.h"
#include "tracer/sources/opencl/layer.h"
#include "tracer/sources/opencl/opencv.h"
#include "tracer/sources/sycl/subscriber.h"

namespace vramtrace {
namespace {

// Looked up early, as getenv is.
void* const next_secure_getenv = find_next("secure_getenv");

// Khronos's OpenCL loader asks in this way.
void* choose_secure_getenv(const Call& call) {
  char* (*const nothing)(const char*) = [](const char*) -> char* { return nullptr; };
  if (getauxval(AT_SECURE) != 0) return reinterpret_cast<void*>(nothing);
  if (is_named(call.argument<const char*>(0), opencl::kLayersVariable)) {
    return reinterpret_cast<void*>(opencl::answer_getenv);
  }
  return next_secure_getenv ? next_secure_getenv : reinterpret_cast<void*>(true_value_of);
}

void* choose_getenv(const Call& call) {
  const auto* name = call.argument<const char*>(0);
  if (is_named(name, "GTEST_STREAM_RESULT_TO")) {
    return reinterpret_cast<void*>(googletest::answer_getenv);
  }
  if (is_named(name, nvtx::kToolVariable)) return reinterpret_cast<void*>(nvtx::answer_getenv);
  if (is_named(name, opencl::kLayersVariable))
    return reinterpret_cast<void*>(opencl::answer_getenv);
  if (is_named(name, level_zero::kLayerVariable)) {
    return reinterpret_cast<void*>(level_zero::answer_getenv);
  }
  if (is_named(name, opencl::kOpencvPoolVariable))
    return reinterpret_cast<void*>(opencl::answer_opencv);
  if (has_prefix(name, "VRAMTRACE_")) {
    return reinterpret_cast<void*>(+[](const char* ours) {
      const char* value = true_value_of(ours);
      return value ? value : variable(ours).data();
    });
  }
  if (sycl::is_our_variable(name)) return reinterpret_cast<void*>(sycl::answer_getenv);
  return real_getenv();
}

}  // namespace

}  // namespace vramtrace

VRAMTRACE_DETOUR(getenv, vramtrace::choose_getenv)
VRAMTRACE_DETOUR(secure_getenv, vramtrace::choose_secure_getenv)
