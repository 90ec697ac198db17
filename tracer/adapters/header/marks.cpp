// What the headers in tracer/include call.
#include <utility>

#include "tracer/core/detour.h"
#include "tracer/core/guard.h"
#include "tracer/runs/runs.h"

namespace {

// Kept so that a test's end is its own, even if the test left another run open.
constinit thread_local vramtrace::RunHandle announced_test = 0;

}  // namespace

VRAMTRACE_EXPORT void vramtrace_run_begin_v1(const char* name) {
  vramtrace::guarded([&] { vramtrace::begin_run(name ? name : ""); });
}

VRAMTRACE_EXPORT void vramtrace_run_end_v1(const char*) {
  vramtrace::guarded(vramtrace::end_innermost_run);
}

VRAMTRACE_EXPORT void vramtrace_test_begin_v1(const char* name) {
  vramtrace::guarded([&] { announced_test = vramtrace::begin_test(name ? name : ""); });
}

VRAMTRACE_EXPORT void vramtrace_test_failed_v1(const char*) {
  vramtrace::guarded([] { vramtrace::mark_failure(); });
}

VRAMTRACE_EXPORT void vramtrace_test_end_v1(const char*) {
  vramtrace::guarded([] { vramtrace::end_run(std::exchange(announced_test, 0)); });
}
