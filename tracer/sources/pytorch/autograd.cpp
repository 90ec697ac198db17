// Charges the work of autograd's threads to the backward() call that started it.
//
// Each backward() makes a GraphTask. We note the caller's stacks when the task starts, and find
// them again by the task's address whenever a worker evaluates one of its nodes.
#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "tracer/core/recorder.h"
#include "tracer/sources/pytorch/observe.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pytorch {
namespace {

struct Task {
  const void* address = nullptr;
  uint32_t thread = 0;
  StackIds stacks;
  uint64_t last_used = 0;
};

// No hook marks a task's end, so a new task takes the place of the one that has been idle longest.
struct RecentTasks {
  std::mutex mutex;
  std::array<Task, 128> tasks;
  uint64_t clock = 0;
  std::atomic<uint64_t> started = 0;
  Task* latest = tasks.data();

  Task* find(const void* address) {
    if (latest->address == address) return latest;
    const auto task = std::ranges::find(tasks, address, &Task::address);
    return task == tasks.end() ? nullptr : latest = &*task;
  }
};

// The argument is a reference to a std::shared_ptr, whose first word is the object.
const void* task_argument(const Call& call, int position) {
  return *call.argument<const void* const*>(position);
}

// (result, engine, task, ...)
void on_task_start(const Call& call) {
  if (!recorder().has_file()) return;  // no GPU is in use
  const StackIds stacks = capture_stacks();
  const void* address = task_argument(call, 2);

  auto& recent = per_process<RecentTasks>();
  const std::lock_guard lock(recent.mutex);
  Task* place = recent.find(address);
  if (!place) place = &*std::ranges::min_element(recent.tasks, {}, &Task::last_used);
  recent.latest = place;
  *place = {address, thread_id(), stacks, ++recent.clock};
  recent.started.store(recent.clock, std::memory_order_relaxed);  // the engine's queue orders it
}

// (engine, task, ...)
void on_node(const Call& call) {
  if (!recorder().has_file()) return;
  auto& recent = per_process<RecentTasks>();
  // Most nodes belong to the same task as the one before.
  static constinit thread_local std::pair<const void*, uint64_t> last;
  const std::pair now(task_argument(call, 1), recent.started.load(std::memory_order_relaxed));
  if (std::exchange(last, now) == now) return;
  const std::lock_guard lock(recent.mutex);
  Task* task = recent.find(now.first);
  if (task) task->last_used = ++recent.clock;
  // The thread that called backward() evaluates some nodes itself, with its stack intact.
  if (!task || task->thread != thread_id()) work_on_behalf_of(task ? task->stacks : StackIds{});
}

}  // namespace
}  // namespace vramtrace::pytorch

// clang-format off
// Engine::execute_with_graph_task, taking its root node by shared_ptr or by intrusive_ptr.
VRAMTRACE_OBSERVE(_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEES2_INS0_4NodeEEONS0_11InputBufferE, on_task_start)
VRAMTRACE_OBSERVE(_ZN5torch8autograd6Engine23execute_with_graph_taskERKSt10shared_ptrINS0_9GraphTaskEEN3c1013intrusive_ptrINS0_4NodeENS7_6detail34intrusive_target_default_null_typeIS9_EEEEONS0_11InputBufferE, on_task_start)
// Engine::evaluate_function
VRAMTRACE_OBSERVE(_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERNS0_11InputBufferERKS2_INS0_10ReadyQueueEE, on_node)
// clang-format on
