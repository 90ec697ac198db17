// A Level Zero driver that only keeps books. It runs nothing, and prints its account at exit.
#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>
#include <level_zero/zet_ddi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

namespace {

constexpr size_t kCapacity = size_t{1} << 30;
constexpr ze_result_t kDone = ZE_RESULT_SUCCESS;

struct Books {
  std::mutex mutex;
  std::map<void*, size_t> live;
  size_t bytes = 0, allocations = 0;
};
Books& books = *new Books;

[[gnu::destructor]] void print_account() {
  if (books.allocations > 0) printf("%zu allocations, %zu bytes\n", books.allocations, books.bytes);
}

ze_result_t allocate(size_t bytes, size_t alignment, void** address) {
  const std::lock_guard lock(books.mutex);
  if (bytes > kCapacity - books.bytes) return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  if (posix_memalign(address, std::max<size_t>(alignment, 65536), bytes) != 0) {
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  }
  books.bytes += books.live[*address] = bytes;
  ++books.allocations;
  return kDone;
}

ze_result_t release(void* address) {
  const std::lock_guard lock(books.mutex);
  const auto block = books.live.extract(address);
  if (!block) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  books.bytes -= block.mapped();
  free(address);
  return kDone;
}

// Newer loaders read the start of a handle, so each is some zeroed memory.
template <class Handle>
ze_result_t create(Handle* handle) {
  *handle = static_cast<Handle>(calloc(1, 256));
  return kDone;
}

template <class Handle>
ze_result_t list_one(uint32_t* count, Handle* handles) {
  static Handle only = nullptr;
  if (!only) create(&only);
  if (handles) *handles = only;
  *count = 1;
  return kDone;
}

void implement(void*) {}

void implement(ze_driver_dditable_t* table) {
  table->pfnGet = list_one;
  table->pfnGetApiVersion = [](auto, auto* version) {
    *version = ZE_API_VERSION_CURRENT;
    return kDone;
  };
  table->pfnGetExtensionFunctionAddress = [](auto...) { return ZE_RESULT_ERROR_INVALID_ARGUMENT; };
}

void implement(ze_device_dditable_t* table) {
  table->pfnGet = [](auto, auto* count, auto* devices) { return list_one(count, devices); };
  table->pfnGetProperties = [](auto, auto* properties) {
    properties->type = ZE_DEVICE_TYPE_GPU;
    properties->vendorId = 0x8086;
    properties->maxMemAllocSize = kCapacity;
    strcpy(properties->name, "Bookkeeping device");
    return kDone;
  };
  table->pfnGetMemoryProperties = [](auto, auto* count, auto* memories) {
    if (memories) memories->totalSize = kCapacity;
    *count = 1;
    return kDone;
  };
  table->pfnGetCommandQueueGroupProperties = [](auto, auto* count, auto* groups) {
    if (groups) {
      groups->flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
      groups->numQueues = 1;
    }
    *count = 1;
    return kDone;
  };
  table->pfnGetMemoryAccessProperties = [](auto, auto* access) {
    access->hostAllocCapabilities = access->deviceAllocCapabilities =
        access->sharedSingleDeviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
    return kDone;
  };
}

void implement(ze_context_dditable_t* table) {
  table->pfnCreate = [](auto, auto, auto* context) { return create(context); };
}

void implement(ze_command_list_dditable_t* table) {
  table->pfnCreateImmediate = [](auto, auto, auto, auto* list) { return create(list); };
}

void implement(ze_mem_dditable_t* table) {
  table->pfnAllocDevice = [](auto, auto, size_t bytes, size_t alignment, auto, void** address) {
    return allocate(bytes, alignment, address);
  };
  table->pfnAllocShared = [](auto, auto, auto, size_t bytes, size_t alignment, auto,
                             void** address) { return allocate(bytes, alignment, address); };
  table->pfnAllocHost = [](auto, auto, size_t bytes, size_t alignment, void** address) {
    return allocate(bytes, alignment, address);
  };
  table->pfnFree = [](auto, void* address) { return release(address); };
  table->pfnFreeExt = [](auto, auto, void* address) { return release(address); };
}

// All other functions succeed and do nothing.
template <class Table>
ze_result_t fill(Table* table) {
  using Function = ze_result_t (*)();
  std::fill_n(
      reinterpret_cast<Function*>(table), sizeof(Table) / sizeof(Function), +[] { return kDone; });
  implement(table);
  return kDone;
}

template <class Table>
Table* table_of(ze_result_t (*)(ze_api_version_t, Table*));

}  // namespace

#define TABLE(name) \
  ze_result_t name(ze_api_version_t, decltype(table_of(name)) table) { return fill(table); }
#include "tables.inc"
