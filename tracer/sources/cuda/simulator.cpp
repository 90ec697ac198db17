#include "tracer/sources/cuda/simulator.h"

#include <atomic>
#include <string>

#include "proto/format.h"
#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"

namespace vramtrace::cuda {
namespace {

// The latest count that the program read back after a launch. It is trusted again in the next run.
constinit std::atomic<uint64_t> stale_count = UINT64_MAX;
constinit std::atomic<uint32_t> runs_at_stale_count = 0;

}  // namespace

bool suspect_invented_size(uint64_t bytes) {
  if (bytes < stale_count || recorder().runs_begun() != runs_at_stale_count) return false;
  recorder().note("suspect-size",
                  "A size may come from a kernel that did not run on the simulator: the program "
                  "read back a count of " +
                      std::to_string(stale_count) +
                      ", and then asked for at least that many bytes.");
  return true;
}

}  // namespace vramtrace::cuda

// simulator/common/generated.h declares both.

VRAMTRACE_EXPORT void vramtrace_simulator_refused_v1(const char* function, const void* caller) {
  using namespace vramtrace;
  guarded([&] {
    // NVIDIA's runtime asks for its private tables as it starts.
    const bool is_start = std::string_view(function) == "cuGetExportTable";
    is_start ? recorder().note(format::kRefusedStartNote, base_name(library_path_of(caller)))
             : recorder().note(format::kRefusedCallNote, function);
  });
}

VRAMTRACE_EXPORT void vramtrace_simulator_returned_stale_count_v1(uint64_t count) {
  using namespace vramtrace;
  guarded([&] {
    cuda::runs_at_stale_count = recorder().runs_begun();
    cuda::stale_count = count;
  });
}
