// What the driver exports beyond CUDA's API: vramtrace_simulator.h and common/driver_link.h.
#include "books/modules.h"
#include "driver/entry.h"

using namespace sim;

extern "C" {

int vramtrace_simulator = 1;

void vramtrace_sim_read_books(int device, vramtrace_sim_books* result) {
  *result = {};
  status_of([&] {
    const BooksLock lock;
    *result = device == -1 ? books().tally : device_at(device).tally;
    books().pools.for_each([&](const Pool& pool) {
      if (&pool == pool.device->graph_pool) return;
      if (device == -1 || device == pool.device->ordinal) {
        result->pool_reserved_bytes += pool.reserved;
      }
    });
  });
}

void vramtrace_sim_reset_peak() {
  serve([] {
    books().tally.peak_bytes = books().tally.live_bytes;
    for (Device& device : books().devices) device.tally.peak_bytes = device.tally.live_bytes;
  });
}

void vramtrace_sim_describe_image(const void* image, const ImageVariable* variables, size_t count) {
  serve([&] { describe_image(image, variables, count); });
}

size_t vramtrace_sim_query_usage(int board) {
  size_t bytes = 0;
  serve([&] {
    for (Device& device : books().devices) {
      if (device.board != board) continue;
      count_memory_query(device);
      bytes = device.capacity.occupied();
    }
  });
  return bytes;
}

// CUPTI may start before cuInit, so these do not wait for it.

void vramtrace_sim_observe_calls(sim_call_function observer) {
  __atomic_store_n(&sim_call_observer, observer, __ATOMIC_RELEASE);
}

void vramtrace_sim_observe(ActivityObserver observer) {
  const BooksLock lock;
  books().observer = observer;
}

void vramtrace_sim_count_flush() {
  const BooksLock lock;
  ++books().tally.cupti_flushes;
  if (!books().captures.empty()) ++books().tally.queries_during_capture;
}

}  // extern "C"
