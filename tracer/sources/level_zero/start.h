// Switches on the tracing layer of Level Zero's loader. SYCL calls through the loader's tables, so
// standing in for the allocating functions would see nothing of it.
#pragma once

namespace vramtrace::level_zero {

inline constexpr char kLayerVariable[] = "ZE_ENABLE_TRACING_LAYER";

// On, unless the user has set it.
const char* answer_getenv(const char* variable);

// For zeInit and zeInitDrivers, after which a tracer can be made.
void* answer_dlsym(void* library, const char* name);

}  // namespace vramtrace::level_zero
