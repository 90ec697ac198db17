// CUDA's runtimes find the driver with dlsym, so we answer for the names that we hook.
#include <dlfcn.h>

#include "tracer/core/detour.h"
#include "tracer/core/loader.h"
#include "tracer/sources/cuda/interposition.h"
#include "tracer/sources/devices/lookup.h"

namespace vramtrace::cuda {
namespace {

Wrap wrap_for(const char* name) {
  // No libc here: a sanitizer looks up libc's functions before it is ready to intercept them.
  const bool like_cuda = name && name[0] == 'c' && name[1] == 'u' &&
                         (name[2] == 'd' || (name[2] >= 'A' && name[2] <= 'Z'));
  if (!like_cuda) return nullptr;
  return name[2] == 'd' ? runtime_wrap_for(name) : driver_wrap_for(name);
}

void* hooking_dlsym(void* handle, const char* name) {
  void* real = next_dlsym()(handle, name);
  if (is_our_code(real)) {
    // The search met our own export. Where that hides nothing, fail as dlsym would have.
    real = find_hidden(name);
    if (!real) return next_dlsym()(RTLD_NEXT, name);
  }
  return hooked(wrap_for(name), real, name);
}

// What dlsym finds depends on who calls it, so every other look-up must reach it by a jump.
void* choose_dlsym(const Call& call) {
  if (void* stand_in = devices::stand_in_for_dlsym(call)) return stand_in;
  const bool ours = call.argument<void*>(0) != RTLD_NEXT && wrap_for(call.argument<const char*>(1));
  return reinterpret_cast<void*>(ours ? hooking_dlsym : next_dlsym());
}

}  // namespace
}  // namespace vramtrace::cuda

VRAMTRACE_DETOUR(dlsym, vramtrace::cuda::choose_dlsym)
