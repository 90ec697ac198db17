#include "tracer/sources/cuda/deep_binding.h"

#include <dlfcn.h>

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/import_table.h"
#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"
#include "tracer/sources/cuda/cupti/session.h"

namespace vramtrace::cuda {
namespace {

using Paths = std::set<std::string>;

struct DeepLibraries {
  std::mutex mutex;
  std::map<std::string, Paths> unreported;     // with all that was loaded before each
  std::map<std::string, Paths> left_to_cupti;  // which may yet stop
};

enum class Reach { kNoCuda, kWithinCupti, kBeyondCupti };

// Whether it links CUDA or, as the static runtime does, opens it, its file has the names. The
// libraries that it brought in are bound as it is, unlike those that are `known`.
Reach reach_of(const std::string& path, Paths& known) {
  constexpr size_t kMostBytesSearched = 64 << 20;
  const std::string loaded = find_loaded_library(base_name(path));
  const std::string content = read_file(loaded.empty() ? path : loaded, kMostBytesSearched);
  const auto mentions = [&](std::string_view name) { return content.find(name) != content.npos; };
  if (content.size() >= kMostBytesSearched) return Reach::kBeyondCupti;
  Reach reach = Reach::kNoCuda;
  if (mentions("libcuda")) {
    const bool is_beyond = mentions("cuMemCreate") || mentions("Array") ||
                           mentions("GraphLaunch") || mentions("cuGetProcAddress");
    reach = is_beyond ? Reach::kBeyondCupti : Reach::kWithinCupti;
  }
  known.insert(loaded);
  for (const Library& other : loaded_libraries()) {
    const std::string_view name = base_name(other.path);
    if (!known.contains(other.path) && !name.starts_with("libcuda") && mentions(name))
      reach = std::max(reach, reach_of(other.path, known));
  }
  return reach;
}

// Only a look at the flags: where dlopen searches depends on who calls it, so we jump to it.
void* watch_dlopen(const Call& call) {
  if (const auto* path = call.argument<const char*>(0);
      path && call.argument<int>(1) & RTLD_DEEPBIND) {
    has_deep_bound_library = true;
    guarded([&] {
      cupti::watch_unhooked_calls();
      Paths earlier;
      for (const Library& library : loaded_libraries()) earlier.insert(library.path);
      auto& libraries = per_process<DeepLibraries>();
      const std::lock_guard lock(libraries.mutex);
      libraries.unreported.emplace(path, std::move(earlier));
    });
  }
  return reinterpret_cast<void*>(next_dlopen());
}

}  // namespace

void report_deep_binding() {
  if (!has_deep_bound_library) return;
  auto& libraries = per_process<DeepLibraries>();
  std::unique_lock lock(libraries.mutex);
  auto paths = std::exchange(libraries.unreported, {});
  if (!libraries.left_to_cupti.empty() && !cupti::is_on()) paths.merge(libraries.left_to_cupti);
  lock.unlock();
  for (const auto& [path, earlier] : paths) {
    Paths known = earlier;
    const Reach reach = reach_of(path, known);
    if (reach == Reach::kNoCuda) continue;
    if (reach == Reach::kWithinCupti && cupti::is_on()) {
      const std::lock_guard again(libraries.mutex);
      libraries.left_to_cupti.emplace(path, earlier);
      continue;
    }
    recorder().gap("deep-binding", path +
                                       " was opened with RTLD_DEEPBIND, which bypasses the hooks. "
                                       "CUPTI can see only its plain and pooled allocations.");
  }
}

}  // namespace vramtrace::cuda

VRAMTRACE_DETOUR(dlopen, vramtrace::cuda::watch_dlopen)
