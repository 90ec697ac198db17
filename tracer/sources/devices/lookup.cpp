#include "tracer/sources/devices/lookup.h"

#include <dlfcn.h>

#include <algorithm>

#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/system.h"
#include "tracer/core/true_environment.h"
#include "tracer/sources/devices/untraced.h"
#include "tracer/sources/level_zero/start.h"
#include "tracer/sources/opencl/layer.h"
#include "tracer/sources/sycl/subscriber.h"

namespace vramtrace::devices {
namespace {

// These are not exported, as they would displace those of the user's own plug-ins.
void* plug_in_entry_point(const char* name) {
  void* of_layer = opencl::entry_point(name);
  return of_layer ? of_layer : sycl::entry_point(name);
}

void* find_entry_point(void* library, const char* name) {
  bool is_us = false;
  guarded([&] { is_us = library == open_library(our_path()); });
  return is_us ? plug_in_entry_point(name) : next_dlsym()(library, name);
}

}  // namespace

std::string our_path() { return std::string(library_path_of(reinterpret_cast<void*>(our_path))); }

const char* list_with(const char* list, char separator, const std::string& item) {
  const std::string theirs = list ? list : "";
  if (std::ranges::count(split(theirs, separator), item) > 0) return list;
  // Never freed, as the caller may keep it.
  return (new std::string(theirs.empty() ? item : theirs + separator + item))->c_str();
}

void* stand_in_for_dlsym(const Call& call) {
  const void* handle = call.argument<void*>(0);
  const auto* name = call.argument<const char*>(1);
  if (!name || handle == RTLD_NEXT) return nullptr;
  if (has_prefix(name, "hip")) notice_untraced_runtimes();
  if (handle != RTLD_DEFAULT && plug_in_entry_point(name)) {
    return reinterpret_cast<void*>(find_entry_point);
  }
  if (is_named(name, "zeInit") || is_named(name, "zeInitDrivers")) {
    return reinterpret_cast<void*>(level_zero::answer_dlsym);
  }
  return nullptr;
}

}  // namespace vramtrace::devices
