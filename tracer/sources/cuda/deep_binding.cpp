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
  std::set<std::string> left_to_cupti;  // which may yet stop
};

enum class Reach { kNoCuda, kWithinCupti, kBeyondCupti };

// Whether it links CUDA or, as the static runtime does, opens it, its file has the names.
Reach reach_of(const std::string& path) {
  constexpr size_t kMostBytesSearched = 64 << 20;
  const std::string loaded = find_loaded_library(base_name(path));
  const std::string content = read_file(loaded.empty() ? path : loaded, kMostBytesSearched);
  const auto mentions = [&](const char* name) { return content.find(name) != std::string::npos; };
  if (content.size() >= kMostBytesSearched) return Reach::kBeyondCupti;
  if (!mentions("libcuda")) return Reach::kNoCuda;
  const bool is_beyond = mentions("cuMemCreate") || mentions("Array") || mentions("GraphLaunch") ||
                         mentions("cuGetProcAddress");
  return is_beyond ? Reach::kBeyondCupti : Reach::kWithinCupti;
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
  std::set<std::string> paths = std::exchange(libraries.unreported, {});
  if (!libraries.left_to_cupti.empty() && !cupti::is_on()) paths.merge(libraries.left_to_cupti);
  lock.unlock();
  for (const std::string& path : paths) {
    const Reach reach = reach_of(path);
    if (reach == Reach::kNoCuda) continue;
    if (reach == Reach::kWithinCupti && cupti::is_on()) {
      const std::lock_guard again(libraries.mutex);
      libraries.left_to_cupti.insert(path);
      continue;
    }
    recorder().gap("deep-binding", path +
                                       " was opened with RTLD_DEEPBIND, which bypasses the hooks. "
                                       "CUPTI can see only its plain and pooled allocations.");
  }
}

}  // namespace vramtrace::cuda

VRAMTRACE_DETOUR(dlopen, vramtrace::cuda::watch_dlopen)
