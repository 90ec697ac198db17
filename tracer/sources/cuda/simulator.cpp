// What the simulator tells us of the ways in which it was no GPU, so that a report can say so.
#include "proto/format.h"
#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/core/loader.h"
#include "tracer/core/recorder.h"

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
    recorder().append<field::StaleCount>(field::Record::stale_count, [&](auto& body) {
      body.number(field::StaleCount::count, count);
    });
  });
}
