#include "books/contexts.h"

#include <array>

#include "books/activity.h"
#include "books/blocks.h"
#include "books/captures.h"
#include "common/generated.h"

namespace sim {
namespace {

// No destructor, so that it still works while the thread's other destructors run.
struct ThreadState {
  std::array<Context*, 64> stack;
  size_t depth;
  uint64_t default_stream_id;
};
thread_local ThreadState this_thread;

// Scaled down on small devices, which tests use to run out of memory quickly.
size_t context_overhead(const Device& device) {
  return std::min(size_t{256} << 20, device.capacity.total() / 16 / kDevicePage * kDevicePage);
}

Footprint context_footprint(Device& device) {
  return {device, context_overhead(device), &vramtrace_sim_books::contexts};
}

}  // namespace

Context& create_context(Device& device, unsigned flags) {
  Context& context =
      books().contexts.at(books().contexts.add({.device = &device,
                                                .id = next_id(),
                                                .flags = flags,
                                                .alive = true,
                                                .footprint = context_footprint(device)}));
  announce_mappings(Activity::kAllocated, context);
  return context;
}

void destroy_context(Context& context) {
  if (!context.alive) return;
  const auto belongs = [&](const auto& object) { return object.context == &context; };
  abandon_captures(context, nullptr);
  announce_mappings(Activity::kReleased, context);
  context.alive = books().is_contrary;  // so only the other contexts report its blocks' end
  free_blocks_of(context);
  books().streams.remove_if(belongs);
  books().events.remove_if(belongs);
  books().modules.remove_if(belongs);
  books().arrays.remove_if(belongs);
  books().mipmaps.remove_if(belongs);
  books().external_memory.remove_if(belongs);
  books().graph_execs.remove_if(belongs);
  books().contexts.for_each([&](Context& other) { std::erase(other.peers, &context); });
  context = {.device = context.device, .id = next_id()};
}

Context& live_context(CUcontext handle) {
  Context& context = books().contexts.at(handle);
  require(context.alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

void grow_stacks(Context& context, size_t bytes) {
  context.footprint.resize(context_overhead(*context.device) + bytes);
}

Context& retain_primary_context(Device& device) {
  if (!device.primary->alive) {
    device.primary->footprint = context_footprint(device);
    device.primary->alive = true;
    announce_mappings(Activity::kAllocated, *device.primary);
  }
  ++device.primary_retains;
  return *device.primary;
}

void release_primary_context(Device& device) {
  require(device.primary_retains > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--device.primary_retains == 0) destroy_context(*device.primary);
}

Context* top_context() {
  return this_thread.depth > 0 ? this_thread.stack[this_thread.depth - 1] : nullptr;
}

void push_context(Context& context) {
  require(this_thread.depth < this_thread.stack.size(), CUDA_ERROR_OUT_OF_MEMORY);
  this_thread.stack[this_thread.depth++] = &context;
}

Context& pop_context() {
  require(this_thread.depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  return *this_thread.stack[--this_thread.depth];
}

Context& current_context() {
  Context* context = top_context();
  require(context, CUDA_ERROR_INVALID_CONTEXT);
  require(context->alive, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return *context;
}

Stream stream_at(CUstream handle) {
  if (!handle) handle = sim_per_thread_default_stream ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY) return {&current_context(), current_context().id};
  if (handle != CU_STREAM_PER_THREAD) return books().streams.at(handle);
  if (this_thread.default_stream_id == 0) this_thread.default_stream_id = next_id();
  return {&current_context(), this_thread.default_stream_id};
}

}  // namespace sim
