// The shared runtime's functions. The driver's hooks see these calls too, so this matters only for
// a runtime that has shut down, or reaches the driver in some way that we cannot see.
#include <driver_types.h>

#include "tracer/core/detour.h"
#include "tracer/core/hook.h"
#include "tracer/core/loader.h"
#include "tracer/core/system.h"
#include "tracer/sources/cuda/events.h"
#include "tracer/sources/cuda/interposition.h"
#include "tracer/sources/cuda/late_releases.h"

namespace vramtrace::cuda {
namespace {

cudaError_t on_malloc(cudaError_t (*real)(void**, size_t), void** address, size_t bytes) {
  const Acquiring call;
  const cudaError_t result = real(address, bytes);
  if (result == cudaSuccess) call.made_into(kDeviceMemory, address, bytes);
  call.failed(result, kDeviceMemory, bytes);
  return result;
}

cudaError_t on_free(cudaError_t (*real)(void*), void* address) {
  const Releasing call(kDeviceMemory, address);
  return call.returned(real(address));
}

cudaError_t no_runtime() { return cudaErrorInsufficientDriver; }

// A process can hold several runtimes, and the symbol version tells which one a caller wants.
void* find_runtime_function(const char* name, const char* version) {
  void* next = find_next(name);
  const bool is_another_preload =
      next && !base_name(library_path_of(next)).starts_with("libcudart");
  return is_another_preload ? next : find_hidden(name, version);
}

void* linked_runtime_hook(std::atomic<void*>& cache, const char* name, const char* version) {
  void* hook = cached(cache, [&] {
    return hooked(runtime_wrap_for(name), find_runtime_function(name, version), name);
  });
  return hook ? hook : reinterpret_cast<void*>(no_runtime);
}

}  // namespace

Wrap runtime_wrap_for(std::string_view symbol) {
  if (symbol == "cudaMalloc") return Hook<on_malloc>::wrap;
  if (symbol == "cudaFree") return Hook<on_free>::wrap;
#define X(name, resource) \
  if (symbol == #name) return Hook<on_runtime_release<resource>>::wrap;
  VRAMTRACE_RUNTIME_RELEASES(X)
#undef X
  return nullptr;
}

#define VRAMTRACE_VERSIONED(name, tag, version, exported_version) \
  VRAMTRACE_DETOUR(name##_##tag, [](const Call&) {                \
    static constinit std::atomic<void*> cache = nullptr;          \
    return linked_runtime_hook(cache, #name, version);            \
  })                                                              \
  asm(".symver " #name "_" #tag ", " #name exported_version);

// exports.map defines these versions.
#define VRAMTRACE_IN_EVERY_RUNTIME(name, ...)                              \
  VRAMTRACE_VERSIONED(name, any, nullptr, "@@VRAMTRACE")                   \
  VRAMTRACE_VERSIONED(name, 11, "libcudart.so.11.0", "@libcudart.so.11.0") \
  VRAMTRACE_VERSIONED(name, 12, "libcudart.so.12", "@libcudart.so.12")     \
  VRAMTRACE_VERSIONED(name, 13, "libcudart.so.13", "@libcudart.so.13")

VRAMTRACE_IN_EVERY_RUNTIME(cudaMalloc)
VRAMTRACE_IN_EVERY_RUNTIME(cudaFree)
VRAMTRACE_RUNTIME_RELEASES(VRAMTRACE_IN_EVERY_RUNTIME)

}  // namespace vramtrace::cuda
