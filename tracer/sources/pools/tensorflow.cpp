// Charges what TensorFlow's executor threads allocate to the call that waits for them.
#include <sys/prctl.h>

#include <mutex>
#include <vector>

#include "tracer/core/guard.h"
#include "tracer/core/hook.h"
#include "tracer/core/loader.h"
#include "tracer/sources/pools/libraries.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pools {
namespace {

struct Callers {
  std::mutex mutex;
  std::vector<std::pair<uint32_t, StackIds>> waiting;  // with their threads
};

// Of TensorFlow's C API, whose functions keep their parameters. Every eager operation and every
// tf.function goes through it.
void on_execute(void (*real)(void*, void*, int*, void*), void* operation, void* results, int* count,
                void* status) {
  guarded([] {
    if (!recorder().has_file()) return;
    const StackIds stacks = capture_stacks();
    auto& callers = per_process<Callers>();
    const std::lock_guard lock(callers.mutex);
    callers.waiting.emplace_back(thread_id(), stacks);
  });
  real(operation, results, count, status);
  guarded([] {
    auto& callers = per_process<Callers>();
    const std::lock_guard lock(callers.mutex);
    std::erase_if(callers.waiting, [](auto& each) { return each.first == thread_id(); });
  });
}

// Its other threads, such as those of tf.data, run ahead of any call.
bool is_executor_thread() {
  static constinit thread_local char name[16] = "";
  if (name[0] == '\0') prctl(PR_GET_NAME, name);
  return std::string_view(name) == "tf_Compute";
}

}  // namespace

void watch_tensorflow_calls(const Library& library) {
  void* execute = find_in(open_library(library.path), "TFE_Execute");
  if (!execute) return;
  watches_tensorflow = true;
  for (const Import& each :
       imports_of(library, [](std::string_view name) { return name == "TFE_Execute"; }))
    each.point_at(Hook<on_execute>::wrap(execute));
}

void work_for_tensorflow_caller() {
  if (!is_executor_thread()) return;
  auto& callers = per_process<Callers>();
  const std::lock_guard lock(callers.mutex);
  // Of several, any could be the one.
  work_on_behalf_of(callers.waiting.size() == 1 ? callers.waiting[0].second : StackIds{});
}

}  // namespace vramtrace::pools
