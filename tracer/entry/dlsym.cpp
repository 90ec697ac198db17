// Runtimes find their drivers and plug-ins with dlsym, so we answer for the names that we hook.
#include <dlfcn.h>

#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/system.h"
#include "tracer/core/true_environment.h"
#include "tracer/sources/cuda/cupti/other_clients.h"
#include "tracer/sources/cuda/cupti/session.h"
#include "tracer/sources/cuda/interposition.h"
#include "tracer/sources/devices/plug_in.h"
#include "tracer/sources/devices/untraced.h"
#include "tracer/sources/level_zero/start.h"
#include "tracer/sources/opencl/layer.h"
#include "tracer/sources/sycl/subscriber.h"

namespace vramtrace::cuda {
namespace {

Wrap wrap_for(const char* name) {
  // No libc here: a sanitizer looks up libc's functions before it is ready to intercept them.
  const bool like_cuda = name && name[0] == 'c' && name[1] == 'u' &&
                         (name[2] == 'd' || (name[2] >= 'A' && name[2] <= 'Z'));
  if (!like_cuda) return nullptr;
  return name[2] == 'd' ? runtime_wrap_for(name) : driver_wrap_for(name);
}

bool is_for_cupti_client(const char* name) {
  return name && name[0] == 'c' && name[1] == 'u' && name[2] == 'p' && cupti::begins_a_client(name);
}

void* hooking_dlsym(void* handle, const char* name) {
  void* real = dlsym_past_us(handle, name);
  if (!is_for_cupti_client(name)) return hooked(wrap_for(name), real, name);
  if (real) guarded(cupti::give_way);
  return real;
}

// A dlclose that went round ours would leave us with the old code's unwind rules.
void* find_dlclose(void* handle, const char* name) {
  void* found = next_dlsym()(handle, name);
  // Another library's own wrapper of it is none of our business.
  const std::string_view library = found ? base_name(library_path_of(found)) : "";
  return library.starts_with("libc.so") || library.starts_with("libdl.so") ? our_dlclose() : found;
}

// These are not exported, as they would displace those of the user's own plug-ins.
void* plug_in_entry_point(const char* name) {
  void* of_layer = opencl::entry_point(name);
  return of_layer ? of_layer : sycl::entry_point(name);
}

void* find_entry_point(void* library, const char* name) {
  bool is_us = false;
  guarded([&] { is_us = library == open_library(devices::our_path()); });
  return is_us ? plug_in_entry_point(name) : next_dlsym()(library, name);
}

// What dlsym finds depends on who calls it, so every other look-up must reach it by a jump.
void* choose_dlsym(const Call& call) {
  const void* handle = call.argument<void*>(0);
  const auto* name = call.argument<const char*>(1);
  if (!name || handle == RTLD_NEXT) return reinterpret_cast<void*>(next_dlsym());
  if (has_prefix(name, "hip")) devices::notice_untraced_runtimes();
  if (has_prefix(name, "clCreateContext")) devices::note_opencl_context_lookup();
  if (is_named(name, "zeInit") || is_named(name, "zeInitDrivers"))
    return reinterpret_cast<void*>(level_zero::answer_dlsym);
  if (handle != RTLD_DEFAULT && plug_in_entry_point(name))
    return reinterpret_cast<void*>(find_entry_point);
  if (handle != RTLD_DEFAULT && is_named(name, "dlclose"))
    return reinterpret_cast<void*>(find_dlclose);
  const bool ours = wrap_for(name) || is_for_cupti_client(name);
  return reinterpret_cast<void*>(ours ? hooking_dlsym : next_dlsym());
}

}  // namespace
}  // namespace vramtrace::cuda

VRAMTRACE_DETOUR(dlsym, vramtrace::cuda::choose_dlsym)
