// The blocks of PyTorch's cache of pinned memory, which reports nothing by itself.
#include <tsl/robin_map.h>

#include <bit>
#include <cstring>
#include <mutex>

#include "tracer/core/guard.h"
#include "tracer/core/hook.h"
#include "tracer/core/loader.h"
#include "tracer/sources/pools/blocks.h"
#include "tracer/sources/pools/libraries.h"
#include "tracer/stacks/capture.h"

namespace vramtrace::pools {
namespace {

constexpr AnnouncingPool kPinnedCache{"PyTorch pinned cache", Space::kPytorchPinnedBlocks,
                                      field::Layer::LAYER_FRAMEWORK};

using Deleter = void (*)(void* context);

// The start of c10::DataPtr.
struct DataPtr {
  uint64_t data;
  Deleter deleter;
  void* context;
};

struct Blocks {
  std::mutex mutex;
  tsl::robin_map<const void*, uint64_t, AddressHash> by_context;
};

constinit CodeRange pytorch_code{};

void on_delete(Deleter real, void* context) {
  guarded([&] {
    auto& blocks = per_process<Blocks>();
    std::unique_lock lock(blocks.mutex);
    const uint64_t address = blocks.by_context[context];
    blocks.by_context.erase(context);
    lock.unlock();
    taken_back({kPinnedCache.space, address});
  });
  real(context);
}

DataPtr* on_allocate_pinned(DataPtr* (*real)(DataPtr*, void*, size_t), DataPtr* result,
                            void* allocator, size_t bytes) {
  real(result, allocator, bytes);
  guarded([&] {
    const bool is_as_expected =
        reinterpret_cast<uint64_t>(result->deleter) - pytorch_code.start < pytorch_code.size;
    const uint32_t pool =
        is_as_expected && result->context ? part_at(kPinnedCache, result->data).id : 0;
    void* deleter =
        pool != 0 ? Hook<on_delete>::wrap(reinterpret_cast<void*>(result->deleter)) : nullptr;
    if (!deleter) return;
    recorder().allocation(pool, result->data, std::bit_ceil(bytes),
                          capture_stacks());  // as the cache rounds
    auto& blocks = per_process<Blocks>();
    const std::lock_guard lock(blocks.mutex);
    blocks.by_context[result->context] = result->data;
    result->deleter = reinterpret_cast<Deleter>(deleter);
  });
  return result;
}

// From PyTorch 2.8 on, and before.
void*** find_allocator(void* library) {
  using Getter = void*** (*)(int8_t device_type);
  constexpr int8_t kCuda = 1;
  void* getter = find_in(library, "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE");
  if (!getter) getter = find_in(library, "_ZN2at4cuda23getCachingHostAllocatorEv");
  return getter ? reinterpret_cast<Getter>(getter)(kCuda) : nullptr;
}

}  // namespace

void watch_pytorch_pinned(const Library& library) {
  void*** allocator = find_allocator(open_library(library.path));
  if (!allocator || !library.contains(*allocator)) return;
  // The table of a c10::Allocator follows its type's description, and begins with two destructors.
  void** table = *allocator;
  void* allocate = table[2];
  if (!library.contains(table[-1]) || !library.contains(allocate)) return;
  const char* type_name = static_cast<const char**>(table[-1])[1];
  if (!strstr(type_name, "CUDACachingHostAllocator") &&
      !strstr(type_name, "CUDAHostAllocatorWrapper"))
    return;
  pytorch_code = {library.start, library.end - library.start};
  if (void* hook = Hook<on_allocate_pinned>::wrap(allocate))
    redirect_pointers(library, allocate, hook);
}

}  // namespace vramtrace::pools
