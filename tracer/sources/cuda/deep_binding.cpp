#include "tracer/sources/cuda/deep_binding.h"

#include <dlfcn.h>

#include <mutex>
#include <set>
#include <string>

#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/cupti/session.h"

namespace vramtrace::cuda {
namespace {

struct DeepLibraries {
  std::mutex mutex;
  std::set<std::string> unreported;
};

// Whether it links CUDA or, as the static runtime does, opens it, its file has the names.
bool may_allocate_unseen(const std::string& path) {
  constexpr size_t kMostBytesSearched = 64 << 20;
  const std::string loaded = find_loaded_library(base_name(path));
  const std::string content = read_file(loaded.empty() ? path : loaded, kMostBytesSearched);
  const auto mentions = [&](const char* name) { return content.find(name) != std::string::npos; };
  if (content.size() >= kMostBytesSearched) return true;
  if (!mentions("libcuda")) return false;
  // CUPTI does not tell us of these.
  return !cupti::is_on() || mentions("cuMemCreate") || mentions("Array") ||
         mentions("GraphLaunch") || mentions("cuGetProcAddress");
}

// Only a look at the flags: where dlopen searches depends on who calls it, so we jump to it.
void* watch_dlopen(const Call& call) {
  if (const auto* path = call.argument<const char*>(0);
      path && call.argument<int>(1) & RTLD_DEEPBIND) {
    has_deep_bound_library = true;
    guarded([&] {
      auto& libraries = per_process<DeepLibraries>();
      const std::lock_guard lock(libraries.mutex);
      libraries.unreported.insert(path);
    });
  }
  return reinterpret_cast<void*>(next_dlopen());
}

}  // namespace

void report_deep_binding() {
  auto& libraries = per_process<DeepLibraries>();
  std::unique_lock lock(libraries.mutex);
  const std::set<std::string> paths = std::exchange(libraries.unreported, {});
  lock.unlock();
  for (const std::string& path : paths) {
    if (!may_allocate_unseen(path)) continue;
    recorder().gap("deep-binding", path +
                                       " was opened with RTLD_DEEPBIND, which bypasses the hooks. "
                                       "CUPTI can see only its plain and pooled allocations.");
  }
}

}  // namespace vramtrace::cuda

VRAMTRACE_DETOUR(dlopen, vramtrace::cuda::watch_dlopen)
