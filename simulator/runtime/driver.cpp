#include "runtime/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "common/generated.h"

namespace sim {
namespace {

constexpr int kResolverVersion = 12000;
// Per-thread forms came with CUDA 7, so asking for an older ABI would not find them.
constexpr int kFirstPerThreadVersion = 7000;

Driver legacy_driver;
Driver per_thread_driver;

template <class Function>
bool resolve(PFN_cuGetProcAddress_v12000 resolver, Function& function, const char* name,
             int version, cuuint64_t flags) {
  void* address = nullptr;
  resolver(name, &address, version, flags, nullptr);
  function = reinterpret_cast<Function>(address);
  return address != nullptr;
}

template <class Function>
bool resolve_both(PFN_cuGetProcAddress_v12000 resolver, Function Driver::* member, const char* name,
                  int version) {
  return resolve(resolver, legacy_driver.*member, name, version, CU_GET_PROC_ADDRESS_DEFAULT) &&
         resolve(resolver, per_thread_driver.*member, name,
                 std::max(version, kFirstPerThreadVersion),
                 CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
}

bool open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library) return false;
  // The one dlsym only leads to the resolver that every other lookup goes through.
  auto resolver =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2"));
  bool complete = resolver && resolve(resolver, resolver, "cuGetProcAddress", kResolverVersion,
                                      CU_GET_PROC_ADDRESS_DEFAULT);
#define SIM_RESOLVE(name, version) \
  complete = complete && resolve_both(resolver, &Driver::name, #name, version);
  SIM_DRIVER_FUNCTIONS(SIM_RESOLVE)
#undef SIM_RESOLVE
  return complete;
}

}  // namespace

cudaError_t load_driver() {
  static const bool loaded = open_driver();
  return loaded ? cudaSuccess : cudaErrorInsufficientDriver;
}

// Once the runtime has shut down, calls no longer reach the driver.
cudaError_t initialize_driver() {
  static std::atomic<cudaError_t> status = [] {
    if (load_driver() != cudaSuccess) return load_driver();
    const auto result = static_cast<cudaError_t>(legacy_driver.cuInit(0));
    std::atexit([] { status = cudaErrorCudartUnloading; });
    return result;
  }();
  return status;
}

const Driver& driver() { return sim_per_thread_default_stream ? per_thread_driver : legacy_driver; }

}  // namespace sim
