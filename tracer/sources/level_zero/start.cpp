#include "tracer/sources/level_zero/start.h"

#include <dlfcn.h>

#include "tracer/core/detour.h"
#include "tracer/core/loader.h"
#include "tracer/core/true_environment.h"
#include "tracer/sources/devices/events.h"
#include "tracer/sources/level_zero/callbacks.h"

namespace vramtrace::level_zero {
namespace {

void attach_once(const void* function_of_loader) {
  static constinit std::atomic<void*> attached_to = nullptr;
  const std::string path(library_path_of(function_of_loader));
  void* loader = open_library(path);
  // With another tool's wrapper in between, the loader is the one of that name.
  if (!loader || !find_in(loader, "zeLoaderInit")) {
    const std::string named = find_loaded_library("libze_loader");
    loader = named.empty() ? nullptr : open_library(named);
  }
  void* earlier = nullptr;
  if (loader && !attached_to.compare_exchange_strong(earlier, loader) && earlier == loader) return;
  // A newer loader makes tracers while its layer is off, and then never calls them.
  const bool is_on = is_named(answer_getenv(kLayerVariable), "1");
  if (loader && !earlier && is_on && attach(loader)) return;
  recorder().gap("untraced-runtime",
                 std::string(base_name(path)) +
                     " gave no Level Zero tracer, so its allocations are not seen. Use one loader, "
                     "1.8 or later, with libze_tracing_layer, and leave " +
                     kLayerVariable + " unset.");
}

template <class... Arguments>
ze_result_t on_init(ze_result_t (*real)(Arguments...), Arguments... arguments) {
  const ze_result_t result = real(arguments...);
  if (result == ZE_RESULT_SUCCESS) guarded([&] { attach_once(reinterpret_cast<void*>(real)); });
  return result;
}

void* hooked_init(const char* name, void* real) {
  return is_named(name, "zeInit") ? devices::hooked<on_init<ze_init_flags_t>>(real)
                                  : devices::hooked<on_init<uint32_t*, void*, void*>>(real);
}

ze_result_t no_loader() { return ZE_RESULT_ERROR_UNINITIALIZED; }

void* linked_init(const char* name) {
  void* hook = hooked_init(name, find_hidden(name));
  return hook ? hook : reinterpret_cast<void*>(no_loader);
}

}  // namespace

const char* answer_getenv(const char* variable) {
  const char* value = true_value_of(variable);
  return value ? value : "1";
}

void* answer_dlsym(void* library, const char* name) {
  return hooked_init(name, dlsym_past_us(library, name));
}

}  // namespace vramtrace::level_zero

VRAMTRACE_DETOUR(zeInit, [](const vramtrace::Call&) {
  return vramtrace::level_zero::linked_init("zeInit");
})
VRAMTRACE_DETOUR(zeInitDrivers, [](const vramtrace::Call&) {
  return vramtrace::level_zero::linked_init("zeInitDrivers");
})
