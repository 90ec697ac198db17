#include "tracer/sources/cuda/cupti/records.h"

namespace vramtrace::cupti {
namespace {

// Arrays are left out: the hooks know them by handle, so the two could not be matched.
std::optional<Memory> memory_of(const CUpti_ActivityMemory3& record) {
  if (record.memoryPoolConfig.memoryPoolType == CUPTI_ACTIVITY_MEMORY_POOL_TYPE_IMPORTED) {
    return std::nullopt;  // borrowed
  }
  switch (record.memoryKind) {
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE:
      return record.isAsync ? Memory::kStreamOrdered : Memory::kDevice;
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED:
      return record.isAsync ? Memory::kStreamOrdered : Memory::kManaged;
    case CUPTI_ACTIVITY_MEMORY_KIND_PINNED: return Memory::kHost;
    case CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC:
    case CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC: return Memory::kStatic;
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<MemoryEvent> memory_event_in(const CUpti_Activity& record) {
  if (record.kind != CUPTI_ACTIVITY_KIND_MEMORY2) return std::nullopt;
  const auto& event = reinterpret_cast<const CUpti_ActivityMemory3&>(record);
  const std::optional<Memory> memory = memory_of(event);
  const bool free = event.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  const bool allocation =
      event.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
  if (!memory || event.address == 0 || (!free && !allocation)) return std::nullopt;
  return MemoryEvent{event.timestamp, free, *memory, event.deviceId, event.address, event.bytes};
}

std::optional<PoolState> pool_state_in(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
    const auto& event = reinterpret_cast<const CUpti_ActivityMemory3&>(record);
    const auto& pool = event.memoryPoolConfig;
    if (pool.memoryPoolType != CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL) return std::nullopt;
    return PoolState{event.timestamp, event.deviceId, pool.address, pool.pool.size,
                     pool.utilizedSize};
  }
  if (record.kind != CUPTI_ACTIVITY_KIND_MEMORY_POOL) return std::nullopt;
  const auto& pool = reinterpret_cast<const CUpti_ActivityMemoryPool2&>(record);
  if (pool.memoryPoolType != CUPTI_ACTIVITY_MEMORY_POOL_TYPE_LOCAL) return std::nullopt;
  if (pool.memoryPoolOperationType == CUPTI_ACTIVITY_MEMORY_POOL_OPERATION_TYPE_DESTROYED) {
    return PoolState{pool.timestamp, pool.deviceId, pool.address, 0, 0};
  }
  return PoolState{pool.timestamp, pool.deviceId, pool.address, pool.size, pool.utilizedSize};
}

bool is_readable_version(uint32_t version) {
  constexpr uint32_t kCuda11_6 = 17, kCuda14 = 140000;
  return version >= kCuda11_6 && version < kCuda14;
}

}  // namespace vramtrace::cupti
