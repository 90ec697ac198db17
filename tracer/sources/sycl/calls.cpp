// Unified Runtime may pool what it takes from OpenCL or Level Zero, whose allocations then become
// the segments of these blocks. The arguments' positions and the error codes are those of ur_api.h.
#include "tracer/sources/sycl/calls.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <span>
#include <utility>

#include "tracer/sources/devices/events.h"

namespace vramtrace::sycl {
namespace {

constexpr int32_t kOutOfDeviceMemory = 39, kOutOfResources = 40, kInvalidUsmSize = 64;

constexpr Resource kMemory{"SYCL", Space::kSyclMemory, field::Layer::LAYER_RUNTIME};
constexpr Resource kHostMemory{"SYCL", kMemory.space, kMemory.layer,
                               field::MemoryKind::MEMORY_HOST};
// It has no address to place it by, so its bytes are left to the layer beneath.
constexpr Resource kBuffer = [] {
  Resource buffer = devices::object("SYCL", Space::kSyclBuffers, "SYCL buffer");
  buffer.layer = kMemory.layer;
  return buffer;
}();

constexpr int kNone = -1;

// The numbers are positions of arguments.
struct Function {
  std::string_view name;
  const Resource* kind;
  int address;
  int bytes = kNone;
  int device = kNone;
};

constexpr Function kAllocators[] = {{"urUSMDeviceAlloc", &kMemory, 5, 4, 1},
                                    {"urUSMSharedAlloc", &kMemory, 5, 4, 1},
                                    {"urUSMHostAlloc", &kHostMemory, 4, 3},
                                    {"urEnqueueUSMDeviceAllocExp", &kMemory, 6, 2},
                                    {"urEnqueueUSMSharedAllocExp", &kMemory, 6, 2},
                                    {"urEnqueueUSMHostAllocExp", &kHostMemory, 6, 2},
                                    {"urMemBufferCreate", &kBuffer, 4}};
constexpr Function kReleasers[] = {{"urUSMFree", &kMemory, 1},
                                   {"urEnqueueUSMFreeExp", &kMemory, 2},
                                   {"urMemRelease", &kBuffer, 0}};

constinit thread_local RecordIndex pending_release = 0;

const Function* find(std::span<const Function> functions, std::string_view name) {
  const auto found = std::ranges::find(functions, name, &Function::name);
  return found == functions.end() ? nullptr : &*found;
}

template <class T>
T argument(const TracedCall& call, int position) {
  return position == kNone ? T{} : *static_cast<T*>(call.arguments[position]);
}

// A device's first block cannot come from a pool, so the layer beneath has just seen that device.
uint32_t device_of(const void* device) {
  struct Ordinals {
    std::mutex mutex;
    std::map<const void*, uint32_t> by_device;
  };
  if (!device) return devices::latest_ordinal();
  auto& ordinals = per_process<Ordinals>();
  const std::lock_guard lock(ordinals.mutex);
  return ordinals.by_device.emplace(device, devices::latest_ordinal()).first->second;
}

void allocated(const Function& function, const TracedCall& call) {
  const int32_t result = *call.result;
  const void* device = argument<void*>(call, function.device);
  const auto bytes = argument<size_t>(call, function.bytes);
  if (result == 0) {
    devices::made(*function.kind, device_of(device), *argument<void**>(call, function.address),
                  bytes);
  } else if (result == kOutOfDeviceMemory || result == kOutOfResources ||
             result == kInvalidUsmSize) {
    devices::refused(*function.kind, device_of(device), bytes);
  }
}

}  // namespace

void before(const TracedCall& call) {
  if (const Function* function = find(kReleasers, call.name)) {
    pending_release = devices::releasing(*function->kind, argument<void*>(call, function->address));
  }
}

void after(const TracedCall& call) {
  const std::string_view name = call.name;
  if (const Function* function = find(kAllocators, name)) {
    guarded([&] { allocated(*function, call); });
  } else if (find(kReleasers, name)) {
    devices::released(std::exchange(pending_release, 0), *call.result);
  } else if (name == "urMemRetain" && *call.result == 0) {
    devices::retained(kBuffer, argument<void*>(call, 0));
  }
}

}  // namespace vramtrace::sycl
