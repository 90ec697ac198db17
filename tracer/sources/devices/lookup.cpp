#include "tracer/sources/devices/lookup.h"

#include <dlfcn.h>

#include "tracer/runs/environment.h"
#include "tracer/sources/level_zero/start.h"
#include "tracer/sources/opencl/layer.h"

namespace vramtrace::devices {

void* stand_in_for_dlsym(const Call& call) {
  const void* handle = call.argument<void*>(0);
  const auto* name = call.argument<const char*>(1);
  if (!name || handle == RTLD_NEXT) return nullptr;
  if (handle != RTLD_DEFAULT && (is_named(name, "clGetLayerInfo") || is_named(name, "clInitLayer"))) {
    return reinterpret_cast<void*>(opencl::answer_dlsym);
  }
  if (is_named(name, "zeInit") || is_named(name, "zeInitDrivers")) {
    return reinterpret_cast<void*>(level_zero::answer_dlsym);
  }
  return nullptr;
}

}  // namespace vramtrace::devices
