#include "tracer/sources/pools/xla_calls.h"

#include <sys/prctl.h>

#include <algorithm>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "tracer/core/guard.h"
#include "tracer/core/hook.h"
#include "tracer/core/loader.h"
#include "tracer/sources/pools/libraries.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pools {
namespace {

enum class JaxCall { kNone, kBegun, kHasAllocated };
constinit thread_local JaxCall jax_call = JaxCall::kNone;

void* on_jax_execute(void* (*real)(void*), void* arguments) {
  jax_call = JaxCall::kBegun;
  void* error = real(arguments);
  jax_call = JaxCall::kNone;
  return error;
}

struct TensorFlowCall {
  uint32_t thread;
  StackIds stacks;
  bool has_allocated = false;
};

struct TensorFlowCalls {
  std::mutex mutex;
  std::vector<TensorFlowCall> open;
};
constinit std::atomic<bool> has_tensorflow = false;

std::string_view thread_name() {
  static constinit thread_local char name[16] = "";
  if (name[0] == '\0') prctl(PR_GET_NAME, name);
  return name;
}

// Of the C API, whose functions keep their parameters. Eager operations go through it too.
void on_tensorflow_execute(void (*real)(void*, void*, int*, void*), void* operation, void* results,
                           int* count, void* status) {
  guarded([] {
    // On a thread of TensorFlow's own, it is a callback's or a generator's.
    if (!recorder().has_file() || thread_name().starts_with("tf_")) return;
    const StackIds stacks = capture_stacks();
    auto& calls = per_process<TensorFlowCalls>();
    const std::lock_guard lock(calls.mutex);
    calls.open.push_back({thread_id(), stacks});
  });
  real(operation, results, count, status);
  guarded([] {
    auto& calls = per_process<TensorFlowCalls>();
    const std::lock_guard lock(calls.mutex);
    std::erase_if(calls.open, [](auto& each) { return each.thread == thread_id(); });
  });
}

[[gnu::noinline]] bool join_tensorflow_call() {
  auto& calls = per_process<TensorFlowCalls>();
  const std::lock_guard lock(calls.mutex);
  auto call = std::ranges::find(calls.open, thread_id(), &TensorFlowCall::thread);
  if (thread_name() == "tf_Compute") {
    if (calls.open.size() == 1) call = calls.open.begin();  // of several, any could be the one
    work_on_behalf_of(call == calls.open.end() ? StackIds{} : call->stacks);
  }
  return call != calls.open.end() && std::exchange(call->has_allocated, true);
}

}  // namespace

[[gnu::hot]] bool join_call() {
  if (jax_call == JaxCall::kNone) return has_tensorflow && join_tensorflow_call();
  return std::exchange(jax_call, JaxCall::kHasAllocated) == JaxCall::kHasAllocated;
}

// PJRT's table of functions begins with its size, and is filled in at run time.
void watch_jax_calls(const Library& library, void* execute) {
  const auto get_table =
      reinterpret_cast<void** (*)()>(find_in(open_library(library.path), "GetPjrtApi"));
  void** table = get_table ? get_table() : nullptr;
  if (!library.contains(table) || reinterpret_cast<uint64_t>(table) < library.read_only_end) return;
  const std::span entries(table, reinterpret_cast<size_t>(table[0]) / sizeof *table);
  std::ranges::replace(entries, execute, Hook<on_jax_execute>::wrap(execute));
}

void watch_tensorflow_calls(const Library& library) {
  void* execute = find_in(open_library(library.path), "TFE_Execute");
  if (!execute) return;
  has_tensorflow = true;
  for (const Import& each :
       imports_of(library, [](std::string_view name) { return name == "TFE_Execute"; }))
    each.point_at(Hook<on_tensorflow_execute>::wrap(execute));
}

}  // namespace vramtrace::pools
