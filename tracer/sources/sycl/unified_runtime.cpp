// SYCL 2025 and later, at its calls to Unified Runtime. That may pool what it takes from OpenCL or
// Level Zero, whose allocations then become the segments of these blocks.
//
// The signatures and numbers are those of ur_api.h, with each handle as a plain pointer.
#include "tracer/core/detour.h"
#include "tracer/core/loader.h"
#include "tracer/sources/devices/events.h"

namespace vramtrace::sycl {
namespace {

enum Result : int32_t {
  kSuccess = 0,
  kUninitialized = 37,
  kOutOfDeviceMemory = 39,
  kOutOfResources = 40,
  kInvalidUsmSize = 64,
};
enum Question : int32_t { kQueueDevice = 1, kDeviceMemorySize = 46, kDeviceName = 66 };

using Handle = void*;
using Query = Result (*)(Handle, Question, size_t room, void* answer, size_t* bytes);

constexpr Resource kMemory{"SYCL", Space::kSyclMemory, field::Layer::LAYER_RUNTIME};
constexpr Resource kHostMemory{"SYCL", kMemory.space, kMemory.layer, field::MemoryKind::MEMORY_HOST};
// It has no address to place it by, so its bytes are left to the layer beneath.
constexpr Resource kBuffer = [] {
  Resource buffer = devices::object("SYCL", Space::kSyclBuffers, "SYCL buffer");
  buffer.layer = kMemory.layer;
  return buffer;
}();

template <class Function>
Function find(std::atomic<void*>& cache, const char* name) {
  return reinterpret_cast<Function>(cached(cache, [&] { return find_hidden(name); }));
}

uint32_t device_of(Handle device) {
  static constinit std::atomic<void*> native_cache = nullptr, query_cache = nullptr;
  if (!device) return devices::latest_ordinal();
  Handle native = device;
  const auto get_native = find<Result (*)(Handle, Handle*)>(native_cache, "urDeviceGetNativeHandle");
  if (get_native) get_native(device, &native);
  return devices::ordinal_of(native, [&] {
    char name[256] = "";
    uint64_t bytes = 0;
    if (const auto query = find<Query>(query_cache, "urDeviceGetInfo")) {
      query(device, kDeviceName, sizeof name - 1, name, nullptr);
      query(device, kDeviceMemorySize, sizeof bytes, &bytes, nullptr);
    }
    return devices::Description{name, bytes};
  });
}

Handle device_of_queue(Handle queue) {
  static constinit std::atomic<void*> cache = nullptr;
  Handle device = nullptr;
  guarded([&] {
    const auto query = find<Query>(cache, "urQueueGetInfo");
    if (query) query(queue, kQueueDevice, sizeof device, &device, nullptr);
  });
  return device;
}

Result allocated(Result result, const Resource& kind, Handle device, void** address, size_t bytes) {
  guarded([&] {
    if (result == kSuccess) {
      devices::made(kind, device_of(device), *address, bytes);
    } else if (result == kOutOfDeviceMemory || result == kOutOfResources ||
               result == kInvalidUsmSize) {
      devices::refused(kind, device_of(device), bytes);
    }
  });
  return result;
}

Result on_alloc(Result (*real)(Handle, Handle, void*, Handle, size_t, void**), Handle context,
                Handle device, void* options, Handle pool, size_t bytes, void** address) {
  const Result result = real(context, device, options, pool, bytes, address);
  return allocated(result, kMemory, device, address, bytes);
}

Result on_host_alloc(Result (*real)(Handle, void*, Handle, size_t, void**), Handle context,
                     void* options, Handle pool, size_t bytes, void** address) {
  const Result result = real(context, options, pool, bytes, address);
  return allocated(result, kHostMemory, nullptr, address, bytes);
}

Result on_free(Result (*real)(Handle, void*), Handle context, void* address) {
  const RecordIndex release = devices::releasing(kMemory, address);
  return devices::released(release, real(context, address));
}

template <const Resource& Kind>
Result on_queued_alloc(Result (*real)(Handle, Handle, size_t, void*, uint32_t, void*, void**, void*),
                       Handle queue, Handle pool, size_t bytes, void* options, uint32_t waits,
                       void* wait_list, void** address, void* event) {
  const Result result = real(queue, pool, bytes, options, waits, wait_list, address, event);
  return allocated(result, Kind, device_of_queue(queue), address, bytes);
}

Result on_queued_free(Result (*real)(Handle, Handle, void*, uint32_t, void*, void*), Handle queue,
                      Handle pool, void* address, uint32_t waits, void* wait_list, void* event) {
  const RecordIndex release = devices::releasing(kMemory, address);
  return devices::released(release, real(queue, pool, address, waits, wait_list, event));
}

Result on_buffer_create(Result (*real)(Handle, uint32_t, size_t, void*, Handle*), Handle context,
                        uint32_t flags, size_t bytes, void* options, Handle* buffer) {
  return allocated(real(context, flags, bytes, options, buffer), kBuffer, nullptr, buffer, 0);
}

Result on_buffer_retain(Result (*real)(Handle), Handle buffer) {
  const Result result = real(buffer);
  if (result == kSuccess) devices::retained(kBuffer, buffer);
  return result;
}

Result on_buffer_release(Result (*real)(Handle), Handle buffer) {
  const RecordIndex release = devices::releasing(kBuffer, buffer);
  return devices::released(release, real(buffer));
}

Result no_runtime() { return kUninitialized; }

}  // namespace

#define VRAMTRACE_UR(name, handler)                                                          \
  VRAMTRACE_DETOUR(name, [](const Call&) {                                                   \
    static constinit std::atomic<void*> cache = nullptr;                                     \
    void* hook = cached(cache, [] { return devices::hooked<handler>(find_hidden(#name)); }); \
    return hook ? hook : reinterpret_cast<void*>(no_runtime);                                \
  })

VRAMTRACE_UR(urUSMDeviceAlloc, on_alloc)
VRAMTRACE_UR(urUSMSharedAlloc, on_alloc)
VRAMTRACE_UR(urUSMHostAlloc, on_host_alloc)
VRAMTRACE_UR(urUSMFree, on_free)
VRAMTRACE_UR(urEnqueueUSMDeviceAllocExp, on_queued_alloc<kMemory>)
VRAMTRACE_UR(urEnqueueUSMSharedAllocExp, on_queued_alloc<kMemory>)
VRAMTRACE_UR(urEnqueueUSMHostAllocExp, on_queued_alloc<kHostMemory>)
VRAMTRACE_UR(urEnqueueUSMFreeExp, on_queued_free)
VRAMTRACE_UR(urMemBufferCreate, on_buffer_create)
VRAMTRACE_UR(urMemRetain, on_buffer_retain)
VRAMTRACE_UR(urMemRelease, on_buffer_release)

}  // namespace vramtrace::sycl
