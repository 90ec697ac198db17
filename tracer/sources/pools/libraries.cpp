#include "tracer/sources/pools/libraries.h"

#include <mutex>
#include <set>

#include "tracer/core/loader.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pools {
namespace {

// By the start of the file's name.
constexpr std::pair<std::string_view, void (*)(const Library&)> kWatchers[] = {
    {"xla_cuda_plugin", watch_bfc},
    {"pjrt_c_api_gpu_plugin", watch_bfc},
    {"libtensorflow_framework", watch_bfc},
    {"librmm", watch_rmm},
    {"libtorch_cuda.", watch_pytorch_pinned},
    {"lib_pywrap_tensorflow_common", watch_tensorflow_calls},
};

struct Seen {
  std::atomic<uint64_t> loads = 0;
  std::mutex mutex;
  std::set<uint64_t> libraries;

  bool is_new(const Library& library) {
    const std::lock_guard lock(mutex);
    return libraries.insert(library.start).second;
  }
};

// A library starts CUDA, or makes a context or a stream, before its pool has a block.
void watch_new_libraries() {
  auto& seen = per_process<Seen>();
  const uint64_t loads = count_libraries(&dl_phdr_info::dlpi_adds);
  if (seen.loads.exchange(loads) == loads) return;
  for (const Library& library : loaded_libraries()) {
    for (const auto& [name, watch] : kWatchers) {
      // Opening it waits until it is relocated, and keeps it loaded.
      if (base_name(library.path).starts_with(name) && seen.is_new(library) &&
          open_library(library.path))
        watch(library);
    }
  }
}

[[gnu::constructor]] void begin_watching() { on_new_stack = watch_new_libraries; }

}  // namespace
}  // namespace vramtrace::pools
