#include "tracer/sources/sycl/subscriber.h"

#include <unistd.h>

#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/true_environment.h"
#include "tracer/sources/devices/plug_in.h"
#include "tracer/sources/sycl/calls.h"

namespace vramtrace::sycl {
namespace {

constexpr char kDispatcher[] = "XPTI_FRAMEWORK_DISPATCHER";
constexpr char kSubscribers[] = "XPTI_SUBSCRIBERS";
constexpr char kLayers[] = "UR_ENABLE_LAYERS";
constexpr uint16_t kCallBegins = 28, kCallEnds = 29;  // from xpti_data_types.h

constinit std::atomic<bool> attached = false;

void on_event(uint16_t type, void*, void*, uint64_t, const TracedCall* call) {
  type == kCallBegins ? before(*call) : after(*call);
}

void start_stream(unsigned, unsigned, const char*, const char* stream) {
  if (!stream || !is_named(stream, "ur.call")) return;
  guarded([&] {
    const std::string path = find_loaded_library("libxptifw");
    void* xpti = path.empty() ? nullptr : open_library(path);
    if (!xpti || attached) return;
    const auto id_of =
        reinterpret_cast<uint8_t (*)(const char*)>(find_in(xpti, "xptiRegisterStream"));
    const auto subscribe = reinterpret_cast<int32_t (*)(uint8_t, uint16_t, decltype(&on_event))>(
        find_in(xpti, "xptiRegisterCallback"));
    attached = id_of && subscribe && subscribe(id_of(stream), kCallBegins, on_event) == 0 &&
               subscribe(id_of(stream), kCallEnds, on_event) == 0;
  });
}

void end_stream(const char*) {}

// The one that came with the library that asks, or else whichever the dynamic loader finds.
std::string dispatcher_for(const void* caller) {
  const std::string_view library = library_path_of(caller);
  const std::string beside =
      std::string(library.substr(0, library.rfind('/') + 1)) + "libxptifw.so";
  return beside.starts_with('/') && access(beside.c_str(), R_OK) == 0 ? beside : "libxptifw.so";
}

}  // namespace

bool is_our_variable(const char* variable) {
  return is_named(variable, kDispatcher) || is_named(variable, kSubscribers) ||
         is_named(variable, kLayers);
}

const char* answer_getenv(const char* variable) {
  const char* value = true_value_of(variable);
  const void* caller = __builtin_return_address(0);  // getenv jumped here
  guarded([&] {
    if (is_named(variable, kLayers)) {
      value = devices::list_with(value, ',', "UR_LAYER_TRACING");
    } else if (is_named(variable, kSubscribers)) {
      value = devices::list_with(value, ',', devices::our_path());
    } else if (!value) {
      value = devices::list_with(nullptr, ',', dispatcher_for(caller));
    }
  });
  return value;
}

void* entry_point(const char* name) {
  if (is_named(name, "xptiTraceInit")) return reinterpret_cast<void*>(start_stream);
  return is_named(name, "xptiTraceFinish") ? reinterpret_cast<void*>(end_stream) : nullptr;
}

bool is_attached() { return attached; }

}  // namespace vramtrace::sycl
