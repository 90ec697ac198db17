// RMM's buffers, in which cuDF and cuML keep their data. librmm calls these two functions through
// its own import table, under names that carry its release.
#include "tracer/core/guard.h"
#include "tracer/core/hook.h"
#include "tracer/core/loader.h"
#include "tracer/sources/pools/blocks.h"
#include "tracer/sources/pools/libraries.h"

namespace vramtrace::pools {
namespace {

constexpr AnnouncingPool kRmmBuffers{"RMM buffers", Space::kRmmBuffers,
                                     field::Layer::LAYER_APPLICATION};

// The start of rmm::device_buffer.
struct DeviceBuffer {
  uint64_t data;
  size_t size;
};

void on_allocate_buffer(void (*real)(DeviceBuffer*, size_t), DeviceBuffer* buffer, size_t bytes) {
  real(buffer, bytes);
  if (buffer->size == bytes) guarded([&] { handed_out(kRmmBuffers, buffer->data, bytes); });
}

void on_deallocate_buffer(void (*real)(DeviceBuffer*), DeviceBuffer* buffer) {
  guarded([&] { taken_back({kRmmBuffers.space, buffer->data}); });
  real(buffer);
}

}  // namespace

void watch_rmm(const Library& library) {
  const auto allocate = imports_of(library, [](std::string_view name) {
    return name.ends_with("13device_buffer14allocate_asyncEm");
  });
  const auto deallocate = imports_of(library, [](std::string_view name) {
    return name.ends_with("13device_buffer16deallocate_asyncEv");
  });
  if (allocate.size() != 1 || deallocate.size() != 1) return;
  void* handle = open_library(library.path);
  void* on_free = Hook<on_deallocate_buffer>::wrap(find_in(handle, deallocate[0].name));
  void* on_allocation = Hook<on_allocate_buffer>::wrap(find_in(handle, allocate[0].name));
  if (!on_free || !on_allocation) return;
  deallocate[0].point_at(on_free);
  allocate[0].point_at(on_allocation);
}

}  // namespace vramtrace::pools
